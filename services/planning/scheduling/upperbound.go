package scheduling

import (
	"slices"

	"github.com/samber/lo"
)

// upperBound is the proof of No: the most of a group that could find a node, if no other pod took
// any room, and every other pod went where it helps most with affinity and spread.
func (s *Simulation) upperBound(group *replicaGroup) int {
	f := s.newFilter(group, optimistic)
	f.addPossibleAffinityDomains()

	apartBy := f.pod.antiAffinityKeys(f.pod)
	places := f.findPlaces(len(apartBy) == 0)
	total := lo.SumBy(places, func(p place) int { return p.copies })
	for _, topologyKey := range apartBy {
		total = min(total, f.mostWithOnePerDomain(topologyKey, places))
	}
	for _, spread := range f.spreads {
		total = min(total, f.mostWithinSkew(spread, places))
	}
	return min(total, group.size)
}

// place is a node, and the most copies of a pod that it could hold.
type place struct {
	node   *nodeInfo
	copies int
}

// findPlaces lists the nodes that could hold the pod. If copies may be neighbours,
// it passes over a domain of a single spread, or the whole cluster, once that could hold all of the group.
func (f *filter) findPlaces(mayBeNeighbours bool) []place {
	domainOf, domains := func(*nodeInfo) int32 { return 0 }, 1
	if len(f.spreads) > 0 {
		domainOf, domains = func(node *nodeInfo) int32 { return f.spreads[0].domainOf[node.position] }, len(f.spreads[0].domains)
	}
	mayPassOver := mayBeNeighbours && len(f.spreads) <= 1
	copiesByDomain := make([]int, domains)
	places := f.snapshot.buffers.places[:0]
	for _, node := range f.eligibleFor(f.group, optimistic).nodes {
		domain := domainOf(node)
		if domain == noDomain || mayPassOver && copiesByDomain[domain] >= f.group.size {
			continue
		}
		f.effort++
		if copies := f.mostCopiesOn(node); copies > 0 {
			places = append(places, place{node, copies})
			copiesByDomain[domain] += copies
		}
	}
	f.snapshot.buffers.places = places
	return places
}

// addPossibleAffinityDomains adds every domain in which an unscheduled pod that meets the affinity might land.
func (f *filter) addPossibleAffinityDomains() {
	if len(f.pod.affinity) == 0 {
		return
	}
	for _, other := range f.relatedTo(f.pod) {
		if other == f.group || other.comesAfter(f.group) || !f.pod.hasAffinityTo(other.pessimistic.meta) {
			continue
		}
		f.effort += len(f.snapshot.nodes)
		mayLandAnywhere := other.toleratesCordon() || other.bypassesScheduler
		for _, node := range f.snapshot.nodes {
			if mayLandAnywhere || other.maxFit > 0 && f.snapshot.mayLandOn(other, node) {
				f.transientAffinityDomains.addForTerms(f.pod.affinity, node)
			}
		}
	}
}

func (f *filter) maySatisfyPodAffinity(node *nodeInfo) bool {
	if f.satisfiesPodAffinity(node) {
		return true
	}
	for _, t := range f.pod.affinity {
		if !f.affinityDomains.has(t.topologyKey, node) && !f.transientAffinityDomains.has(t.topologyKey, node) {
			return false
		}
	}
	return true
}

func (f *filter) mostCopiesOn(node *nodeInfo) int {
	if !f.maySatisfyPodAffinity(node) {
		return 0
	}
	return f.mostCopiesIgnoringAffinity(node)
}

func (f *filter) mostCopiesIgnoringAffinity(node *nodeInfo) int {
	if f.rejectMonotonic(node).rejected() {
		return 0
	}
	if slices.ContainsFunc(f.spreads, func(spread *spreadState) bool { return !spread.inDomain(node) }) {
		return 0
	}
	if len(f.pod.hostPorts) > 0 {
		return 1
	}
	return f.snapshot.copiesThatFit(f.pod, node, optimistic)
}

// mostWithOnePerDomain bounds pods that have anti-affinity to each other. It doesn't apply on a node without the label.
func (f *filter) mostWithOnePerDomain(topologyKey string, places []place) int {
	used := domainSet{}
	total := 0
	for _, p := range places {
		if _, labelled := p.node.Labels[topologyKey]; !labelled {
			total += p.copies
		} else if !used.has(topologyKey, p.node) {
			used.add(topologyKey, p.node)
			total++
		}
		if total >= f.group.size {
			break
		}
	}
	return total
}

// mostWithinSkew fills each domain up to maxSkew above the highest possible global minimum.
func (f *filter) mostWithinSkew(spread *spreadState, places []place) int {
	copiesByDomain := make([]int, len(spread.domains))
	for _, p := range places {
		copiesByDomain[spread.domainOf[p.node.position]] += p.copies
	}
	minimum := f.highestGlobalMinimum(spread, copiesByDomain)
	total := 0
	for domain, count := range spread.counts {
		headroom := minimum + spread.maxSkew - count
		if spread.selfMatch == 1 {
			total += min(max(headroom, 0), copiesByDomain[domain])
		} else if headroom >= 0 {
			total += copiesByDomain[domain]
		}
	}
	return total
}

// highestGlobalMinimum gives each domain every matching pod that could ever be in it at once.
func (f *filter) highestGlobalMinimum(spread *spreadState, copiesByDomain []int) int {
	if spread.belowMinDomains {
		return 0
	}
	others := f.countOtherUnscheduled(spread.matches)
	acceptsPods := func(node *nodeInfo) bool { return !f.snapshot.isRemoved(node) || f.pod.nodeRules.toleratesCordon }
	minimum := excludedDomain
	for domain, nodes := range spread.domains {
		notYetEvicted := spread.removedCounts[int32(domain)]
		// If all the old pods are in this domain, the one being replaced is terminating, and no longer counts.
		if len(spread.removedCounts) == 1 && notYetEvicted > 0 && f.countsAllOldPods(spread) {
			notYetEvicted -= spread.selfMatch
		}
		arriving := spread.selfMatch * copiesByDomain[domain]
		if others > 0 && slices.ContainsFunc(nodes, acceptsPods) {
			arriving += others
		}
		minimum = min(minimum, spread.counts[domain]+notYetEvicted+arriving)
	}
	return minimum
}

// countsAllOldPods reports whether every old pod of the group matches the constraint, in one of its domains.
func (f *filter) countsAllOldPods(spread *spreadState) bool {
	counted := 0
	for match := range f.snapshot.podsMatching(spread.term) {
		if spread.inDomain(match.node) && slices.ContainsFunc(f.group.members, func(m member) bool { return m.old == match.pod }) {
			counted++
		}
	}
	return counted == f.group.size
}
