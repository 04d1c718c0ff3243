package scheduling

import "slices"

// Beyond these sizes a search would not finish.
const (
	maxSearchNodes   = 16
	maxSearchPods    = 24
	maxSearchDomains = 64
)

// searchGroup is a group in a search. Its filter has the pods that stay, and none that the search places.
type searchGroup struct {
	*filter
	// nodes pass the filters that placing more pods can't make them pass.
	nodes []*nodeInfo
	// optional is set if its pods may stay away although a node is feasible.
	optional bool
	// oldPods counts, by spread and domain, the group's own pods that are evicted.
	oldPods []map[int32]int
	// relations are parallel to search.groups, in which it has the place index.
	relations          []relation
	index, stateOffset int
	// count is how many are placed now. fewest and most are over the final states seen.
	count, fewest, most int
}

// relation is what another pod means to a group's filters.
type relation struct {
	portConflict, meetsAffinity bool
	antiAffinityKeys            []string
	// countsInSpread is parallel to filter.spreads.
	countsInSpread []bool
}

func (f *filter) relationTo(other *podInfo) relation {
	r := relation{
		portConflict: portsConflict(f.pod.hostPorts, other.hostPorts), meetsAffinity: f.pod.hasAffinityTo(other.meta),
		antiAffinityKeys: f.pod.antiAffinityKeys(other),
	}
	for _, spread := range f.spreads {
		r.countsInSpread = append(r.countsInSpread, spread.matches(other.meta))
	}
	return r
}

// groupsAffecting returns the group, and all that can change its fit directly or through another. It reports false if they can't be searched.
func (s *Simulation) groupsAffecting(target *replicaGroup) ([]*searchGroup, bool) {
	var groups []*searchGroup
	queue := []*replicaGroup{target}
	pods := 0
	for i := 0; i < len(queue); i++ {
		pods += queue[i].maxFit
		s.snapshot.searchSteps += len(s.snapshot.nodes)
		g, searchable := s.newSearchGroup(queue[i])
		if !searchable || pods > maxSearchPods {
			return nil, false
		}
		s.snapshot.searchSteps += len(s.unscheduled) * (len(g.nodes) + 1)
		groups = append(groups, g)
		scarce := slices.DeleteFunc(slices.Clone(g.nodes), g.hasRoomForAll)
		for _, other := range s.unscheduled {
			if !slices.Contains(queue, other) && g.isAffectedBy(other, scarce) {
				queue = append(queue, other)
			}
			if len(queue) > maxSearchPods {
				return nil, false
			}
		}
	}
	return groups, true
}

// newSearchGroup reports false if the group has too many nodes, or if the two assumptions differ for it.
func (s *Simulation) newSearchGroup(group *replicaGroup) (*searchGroup, bool) {
	if group.bypassesScheduler || group.toleratesCordon() || group.pessimistic != group.optimistic {
		return nil, false
	}
	g := &searchGroup{filter: s.newFilter(group, optimistic), optional: len(group.members) == 0 || !group.isSureToBeMade() || group.hasUncertainty()}
	strict := s.newFilter(group, pessimistic)
	for _, node := range s.snapshot.nodes {
		if g.mostCopiesIgnoringAffinity(node) == 0 {
			continue
		}
		uncertain := strict.rejectMonotonic(node).rejected() || node.TerminatingCount > 0 || s.mayRefuseVolumes(group, node, 0)
		if uncertain || len(g.nodes) == maxSearchNodes {
			return nil, false
		}
		g.nodes = append(g.nodes, node)
	}
	for _, spread := range g.spreads {
		if len(spread.domains) > maxSearchDomains {
			return nil, false
		}
		g.oldPods = append(g.oldPods, g.countOldPods(spread))
	}
	return g, true
}

func (g *searchGroup) countOldPods(spread *spreadState) map[int32]int {
	counts := map[int32]int{}
	for _, m := range g.group.members {
		node := g.snapshot.nodeNamed(m.old.Node)
		if node != nil && g.snapshot.removedPods.Has(m.old) && spread.isCounted(node) && spread.matches(m.old.PodMeta) {
			counts[spread.domainOf[node.position]]++
		}
	}
	return counts
}

// hasRoomForAll reports whether the node would not run out of what the group requests, even if every pod that may land on it did.
func (g *searchGroup) hasRoomForAll(node *nodeInfo) bool {
	for _, request := range g.pod.resources {
		free := g.snapshot.free(node, request.name, pessimistic)
		for _, other := range g.unscheduled {
			if g.snapshot.mayLandOn(other, node) {
				free -= int64(other.maxFit) * amountOf(request.name, other.pessimistic.requests, 1)
			}
		}
		if free < 0 {
			return false
		}
	}
	return true
}

func (g *searchGroup) isAffectedBy(other *replicaGroup, scarce []*nodeInfo) bool {
	if other.maxFit == 0 || other.bypassesScheduler && other.members[0].result.Reason.Cause == LocalVolume {
		return false
	}
	r := g.relationTo(other.pessimistic)
	if r.meetsAffinity || len(r.antiAffinityKeys) > 0 || slices.Contains(r.countsInSpread, true) {
		return true
	}
	contested := scarce
	if r.portConflict {
		contested = g.nodes
	}
	return slices.ContainsFunc(contested, func(node *nodeInfo) bool { return g.snapshot.mayLandOn(other, node) })
}
