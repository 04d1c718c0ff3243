package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/form"
	"github.com/nodeyard/nodeyard/views/ui"
)

const (
	swatches          = 8
	maxAnnotationText = 2000
)

// NodePage is one node.
type NodePage struct {
	*query.NodeReport
	PodSort string
	// Page is the page of pods.
	Page int
}

func (p NodePage) subtitle() string {
	parts := []string{KindOf(p.NodeState), p.Zone, p.Status.NodeInfo.KubeletVersion, ui.Age(p.CreationTimestamp.Time) + " old"}
	return ui.JoinWithDots(parts...)
}

// rebootButton leads to a maintenance of this node alone. Where Nodeyard can't reboot it, that waits for a person to.
func (p NodePage) rebootButton(ctx context.Context) (text, path string) {
	filled := form.MaintenanceForm{Nodes: []string{p.Name}, AfterDrain: string(maintenance.Reboot)}
	filled.Reason = "Reboot " + p.Name + ": " + cluster.ProblemTitle(p.Problems[0])
	if !p.CanReboot || !ui.May(ctx, access.RunActions) {
		return "Drain for a reboot…", filled.Path()
	}
	filled.AfterDrain = form.ActionPrefix + action.BuiltInReboot
	return "Reboot…", filled.Path()
}

func (p NodePage) eventsProblem() string {
	if p.EventsErr == nil {
		return ""
	}
	return fault.From(p.EventsErr).Message
}

func (p NodePage) resources() []capacity.Resource {
	return slices.DeleteFunc(p.Totals().Resources(), func(r capacity.Resource) bool {
		// Kubelets list every size of huge page, mostly with none.
		return r.Capacity == 0 && r.Requests == allocation.Share{} && !slices.Contains(ui.CPUAndMemory, r.Name)
	})
}

func (p NodePage) pods() ([]*cluster.Pod, ui.Paging) {
	const podsPerPage = 250
	pods := slices.Clone(p.Pods)
	slices.SortStableFunc(pods, func(a, b *cluster.Pod) int {
		switch {
		case a.Finished() != b.Finished() && a.Finished():
			return 1
		case a.Finished() != b.Finished():
			return -1
		}
		name := corev1.ResourceName(p.PodSort)
		return cmp.Compare(b.Spec.Requests.Get(name), a.Spec.Requests.Get(name))
	})
	return ui.PageOf(pods, p.Page, podsPerPage)
}

func (p NodePage) stranded() (pods []*cluster.Pod) {
	for _, pod := range p.Pods {
		if !pod.Finished() && !pod.Spec.Mirror && (pod.Owner == nil || pod.Owner.Kind != "DaemonSet") {
			pods = append(pods, pod)
		}
	}
	return pods
}

// outOfServiceEffect divides the stranded pods by what the out-of-service taint does to them.
func (p NodePage) outOfServiceEffect() (deleted, staying []*cluster.Pod) {
	for _, pod := range p.stranded() {
		if _, goes := nodes.OutOfServiceDelay(pod); goes {
			deleted = append(deleted, pod)
		} else {
			staying = append(staying, pod)
		}
	}
	return deleted, staying
}

func (p NodePage) podUsage(pod *cluster.Pod) *allocation.Amounts {
	if used := p.Readings.Pod(pod); used != nil {
		return &used.Total
	}
	return nil
}

// swatch colours the namespaces in order; the smallest ones share grey.
func swatch(position int) string { return fmt.Sprint("swatch-", min(position, swatches-1)) }

func swatchOf(position int, namespace *capacity.Namespace) string {
	if namespace.Name == capacity.OtherTenants {
		return swatch(swatches)
	}
	return swatch(position)
}

type barSegment struct{ Class, X, Width, Title string }

func (p NodePage) barSegments(r capacity.Resource) (parts []barSegment) {
	// An overcommitted node fills the bar, and each namespace keeps its proportion.
	full, before := max(r.Requests.Whole, r.Requests.Part), 0.0
	for i, namespace := range p.Namespaces {
		asked := allocation.Share{Part: namespace.Requested(r.Name), Whole: full}
		if asked.Part > 0 && r.Requests.Known() {
			parts = append(parts, barSegment{swatchOf(i, namespace), ui.PercentLength(before), ui.Width(asked), namespace.Name + ": " + allocation.Format(r.Name, asked.Part)})
			before += asked.Percent()
		}
	}
	return parts
}

type container struct {
	Name, Kind, Image string
	Requests, Limits  allocation.Amounts
}

func containersOf(pod *cluster.Pod) (list []container) {
	sizes := pod.Spec.Sizes()
	for i, c := range slices.Concat(sizes.InitContainers, sizes.Containers) {
		kind := ""
		if allocation.IsSidecar(&c) {
			kind = "sidecar"
		} else if i < len(sizes.InitContainers) {
			kind = "init"
		}
		list = append(list, container{c.Name, kind, pod.Spec.Images[i], allocation.FromList(c.Resources.Requests), allocation.FromList(c.Resources.Limits)})
	}
	return list
}

func conditionTone(c corev1.NodeCondition) string {
	switch {
	case c.Status == corev1.ConditionUnknown:
		return "warn"
	case cluster.ReportsProblem(c):
		return "bad"
	case c.Status == corev1.ConditionTrue && c.Type != corev1.NodeReady:
		return "muted"
	}
	return "good"
}

func eventTone(e cluster.Event) string {
	if e.Type == corev1.EventTypeWarning {
		return "warn"
	}
	return "muted"
}

func systemFacts(node *cluster.NodeState) []ui.Fact {
	var facts []ui.Fact
	for _, address := range node.Status.Addresses {
		facts = append(facts, ui.Fact{Name: string(address.Type), Value: address.Address})
	}
	info := node.Status.NodeInfo
	facts = append(facts,
		ui.Fact{Name: "Pod CIDR", Value: node.Spec.PodCIDR}, ui.Fact{Name: "Provider ID", Value: node.Spec.ProviderID},
		ui.Fact{Name: "Kubelet", Value: info.KubeletVersion}, ui.Fact{Name: "Container runtime", Value: info.ContainerRuntimeVersion},
		ui.Fact{Name: "OS image", Value: info.OSImage}, ui.Fact{Name: "Kernel", Value: info.KernelVersion}, ui.Fact{Name: "Operating system", Value: info.OperatingSystem},
		ui.Fact{Name: "Architecture", Value: info.Architecture}, ui.Fact{Name: "Machine ID", Value: info.MachineID}, ui.Fact{Name: "System UUID", Value: info.SystemUUID},
		ui.Fact{Name: "Boot ID", Value: info.BootID}, ui.Fact{Name: "Registered", Value: phrase.FormatSecond(node.CreationTimestamp.Time)},
	)
	return facts
}
