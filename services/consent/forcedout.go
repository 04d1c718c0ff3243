package consent

import (
	"context"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/drainability"
	"github.com/nodeyard/nodeyard/services/fault"
	"github.com/nodeyard/nodeyard/services/plan"
)

// ForcedOut lists the pods that the plans remove from a node that is not Ready, without waiting for them to stop.
func ForcedOut(plans ...*plan.Plan) (pods []*cluster.Pod) {
	for _, planned := range plans {
		for _, warning := range planned.Warnings {
			if forced, is := warning.Arguments.(drainability.ForcedPods); is {
				pods = append(pods, forced.Pods...)
			}
		}
	}
	return pods
}

// PoweredOff is the consent to force pods out: the node's name as it was typed, and the pods that were listed beside it.
type PoweredOff struct {
	TypedName string
	Pods      Tick
}

// checkForcedOut asks what marking the node out of service does, since the risk is the same.
func (s *Service) checkForcedOut(ctx context.Context, caller access.Caller, node *cluster.Node, forced []*cluster.Pod, given PoweredOff) error {
	if len(forced) == 0 {
		return nil
	}
	if !s.Policy.Allows(caller, access.BypassBudget) {
		return fault.New(fault.Forbidden, "forbidden", "Only an admin may force %s off %s, which is not Ready. Nothing was changed.", PodKeys(forced), node.Name)
	}
	if err := s.Nodes.CheckSilent(ctx, node.NodeState); fault.Is(err, fault.Conflict) {
		return fault.New(fault.Conflict, "node-alive", "The kubelet of %s still renews its lease, so %s may still run. Power it off and wait a minute, or drain it with a grace period.",
			node.Name, PodKeys(forced))
	} else if err != nil {
		return err
	}
	if given.TypedName != node.Name || !given.Pods.Covers(forced) {
		return needsConfirmation("To force out %s, confirm that %s is powered off by typing its name.", PodKeys(forced), node.Name)
	}
	return nil
}

// checkNoneForcedOut is for the forms that have no typed name.
func checkNoneForcedOut(plans ...*plan.Plan) error {
	if forced := ForcedOut(plans...); len(forced) > 0 {
		return needsConfirmation("A grace period of 0 would force %s off a node that is not Ready. Drain that node from its own page first.", PodKeys(forced))
	}
	return nil
}

// EvictPod evicts one pod.
func (s *Service) EvictPod(ctx context.Context, caller access.Caller, nodeName string, eviction drain.Eviction, given PoweredOff) error {
	// The service says if the node or the pod is not there.
	if node := s.Model.Node(nodeName); node != nil && s.Policy.Allows(caller, access.Evict) {
		if pod, _, err := eviction.Find(s.Model, node.WithPodsIn(caller.Scope.Namespaces.Matcher())); err == nil && (drainability.Policy{}).ForcesOut(node, pod) {
			if err := s.checkForcedOut(ctx, caller, node, []*cluster.Pod{pod}, given); err != nil {
				return err
			}
		}
	}
	return s.Evictions.Evict(ctx, caller, nodeName, eviction)
}
