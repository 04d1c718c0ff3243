package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

func (a Placement) message(f Finding) string {
	switch a.Cause {
	case scheduling.PinnedToRemovedNode:
		return fmt.Sprintf("It will come back: its template names %s, which a cordon doesn't stop.", a.Related.Name)
	case scheduling.PinnedToOtherNode:
		return fmt.Sprintf("Its template names node %s, so the scheduler has no say.", a.Related.Name)
	case scheduling.BoundByController:
		return "Its controller chose this node for it, and may start it here again."
	case scheduling.LocalVolume:
		if f.Code == FitsNowhere {
			return fmt.Sprintf("It fits nowhere: its volume %s is local, and goes with the node.", a.Related.Name)
		}
		return fmt.Sprintf("It returns with the node: its volume %s is local. It is down until then.", a.Related.Name)
	case scheduling.OtherScheduler:
		return fmt.Sprintf("It uses scheduler %s, whose rules the plan doesn't know.", a.NameInSpec)
	case scheduling.SchedulingGates:
		return "It has scheduling gates, which its controller lifts."
	case scheduling.SchedulingGroup:
		return "It is scheduled together with its group, whose rules the plan doesn't know."
	case scheduling.Resized:
		return "A VerticalPodAutoscaler sets the requests of its replacement, and Nodeyard can't see the recommendation."
	case scheduling.ResourceClaims:
		return "It has resource claims, whose devices the plan doesn't count."
	case scheduling.ServedByDRA:
		return fmt.Sprintf("It requests %s, which DRA serves from devices that the plan doesn't count.", a.NameInSpec)
	case scheduling.EphemeralVolume:
		return fmt.Sprintf("Its ephemeral volume %s has to be provisioned anew.", a.NameInSpec)
	case scheduling.InlineVolume:
		return fmt.Sprintf("It mounts disk %s without a claim, so the plan can't tell where that may attach.", a.NameInSpec)
	case scheduling.NamespacesUnreadable:
		return "Its affinity selects namespaces, which Nodeyard may not list."
	case scheduling.VolumesUnreadable:
		return "It has a volume, and Nodeyard may not list claims, volumes or csinodes."
	case scheduling.UnboundClaim:
		return fmt.Sprintf("Its claim %s is missing, unbound or being deleted.", a.Related.Name)
	case scheduling.ZoneLabelledVolume:
		return fmt.Sprintf("Its volume %s is confined by zone labels instead of node affinity.", a.Related.Name)
	case scheduling.VolumeLimit:
		return "The nodes that have room may be at their limit of attached volumes, or lack the driver."
	case scheduling.TooLarge:
		return "The plan is too large to be sure of every pod. Plan fewer nodes."
	case scheduling.MayReturn:
		return "No other node is sure to take it, so it is likely to come back to this one."
	case scheduling.MayPreempt:
		return "It may fit only by preempting pods of lower priority."
	case scheduling.OthersMayPreempt:
		if a.Related == (Object{}) {
			return "It depends on which pods another tenant's workload preempts."
		}
		return fmt.Sprintf("It depends on which pods %s preempts.", kindAndName(a.Related))
	case scheduling.DependsOnOrder:
		return "Whether it fits depends on where the other pods go, and in what order."
	case scheduling.NoNodeLeft:
		return fmt.Sprintf("With the other pods placed, no node is left for it. %s. In another order it may fit, perhaps at another pod's cost.", describeRejections(a.Rejections))
	case scheduling.NoFeasibleNode:
		return fmt.Sprintf("It fits nowhere. %s.", describeRejections(a.Rejections))
	case scheduling.NoCause:
		return ""
	}
	return ""
}

// describeRejections lists the most common first, in the manner of the scheduler's FailedScheduling event.
func describeRejections(rejections map[scheduling.Rejection]int) string {
	counts := map[string]int{}
	nodes := 0
	for rejection, count := range rejections {
		counts[describeRejection(rejection)] += count
		nodes += count
	}
	if nodes == 0 {
		return "There is no other node"
	}
	reasons := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for i, reason := range reasons {
		reasons[i] = fmt.Sprint(counts[reason], " ", reason)
	}
	return fmt.Sprintf("0/%d nodes: %s", nodes, strings.Join(reasons, ", "))
}

func describeRejection(rejection scheduling.Rejection) string {
	switch rejection.Filter {
	case scheduling.Passed:
		return "needed by its other replicas"
	case scheduling.NodeRemoved:
		return "leaving"
	case scheduling.NodeNotReady:
		return "not ready"
	case scheduling.NodeUnschedulable:
		return "cordoned"
	case scheduling.Taint:
		return "taint " + rejection.Name
	case scheduling.NodeAffinity:
		return "outside its node selector or affinity"
	case scheduling.DeclaredFeatures:
		return "without feature " + rejection.Name
	case scheduling.VolumeAffinity:
		return "out of its volume's reach"
	case scheduling.HostPort:
		return "host port taken"
	case scheduling.Resources:
		if rejection.Name == string(corev1.ResourcePods) {
			return "too many pods"
		}
		return "too little " + allocation.Title(corev1.ResourceName(rejection.Name))
	case scheduling.PodAntiAffinity:
		return "pod anti-affinity"
	case scheduling.TopologySpread:
		return "topology spread"
	case scheduling.PodAffinity:
		return "pod affinity"
	}
	return ""
}
