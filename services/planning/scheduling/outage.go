package scheduling

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Outage is the loss of one node, or of one zone. One of the two is set.
type Outage struct{ Node, Zone string }

type outageExtent int

const (
	nothing outageExtent = iota
	aNode
	aZone
)

// outageKind is the most that any one outage of an extent displaces.
type outageKind struct {
	takes                     outageExtent
	most                      demand
	claims, podsWithHostPorts int
}

var noOutage = &outageKind{}

func (k *outageKind) outageOf(node *cluster.Node) Outage {
	if k.takes == aZone {
		return Outage{Zone: node.Zone}
	}
	return Outage{Node: node.Name}
}

// outage is the nodes of an Outage, and the pods that would be made again elsewhere.
type outage struct {
	Outage
	kind   *outageKind
	nodes  []*cluster.Node
	pods   []*cluster.Pod
	demand demand
	// today is how those pods fit with no node removed. It is nil until it is needed.
	today map[*replicaGroup]fitCount
}

func (k *outageKind) allowFor(o *outage) {
	claims, withHostPorts := 0, 0
	for _, pod := range o.pods {
		claims += len(pod.Claims)
		if len(pod.Spec.HostPorts) > 0 {
			withHostPorts++
		}
	}
	k.most = demand{weight: max(k.most.weight, o.demand.weight), requests: k.most.requests.Max(o.demand.requests)}
	k.claims, k.podsWithHostPorts = max(k.claims, claims), max(k.podsWithHostPorts, withHostPorts)
}

// countConflicts bounds the pods of one outage that would close their next node to the filter's pod.
// It reports false if one would close a wider domain.
func (k *outageKind) countConflicts(f *filter, spreads []*spreadState) (pods int, byNodeOnly bool) {
	if k.takes == nothing {
		return 0, true
	}
	byOutage, byNodeOnly := map[Outage]int{{}: 0}, true
	count := func(topologyKey string, other boundPod) {
		byOutage[k.outageOf(other.node.Node)]++
		byNodeOnly = byNodeOnly && topologyKey == corev1.LabelHostname
	}
	terms := slices.Clone(f.pod.antiAffinity)
	for _, spread := range spreads {
		terms = append(terms, spread.term)
	}
	for _, t := range terms {
		for match := range f.snapshot.podsMatching(t) {
			count(t.topologyKey, match)
		}
	}
	for _, existing := range f.snapshot.antiAffinityAgainst(f.pod.meta) {
		for _, member := range existing.pods.bound {
			count(existing.declared.TopologyKey, member)
		}
	}
	pods = slices.Max(slices.Collect(maps.Values(byOutage)))
	if len(f.pod.hostPorts) > 0 {
		pods += k.podsWithHostPorts
	}
	return pods, byNodeOnly
}
