package plan

import (
	"cmp"
	"iter"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// rival is pods that may be placed before the one being judged, on the worst nodes for it.
type rival struct {
	*class
	count int
	// clashes is set if one of them on a node shuts the judged pod out of that node.
	clashes bool
	// wide counts the topology keys on which one of them shuts it out of a whole domain.
	wide int
}

// contest asks whether rivals can close every node that is open to a pod.
type contest struct {
	*filter
	rivals []rival
	// wideKeys are all rivals' wide keys. Only one node of each such domain is counted on.
	wideKeys []string
}

// newContest sets the pod against the other replacements, the Pending pods,
// and siblings of its own class. The spreads given act like anti-affinities. It ends the contest before it.
func (f *filter) newContest(siblings int, spreads []*spread) *contest {
	c := &contest{filter: f, rivals: f.arena.rivals[:0]}
	for _, other := range f.contenders {
		r := rival{class: other, count: other.possible, clashes: portsClash(f.shape.ports, other.cautious.ports)}
		if other == f.class {
			r.count = siblings
		}
		if r.count == 0 {
			continue
		}
		keys := f.shape.repelKeys(other.cautious)
		for _, sp := range spreads {
			if sp.matches(other.cautious.identity) {
				keys = append(keys, sp.key)
			}
		}
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			if r.clashes = true; key != corev1.LabelHostname {
				r.wide++
				c.wideKeys = append(c.wideKeys, key)
			}
		}
		c.rivals = append(c.rivals, r)
	}
	f.arena.rivals = c.rivals
	return c
}

// survives reports whether one of the nodes stays open however the rivals are placed.
//
// It takes nodes one by one, until closing them all would take more than the
// rivals have, by either of two lower bounds: the fewest pods that close each
// node, and the largest share of any one node's slack that each pod can use up.
func (c *contest) survives(open iter.Seq[*site]) bool {
	const rounding = 1e-9
	c.arena.shares = append(c.arena.shares[:0], make([]float64, len(c.rivals))...)
	shares := c.arena.shares
	counted := domains{}
	var nodes, podsNeeded int
	for at := range open {
		if counted.hasAny(at) {
			continue
		}
		for _, key := range c.wideKeys {
			counted.add(key, at)
		}
		fewest, closable := c.closing(at, shares)
		if !closable {
			return true
		}
		nodes, podsNeeded = nodes+1, podsNeeded+fewest

		var force float64
		var pods int
		for i, r := range c.rivals {
			if shares[i] > 0 {
				reach := r.count * max(r.wide, 1)
				force, pods = force+shares[i]*float64(reach), pods+reach
			}
		}
		if pods < podsNeeded || force < float64(nodes)-rounding {
			return true
		}
	}
	return false
}

// closing finds the fewest rivals that close a node, and raises each rival's share to what it could use up here.
func (c *contest) closing(at *site, shares []float64) (fewest int, closable bool) {
	fewest = math.MaxInt
	c.arena.comers = slices.Grow(c.arena.comers[:0], len(c.rivals))
	comers := c.arena.comers
	for i, r := range c.rivals {
		comes := c.mayTake(r.class, at)
		if comes {
			comers = append(comers, i)
		}
		if r.wide > 0 || comes && r.clashes {
			fewest, shares[i] = 1, 1
		}
	}
	c.effort += len(c.rivals)
	for _, a := range c.shape.asks {
		size := func(i int) int64 { return c.rivals[i].cautious.asksFor(a.name) }
		// toClose is how much of the resource must be taken for the pod to no longer fit.
		toClose := float64(at.free(a.name, false)-a.amount) + 1
		var total float64
		for _, i := range comers {
			total += float64(size(i)) * float64(c.rivals[i].count)
		}
		if total < toClose {
			continue
		}
		slices.SortFunc(comers, func(i, j int) int { return cmp.Compare(size(j), size(i)) })
		pods, left := 0, toClose
		for _, i := range comers {
			shares[i] = max(shares[i], min(float64(size(i))/toClose, 1))
			if left > 0 {
				taken := min(float64(c.rivals[i].count), math.Ceil(left/float64(size(i))))
				pods, left = pods+int(taken), left-taken*float64(size(i))
			}
		}
		fewest = min(fewest, pods)
	}
	return fewest, fewest < math.MaxInt
}
