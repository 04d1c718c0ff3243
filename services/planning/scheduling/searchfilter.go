package scheduling

import "slices"

// moment says whether evicted pods may still be on their node.
type moment bool

const (
	// duringDrain lets each evicted pod be there or not, whichever makes a node feasible.
	duringDrain moment = true
	afterDrain  moment = false
)

// isFeasible applies the filters to one of the group's nodes, with the pods that the search has placed.
func (x *search) isFeasible(g *searchGroup, node *nodeInfo, when moment) bool {
	x.stepsLeft--
	if !x.hasRoom(g, node) || x.hasConflict(g, node) || !x.meetsAffinity(g, node, when) {
		return false
	}
	for i := range g.spreads {
		if !x.isWithinSkew(g, i, node, when) {
			return false
		}
	}
	return true
}

func (x *search) hasRoom(g *searchGroup, node *nodeInfo) bool {
	for _, request := range g.pod.resources {
		free := x.snapshot.free(node, request.name, pessimistic)
		for _, p := range x.placed {
			if p.node == node {
				free -= amountOf(request.name, p.group.pod.requests, 1)
			}
		}
		if free < request.amount {
			return false
		}
	}
	return true
}

func (x *search) hasConflict(g *searchGroup, node *nodeInfo) bool {
	for _, p := range x.placed {
		r := &g.relations[p.group.index]
		if r.portConflict && p.node == node || slices.ContainsFunc(r.antiAffinityKeys, func(key string) bool { return shareDomain(key, node, p.node) }) {
			return true
		}
	}
	return false
}

func shareDomain(topologyKey string, a, b *nodeInfo) bool {
	first, firstLabelled := a.Labels[topologyKey]
	second, secondLabelled := b.Labels[topologyKey]
	return firstLabelled && secondLabelled && first == second
}

func (x *search) meetsAffinity(g *searchGroup, node *nodeInfo, when moment) bool {
	if len(g.pod.affinity) == 0 {
		return true
	}
	f := *g.filter
	f.affinityDomains = g.affinityDomains.clone()
	for _, p := range x.placed {
		if g.relations[p.group.index].meetsAffinity {
			f.affinityDomains.addForTerms(g.pod.affinity, p.node)
		}
	}
	if when == duringDrain {
		return f.maySatisfyPodAffinity(node)
	}
	return f.satisfiesPodAffinity(node)
}

func (x *search) isWithinSkew(g *searchGroup, constraint int, node *nodeInfo, when moment) bool {
	spread := g.spreads[constraint]
	var buffer [maxSearchDomains]int
	counts := append(buffer[:0], spread.counts...)
	for _, p := range x.placed {
		if g.relations[p.group.index].countsInSpread[constraint] && spread.isCounted(p.node) {
			counts[spread.domainOf[p.node.position]]++
		}
	}
	own := spread.domainOf[node.position]
	if when == duringDrain {
		// Pods that are not evicted yet raise the minimum, which helps only if they are in another domain.
		for domain, removed := range spread.removedCounts {
			if domain != own {
				counts[domain] += removed - g.certainlyEvicted(constraint, domain)
			}
		}
	}
	minimum := 0
	if !spread.belowMinDomains {
		minimum = slices.Min(counts)
	}
	return counts[own]+spread.selfMatch-minimum <= spread.maxSkew
}

// certainlyEvicted is how many of the group's old pods must have left a domain before its next replacement exists.
func (g *searchGroup) certainlyEvicted(constraint int, domain int32) int {
	if g.optional {
		return 0
	}
	elsewhere := g.group.size - g.oldPods[constraint][domain]
	return max(g.count+1-elsewhere, 0)
}
