package scheduling

import (
	"math"
	"math/bits"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// manyGroups is where the proof of ample room comes first. The competition sets each group against every other, which is slow past it.
const manyGroups = 64

// Past manyNodes, a pod gets no pass of its own if the slack that it shares with others falls short by hopelessFactor.
const (
	manyNodes      = 100
	hopelessFactor = 1.25
)

// commonResources are those that nearly every pod requests.
var commonResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}

// demand is pods that need a node.
type demand struct {
	// weight sums each pod's largest share of a common resource.
	weight   float64
	requests allocation.Amounts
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

// totalDemand sums up the unscheduled pods.
func (s *Simulation) totalDemand() demand {
	if s.demand == nil {
		s.demand = &demand{}
		for _, group := range s.unscheduled {
			for range group.size {
				s.snapshot.addDemand(s.demand, group.pessimistic)
			}
		}
	}
	return *s.demand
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
	byNode, wider := lo.FilterReject(f.spreads, func(spread *spreadState, _ int) bool { return spread.topologyKey == corev1.LabelHostname })
	arriving, bounded := f.countConflicts(byNode)
	displaced, boundedInOutage := outage.countConflicts(f, byNode)
	if !bounded || !boundedInOutage || len(wider) > 1 {
		return false
	}
	proof := ampleProof{
		filter: f, spreads: byNode, outage: outage, conflicts: arriving + displaced,
		weight: s.snapshot.weightAgainst(s.totalDemand(), f.pod) + s.snapshot.weightAgainst(outage.most, f.pod),
	}
	if len(wider) == 0 {
		return proof.holdsIn(nil, 0)
	}
	// The domain with the fewest pods is always allowed, and it may be any.
	spread := wider[0]
	for domain := range spread.domains {
		if spread.counts[domain] != excludedDomain && !proof.holdsIn(spread.topology, domain) {
			return false
		}
	}
	return !spread.belowMinDomains
}

// countConflicts counts the unscheduled pods that close their node to this one. It reports false if one closes a wider domain.
func (f *filter) countConflicts(spreads []*spreadState) (pods int, byNodeOnly bool) {
	for _, other := range f.relatedTo(f.pod) {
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

// slack sums some nodes' smallest shares of what they would have left beside a pod.
type slack struct {
	total, largest float64
	// lost is the most of total that one outage takes.
	lost float64
}

func (s slack) outweighs(weight float64, closedNodes int) bool {
	const roundingError = 1e-9
	return s.total-s.lost-float64(closedNodes)*s.largest > weight+roundingError
}

// slackKey is equal for the proofs that can share one pass over the nodes.
type slackKey struct {
	eligibleKey
	outage      *outageKind
	topology    *topology
	domain      int
	cpu, memory int64
}

// holdsIn takes one domain of a topology, or with nil all nodes.
func (p ampleProof) holdsIn(topology *topology, domain int) bool {
	nodes := func() []*nodeInfo {
		if topology == nil {
			return p.eligibleFor(p.group, pessimistic).nodes
		}
		return topology.domains[domain]
	}
	if closed, isShared := p.closedNodes(); isShared {
		key := slackKey{p.snapshot.eligibleKeyOf(p.group, pessimistic), p.outage, topology, domain, roundUp(p.pod.requests.CPU), roundUp(p.pod.requests.Memory)}
		shared := p.sharedSlack(key, nodes)
		if shared.outweighs(p.weight, p.conflicts+closed) {
			return true
		}
		if len(p.snapshot.nodes) > manyNodes && (shared.total-shared.lost)*hopelessFactor < p.weight {
			return false
		}
	}
	return p.effort <= maxEffort && p.sumSlack(nodes(), p.pod.resources, p.isOpen).outweighs(p.weight, p.conflicts)
}

// closedNodes counts the nodes that running pods close to this one. It reports false if the pod has any other filter of its own.
func (p ampleProof) closedNodes() (count int, isShared bool) {
	hasOtherResource := slices.ContainsFunc(p.pod.resources, func(r resourceRequest) bool { return !slices.Contains(commonResources, r.name) })
	hostnames := p.antiAffinityDomains[corev1.LabelHostname]
	hasWiderDomain := len(p.antiAffinityDomains) > min(len(hostnames), 1)
	return len(hostnames), !hasOtherResource && !hasWiderDomain && len(p.spreads)+len(p.pod.hostPorts) == 0
}

// roundUp keeps the four highest bits, so that pods of nearly one size share a proof. What holds for the larger size holds for them all.
func roundUp(amount int64) int64 {
	if amount > math.MaxInt64/2 {
		return amount
	}
	step := int64(1) << max(bits.Len64(uint64(amount))-4, 0) //nolint:gosec // A request is not negative.
	return (amount + step - 1) / step * step
}

func (p ampleProof) sharedSlack(key slackKey, nodes func() []*nodeInfo) slack {
	if cached, found := p.slacks[key]; found || p.effort > maxEffort {
		return cached
	}
	requests := []resourceRequest{{corev1.ResourceCPU, key.cpu}, {corev1.ResourceMemory, key.memory}, {corev1.ResourcePods, 1}}
	requests = slices.DeleteFunc(requests, func(r resourceRequest) bool { return r.amount == 0 })
	if p.slacks == nil {
		p.slacks = map[slackKey]slack{}
	}
	p.slacks[key] = p.sumSlack(nodes(), requests, func(node *nodeInfo) bool {
		return !p.snapshot.rejectNode(p.group, node, pessimistic).rejected() && !p.mayRefuseVolumes(p.group, node, p.outage.claims)
	})
	return p.slacks[key]
}

// sumSlack stops once the sum is enough, with some to spare for a pod that shares it and has more conflicts.
func (p ampleProof) sumSlack(nodes []*nodeInfo, requests []resourceRequest, isOpen func(*nodeInfo) bool) (sum slack) {
	const spareNodes = 32
	byZone := map[string]float64{}
	for _, node := range nodes {
		if sum.outweighs(p.weight, p.conflicts+spareNodes) {
			break
		}
		p.effort++
		smallest := math.Inf(1)
		for _, request := range requests {
			smallest = min(smallest, p.snapshot.share(request.name, max(p.snapshot.free(node, request.name, pessimistic), 0)-request.amount+1))
		}
		if smallest <= 0 || !isOpen(node) {
			continue
		}
		sum.total += smallest
		sum.largest = max(sum.largest, smallest)
		switch p.outage.takes {
		case aNode:
			sum.lost = sum.largest
		case aZone:
			byZone[node.Zone] += smallest
			sum.lost = max(sum.lost, byZone[node.Zone])
		case nothing:
		}
	}
	return sum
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
