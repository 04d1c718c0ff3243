package scheduling

import "slices"

// upperBound is the proof of No: the most of a group that could find a node, if no other pod took
// any room, and every other pod went where it helps most with affinity and spread.
func (s *Simulation) upperBound(group *replicaGroup) int {
	f := s.newFilter(group, optimistic)
	f.addPossibleAffinityDomains()

	copiesByNode := make([]int, len(s.snapshot.nodes))
	total := 0
	for _, node := range s.snapshot.nodes {
		copiesByNode[node.position] = f.mostCopiesOn(node)
		total += copiesByNode[node.position]
	}
	for _, topologyKey := range f.pod.antiAffinityKeys(f.pod) {
		total = min(total, f.mostWithOnePerDomain(topologyKey, copiesByNode))
	}
	for _, spread := range f.spreads {
		total = min(total, f.mostWithinSkew(spread, copiesByNode))
	}
	return min(total, group.size)
}

// addPossibleAffinityDomains adds every domain in which an unscheduled pod that meets the affinity might land.
func (f *filter) addPossibleAffinityDomains() {
	for _, other := range f.unscheduled {
		if other == f.group || other.comesAfter(f.group) || !f.pod.hasAffinityTo(other.pessimistic.meta) {
			continue
		}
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
func (f *filter) mostWithOnePerDomain(topologyKey string, copiesByNode []int) int {
	used := domainSet{}
	total := 0
	for _, node := range f.snapshot.nodes {
		copies := copiesByNode[node.position]
		if _, labelled := node.Labels[topologyKey]; !labelled {
			total += copies
		} else if copies > 0 && !used.has(topologyKey, node) {
			used.add(topologyKey, node)
			total++
		}
	}
	return total
}

// mostWithinSkew fills each domain up to maxSkew above the highest possible global minimum.
func (f *filter) mostWithinSkew(spread *spreadState, copiesByNode []int) int {
	copiesByDomain := make([]int, len(spread.domains))
	for domain, nodes := range spread.domains {
		for _, node := range nodes {
			copiesByDomain[domain] += copiesByNode[node.position]
		}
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
		if slices.ContainsFunc(nodes, acceptsPods) {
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
