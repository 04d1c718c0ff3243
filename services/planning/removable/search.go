// Package removable finds a set of nodes that could be given up together, and says what keeps each of the others. It is pure.
package removable

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

const (
	// batchFactor is how much larger the next batch of candidates is after a success, and smaller after a failure.
	batchFactor = 4
	// The first picking gets one in pickingShare of the time, so that the rest is left to prove its headroom.
	pickingShare = 3
	// maxToExchange is the most candidates for which the search also tries to trade one node for several.
	maxToExchange = 24
)

// Question says which nodes are candidates, and which loss the rest must survive.
type Question struct {
	Selector labels.Selector
	// ZoneHeadroom asks for the loss of a zone, besides that of a node.
	ZoneHeadroom bool
}

// Answer is a set of nodes that is proved to be removable.
type Answer struct {
	// Nodes are by name, and so are the other candidates in Kept.
	Nodes []*cluster.Node
	Kept  []Kept
	// Allocatable is summed over Nodes, and MovedPods counts their pods that would be made again elsewhere.
	Allocatable allocation.Amounts
	MovedPods   int
	// Complete is false if the time ran out before each candidate had been tried.
	Complete bool
	// ShortToday is an outage that would strand a pod even with all nodes, or nil.
	ShortToday        *scheduling.Shortfall
	DevicesUnreadable bool
}

// Find searches until it is done or ctx ends, and returns what it has proved by then.
func Find(ctx context.Context, model *cluster.Model, q Question) *Answer {
	s := search{Prover: NewProver(ctx, model, q.ZoneHeadroom)}
	candidates := lo.Filter(s.planner.Nodes(), func(node *cluster.Node, _ int) bool { return q.Selector.Matches(labels.Set(node.Labels)) })
	ordered := slices.SortedStableFunc(slices.Values(candidates), easiestFirst)
	answer := &Answer{DevicesUnreadable: !model.Readable(cluster.ResourceSlices)}
	if shortfall, found := s.headroom.Today(); found && !s.stopped() {
		answer.ShortToday = &shortfall
	}
	best := s.findBest(ctx, ordered)
	answer.Complete = !s.stopped()
	if len(candidates) <= maxToExchange {
		best = s.exchange(best, ordered)
	}
	for _, node := range candidates {
		if slices.Contains(best.nodes, node) {
			answer.add(node)
		} else {
			answer.Kept = append(answer.Kept, Kept{Node: node.Name, Reason: s.reasonFor(node, best)})
		}
	}
	return answer
}

// easiestFirst starts with the nodes whose removal takes least room, which lets the most of them go.
func easiestFirst(a, b *cluster.Node) int {
	offered := func(node *cluster.Node) int64 {
		if node.Cordoned() {
			return 0
		}
		return node.Allocatable.CPU
	}
	return cmp.Or(cmp.Compare(offered(a), offered(b)), cmp.Compare(a.Requests.CPU, b.Requests.CPU), cmp.Compare(a.Requests.Memory, b.Requests.Memory))
}

type search struct {
	*Prover
	// until, if set, ends a search before the prover's own time does.
	until time.Time
}

func (s search) hasTime() bool {
	return !s.stopped() && (s.until.IsZero() || time.Now().Before(s.until))
}

// attempt is a proved set, and why each node that was tried with a part of it stays out.
type attempt struct {
	nodes   []*cluster.Node
	refused map[*cluster.Node]Reason
}

// findBest spares a large cluster most proofs of headroom, each of which visits every pod. It first picks nodes that can be drained together.
func (s search) findBest(ctx context.Context, candidates []*cluster.Node) attempt {
	if len(candidates) <= maxToExchange {
		return s.grow(nil, candidates, 1, s.Prove)
	}
	picking := s
	if deadline, hasOne := ctx.Deadline(); hasOne {
		picking.until = time.Now().Add(time.Until(deadline) / pickingShare)
	}
	together := picking.grow(nil, candidates, 1, s.proveDrainTogether)
	best := s.grow(nil, together.nodes, len(together.nodes), s.Prove)
	// If any has dropped out, the nodes that were refused beside it get another try.
	if len(best.nodes) == len(together.nodes) {
		best.refused = together.refused
	}
	again := s.grow(best.nodes, lo.Without(candidates, slices.Concat(together.nodes, lo.Keys(best.refused))...), 1, s.Prove)
	maps.Copy(again.refused, best.refused)
	return again
}

// grow adds as many of the candidates to a proved set as it can, in their order. It tries several at once, since each proof covers the whole set.
func (s search) grow(nodes, candidates []*cluster.Node, size int, prove func([]*cluster.Node) Reason) attempt {
	a := attempt{nodes: nodes, refused: map[*cluster.Node]Reason{}}
	for len(candidates) > 0 && len(a.nodes) < plan.MaxNodes && s.hasTime() {
		batch, rest := s.takeUnpinned(candidates, min(size, plan.MaxNodes-len(a.nodes)))
		if len(batch) == 0 {
			break
		}
		reason := prove(slices.Concat(a.nodes, batch))
		switch {
		case reason.Code == "":
			a.nodes, candidates, size = slices.Concat(a.nodes, batch), rest, size*batchFactor
		case len(batch) > 1:
			size = max(len(batch)/batchFactor, 1)
		default:
			a.refused[batch[0]], candidates = reason, rest
		}
	}
	return a
}

func (s search) takeUnpinned(candidates []*cluster.Node, count int) (taken, rest []*cluster.Node) {
	for i, node := range candidates {
		if len(taken) == count {
			return taken, candidates[i:]
		}
		if s.pinOf(node).Code == "" {
			taken = append(taken, node)
		}
	}
	return taken, nil
}

// exchange takes each node out of the set in turn, and keeps the result if that lets two or more others in.
func (s search) exchange(best attempt, candidates []*cluster.Node) attempt {
	for i := 0; i < len(best.nodes) && !s.stopped(); i++ {
		outside := lo.Reject(candidates, func(node *cluster.Node, _ int) bool { return slices.Contains(best.nodes, node) })
		next := s.grow(slices.Delete(slices.Clone(best.nodes), i, i+1), append(outside, best.nodes[i]), 1, s.Prove)
		if len(next.nodes) > len(best.nodes) && !s.stopped() {
			return s.exchange(next, candidates)
		}
	}
	return best
}

func (s search) reasonFor(node *cluster.Node, best attempt) Reason {
	if reason, tried := best.refused[node]; tried {
		return reason
	}
	// Planning every other node of a large cluster would take longer than the search did.
	if len(best.nodes) == plan.MaxNodes && s.pins[node].Code == "" {
		return Reason{Code: SetIsFull}
	}
	if reason := s.pinOf(node); reason.Code != "" {
		return reason
	}
	return Reason{Code: NotExamined}
}

func (a *Answer) add(node *cluster.Node) {
	a.Nodes = append(a.Nodes, node)
	a.Allocatable = a.Allocatable.Plus(node.Allocatable)
	for _, pod := range node.Pods {
		if rules.IsReplaced(pod) {
			a.MovedPods++
		}
	}
}

// Narrow returns the answer as it is told to someone who sees only some namespaces.
func (a *Answer) Narrow(sees func(namespace string) bool) *Answer {
	narrowed := *a
	narrowed.Nodes, narrowed.Kept = nil, nil
	for _, node := range a.Nodes {
		narrowed.Nodes = append(narrowed.Nodes, node.WithPodsIn(sees))
	}
	for _, kept := range a.Kept {
		narrowed.Kept = append(narrowed.Kept, Kept{Node: kept.Node, Reason: kept.narrow(sees)})
	}
	if short := a.ShortToday; short != nil && !sees(short.Pod.Namespace) {
		narrowed.ShortToday = &scheduling.Shortfall{Outage: short.Outage}
	}
	return &narrowed
}
