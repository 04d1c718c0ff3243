package scheduling

import (
	"fmt"
	"maps"
)

// maxCachedEligible bounds the memory of a simulation in which each pod has node rules or a local volume of its own.
const maxCachedEligible = 64

// eligibleNodes pass the filters that don't depend on a node's pods. Most groups have the same ones.
type eligibleNodes struct {
	// nodes are in the order of index.nodes, and set has the same ones.
	nodes []*nodeInfo
	set   nodeSet
	// rejections counts the other nodes that are not removed.
	rejections map[Rejection]int
}

// eligibleKey is all that rejectNode and mayRefuseVolumes read of a group.
type eligibleKey struct {
	rules   *nodeRules
	volumes string
	assume  assumption
}

func (x *index) eligibleKeyOf(group *replicaGroup, assume assumption) eligibleKey {
	if group.volumesKey == "" {
		for _, volume := range group.volumes {
			group.volumesKey += fmt.Sprintf("%p %s %t ", volume.Affinity, volume.Driver, x.model.HasDriver(group.members[0].old.Node, volume.Driver))
		}
	}
	return eligibleKey{group.under(assume).nodeRules, group.volumesKey, assume}
}

// eligibleFor takes a step for every node the first time, so it is not for a search that may end early.
func (s *Simulation) eligibleFor(group *replicaGroup, assume assumption) *eligibleNodes {
	key := s.snapshot.eligibleKeyOf(group, assume)
	if cached := s.eligible[key]; cached != nil {
		return cached
	}
	if s.eligible == nil || len(s.eligible) == maxCachedEligible {
		s.eligible = map[eligibleKey]*eligibleNodes{}
	}
	eligible := &eligibleNodes{rejections: map[Rejection]int{}}
	for _, node := range s.snapshot.nodes {
		if rejection := s.snapshot.rejectNode(group, node, assume); !rejection.rejected() {
			eligible.nodes = append(eligible.nodes, node)
			eligible.set.add(node)
		} else if !s.snapshot.isRemoved(node) {
			eligible.rejections[rejection]++
		}
	}
	s.effort += len(s.snapshot.nodes)
	s.eligible[key] = eligible
	return eligible
}

// countRejections counts the nodes that are not removed by the first filter that each fails.
func (f *filter) countRejections() map[Rejection]int {
	eligible := f.eligibleFor(f.group, f.assume)
	counts := maps.Clone(eligible.rejections)
	// Neighbours mostly fail alike, and a step in the map costs more than the filters do.
	var last Rejection
	alike := 0
	for _, node := range eligible.nodes {
		rejection := f.reject(node)
		if rejection != last && alike > 0 {
			counts[last] += alike
			alike = 0
		}
		last = rejection
		alike++
	}
	if alike > 0 {
		counts[last] += alike
	}
	f.effort += len(eligible.nodes)
	return counts
}
