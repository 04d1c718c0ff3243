package scheduling

import (
	"cmp"
	"iter"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// groupsInCache is about how many groups the processor's cache holds. With more, each step of a competition takes longer, and counts as more effort.
const groupsInCache = 2000

// competition asks whether other unscheduled pods, placed in the worst way, can close every node
// that is feasible for a pod. To close a node is to make it fail one of the pod's filters.
type competition struct {
	*filter
	// competitors are parallel to Simulation.unscheduled.
	competitors []competitor
	// domainKeys are the topology keys, other than the hostname, on which a competitor closes a whole domain.
	domainKeys []string
}

// competitor is pods of one group that may be scheduled before the pod.
type competitor struct {
	count int
	// conflicts is set if one of them closes its node, by host port, anti-affinity or spread.
	conflicts bool
	// domainKeys counts the topology keys on which one of them closes its whole domain.
	domainKeys int
}

// buffers are reused, because planning every node holds a competition for every pod.
type buffers struct {
	competitors []competitor
	shares      []float64
	lands       []bool
	places      []place
}

// zeroed returns the buffer with a length, and all zero.
func zeroed[T any](buffer []T, length int) []T { return append(buffer[:0], make([]T, length)...) }

// groupSizes is how much of one resource a pod of each unscheduled group takes.
type groupSizes struct {
	amounts []float64
	// largestFirst has the places of the groups that take some.
	largestFirst []int
}

func (s *Simulation) sizesOf(name corev1.ResourceName) *groupSizes {
	if cached := s.sizes[name]; cached != nil {
		return cached
	}
	sizes := &groupSizes{amounts: make([]float64, len(s.unscheduled)), largestFirst: make([]int, 0, len(s.unscheduled))}
	for i, group := range s.unscheduled {
		if sizes.amounts[i] = float64(amountOf(name, group.pessimistic.requests, 1)); sizes.amounts[i] > 0 {
			sizes.largestFirst = append(sizes.largestFirst, i)
		}
	}
	slices.SortFunc(sizes.largestFirst, func(i, j int) int { return cmp.Compare(sizes.amounts[j], sizes.amounts[i]) })
	if s.sizes == nil {
		s.sizes = map[corev1.ResourceName]*groupSizes{}
	}
	s.sizes[name] = sizes
	return sizes
}

// newCompetition sets the pod against the other replacements, the Pending pods and some of its
// own group. It treats the given spreads as anti-affinity. It invalidates the previous competition.
func (f *filter) newCompetition(siblings int, spreads []*spreadState) *competition {
	buffers := &f.snapshot.buffers
	buffers.competitors = zeroed(buffers.competitors, len(f.unscheduled))
	c := &competition{filter: f, competitors: buffers.competitors}
	for i, group := range f.unscheduled {
		if group == f.group {
			c.competitors[i].count = siblings
		} else if !group.comesAfter(f.group) {
			c.competitors[i].count = group.maxFit
		}
	}
	f.effort += len(f.unscheduled)
	for i, group := range f.relatedTo(f.pod) {
		other := &c.competitors[i]
		if other.count == 0 {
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
	}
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
	buffers.shares = zeroed(buffers.shares, len(c.competitors))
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
	buffers.lands = zeroed(buffers.lands, len(c.competitors))
	lands := buffers.lands
	for i, other := range c.competitors {
		lands[i] = other.count > 0 && c.snapshot.mayLandOn(c.unscheduled[i], node)
		if other.domainKeys > 0 || lands[i] && other.conflicts {
			fewest = 1
			shares[i] = 1
		}
	}
	c.effort += len(c.competitors) * (1 + len(c.competitors)/groupsInCache)
	for _, request := range c.pod.resources {
		fewest = min(fewest, c.podsToExhaust(node, request, lands, shares))
	}
	return fewest, fewest < math.MaxInt
}

// podsToExhaust is podsToClose for one resource, or math.MaxInt if the competitors that may land on the node are too few.
func (c *competition) podsToExhaust(node *nodeInfo, request resourceRequest, lands []bool, shares []float64) int {
	sizes := c.sizesOf(request.name)
	// Once this much is taken, the pod no longer fits.
	slack := float64(c.snapshot.free(node, request.name, pessimistic)-request.amount) + 1
	pods, remaining := 0, slack
	for _, i := range sizes.largestFirst {
		if remaining <= 0 {
			break
		}
		if lands[i] {
			taken := min(float64(c.competitors[i].count), math.Ceil(remaining/sizes.amounts[i]))
			pods += int(taken)
			remaining -= taken * sizes.amounts[i]
		}
	}
	if remaining > 0 {
		return math.MaxInt
	}
	for i, amount := range sizes.amounts {
		if lands[i] && amount > shares[i]*slack {
			shares[i] = min(amount/slack, 1)
		}
	}
	return pods
}
