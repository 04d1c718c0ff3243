package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// preemption is where a group could make room by evicting pods of lower priority.
type preemption struct {
	nodes                 []*nodeInfo
	highestVictimPriority int32
}

// widenBoundsForPreemption withdraws the proofs that a preemption could upset.
// It may free more room than it needs, and its victims' replacements then compete too.
func (s *Simulation) widenBoundsForPreemption(groups []*replicaGroup) {
	// The scheduler preempts only for a pod that doesn't fit.
	preemptors := slices.DeleteFunc(slices.Clone(groups), (*replicaGroup).allFit)
	for _, preemptor := range preemptors {
		if s.snapshot.stopped() {
			return
		}
		p := s.snapshot.preemptionFor(preemptor)
		if len(p.nodes) == 0 {
			continue
		}
		preemptor.maxFit = preemptor.size
		preemptor.uncertainty = Reason{Cause: MayPreempt}
		for _, other := range groups {
			if other != preemptor {
				s.widenBounds(other, preemptor, p)
			}
		}
	}
}

func (s *Simulation) widenBounds(group, preemptor *replicaGroup, p preemption) {
	sharesNode := slices.ContainsFunc(p.nodes, func(node *nodeInfo) bool { return !s.snapshot.rejectNode(group, node, optimistic).rejected() })
	dependsOnOtherPods := len(group.optimistic.affinity)+len(group.optimistic.antiAffinity)+len(group.optimistic.spread) > 0
	mayGainRoom := group.maxFit < group.size && (sharesNode || dependsOnOtherPods)
	mayLoseRoom := group.minFit > 0 && (sharesNode || group.priority <= p.highestVictimPriority || len(group.pessimistic.affinity) > 0)
	if mayGainRoom {
		group.maxFit = group.size
	}
	if mayLoseRoom {
		group.minFit = 0
	}
	if mayGainRoom || mayLoseRoom {
		group.noteUncertainty(Reason{Cause: OthersMayPreempt, Preemptor: preemptor.members[0].old})
	}
}

func (s *Snapshot) preemptionFor(group *replicaGroup) preemption {
	var p preemption
	if !group.mayPreempt {
		return p
	}
	for _, node := range s.nodes {
		if s.rejectNode(group, node, optimistic).rejected() {
			continue
		}
		var freed allocation.Amounts
		hasVictims := false
		highest := p.highestVictimPriority
		for _, pod := range node.Pods {
			if !pod.Finished() && pod.Spec.Priority() < group.priority && !s.removedPods.Has(pod) {
				hasVictims = true
				freed = freed.Plus(pod.Spec.Requests)
				highest = max(highest, pod.Spec.Priority())
			}
		}
		if hasVictims && s.fitsOnceFreed(group.optimistic, node, freed) {
			p.nodes = append(p.nodes, node)
			p.highestVictimPriority = highest
		}
	}
	return p
}

// fitsOnceFreed leaves pod slots out, since any victim frees one.
func (s *Snapshot) fitsOnceFreed(pod *podInfo, node *nodeInfo, freed allocation.Amounts) bool {
	for _, request := range pod.resources {
		if request.name != corev1.ResourcePods && s.free(node, request.name, optimistic)+freed.Get(request.name) < request.amount {
			return false
		}
	}
	return true
}
