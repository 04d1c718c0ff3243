package scheduling

import (
	"cmp"
	"iter"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// competition asks whether other unscheduled pods, placed in the worst way, can close every node
// that is feasible for a pod. To close a node is to make it fail one of the pod's filters.
type competition struct {
	*filter
	competitors []competitor
	// domainKeys are the topology keys, other than the hostname, on which a competitor closes a whole domain.
	domainKeys []string
}

// competitor is pods of one group that may be scheduled before the pod.
type competitor struct {
	*replicaGroup
	count int
	// conflicts is set if one of them closes its node, by host port, anti-affinity or spread.
	conflicts bool
	// domainKeys counts the topology keys on which one of them closes its whole domain.
	domainKeys int
}

// competitionBuffers are reused, because planning every node holds a competition for every pod.
type competitionBuffers struct {
	competitors []competitor
	shares      []float64
	landing     []int
}

// newCompetition sets the pod against the other replacements, the Pending pods and some of its
// own group. It treats the given spreads as anti-affinity. It invalidates the previous competition.
func (f *filter) newCompetition(siblings int, spreads []*spreadState) *competition {
	c := &competition{filter: f, competitors: f.snapshot.buffers.competitors[:0]}
	for _, group := range f.unscheduled {
		other := competitor{replicaGroup: group, count: group.maxFit}
		if group == f.group {
			other.count = siblings
		}
		if other.count == 0 || group.comesAfter(f.group) {
			continue
		}
		keys := f.conflictKeys(group.pessimistic, spreads)
		other.conflicts = len(keys) > 0 || portsConflict(f.pod.hostPorts, group.pessimistic.hostPorts)
		for _, key := range keys {
			if key != corev1.LabelHostname {
				other.domainKeys++
				c.domainKeys = append(c.domainKeys, key)
			}
		}
		c.competitors = append(c.competitors, other)
	}
	f.snapshot.buffers.competitors = c.competitors
	return c
}

// conflictKeys lists the distinct topology keys on which another pod closes its domain to this one.
func (f *filter) conflictKeys(other *podInfo, spreads []*spreadState) []string {
	keys := f.pod.antiAffinityKeys(other)
	for _, spread := range spreads {
		if spread.matches(other.meta) {
			keys = append(keys, spread.topologyKey)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// leavesOneOf reports whether one of the nodes stays feasible however the competitors are placed.
//
// It adds nodes one by one, until closing them all is out of the competitors' reach by either of two counts:
//   - Pods: closing each node takes some fewest number of pods, and the sum is more than there are.
//   - Shares: a pod uses up at most some fraction of any node's slack, and all the fractions add up to less than the nodes.
//
// It counts only one node of each domain of the domainKeys, so a competitor closes at most one counted node per key.
func (c *competition) leavesOneOf(feasible iter.Seq[*nodeInfo]) bool {
	const roundingError = 1e-9
	buffers := &c.snapshot.buffers
	buffers.shares = append(buffers.shares[:0], make([]float64, len(c.competitors))...)
	shares := buffers.shares
	countedDomains := domainSet{}
	var nodes, podsNeeded int
	for node := range feasible {
		if countedDomains.contains(node) {
			continue
		}
		for _, key := range c.domainKeys {
			countedDomains.add(key, node)
		}
		fewest, closable := c.podsToClose(node, shares)
		if !closable {
			return true
		}
		nodes++
		podsNeeded += fewest
		podsAvailable, totalShares := c.totals(shares)
		if podsAvailable < podsNeeded || totalShares < float64(nodes)-roundingError {
			return true
		}
	}
	return false
}

// totals sums over the competitors that can help to close any node counted so far.
func (c *competition) totals(shares []float64) (pods int, totalShares float64) {
	for i, other := range c.competitors {
		if shares[i] > 0 {
			nodesAffected := other.count * max(other.domainKeys, 1)
			pods += nodesAffected
			totalShares += shares[i] * float64(nodesAffected)
		}
	}
	return pods, totalShares
}

// podsToClose finds the fewest competing pods that close a node. It also raises each
// competitor's share to the fraction of this node's slack that one of its pods can use up.
func (c *competition) podsToClose(node *nodeInfo, shares []float64) (fewest int, closable bool) {
	fewest = math.MaxInt
	buffers := &c.snapshot.buffers
	buffers.landing = slices.Grow(buffers.landing[:0], len(c.competitors))
	landing := buffers.landing
	for i, other := range c.competitors {
		lands := c.snapshot.mayLandOn(other.replicaGroup, node)
		if lands {
			landing = append(landing, i)
		}
		if other.domainKeys > 0 || lands && other.conflicts {
			fewest = 1
			shares[i] = 1
		}
	}
	c.effort += len(c.competitors)
	for _, request := range c.pod.resources {
		fewest = min(fewest, c.podsToExhaust(node, request, landing, shares))
	}
	return fewest, fewest < math.MaxInt
}

// podsToExhaust is podsToClose for one resource, or math.MaxInt if the competitors that may land on the node are too few.
func (c *competition) podsToExhaust(node *nodeInfo, request resourceRequest, landing []int, shares []float64) int {
	size := func(i int) int64 { return amountOf(request.name, c.competitors[i].pessimistic.requests, 1) }
	// Once this much is taken, the pod no longer fits.
	slack := float64(c.snapshot.free(node, request.name, pessimistic)-request.amount) + 1
	var demand float64
	for _, i := range landing {
		demand += float64(size(i)) * float64(c.competitors[i].count)
	}
	if demand < slack {
		return math.MaxInt
	}
	slices.SortFunc(landing, func(i, j int) int { return cmp.Compare(size(j), size(i)) })
	pods := 0
	remaining := slack
	for _, i := range landing {
		shares[i] = max(shares[i], min(float64(size(i))/slack, 1))
		if remaining > 0 {
			taken := min(float64(c.competitors[i].count), math.Ceil(remaining/float64(size(i))))
			pods += int(taken)
			remaining -= taken * float64(size(i))
		}
	}
	return pods
}
