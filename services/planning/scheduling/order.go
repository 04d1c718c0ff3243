package scheduling

import (
	"cmp"
	"math"
	"slices"

	"github.com/nodeyard/nodeyard/services/cluster"
)

const (
	// lastWave is the wave of the pods that don't go ahead.
	lastWave = math.MaxInt
	// maxOrderedGroups bounds the groups that are tried for a wave, and maxOrders the orders that are compared.
	maxOrderedGroups = 8
	maxOrders        = 3
	// maxOrderEffort is for all plans on one snapshot together, so that checking every node of a full cluster stays quick.
	maxOrderEffort = 3_000_000
)

// Ordering lets Prove evict some pods ahead of the rest.
type Ordering struct {
	// Cordoned is the simulation's snapshot as it was before its pods were removed.
	Cordoned *Snapshot
	// CanGoAhead reports whether the drain can evict all these pods, and see their replacements scheduled, before any other.
	CanGoAhead func(pods []*cluster.Pod) bool
}

// AllowOrder must come before Prove. A Fit may then hold only in the order that the Results' waves give.
func (s *Simulation) AllowOrder(ordering Ordering) { s.ordering = &ordering }

// bounds is what is proved of a group, and under which order.
type bounds struct {
	// At least minFit of them find a node, and at most maxFit do.
	minFit, maxFit int
	// The first few members, as many as ahead, are evicted in that wave. Waves count from 1.
	ahead, wave int
}

func (b bounds) waveOf(member int) int {
	if member < b.ahead {
		return b.wave
	}
	return lastWave
}

func (s *Simulation) saveBounds() []bounds {
	saved := make([]bounds, len(s.groups))
	for i, group := range s.groups {
		saved[i] = group.bounds
	}
	return saved
}

func (s *Simulation) restoreBounds(saved []bounds) {
	for i, group := range s.groups {
		group.bounds = saved[i]
	}
}

// chooseOrder gives waves to open groups, if that proves more pods to fit. What was proved for every order holds for this one too.
func (s *Simulation) chooseOrder() {
	if s.snapshot.orderEffort > maxOrderEffort {
		return
	}
	candidates := s.hardestFirst()
	if len(candidates) == 0 {
		return
	}
	unordered := s.saveBounds()
	best, bestFits := unordered, s.countCertain()
	possible := bestFits
	for _, group := range s.groups {
		if group.isOpen() {
			possible += group.maxFit - group.minFit
		}
	}
	// The hardest may take the only room of several others, so the next hardest are tried at the front too.
	for front := 0; front < min(len(candidates), maxOrders) && bestFits < possible; front++ {
		s.restoreBounds(unordered)
		for _, group := range slices.Concat(candidates[front:], candidates[:front]) {
			if group.isOpen() && s.moveAhead(group) {
				s.searchOpenGroups()
			}
		}
		if fits := s.countCertain(); fits > bestFits && !s.preemptionMayUndoOrder() {
			best, bestFits = s.saveBounds(), fits
		}
	}
	s.restoreBounds(best)
}

func (s *Simulation) countCertain() (pods int) {
	for _, group := range s.groups {
		pods += group.minFit
	}
	return pods
}

// hardestFirst lists the open groups by priority, then by fewest feasible nodes, then by size.
func (s *Simulation) hardestFirst() []*replicaGroup {
	var open []*replicaGroup
	feasibleNodes := map[*replicaGroup]int{}
	for _, group := range s.groups {
		if len(open) == maxOrderedGroups || !group.isOpen() || !s.ordering.CanGoAhead(group.oldPods(1)) {
			continue
		}
		open = append(open, group)
		s.snapshot.orderEffort += len(s.snapshot.nodes)
		f := s.newFilter(group, pessimistic)
		for _, node := range s.snapshot.nodes {
			if !f.rejectMonotonic(node).rejected() {
				feasibleNodes[group]++
			}
		}
	}
	slices.SortStableFunc(open, func(a, b *replicaGroup) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(feasibleNodes[a], feasibleNodes[b]))
	})
	return open
}

func (g *replicaGroup) oldPods(count int) []*cluster.Pod {
	pods := make([]*cluster.Pod, count)
	for i := range pods {
		pods[i] = g.members[i].old
	}
	return pods
}

// podsUpTo lists the old pods of a wave and of the earlier ones.
func (s *Simulation) podsUpTo(wave int) []*cluster.Pod {
	var pods []*cluster.Pod
	for _, group := range s.groups {
		if group.wave <= wave {
			pods = append(pods, group.oldPods(group.ahead)...)
		}
	}
	return pods
}

func (s *Simulation) countWaves() (waves int) {
	for _, group := range s.groups {
		waves = max(waves, group.wave)
	}
	return waves
}

// moveAhead puts as many of the group as will then fit into the latest wave or a new one. Each wave makes the drain longer.
func (s *Simulation) moveAhead(group *replicaGroup) bool {
	waves := s.countWaves()
	earlier := s.podsUpTo(waves)
	for count := group.maxFit; count > group.minFit && s.snapshot.orderEffort <= maxOrderEffort; count-- {
		if !s.ordering.CanGoAhead(slices.Concat(earlier, group.oldPods(count))) {
			continue
		}
		for wave := max(waves, 1); wave <= waves+1; wave++ {
			group.ahead, group.wave = count, wave
			if s.waveFits(wave) {
				group.minFit = count
				return true
			}
		}
	}
	group.ahead, group.wave = 0, 0
	return false
}

// waveFits proves a wave on a snapshot in which the pods of later waves still run.
func (s *Simulation) waveFits(wave int) bool {
	pods := s.podsUpTo(wave)
	fork := s.ordering.Cordoned.Fork()
	fork.RemovePods(pods...)
	trial := fork.Simulate(pods)
	for _, part := range trial.groups {
		whole := s.groups[slices.IndexFunc(s.groups, func(g *replicaGroup) bool { return g.members[0].old == part.members[0].old })]
		if whole.wave < wave {
			part.ahead, part.wave = part.size, whole.wave
		}
	}
	fits := trial.Prove()
	s.snapshot.orderEffort += trial.effort
	return fits
}

// preemptionMayUndoOrder reports whether a pod that is left without a node could preempt, and so upset what the order proves.
func (s *Simulation) preemptionMayUndoOrder() bool {
	return slices.ContainsFunc(s.groups, func(group *replicaGroup) bool {
		if group.bypassesScheduler || group.allFit() || !group.mayPreempt {
			return false
		}
		outranks := func(other *replicaGroup) bool { return other.ahead > 0 && other.priority < group.priority }
		return slices.ContainsFunc(s.groups, outranks) || len(s.preemptionFor(group).nodes) > 0
	})
}
