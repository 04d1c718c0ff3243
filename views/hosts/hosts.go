// Package hosts draws hosts, their import, their downs and ups, and onboarding.
package hosts

import (
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
	"github.com/nodeyard/nodeyard/services/query"
	drainviews "github.com/nodeyard/nodeyard/views/drains"
	"github.com/nodeyard/nodeyard/views/ui"
)

// ListPage is the inventory.
type ListPage struct {
	Query  hosts.Query
	Hosts  []hosts.View
	Paging ui.Paging
	// NodesWithoutHost counts the Nodes that have no host.
	NodesWithoutHost int
	Advice           []autocordon.Advice
	Problem          string
}

// HostPage is one host.
type HostPage struct {
	query.HostReport
}

func describeStatus(status hosts.Status) (tone, text string) {
	switch status {
	case hosts.Installing:
		return "busy", "Installing"
	case hosts.InstallFailed:
		return "bad", "Install failed"
	case hosts.Running:
		return "good", "Running"
	case hosts.Unknown:
		return "bad", "Unknown"
	case hosts.Offline:
		return "warn", "Offline"
	default:
		return "muted", "Not installed"
	}
}

// describeTransition is green only if the down's drain harmed no workload.
func (p HostPage) describeTransition() (tone, text string) {
	if p.Transition.Restored {
		return "warn", "Paused"
	}
	tone, text = drainviews.DescribeState(drain.State(p.Transition.State))
	if p.Transition.State == hosts.TransitionSucceeded && p.Drain != nil && p.Drain.Harmed {
		tone = "warn"
	}
	return tone, text
}

// deletedNodeRemains reports whether the Node that a down has deleted is still seen.
func (p HostPage) deletedNodeRemains() bool {
	return p.Transition.State == hosts.TransitionSucceeded && p.Node != nil && p.Node.UID == p.Transition.NodeUID
}

func describeHealth(status corev1.ConditionStatus) (tone, text string) {
	switch status {
	case corev1.ConditionTrue:
		return "good", "Healthy"
	case corev1.ConditionFalse:
		return "bad", "Unhealthy"
	default:
		return "muted", "Unknown"
	}
}

// describeAdvice is empty if the advice is to cordon the node, which a button says.
func describeAdvice(advice autocordon.Advice) string {
	if advice.NodeCordoned && advice.Status != autocordon.Cordoned {
		return "It is cordoned."
	}
	switch advice.Status {
	case autocordon.Pending:
		return "It will be cordoned if this lasts."
	case autocordon.Cordoned:
		return "It was cordoned automatically, and that cordon is lifted once it has stayed healthy."
	case autocordon.UncordonedByUser:
		return "Someone uncordoned it, so it is left alone until it has recovered."
	case autocordon.AtLimit:
		return "It gets no automatic cordon: those have reached their limit."
	case autocordon.Frozen:
		return "It gets no automatic cordon while the cluster is frozen."
	case autocordon.LastNode:
		return "It gets no automatic cordon: no other node is schedulable."
	case autocordon.MemberOut:
		return "It gets no automatic cordon: another member of the control plane or of etcd is out."
	default:
		return ""
	}
}

func rolesText(spec inventory.Spec) string {
	return strings.ReplaceAll(*inventory.FieldsOf(spec).Roles, " ", ", ")
}

func sizeText(size allocation.Amounts) string {
	if size.CPU == 0 && size.Memory == 0 {
		return ui.Dash
	}
	return ui.FormatAllocatable(corev1.ResourceCPU, size.CPU) + " CPU · " + ui.FormatAllocatable(corev1.ResourceMemory, size.Memory)
}

func (p HostPage) facts() []ui.Fact {
	var f heartbeat.Facts
	if p.Report != nil {
		f = p.Report.Facts
	}
	return []ui.Fact{
		{Name: "Internal IP", Value: p.InternalIP}, {Name: "External IP", Value: p.ExternalIP}, {Name: "Size", Value: sizeText(p.Size())},
		{Name: "Host name", Value: f.Hostname}, {Name: "System", Value: ui.JoinWithDots(f.System, f.Architecture)}, {Name: "Kernel", Value: f.Kernel}, {Name: "Agent", Value: f.AgentVersion}, {Name: "SSH host key", Value: p.HostKey},
	}
}

func (p HostPage) canGoDown() bool {
	return p.CheckIdle() == nil && (p.Node != nil || p.Status() == hosts.Running || p.Status() == hosts.Unknown)
}

func (p HostPage) canGoUp() bool { return p.CheckIdle() == nil && p.WasTakenDown() }

func texts[T ~string](values []T) []string {
	return lo.Map(values, func(value T, _ int) string { return string(value) })
}
