package scheduling

import (
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// manyGroups is where the proof of ample room comes first. The competition sets each group against every other, which is slow past it.
const manyGroups = 64

// commonResources are those that nearly every pod requests.
var commonResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}

// demand is pods that need a node.
type demand struct {
	// weight sums each pod's largest share of a common resource.
	weight   float64
	requests allocation.Amounts
}

// crowd sums up a simulation's unscheduled pods.
type crowd struct {
	demand
	withAntiAffinity []*replicaGroup
}

// freeTotals is what is free on all nodes together.
type freeTotals struct {
	amounts allocation.Amounts
	pods    int
}

// share is an amount as a fraction of all that is free of its resource. It makes different resources comparable.
func (x *index) share(name corev1.ResourceName, amount int64) float64 {
	if x.freeTotals == nil {
		x.freeTotals = &freeTotals{}
		for _, node := range x.nodes {
			x.freeTotals.amounts.Accumulate(node.Allocatable.Minus(node.Requests))
			x.freeTotals.pods += int(max(node.freeInModel(corev1.ResourcePods, pessimistic), 0))
		}
	}
	return float64(amount) / float64(max(amountOf(name, x.freeTotals.amounts, x.freeTotals.pods), 1))
}

func (x *index) addDemand(d *demand, pod *podInfo) {
	var largest float64
	for _, name := range commonResources {
		largest = max(largest, x.share(name, amountOf(name, pod.requests, 1)))
	}
	d.weight += largest
	d.requests.Accumulate(pod.requests)
}

// weightAgainst adds the other resources that a pod requests, since running out of one of those closes a node to it too.
func (x *index) weightAgainst(d demand, pod *podInfo) float64 {
	weight := d.weight
	for _, request := range pod.resources {
		if !slices.Contains(commonResources, request.name) {
			weight += x.share(request.name, d.requests.Get(request.name))
		}
	}
	return weight
}

func (s *Simulation) sumCrowd() *crowd {
	if s.crowd == nil {
		s.crowd = &crowd{}
		for _, group := range s.unscheduled {
			for range group.size {
				s.snapshot.addDemand(&s.crowd.demand, group.pessimistic)
			}
			if len(group.pessimistic.antiAffinity) > 0 {
				s.crowd.withAntiAffinity = append(s.crowd.withAntiAffinity, group)
			}
		}
	}
	return s.crowd
}

// hasAmpleRoom is a quick proof that all of a group find a node, in any order, and after any one outage of a kind.
//
// Closing a node to the pod takes a pod that conflicts with it, or pods that weigh at least the node's smallest share of slack.
// If the feasible nodes' slack outweighs all that could come, one of them stays open.
func (s *Simulation) hasAmpleRoom(group *replicaGroup, outage *outageKind) bool {
	if len(group.pessimistic.affinity) > 0 {
		return false
	}
	f := s.newFilter(group, pessimistic)
	byNode := lo.Filter(f.spreads, func(spread *spreadState, _ int) bool { return spread.topologyKey == corev1.LabelHostname })
	wider := lo.Reject(f.spreads, func(spread *spreadState, _ int) bool { return spread.topologyKey == corev1.LabelHostname })
	arriving, bounded := f.countConflicts(byNode)
	displaced, boundedInOutage := outage.countConflicts(f, byNode)
	if !bounded || !boundedInOutage || len(wider) > 1 {
		return false
	}
	proof := ampleProof{
		filter: f, spreads: byNode, outage: outage, conflicts: arriving + displaced,
		weight: s.snapshot.weightAgainst(s.sumCrowd().demand, f.pod) + s.snapshot.weightAgainst(outage.most, f.pod),
	}
	if len(wider) == 0 {
		return proof.holdsOn(s.snapshot.nodes)
	}
	// The domain with the fewest pods is always allowed, and it may be any.
	spread := wider[0]
	for domain, nodes := range spread.domains {
		if spread.counts[domain] != excludedDomain && !proof.holdsOn(nodes) {
			return false
		}
	}
	return !spread.belowMinDomains
}

// countConflicts counts the unscheduled pods that close their node to this one. It reports false if one closes a wider domain.
func (f *filter) countConflicts(spreads []*spreadState) (pods int, byNodeOnly bool) {
	candidates := f.unscheduled
	if len(f.pod.antiAffinity)+len(f.pod.hostPorts)+len(spreads) == 0 {
		candidates = f.sumCrowd().withAntiAffinity
	}
	for _, other := range candidates {
		keys := f.conflictKeys(other.pessimistic, spreads)
		if slices.ContainsFunc(keys, func(key string) bool { return key != corev1.LabelHostname }) {
			return 0, false
		}
		if len(keys) > 0 || portsConflict(f.pod.hostPorts, other.pessimistic.hostPorts) {
			pods += other.size
		}
	}
	return pods, true
}

type ampleProof struct {
	*filter
	// spreads are those over hostnames, which count as anti-affinity.
	spreads   []*spreadState
	outage    *outageKind
	weight    float64
	conflicts int
}

func (p ampleProof) holdsOn(nodes []*nodeInfo) bool {
	const roundingError = 1e-9
	var total, largest, lost float64
	byZone := map[string]float64{}
	for _, node := range nodes {
		p.effort++
		if !p.isOpen(node) {
			continue
		}
		slack := math.Inf(1)
		for _, request := range p.pod.resources {
			slack = min(slack, p.snapshot.share(request.name, p.snapshot.free(node, request.name, pessimistic)-request.amount+1))
		}
		total += slack
		largest = max(largest, slack)
		switch p.outage.takes {
		case aNode:
			lost = largest
		case aZone:
			byZone[node.Zone] += slack
			lost = max(lost, byZone[node.Zone])
		case nothing:
		}
		if total-lost-float64(p.conflicts)*largest > p.weight+roundingError {
			return true
		}
	}
	return false
}

// isOpen takes a spread's global minimum to be 0, which an outage can make it.
func (p ampleProof) isOpen(node *nodeInfo) bool {
	for _, spread := range p.spreads {
		if !spread.inDomain(node) || spread.counts[spread.domainOf[node.position]]+spread.selfMatch > spread.maxSkew {
			return false
		}
	}
	return !p.rejectMonotonic(node).rejected() && !p.mayRefuseVolumes(p.group, node, p.outage.claims)
}
