package ability

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// A new kernel or kubelet may keep a little more of the machine for itself.
const toleratedPercent = 5

var (
	msgNotReady     = phrase.Fixed("ability.notReady", "It is not Ready.")
	msgGPUs         = phrase.Define("ability.gpus", "{0 GPU} before, {1} now ({2}).")
	msgResource     = phrase.Define("ability.resource", "{0}: {1} before, {2} now.")
	msgDevices      = phrase.Define("ability.devices", "{0 device} of {1} before, {2} now.")
	msgTaint        = phrase.Define("ability.taint", "It has the new taint {0}.")
	msgProblem      = phrase.Define("ability.problem", "Its condition {0} reports a new problem.")
	msgDaemonSetPod = phrase.DefineWithFallback("ability.daemonSetPod", "Its pod of DaemonSet {0} is not Ready.", "One of its DaemonSet pods is not Ready.")
	msgStaticPod    = phrase.DefineWithFallback("ability.staticPod", "Its static pod {0} is not Ready.", "One of its static pods is not Ready.")
)

// Loss is one way in which a node is less able than it was.
type Loss struct {
	Message phrase.Message
	// Critical is set if pods that came to the node now would fail for it.
	Critical bool
}

// Losses compares a node with the record, which may be of the node that it replaces. Gains don't count.
func (r Record) Losses(model *cluster.Model, node *cluster.Node) []Loss {
	// A node that is not Ready has a status that says nothing more.
	if !node.Ready() {
		return []Loss{{msgNotReady, true}}
	}
	return slices.Concat(r.lostResources(node), r.lostDevices(model, node), r.lostPods(model, node), r.newTroubles(node))
}

func (r Record) lostResources(node *cluster.Node) (losses []Loss) {
	for _, before := range r.Resources {
		name := corev1.ResourceName(before.Name)
		now, isExtended := node.Allocatable.Get(name), allocation.IsDevice(name) || strings.HasPrefix(before.Name, corev1.ResourceHugePagesPrefix)
		if now >= before.Value || !isExtended && now >= before.Value-before.Value/100*toleratedPercent {
			continue
		}
		message := msgResource.With(phrase.Text(allocation.Title(name)), phrase.Text(allocation.Format(name, before.Value)), phrase.Text(allocation.Format(name, now)))
		if strings.HasSuffix(before.Name, "/gpu") {
			message = msgGPUs.With(phrase.Number(int(before.Value)), phrase.Number(int(now)), phrase.Text(before.Name))
		}
		losses = append(losses, Loss{message, isExtended})
	}
	return losses
}

func (r Record) lostDevices(model *cluster.Model, node *cluster.Node) (losses []Loss) {
	offered := devicesOf(model, node)
	for _, before := range r.Devices {
		if now, _ := lo.Find(offered, func(a Amount) bool { return a.Name == before.Name }); now.Value < before.Value {
			losses = append(losses, Loss{msgDevices.With(phrase.Number(int(before.Value)), phrase.Text(before.Name), phrase.Number(int(now.Value))), true})
		}
	}
	return losses
}

func (r Record) lostPods(model *cluster.Model, node *cluster.Node) (losses []Loss) {
	ready := readyPodsOf(node)
	for _, before := range r.Pods {
		isReady := slices.ContainsFunc(ready, before.isSameAs)
		switch {
		case before.hasLeft(model, node):
		case !isReady && before.Name != "":
			losses = append(losses, Loss{Message: msgStaticPod.With(phrase.Private(before.Namespace + "/" + before.Name))})
		case !isReady:
			losses = append(losses, Loss{msgDaemonSetPod.With(phrase.Private(before.Namespace + "/" + before.DaemonSet.Name)), before.NodeCritical})
		}
	}
	return losses
}

func (p Pod) isSameAs(other Pod) bool {
	return p.Namespace == other.Namespace && p.Name == other.Name && p.DaemonSet.UID == other.DaemonSet.UID
}

// Restarted lists the recorded pods that have been started anew, which a reboot does to all.
func (r Record) Restarted(node *cluster.Node, rebooted bool) []Pod {
	ready := readyPodsOf(node)
	return lo.Filter(r.Pods, func(before Pod, _ int) bool {
		now, isReady := lo.Find(ready, before.isSameAs)
		return isReady && (rebooted || now.ReadySince != before.ReadySince)
	})
}

// hasLeft reports whether the pod's DaemonSet was deleted, or no longer selects the node.
func (p Pod) hasLeft(model *cluster.Model, node *cluster.Node) bool {
	set, known := model.WorkloadOf(&cluster.PodMeta{Namespace: p.Namespace, Owner: &p.DaemonSet})
	if !known || set == nil {
		return known
	}
	selects, err := set.NodeAffinity.Match(node.Node)
	return err == nil && !selects
}

// newTroubles finds none for a record of an earlier release, which has only pods.
func (r Record) newTroubles(node *cluster.Node) (losses []Loss) {
	if r.At.IsZero() {
		return nil
	}
	for _, condition := range lo.Without(problemsOf(node), r.Problems...) {
		losses = append(losses, Loss{Message: msgProblem.With(phrase.Text(condition))})
	}
	for _, key := range lo.Without(repellingTaints(node), r.Taints...) {
		losses = append(losses, Loss{Message: msgTaint.With(phrase.Text(key))})
	}
	return losses
}

// Describe names the first few losses.
func Describe(losses []Loss) phrase.Message {
	const named = 5
	messages := lo.Uniq(lo.Map(losses, func(loss Loss, _ int) phrase.Message { return loss.Message }))
	return phrase.Join(lo.Slice(messages, 0, named)...)
}
