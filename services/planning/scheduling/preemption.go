package scheduling

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// preemption is where a group could make room by evicting pods of lower priority.
type preemption struct {
	nodes                 nodeSet
	highestVictimPriority int32
}

// widenBoundsForPreemption withdraws the proofs that a preemption could upset.
// It may free more room than it needs, and its victims' replacements then compete too.
func (s *Simulation) widenBoundsForPreemption(groups []*replicaGroup) {
	// The scheduler preempts only for a pod that doesn't fit.
	preemptors := slices.DeleteFunc(slices.Clone(groups), (*replicaGroup).allFit)
	withProofs := slices.Clone(groups)
	effortLimit := s.effort + maxEffort
	for _, preemptor := range preemptors {
		if s.snapshot.stopped() {
			return
		}
		p := s.preemptionFor(preemptor)
		if len(p.nodes) == 0 {
			continue
		}
		preemptor.maxFit = preemptor.size
		preemptor.uncertainty = Reason{Cause: MayPreempt}
		for _, other := range withProofs {
			if other != preemptor {
				s.widenBounds(other, preemptor, p, effortLimit)
			}
		}
		s.effort += len(withProofs)
		withProofs = slices.DeleteFunc(withProofs, func(g *replicaGroup) bool { return g.minFit == 0 && g.maxFit == g.size })
	}
}

func (s *Simulation) widenBounds(group, preemptor *replicaGroup, p preemption, effortLimit int) {
	// With no effort left to find out, it may.
	sharesNode := s.effort > effortLimit || s.eligibleFor(group, optimistic).set.intersects(p.nodes)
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

// victims are the pods of one node that are below some priority.
type victims struct {
	node            *nodeInfo
	requests        allocation.Amounts
	highestPriority int32
}

func (s *Simulation) victimsOf(priority int32) []victims {
	found, cached := s.victims[priority]
	if cached {
		return found
	}
	for _, node := range s.snapshot.nodes {
		v := victims{node: node, highestPriority: math.MinInt32}
		hasVictims := false
		for _, pod := range node.Pods {
			if pod.Spec.Priority() < priority && !pod.Finished() && !s.snapshot.removedPods.Has(pod) {
				hasVictims = true
				v.requests.Accumulate(pod.Spec.Requests)
				v.highestPriority = max(v.highestPriority, pod.Spec.Priority())
			}
		}
		if hasVictims {
			found = append(found, v)
		}
	}
	if s.victims == nil {
		s.victims = map[int32][]victims{}
	}
	s.victims[priority] = found
	return found
}

func (s *Simulation) preemptionFor(group *replicaGroup) (p preemption) {
	if !group.mayPreempt || group.priority <= s.snapshot.lowestPriority() {
		return p
	}
	eligible := s.eligibleFor(group, optimistic)
	if len(eligible.nodes) == 0 {
		return p
	}
	for _, v := range s.victimsOf(group.priority) {
		if eligible.set.has(v.node) && s.snapshot.fitsOnceFreed(group.optimistic, v.node, v.requests) {
			p.nodes.add(v.node)
			p.highestVictimPriority = max(p.highestVictimPriority, v.highestPriority)
		}
	}
	return p
}

// lowestPriority is that of any pod in the cluster.
func (x *index) lowestPriority() int32 {
	if x.lowestPodPriority == nil {
		lowest := int32(math.MaxInt32)
		for _, namespace := range x.view.Namespaces {
			for _, pod := range namespace.Pods {
				lowest = min(lowest, pod.Spec.Priority())
			}
		}
		x.lowestPodPriority = &lowest
	}
	return *x.lowestPodPriority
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
