package plan

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"k8s.io/apimachinery/pkg/util/sets"
)

// maxEffort keeps the proofs for a very large plan to a few seconds. What is left stays unknown.
const maxEffort = 20_000_000

// Among more domains than this, one is all but sure to be full.
const maxDomainsFollowed = 50

// countSure is how many of a class find a node whatever the order and whatever
// the scheduler picks. The scheduler retries a Pending pod when the cluster
// changes, so a pod stays Pending only if no node is open to it at the very end.
func (s *scene) countSure(c *class) int {
	if s.effort > maxEffort {
		return 0
	}
	f := s.newFilter(c, false)
	if f.certain(c.size - 1) {
		return c.size
	}
	return sort.Search(c.size-1, func(siblings int) bool { return !f.certain(siblings) })
}

// certain reports whether a pod finds a node after so many of its own class have taken theirs.
func (f *filter) certain(siblings int) bool {
	// With nothing that stays to follow, only the first of a group is free to go anywhere.
	free := len(f.shape.attract) == 0 || len(f.attracted) > 0 || siblings == 0 && !f.followsMover()
	if free && f.hasRoom(siblings) {
		return true
	}
	return slices.ContainsFunc(f.classes, func(leader *class) bool {
		if !matchesAll(f.shape.attract, leader.cautious.identity) {
			return false
		}
		placed := leader.sure > 0
		if leader == f.class {
			placed = siblings > 0 && f.certain(0)
		}
		return placed && f.canFollow(leader, siblings)
	})
}

// canFollow reports whether the pod has room beside a leader, wherever that one lands.
func (f *filter) canFollow(leader *class, siblings int) bool {
	tried := sets.New[string]()
	for _, at := range f.sites {
		var domain string
		for _, t := range f.shape.attract {
			domain += at.Labels[t.key] + " "
		}
		if tried.Has(domain) || !f.mayTake(leader, at) {
			continue
		}
		beside := *f
		beside.attracted = domains{}
		beside.attractTo(at)
		if tried.Insert(domain); len(beside.attracted) == 0 || len(tried) > maxDomainsFollowed || !beside.hasRoom(siblings) {
			return false
		}
	}
	return !leader.hopeful.rules.ignoresCordon
}

func (f *filter) hasRoom(siblings int) bool {
	movers := func(sp *spread) int { return f.othersMatching(sp.matches) + sp.self*siblings }
	// One spread, the coarsest that moving pods affect, is worked out; the rest are taken at their worst.
	var main *spread
	for _, sp := range f.spreads {
		if movers(sp) > 0 && (main == nil || len(sp.domains) < len(main.domains)) {
			main = sp
		}
	}
	rest := slices.DeleteFunc(slices.Clone(f.spreads), func(sp *spread) bool { return sp == main })
	c := f.newContest(siblings, rest)
	if main == nil {
		return c.survives(f.open(f.sites, rest))
	}
	return main.leavesRoom(movers(main), func(domain []*site) bool { return c.survives(f.open(domain, rest)) })
}

func (f *filter) open(sites []*site, spreads []*spread) iter.Seq[*site] {
	return func(yield func(*site) bool) {
		for _, at := range sites {
			if f.effort++; f.effort > maxEffort {
				return
			}
			if f.refusal(at, nothingAdded) != "" || !f.drawn(at) || slices.ContainsFunc(spreads, func(sp *spread) bool { return !sp.allows(at) }) {
				continue
			}
			if f.nearVolumeLimit(f.class, at) {
				f.class.atVolumeLimit = true
			} else if !yield(at) {
				return
			}
		}
	}
}

// leavesRoom reports whether some domain that is sure to have a node for the pod
// stays within the skew, wherever the movers go. The emptiest domain always does,
// so the danger is an emptiest domain with no node for it: the others then fill up to a ceiling.
func (sp *spread) leavesRoom(movers int, hasNode func([]*site) bool) bool {
	order := make([]int, len(sp.counts))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(sp.counts[a], sp.counts[b]) })

	floor := gone
	if sp.tooFew {
		floor = 0
	}
	var usable []int
	for i, domain := range order {
		if count := sp.counts[domain]; count != gone && hasNode(sp.domains[domain]) {
			usable = append(usable, count)
		} else {
			floor = min(floor, count)
			continue
		}
		// Domains not yet looked at may turn out to have no node.
		lowest := floor
		if i+1 < len(order) {
			lowest = min(lowest, sp.counts[order[i+1]])
		}
		room := 0
		for _, count := range usable {
			room += max(lowest+sp.maxSkew-sp.self+1-count, 0)
		}
		if room > movers {
			return true
		}
	}
	return false
}
