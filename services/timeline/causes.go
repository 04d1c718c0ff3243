package timeline

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes"
)

// The causes, besides the tools that the cluster package knows and the field managers.
const (
	byNodeyard        = "nodeyard"
	byKubelet         = "kubelet"
	byKernel          = "kernel"
	byScheduler       = "scheduler"
	byTaintManager    = "taint-manager"
	byPodGC           = "pod-gc"
	byEvictionAPI     = "eviction-api"
	byCloudController = "cloud-controller-manager"
)

const (
	kuredAnnotation = "weave.works/kured-reboot-in-progress"
	// An older Event may be of a removal that was called off.
	eventExplainsFor = 30 * time.Minute
	// scaleDownFailed is the cluster autoscaler's Event for one that was.
	scaleDownFailed = "ScaleDownFailed"
	maxQuoteLength  = 300
)

// removalEvents has the reasons of the Events by which a program says that it removes a node.
var removalEvents = []struct{ reason, by string }{
	{"SpotInterrupted", cluster.Karpenter.Name}, {"TerminatingOnInterruption", cluster.Karpenter.Name},
	{"InstanceTerminating", cluster.Karpenter.Name}, {"DisruptionTerminating", cluster.Karpenter.Name},
	{"ScaleDown", cluster.ClusterAutoscaler.Name},
	{"SpotInterruption", cluster.TerminationHandler.Name}, {"ASGLifecycle", cluster.TerminationHandler.Name},
	{"DeletingNode", byCloudController},
}

func causeOfTaint(taint *cluster.RemovalTaint) *Cause {
	return &Cause{By: taint.Tool.Name, Evidence: msgHadTaint.With(phrase.Text(taint.Key))}
}

// announcedRemoval names the tool that has said, by a taint, that the node will go.
func announcedRemoval(node *cluster.NodeState) *Cause {
	if taint := cluster.FindRemovalTaint(node.Spec.Taints...); taint != nil && !taint.Tentative {
		return causeOfTaint(taint)
	}
	return nil
}

// rebootByKured asks for the cordon too, since the annotation can be left behind.
func rebootByKured(node *cluster.NodeState) *Cause {
	if node.Annotations[kuredAnnotation] == "" || !node.Cordoned() {
		return nil
	}
	return &Cause{By: cluster.Kured.Name, Evidence: msgHadAnnotation.With(phrase.Text(kuredAnnotation))}
}

// toolAtWork names another tool that is taking the node out.
func toolAtWork(node *cluster.NodeState) *Cause {
	if node == nil {
		return nil
	}
	return cmp.Or(announcedRemoval(node), rebootByKured(node))
}

func removalByEvent(events []nodes.Event, removed time.Time) *Cause {
	since := removed.Add(-eventExplainsFor)
	for _, e := range events {
		if e.Reason == scaleDownFailed {
			since = later(since, e.Time)
		}
	}
	for _, known := range removalEvents {
		at := slices.IndexFunc(events, func(e nodes.Event) bool { return e.Reason == known.reason && e.Time.After(since) })
		if at >= 0 {
			return &Cause{By: known.by, Evidence: msgHadEvent.With(phrase.Text(known.reason)), Quote: phrase.Clip(events[at].Message, maxQuoteLength)}
		}
	}
	return nil
}

// removalByHostDown holds once the down's drain has succeeded, since its next step is to delete the Node.
func (s Sources) removalByHostDown(node *cluster.NodeState) *Cause {
	hold := findHold(node, cluster.ByShutdown)
	if hold == nil {
		return nil
	}
	if d := s.Drains.RecentSummary(hold.ID); d == nil || d.State != drain.Succeeded {
		return nil
	}
	return &Cause{By: byNodeyard, Evidence: msgHostDown.With(phrase.Person(hold.By))}
}

func findHold(node *cluster.NodeState, kind cluster.HoldKind) *cluster.Hold {
	if at := slices.IndexFunc(node.Holds, func(h cluster.Hold) bool { return h.Kind == kind }); at >= 0 {
		return &node.Holds[at]
	}
	return nil
}

func causeOfManager(manager, field string) *Cause {
	if manager == "" || manager == cluster.UnknownTool {
		return nil
	}
	return &Cause{By: manager, Evidence: msgFieldManager.With(phrase.Text(field))}
}

func causeOfCordon(node *cluster.NodeState) *Cause {
	hold := node.Holds[0]
	if hold.Kind == cluster.ByTool {
		return cmp.Or(rebootByKured(node), causeOfManager(hold.By, "spec.unschedulable"))
	}
	return &Cause{By: byNodeyard, Evidence: phrase.Join(msgHoldNames.With(phrase.Person(hold.By)), reasonGiven(hold.Reason))}
}

// reasonGiven says nothing if none was.
func reasonGiven(reason string) phrase.Message {
	if reason == "" {
		return phrase.Message{}
	}
	return msgReasonGiven.With(phrase.Reason(phrase.Clip(reason, maxQuoteLength)))
}

// causeOfTaintChange trusts the field manager only for a change that was seen, since a later one replaces it.
func causeOfTaintChange(node *cluster.NodeState, taint corev1.Taint, added, afterGap bool) *Cause {
	if known := cluster.FindRemovalTaint(taint); known != nil && added {
		return &Cause{By: known.Tool.Name, Evidence: msgToolsOwnTaint}
	}
	if afterGap {
		return nil
	}
	if node.TaintsManager == nodes.FieldManager {
		return &Cause{By: byNodeyard, Evidence: msgOwnTaint}
	}
	return causeOfManager(node.TaintsManager, "spec.taints")
}
