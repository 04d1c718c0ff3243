package scheduling

import "slices"

// maxEffort keeps the proofs for a very large simulation to a few seconds. What is left stays Unknown.
const maxEffort = 20_000_000

// Prove gives each replacement its Fit, and leaves the snapshot unchanged. It
// reports whether all those that the default scheduler places are a Yes.
func (s *Simulation) Prove() (allFit bool) {
	var scheduled []*replicaGroup
	// The bounds of one group depend on which of the others bypass the scheduler.
	for _, group := range s.groups {
		s.resolveBypass(group)
	}
	for _, group := range s.groups {
		if s.snapshot.stopped() {
			return false
		}
		if !group.bypassesScheduler {
			s.computeBounds(group)
			scheduled = append(scheduled, group)
		}
	}
	// Recount uncertain pods: competitors that fit nowhere no longer take room.
	for _, group := range scheduled {
		if s.snapshot.stopped() {
			return false
		}
		if group.minFit < group.maxFit && !group.hasUncertainty() {
			group.minFit = max(group.minFit, min(s.lowerBound(group), group.maxFit))
		}
	}
	if slices.ContainsFunc(scheduled, (*replicaGroup).isOpen) {
		s.searchOpenGroups()
		if s.ordering != nil {
			s.chooseOrder()
		}
	}
	s.widenBoundsForPreemption(scheduled)

	allFit = true
	for _, group := range scheduled {
		allFit = allFit && group.allFit()
		for i, m := range group.members {
			m.result.Fit = group.fitOf(i)
			if i < group.ahead {
				m.result.Wave = group.wave
			}
		}
	}
	return allFit
}

func (g *replicaGroup) allFit() bool { return g.minFit == g.size }

// fitOf hands the group's bounds out to its members: Yes to the first, and No to the last.
func (g *replicaGroup) fitOf(member int) Fit {
	switch {
	case member < g.minFit:
		return Yes
	case member >= g.maxFit:
		return No
	}
	return Unknown
}

// computeBounds sets minFit and maxFit. A feature that the filters lack can only
// rule out more nodes, so it prevents a Yes but not a No.
func (s *Simulation) computeBounds(group *replicaGroup) {
	// The proof of an earlier wave stands too.
	if group.provedAlready || group.ahead == group.size {
		group.minFit = group.size
		return
	}
	group.noteUncertainty(group.unmodelled)
	group.noteUncertainty(group.unknownVolume)
	if !group.hasUncertainty() {
		group.minFit = s.lowerBound(group)
	}
	if group.allFit() {
		return
	}
	if group.toleratesCordon() && !s.snapshot.nodesLost {
		// It can go back to a removed node, so it is never a No.
		group.noteUncertainty(Reason{Cause: MayReturn})
	} else if s.effort <= maxEffort {
		group.maxFit = max(s.upperBound(group), group.minFit)
		s.effort += len(s.snapshot.nodes)
	}
	if s.effort > maxEffort {
		group.noteUncertainty(Reason{Cause: TooLarge})
	}
	if group.hitVolumeLimit {
		group.noteUncertainty(Reason{Cause: VolumeLimit})
	}
}
