package timeline

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes"
)

// The causes, besides the programs in the table of neighbours and the field managers.
const (
	byNodeyard     = "nodeyard"
	byKubelet      = "kubelet"
	byKernel       = "kernel"
	byScheduler    = "scheduler"
	byTaintManager = "taint-manager"
	byPodGC        = "pod-gc"
	byEvictionAPI  = "eviction-api"
)

const (
	// An older Event may be of a removal that was called off.
	eventExplainsFor = 30 * time.Minute
	maxQuoteLength   = 300
)

func causeOfTaint(taint *neighbours.RemovalTaint) *Cause {
	return &Cause{By: taint.Program.Name, Evidence: msgHadTaint.With(phrase.Text(taint.Key))}
}

// announcedRemoval names the tool that has said, by a taint, that the node will go.
func announcedRemoval(node *cluster.NodeState) *Cause {
	if taint := neighbours.FindRemovalTaint(node.Spec.Taints...); taint != nil && !taint.Tentative {
		return causeOfTaint(taint)
	}
	return nil
}

// rebootByKured asks for a cordon that is nobody else's, since the annotation can be there long before kured acts, and after.
func rebootByKured(node *cluster.NodeState) *Cause {
	kured := neighbours.Kured
	mayBeKureds := func(hold cluster.Hold) bool {
		return hold.Kind == cluster.ByTool && (hold.By == kured.Name || hold.By == cluster.UnknownTool)
	}
	if node.Annotations[kured.WorkAnnotation] == "" || !slices.ContainsFunc(node.Holds, mayBeKureds) {
		return nil
	}
	return &Cause{By: kured.Name, Evidence: msgHadAnnotation.With(phrase.Text(kured.WorkAnnotation))}
}

// toolAtWork names another tool that is taking the node out.
func toolAtWork(node *cluster.NodeState) *Cause {
	if node == nil {
		return nil
	}
	return cmp.Or(announcedRemoval(node), rebootByKured(node))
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
	if known := neighbours.FindRemovalTaint(taint); known != nil && added {
		return &Cause{By: known.Program.Name, Evidence: msgToolsOwnTaint}
	}
	if afterGap {
		return nil
	}
	if node.TaintsManager == nodes.FieldManager {
		return &Cause{By: byNodeyard, Evidence: msgOwnTaint}
	}
	return causeOfManager(node.TaintsManager, "spec.taints")
}
