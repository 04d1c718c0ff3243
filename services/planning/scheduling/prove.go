package scheduling

import (
	"slices"

	"github.com/samber/lo"
)

// maxEffort keeps the proofs for a very large simulation to about half a second. What is left stays Unknown.
const maxEffort = 20_000_000

// Prove gives each replacement its Fit, and leaves the snapshot unchanged. It
// reports whether all those that the default scheduler places are a Yes.
func (s *Simulation) Prove() (allFit bool) {
	// The bounds of one group depend on which of the others bypass the scheduler.
	for _, group := range s.groups {
		s.resolveBypass(group)
	}
	scheduled := lo.Reject(s.groups, func(group *replicaGroup, _ int) bool { return group.bypassesScheduler })
	// The second proof of Yes gains from the competitors that fit nowhere, and so take no room.
	proofs := []func(*replicaGroup){s.takeOverProofs, s.proveYes, s.proveNo, s.proveYes}
	if len(s.groups) > manyGroups {
		// The competition sets each group against every other, so the quicker proofs get the effort first.
		proofs = []func(*replicaGroup){s.takeOverProofs, s.proveAmpleRoom, s.proveNo, s.proveYes}
	}
	for _, prove := range proofs {
		for _, group := range scheduled {
			if s.snapshot.stopped() {
				return false
			}
			if group.minFit < group.maxFit {
				prove(group)
			}
		}
	}
	for _, group := range scheduled {
		s.explainGap(group)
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

// takeOverProofs also notes the features that the filters lack. Those can only rule out more nodes, so they prevent a Yes but not a No.
func (*Simulation) takeOverProofs(group *replicaGroup) {
	// The proof of an earlier wave stands too.
	if group.provedAlready || group.ahead == group.size {
		group.minFit = group.size
		return
	}
	group.noteUncertainty(group.unmodelled)
	group.noteUncertainty(group.unknownVolume)
}

func (s *Simulation) proveAmpleRoom(group *replicaGroup) {
	if !group.hasUncertainty() && s.hasAmpleRoom(group, noOutage) {
		group.minFit = group.size
	}
}

func (s *Simulation) proveYes(group *replicaGroup) {
	if !group.hasUncertainty() && s.effort <= maxEffort {
		group.minFit = max(group.minFit, min(s.lowerBound(group), group.maxFit))
	}
}

func (s *Simulation) proveNo(group *replicaGroup) {
	if !s.mayReturn(group) && s.effort <= maxEffort {
		group.maxFit = max(s.upperBound(group), group.minFit)
	}
}

// mayReturn holds for a group that can go back to a removed node, and so is never a No.
func (s *Simulation) mayReturn(group *replicaGroup) bool {
	return group.toleratesCordon() && !s.snapshot.nodesLost
}

// explainGap notes why a group is not proved to fit, if there is a special reason.
func (s *Simulation) explainGap(group *replicaGroup) {
	switch {
	case group.allFit():
	case s.mayReturn(group):
		group.noteUncertainty(Reason{Cause: MayReturn})
	case s.effort > maxEffort && group.minFit < group.maxFit:
		group.noteUncertainty(Reason{Cause: TooLarge})
	case group.hitVolumeLimit:
		group.noteUncertainty(Reason{Cause: VolumeLimit})
	}
}
