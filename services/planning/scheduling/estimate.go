package scheduling

import (
	"cmp"
	"slices"
)

// maxEstimateEffort keeps the proofs to a small part of the time that the placement takes.
const maxEstimateEffort = maxEffort / 5

// Estimate takes the place of Prove and Place where there are too many pods to prove each fit.
// It places all of them, and proves no Yes. For those that found no node it tries the proof of No.
func (s *Simulation) Estimate() {
	unchanged := s.snapshot.Fork()
	s.Place()
	placed := s.snapshot
	s.snapshot = unchanged
	examined := s.boundUnplacedGroups()
	s.widenBoundsForPreemption(examined)
	s.snapshot = placed

	for _, group := range examined {
		group.explainBounds()
	}
	for _, group := range s.groups {
		for _, m := range group.members[:group.placed] {
			m.result.Reason = Reason{Cause: TooLarge}
		}
	}
}

// boundUnplacedGroups sets maxFit, and returns the groups that it got to within maxEstimateEffort.
func (s *Simulation) boundUnplacedGroups() []*replicaGroup {
	// The search for a preemption's victims reads every pod.
	effortPerGroup := len(s.snapshot.nodes)
	for _, node := range s.snapshot.nodes {
		effortPerGroup += len(node.Pods)
	}
	// A group of which nothing was placed is the most likely to be a No.
	groups := slices.SortedStableFunc(s.unplacedGroups, func(a, b *replicaGroup) int { return cmp.Compare(a.placed, b.placed) })
	for i, group := range groups {
		s.effort += effortPerGroup
		if s.effort > maxEstimateEffort {
			return groups[:i]
		}
		group.maxFit = max(s.upperBound(group), group.placed)
	}
	return groups
}

// explainBounds corrects what Place said of the members that found no node.
func (g *replicaGroup) explainBounds() {
	for i := g.placed; i < g.size; i++ {
		result := g.members[i].result
		switch {
		case i >= g.maxFit:
			result.Fit, result.Reason.Cause = No, NoFeasibleNode
		case g.uncertainty.Cause == MayPreempt:
			result.Reason = g.uncertainty
		case g.unmodelled.Cause == ServedByDRA || g.unmodelled.Cause == Resized:
			result.Reason = g.unmodelled
		}
	}
}
