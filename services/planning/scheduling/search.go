package scheduling

import (
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A step is one pod tried on one node. The second limit is for all plans on one snapshot together.
const (
	maxStepsPerSearch   = 300_000
	maxStepsPerSnapshot = 1_500_000
	briefSteps          = 10_000
)

// search tries every sequence in which the scheduler could place a few groups, on every feasible node.
// It allows some sequences that can't happen and omits none, so its bounds hold.
type search struct {
	*Simulation
	groups []*searchGroup
	placed []searchPlacement
	// state counts the placed pods by group and node.
	state     []byte
	visited   sets.Set[string]
	stepsLeft int
}

type searchPlacement struct {
	group *searchGroup
	node  *nodeInfo
}

// searchOpenGroups narrows the bounds that the counting proofs left apart, where the case is small enough.
func (s *Simulation) searchOpenGroups() {
	searched := sets.New[*replicaGroup]()
	for _, group := range s.groups {
		if !group.isOpen() || searched.Has(group) || s.snapshot.searchSteps >= maxStepsPerSnapshot {
			continue
		}
		groups, small := s.groupsAffecting(group)
		if !small {
			continue
		}
		if s.newSearch(groups).run() {
			for _, g := range groups {
				searched.Insert(g.group)
			}
		}
	}
}

// isOpen reports whether only order and the scheduler's choices keep the group's bounds apart.
func (g *replicaGroup) isOpen() bool {
	return !g.bypassesScheduler && g.minFit < g.maxFit && !g.hasUncertainty()
}

func (s *Simulation) newSearch(groups []*searchGroup) *search {
	x := &search{Simulation: s, groups: groups, visited: sets.New[string](), stepsLeft: min(maxStepsPerSearch, maxStepsPerSnapshot-s.snapshot.searchSteps)}
	for i, g := range groups {
		g.index, g.stateOffset, g.fewest = i, len(x.state), math.MaxInt
		x.state = append(x.state, make([]byte, len(g.nodes))...)
		for _, other := range groups {
			g.relations = append(g.relations, g.relationTo(other.pod))
		}
	}
	return x
}

// run reports whether it saw every sequence, and so could narrow the bounds.
func (x *search) run() bool {
	steps := x.stepsLeft
	complete := x.visit()
	x.snapshot.searchSteps += steps - x.stepsLeft
	if !complete || slices.ContainsFunc(x.groups, x.mayPreempt) {
		return false
	}
	for _, g := range x.groups {
		if len(g.group.members) > 0 && !g.group.hasUncertainty() && g.fewest <= g.most {
			g.group.minFit = max(g.group.minFit, g.fewest)
			g.group.maxFit = max(g.group.minFit, g.most)
		}
	}
	return true
}

// mayPreempt reports whether a pod that is left without a node could take another's, which the search doesn't try.
func (x *search) mayPreempt(g *searchGroup) bool {
	if !g.group.mayPreempt || g.group.allFit() || g.fewest == g.group.size {
		return false
	}
	outranks := func(other *searchGroup) bool { return g.group.priority > other.group.priority }
	return slices.ContainsFunc(x.groups, outranks) || len(x.preemptionFor(g.group).nodes) > 0
}

// visit explores all that can follow the present state. It reports false if it gave up.
func (x *search) visit() bool {
	if x.visited.Has(string(x.state)) {
		return true
	}
	x.visited.Insert(string(x.state))
	wave := x.currentWave()
	if wave == lastWave {
		x.recordIfFinal()
	}
	if x.stepsLeft <= 0 || x.groups[0].confirmsBounds() {
		return false
	}
	for _, g := range x.groups {
		isPending := len(g.group.members) == 0
		if g.count == g.group.maxFit || !isPending && g.group.waveOf(g.count) != wave || x.awaitsPrerequisite(g) {
			continue
		}
		for i, node := range g.nodes {
			if x.isFeasible(g, node, duringDrain) && !x.visitWith(g, i) {
				return false
			}
		}
	}
	return true
}

func (x *search) awaitsPrerequisite(g *searchGroup) bool {
	return slices.ContainsFunc(x.groups, func(other *searchGroup) bool { return other.count == 0 && g.group.comesAfter(other.group) })
}

func (x *search) visitWith(g *searchGroup, node int) bool {
	x.placed = append(x.placed, searchPlacement{g, g.nodes[node]})
	x.state[g.stateOffset+node]++
	g.count++
	complete := x.visit()
	g.count--
	x.state[g.stateOffset+node]--
	x.placed = x.placed[:len(x.placed)-1]
	return complete
}

// currentWave is the earliest wave with a pod still to place. Each wave has been proved to be placed in full.
func (x *search) currentWave() int {
	wave := lastWave
	for _, g := range x.groups {
		wave = min(wave, g.group.waveOf(g.count))
	}
	return wave
}

// recordIfFinal notes each group's count if the scheduler could place nothing more.
func (x *search) recordIfFinal() {
	for _, g := range x.groups {
		if !g.optional && x.canPlaceMore(g) {
			return
		}
	}
	for _, g := range x.groups {
		g.most = max(g.most, g.count)
		// The fit of a pod that may never be made is about the case in which it is.
		if !g.optional || !x.canPlaceMore(g) {
			g.fewest = min(g.fewest, g.count)
		}
	}
}

func (x *search) canPlaceMore(g *searchGroup) bool {
	return g.count < g.group.maxFit && slices.ContainsFunc(g.nodes, func(node *nodeInfo) bool { return x.isFeasible(g, node, afterDrain) })
}

// confirmsBounds reports whether both bounds have been reached, so that searching on can't narrow them.
func (g *searchGroup) confirmsBounds() bool {
	return g.fewest <= g.group.minFit && g.most >= g.group.maxFit
}
