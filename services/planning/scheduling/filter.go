package scheduling

import (
	"slices"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// filter applies the scheduler's required rules to one group's pod, against the pods
// that are in the snapshot. Its fields are what the scheduler computes in PreFilter.
type filter struct {
	*Simulation
	group  *replicaGroup
	pod    *podInfo
	assume assumption

	// affinityDomains have a pod that stays and meets every affinity term.
	affinityDomains domainSet
	// transientAffinityDomains have such a pod only for a while, or only perhaps.
	transientAffinityDomains domainSet
	// antiAffinityDomains are closed by the pod's own anti-affinity, or by that of a pod there.
	antiAffinityDomains domainSet
	spreads             []*spreadState
}

func (s *Simulation) newFilter(group *replicaGroup, assume assumption) *filter {
	f := &filter{
		Simulation: s, group: group, pod: group.under(assume), assume: assume,
		affinityDomains: domainSet{}, transientAffinityDomains: domainSet{}, antiAffinityDomains: domainSet{},
	}
	f.findAffinityDomains()
	f.findAntiAffinityDomains()
	for _, constraint := range f.pod.spread {
		f.spreads = append(f.spreads, s.snapshot.newSpreadState(f.pod, constraint))
	}
	placements := s.snapshot.placements
	for i := range s.snapshot.placementIndex.related(f.pod, len(placements), func(i int) *podInfo { return placements[i].pod }) {
		s.effort++
		f.addPods(placements[i].pod, placements[i].nodes...)
	}
	return f
}

func (f *filter) isPresent(pod *cluster.Pod) bool {
	return !f.snapshot.removedPods.Has(pod) && f.assume.isPresent(pod)
}

func (f *filter) findAffinityDomains() {
	if len(f.pod.affinity) == 0 {
		return
	}
	for match := range f.snapshot.podsMatching(f.pod.affinity[0]) {
		if !f.pod.hasAffinityTo(match.pod.PodMeta) {
			continue
		}
		if f.snapshot.removedPods.Has(match.pod) || match.pod.Deletion != nil {
			f.transientAffinityDomains.addForTerms(f.pod.affinity, match.node)
		} else {
			f.affinityDomains.addForTerms(f.pod.affinity, match.node)
		}
	}
}

func (f *filter) findAntiAffinityDomains() {
	for _, t := range f.pod.antiAffinity {
		for match := range f.snapshot.podsMatching(t) {
			if f.isPresent(match.pod) {
				f.antiAffinityDomains.add(t.topologyKey, match.node)
			}
		}
	}
	for _, existing := range f.snapshot.antiAffinityAgainst(f.pod.meta) {
		for _, member := range existing.pods.bound {
			if f.isPresent(member.pod) {
				f.antiAffinityDomains.add(existing.declared.TopologyKey, member.node)
			}
		}
	}
}

// addPods updates the affinity and spread state for a simulated pod on each of the nodes.
func (f *filter) addPods(other *podInfo, nodes ...*nodeInfo) {
	for _, key := range f.pod.antiAffinityKeys(other) {
		for _, node := range nodes {
			f.antiAffinityDomains.add(key, node)
		}
	}
	if f.pod.hasAffinityTo(other.meta) {
		for _, node := range nodes {
			f.affinityDomains.addForTerms(f.pod.affinity, node)
		}
	}
	for _, spread := range f.spreads {
		if spread.matches(other.meta) {
			spread.addPods(nodes)
		}
	}
}

// reject applies every filter.
func (f *filter) reject(node *nodeInfo) Rejection {
	if rejection := f.rejectMonotonic(node); rejection.rejected() {
		return rejection
	}
	if !allowedByAll(f.spreads, node) {
		return Rejection{Filter: TopologySpread}
	}
	if !f.satisfiesPodAffinity(node) {
		return Rejection{Filter: PodAffinity}
	}
	return Rejection{}
}

// accepts is reject for a caller who needs no reason, and so may ask the quickest filter first.
func (f *filter) accepts(node *nodeInfo) bool {
	return allowedByAll(f.spreads, node) && !f.rejectMonotonic(node).rejected() && f.satisfiesPodAffinity(node)
}

// rejectMonotonic applies the filters that placing more pods can't make a node
// pass. Those are all but topology spread and pod affinity.
func (f *filter) rejectMonotonic(node *nodeInfo) Rejection {
	if rejection := f.snapshot.rejectNode(f.group, node, f.assume); rejection.rejected() {
		return rejection
	}
	if f.portTakenByRunningPod(node) {
		return Rejection{Filter: HostPort}
	}
	for _, request := range f.pod.resources {
		if f.snapshot.free(node, request.name, f.assume) < request.amount {
			return Rejection{Filter: Resources, Name: string(request.name)}
		}
	}
	if f.antiAffinityDomains.contains(node) {
		return Rejection{Filter: PodAntiAffinity}
	}
	if f.portTakenByPlacedPod(node) {
		return Rejection{Filter: HostPort}
	}
	return Rejection{}
}

// rejectNode applies the filters that don't depend on the node's pods, so that preemption can't help.
func (s *Snapshot) rejectNode(group *replicaGroup, node *nodeInfo, assume assumption) Rejection {
	if s.isRemoved(node) {
		return Rejection{Filter: NodeRemoved}
	}
	if rejection := group.under(assume).nodeRules.reject(node, assume); rejection.rejected() {
		return rejection
	}
	for _, volume := range group.volumes {
		if !s.canAttach(volume, node) {
			return Rejection{Filter: VolumeAffinity}
		}
	}
	return Rejection{}
}

func (f *filter) portTakenByRunningPod(node *nodeInfo) bool {
	return len(f.pod.hostPorts) > 0 && slices.ContainsFunc(node.Pods, func(other *cluster.Pod) bool {
		return f.isPresent(other) && portsConflict(f.pod.hostPorts, other.Spec.HostPorts)
	})
}

func (f *filter) portTakenByPlacedPod(node *nodeInfo) bool {
	return len(f.pod.hostPorts) > 0 && slices.ContainsFunc(f.snapshot.changeOf(node).placed, func(other *podInfo) bool {
		return portsConflict(f.pod.hostPorts, other.hostPorts)
	})
}

// satisfiesPodAffinity lets a pod that matches its own terms go to any labelled node while no other pod matches them.
func (f *filter) satisfiesPodAffinity(node *nodeInfo) bool {
	isFirst := len(f.affinityDomains) == 0 && f.pod.hasAffinityTo(f.pod.meta)
	for _, t := range f.pod.affinity {
		if _, labelled := node.Labels[t.topologyKey]; !labelled {
			return false
		}
		if !isFirst && !f.affinityDomains.has(t.topologyKey, node) {
			return false
		}
	}
	return true
}

// countOtherUnscheduled counts the Pending pods, and the replacements of other groups, that pass a test of the pod's terms.
func (f *filter) countOtherUnscheduled(test func(*cluster.PodMeta) bool) int {
	count := 0
	for _, other := range f.relatedTo(f.pod) {
		if other != f.group && !other.comesAfter(f.group) && test(other.pessimistic.meta) {
			count += other.size
		}
	}
	return count
}

// mayLandOn reports whether one of the group's pods could be scheduled to a node at
// best, going by the node and its resources alone.
func (s *Snapshot) mayLandOn(group *replicaGroup, node *nodeInfo) bool {
	if s.isRemoved(node) {
		return false
	}
	// Forks share the groups of Pending pods, so only an answer for an unchanged node is cached.
	isUnchanged := s.changeOf(node) == noChange
	if isUnchanged && group.landingKnown.has(node) {
		return group.landingPossible.has(node)
	}
	possible := s.copiesThatFit(group.optimistic, node, optimistic) > 0 && !s.rejectNode(group, node, optimistic).rejected()
	if isUnchanged {
		group.landingKnown.add(node)
	}
	if isUnchanged && possible {
		group.landingPossible.add(node)
	}
	return possible
}
