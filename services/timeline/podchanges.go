package timeline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// departure is a pod that has stopped being active. Only some departures are disruptions.
type departure struct {
	pod *cluster.Pod
	// node is as it was at the time. It is nil if the node was gone, or the departure was not seen as it happened.
	node *cluster.NodeState
	// deleted is false for a pod that ended by itself or by its kubelet.
	deleted bool
	// activeBefore counts its controller's active pods, with it.
	activeBefore int
	// wantedThen is what its controller said at the time. That may lag, so it is asked again.
	wantedThen bool
}

// hasDeparted reports whether a change is the moment at which a pod on a node stops being active.
func hasDeparted(before, after *cluster.Pod) bool {
	return before != nil && before.Node != "" && before.Active() && (after == nil || !after.Active())
}

func departureOf(model *cluster.Model, before, after *cluster.Pod) *departure {
	d := &departure{pod: cmp.Or(after, before), deleted: after == nil || after.Deletion != nil, activeBefore: 1}
	if node := model.Node(d.pod.Node); node != nil {
		d.node = node.NodeState
	}
	if d.pod.Owner != nil && d.deleted && d.pod.Disruption() == nil {
		for _, sibling := range model.PodsOwnedBy(d.pod.Owner.UID) {
			if sibling.Active() {
				d.activeBefore++
			}
		}
		d.wantedThen = d.isWanted(model)
	}
	return d
}

func entryAbout(pod *cluster.Pod, kind Kind, what phrase.Message) Entry {
	return Entry{
		Kind: kind, What: what, Node: pod.Node, Namespace: pod.Namespace, Workload: cmp.Or(pod.Workload(), "Pod/"+pod.Name), Pod: pod.Name,
		Identity: identify("departed", string(pod.UID)),
	}
}

// entry is nil unless the pod's status shows a disruption, or its controller still wanted it.
func (d *departure) entry(model *cluster.Model) *Entry {
	switch {
	case d.pod.Disruption() != nil:
		return new(disruptionEntry(d.pod, d.node))
	case d.wantedThen && d.isWanted(model) && model.Freshness().Current():
		return new(entryAbout(d.pod, Deleted, msgDeletedThoughWanted))
	}
	return nil
}

// isWanted tells a delete from a rollout or a scale-down. It is false wherever that can't be told.
func (d *departure) isWanted(model *cluster.Model) bool {
	owner := d.pod.Owner
	if !owner.Is(appsv1.GroupName, "ReplicaSet") && !owner.Is(appsv1.GroupName, "StatefulSet") {
		return false
	}
	if namespace := model.Namespace(d.pod.Namespace); namespace != nil && namespace.Terminating {
		return false
	}
	workload, _ := model.WorkloadOf(d.pod.PodMeta)
	if workload == nil || workload.Replicas < d.activeBefore {
		return false
	}
	if owner.Kind == "ReplicaSet" {
		return true
	}
	ordinal, err := strconv.Atoi(strings.TrimPrefix(d.pod.Name, owner.Name+"-"))
	inRange := err == nil && ordinal >= workload.FirstOrdinal && ordinal < workload.FirstOrdinal+workload.Replicas
	return inRange && workload.Revision == d.pod.Labels.Get(appsv1.StatefulSetRevisionLabel)
}

func disruptionEntry(pod *cluster.Pod, node *cluster.NodeState) Entry {
	d := pod.Disruption()
	cause := &Cause{Evidence: msgTargetReason.With(phrase.Text(d.TargetReason)), Quote: d.Message}
	if d.TargetReason == "" {
		cause.Evidence = msgStatusReason.With(phrase.Text(d.KubeletReason))
	}
	entry := entryAbout(pod, Evicted, msgEvicted)
	switch cmp.Or(d.TargetReason, corev1.PodReasonTerminationByKubelet) {
	case "EvictionByEvictionAPI":
		cause = causeOfEviction(cause.Evidence, node)
	case corev1.PodReasonPreemptionByScheduler:
		entry.Kind, entry.What, cause.By = Preempted, msgPreempted, byScheduler
	case "DeletionByTaintManager", "DeletionByDeviceTaintManager":
		entry.What, cause.By = msgEvictedForTaint, byTaintManager
	case "DeletionByPodGC":
		entry.Kind, entry.What, cause.By = Deleted, msgCollected, byPodGC
	case corev1.PodReasonTerminationByKubelet:
		entry.Kind, entry.What = endByKubelet(d)
		cause.By = byKubelet
	default:
		cause.By = d.TargetReason
	}
	entry.Cause = cause
	return entry
}

// causeOfEviction can name only a tool whose mark was on the node. The API server doesn't record who asked.
func causeOfEviction(evidence phrase.Message, node *cluster.NodeState) *Cause {
	if tool := toolAtWork(node); tool != nil {
		return &Cause{By: tool.By, Evidence: phrase.Join(evidence, tool.Evidence)}
	}
	return &Cause{By: byEvictionAPI, Evidence: phrase.Join(evidence, msgAskerUnknown)}
}

func endByKubelet(d *cluster.Disruption) (kind Kind, what phrase.Message) {
	switch {
	case d.KubeletReason == cluster.KubeletPreempting:
		return Preempted, msgPreemptedByCritical
	case d.KubeletReason == cluster.KubeletShutdown || strings.Contains(d.Message, "node shutdown"):
		return ShutDown, msgShutDown
	}
	return Evicted, msgEvictedByKubelet
}

// newOOMKills returns those that an earlier version of the pod, which may be nil, did not show.
func newOOMKills(before, after *cluster.Pod) []cluster.OOMKill {
	return lo.Reject(after.OOMKills(), func(kill cluster.OOMKill, _ int) bool {
		return slices.ContainsFunc(before.OOMKills(), func(known cluster.OOMKill) bool { return known.Container == kill.Container && known.Run >= kill.Run })
	})
}

func oomEntry(pod *cluster.Pod, kill cluster.OOMKill) Entry {
	entry := entryAbout(pod, OOMKilled, msgOOMKilled.With(phrase.Text(kill.Container)))
	entry.Cause = &Cause{By: byKernel, Evidence: msgOOMReason}
	entry.Identity, entry.Run = identify("oom", string(pod.UID), kill.Container), kill.Run
	return entry
}
