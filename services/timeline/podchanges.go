package timeline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// evictionReason is that of the DisruptionTarget condition that the Eviction API sets.
const evictionReason = "EvictionByEvictionAPI"

// departure is a pod that has stopped being active. Only some departures are disruptions.
type departure struct {
	pod *cluster.Pod
	// node is as it was at the time. It is nil if the node was gone, or the departure was not seen as it happened.
	node *cluster.NodeState
	// otherPods are the node's pods at the time.
	otherPods []*cluster.Pod
	// deleted is false for a pod that ended by itself or by its kubelet.
	deleted bool
	// ran is false for a pod that was still Pending.
	ran bool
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
	d := &departure{pod: cmp.Or(after, before), deleted: after == nil || after.Deletion != nil, ran: before.Phase == corev1.PodRunning, activeBefore: 1}
	if node := model.Node(d.pod.Node); node != nil {
		d.node, d.otherPods = node.NodeState, node.Pods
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

// entry is nil unless the departure is a disruption. awaitsCause is set if an Event or a nomination may yet say who is behind it.
func (d *departure) entry(model *cluster.Model, seen time.Time) (entry *Entry, awaitsCause bool) {
	switch disruption := d.pod.Disruption(); {
	case disruption != nil && disruption.IsRejection() && !d.ran:
		return nil, false
	case disruption != nil && disruption.TargetReason != evictionReason:
		entry = new(disruptionEntry(d.pod))
		if disruption.TargetReason == corev1.PodReasonPreemptionByScheduler {
			entry.Preemptor = d.preemptor(model)
			return entry, entry.Preemptor == ""
		}
		return entry, false
	case disruption != nil:
		entry = new(disruptionEntry(d.pod))
	case d.wantedThen && d.isWanted(model) && model.Freshness().Current():
		entry = new(entryAbout(d.pod, Deleted, msgDeletedThoughWanted))
	case d.isDeletedInDrain(model):
		entry = new(entryAbout(d.pod, Deleted, msgDeletedWhileCordoned))
	default:
		return nil, false
	}
	// The API server doesn't record who asked. An Event tells of the act itself, and so outranks a mark on the node.
	told := removalByPodEvent(model, d.pod, seen)
	switch asker := cmp.Or(told, toolAtWork(d.node)); {
	case asker != nil && entry.Kind == Evicted:
		asker.Evidence = phrase.Join(entry.Cause.Evidence.Without(msgAskerUnknown), asker.Evidence)
		entry.Cause = asker
	case told != nil:
		entry.Cause = told
	}
	return entry, told == nil && model.Watches(cluster.PodEvents)
}

// preemptor is empty unless just one pod of higher priority has since been nominated for the node, or bound to it.
func (d *departure) preemptor(model *cluster.Model) string {
	node := model.Node(d.pod.Node)
	if node == nil || d.node == nil {
		return ""
	}
	nominated := lo.Filter(model.Unscheduled(), func(pod *cluster.Pod, _ int) bool { return pod.Problem != nil && pod.Problem.Nominated == node.Name })
	bound := lo.Reject(node.Pods, func(pod *cluster.Pod, _ int) bool {
		return slices.ContainsFunc(d.otherPods, func(earlier *cluster.Pod) bool { return earlier.UID == pod.UID })
	})
	higher := lo.Filter(append(nominated, bound...), func(pod *cluster.Pod, _ int) bool { return pod.Spec.Priority() > d.pod.Spec.Priority() })
	if len(higher) != 1 {
		return ""
	}
	return higher[0].Key()
}

// isDeletedInDrain is for a pod that no known controller wants. Whoever made it also deletes it, so only a node that is out makes that a disruption.
func (d *departure) isDeletedInDrain(model *cluster.Model) bool {
	_, followed := d.pod.Owner.Resource()
	nodeIsOut := d.node != nil && (d.node.Cordoned() || d.node.BeingRemoved())
	return d.deleted && nodeIsOut && !followed && !d.pod.Spec.Mirror && !model.IsActionPod(d.pod) && !d.inTerminatingNamespace(model)
}

func (d *departure) inTerminatingNamespace(model *cluster.Model) bool {
	namespace := model.Namespace(d.pod.Namespace)
	return namespace != nil && namespace.Terminating
}

// isWanted tells a delete from a rollout or a scale-down. It is false wherever that can't be told.
func (d *departure) isWanted(model *cluster.Model) bool {
	owner := d.pod.Owner
	if resource, followed := owner.Resource(); !followed || resource == cluster.DaemonSets || d.inTerminatingNamespace(model) {
		return false
	}
	workload, _ := model.WorkloadOf(d.pod.PodMeta)
	if workload == nil || workload.Replicas < d.activeBefore {
		return false
	}
	if owner.Kind != "StatefulSet" {
		return true
	}
	ordinal, err := strconv.Atoi(strings.TrimPrefix(d.pod.Name, owner.Name+"-"))
	inRange := err == nil && ordinal >= workload.FirstOrdinal && ordinal < workload.FirstOrdinal+workload.Replicas
	return inRange && workload.Revision == d.pod.Labels.Get(appsv1.StatefulSetRevisionLabel)
}

func disruptionEntry(pod *cluster.Pod) Entry {
	d := pod.Disruption()
	cause := &Cause{Evidence: msgTargetReason.With(phrase.Text(d.TargetReason)), Quote: d.Message}
	if d.TargetReason == "" {
		cause.Evidence = msgStatusReason.With(phrase.Text(d.KubeletReason))
	}
	entry := entryAbout(pod, Evicted, msgEvicted)
	switch cmp.Or(d.TargetReason, corev1.PodReasonTerminationByKubelet) {
	case evictionReason:
		cause = &Cause{By: byEvictionAPI, Evidence: phrase.Join(cause.Evidence, msgAskerUnknown)}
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

func endByKubelet(d *cluster.Disruption) (kind Kind, what phrase.Message) {
	switch {
	case d.IsRejection():
		return Evicted, msgRejectedByKubelet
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
