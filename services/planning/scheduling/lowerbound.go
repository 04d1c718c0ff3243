package scheduling

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The proof of pod affinity gives up beyond this many domains, since one of them is almost certainly full.
const maxAffinityDomains = 50

// lowerBound is the proof of Yes: how many of a group find a node, whatever the order and
// whichever feasible nodes the scheduler picks. The scheduler retries a Pending pod when the
// cluster changes, so a pod stays Pending only if no node is feasible once all others are placed.
func (s *Simulation) lowerBound(group *replicaGroup) int {
	f := s.newFilter(group, pessimistic)
	// With many groups, the proof of ample room has failed already, and so most likely does this one for even one pod.
	if len(s.groups) > manyGroups && !f.alwaysFits(0) {
		return 0
	}
	if f.alwaysFits(group.size - 1) {
		return group.size
	}
	return sort.Search(group.size-1, func(siblings int) bool { return !f.alwaysFits(siblings) })
}

// alwaysFits reports whether the pod finds a node after so many of its own group have been placed.
func (f *filter) alwaysFits(siblings int) bool {
	if f.affinityDomainsAreKnown(siblings) && f.alwaysHasNode(siblings) {
		return true
	}
	// Otherwise it needs a replacement that meets its affinity, is certain to be placed, and has room beside it.
	for _, target := range f.relatedTo(f.pod) {
		if len(target.members) == 0 || !f.pod.hasAffinityTo(target.pessimistic.meta) {
			continue
		}
		targetIsPlaced := target.minFit > 0 && target.isSureToBeMade()
		if target == f.group {
			targetIsPlaced = siblings > 0 && f.alwaysFits(0)
		}
		if targetIsPlaced && f.alwaysFitsBeside(target, siblings) {
			return true
		}
	}
	return false
}

// affinityDomainsAreKnown reports whether a node that satisfies the pod's affinity now still will at the end.
// That fails only for the exception that lets the first matching pod go anywhere, if another could be first.
func (f *filter) affinityDomainsAreKnown(siblings int) bool {
	if len(f.pod.affinity) == 0 || len(f.affinityDomains) > 0 {
		return true
	}
	return siblings == 0 && f.countOtherUnscheduled(f.pod.hasAffinityTo) == 0
}

// alwaysFitsBeside reports whether the pod has a node in every domain to which the target may be scheduled.
func (f *filter) alwaysFitsBeside(target *replicaGroup, siblings int) bool {
	tried := sets.New[string]()
	for _, node := range f.snapshot.nodes {
		var domain string
		for _, t := range f.pod.affinity {
			domain += node.Labels[t.topologyKey] + " "
		}
		if tried.Has(domain) || !f.snapshot.mayLandOn(target, node) {
			continue
		}
		tried.Insert(domain)
		beside := *f
		beside.affinityDomains = domainSet{}
		beside.affinityDomains.addForTerms(f.pod.affinity, node)
		if len(beside.affinityDomains) == 0 || len(tried) > maxAffinityDomains || !beside.alwaysHasNode(siblings) {
			return false
		}
	}
	// A target that tolerates the cordon may return to a removed node.
	return !target.toleratesCordon()
}

// alwaysHasNode reports whether a node that is feasible now stays feasible, wherever the competitors go.
func (f *filter) alwaysHasNode(siblings int) bool {
	matchingUnscheduled := func(spread *spreadState) int {
		return f.countOtherUnscheduled(spread.matches) + spread.selfMatch*siblings
	}
	// Of the constraints whose counts can change, the one with the fewest domains is worked out exactly.
	// The others are treated as anti-affinity: one more matching pod closes a domain.
	var exact *spreadState
	for _, spread := range f.spreads {
		if matchingUnscheduled(spread) > 0 && (exact == nil || len(spread.domains) < len(exact.domains)) {
			exact = spread
		}
	}
	others := lo.Reject(f.spreads, func(spread *spreadState, _ int) bool { return spread == exact })
	competition := f.newCompetition(siblings, others)
	keepsNode := func(nodes []*nodeInfo) bool { return competition.leavesOneOf(f.feasibleNodes(nodes, others)) }
	if exact == nil {
		return keepsNode(f.snapshot.nodes)
	}
	return exact.alwaysAllowsDomain(matchingUnscheduled(exact), keepsNode)
}

// feasibleNodes yields the nodes that pass the filters, with only the given spread constraints.
func (f *filter) feasibleNodes(nodes []*nodeInfo, spreads []*spreadState) iter.Seq[*nodeInfo] {
	return func(yield func(*nodeInfo) bool) {
		for _, node := range nodes {
			f.effort++
			if f.effort > maxEffort {
				return
			}
			if f.rejectMonotonic(node).rejected() || !f.satisfiesPodAffinity(node) || !allowedByAll(spreads, node) {
				continue
			}
			if f.mayRefuseVolumes(f.group, node, 0) {
				f.group.hitVolumeLimit = true
				continue
			}
			if !yield(node) {
				return
			}
		}
	}
}

// alwaysAllowsDomain reports whether a domain that keeps a node for the pod stays within maxSkew,
// wherever the arriving pods go. The domain with the global minimum is always within it. So the danger
// is a domain with no node: it can hold the minimum down while the usable ones fill up to the skew.
func (s *spreadState) alwaysAllowsDomain(arriving int, keepsNode func([]*nodeInfo) bool) bool {
	byCount := make([]int, len(s.counts))
	for i := range byCount {
		byCount[i] = i
	}
	slices.SortStableFunc(byCount, func(a, b int) int { return cmp.Compare(s.counts[a], s.counts[b]) })

	lowestUnusable := excludedDomain
	if s.belowMinDomains {
		lowestUnusable = 0
	}
	var usableCounts []int
	for i, domain := range byCount {
		count := s.counts[domain]
		if count == excludedDomain || !keepsNode(s.domains[domain]) {
			lowestUnusable = min(lowestUnusable, count)
			continue
		}
		usableCounts = append(usableCounts, count)
		// The domains not yet examined may turn out to be unusable too.
		stuckMinimum := lowestUnusable
		if i+1 < len(byCount) {
			stuckMinimum = min(stuckMinimum, s.counts[byCount[i+1]])
		}
		podsToCloseAll := 0
		for _, usable := range usableCounts {
			podsToCloseAll += max(stuckMinimum+s.maxSkew-s.selfMatch+1-usable, 0)
		}
		if podsToCloseAll > arriving {
			return true
		}
	}
	return false
}
