package maintenance

import (
	"cmp"
	"slices"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// OnBlocked says what a node that can't be drained now does to the maintenance.
type OnBlocked string

// The values of OnBlocked.
const (
	PauseOnBlocked OnBlocked = "pause"
	Defer          OnBlocked = "defer"
)

// Deferral is a node's last move to the back of the queue. It is zero for a node that has its first place.
type Deferral struct {
	// Number orders the deferred nodes.
	Number int `json:"number"`
	// Finished is how many nodes were finished then. Once there are more, the node is worth another look.
	Finished int `json:"finished"`
	// Busy is set if it could have been drained, by waiting for protected pods.
	Busy bool `json:"busy,omitempty"`
}

// Queue returns the nodes in the order of their turns. The record keeps the first order, so that a deferral writes one node.
func (m *Maintenance) Queue() []*Node {
	queue := make([]*Node, len(m.Nodes))
	for i := range m.Nodes {
		queue[i] = &m.Nodes[i]
	}
	slices.SortStableFunc(queue, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(m.tierOf(a), m.tierOf(b)), cmp.Compare(a.Queueing.Deferral.Number, b.Queueing.Deferral.Number))
	})
	return queue
}

// anyBehind reports whether a node waits behind this one whose turn may go better: one that has not been looked at since
// a node was last finished. With orBusy, one that only needs patience counts too. Those ahead have just been passed over.
func (s *step) anyBehind(n *Node, orBusy bool) bool {
	finished, queue := s.state.Count(finishedPhases...), s.state.Queue()
	return slices.ContainsFunc(queue[slices.Index(queue, n)+1:], func(other *Node) bool {
		worthALook := other.Queueing.Deferral.Number == 0 || other.Queueing.Deferral.Finished < finished || orBusy && other.Queueing.Deferral.Busy
		return other.Is(Queued) && worthALook && s.state.tierOf(other) == s.state.tierOf(n) && s.couldStart(other)
	})
}

func (s *step) couldStart(n *Node) bool {
	node := s.current(n)
	return node != nil && node.Ready() && !s.isKeptByOthers(n, node) && s.whyLeftAlone(n, node).IsZero()
}

func (s *step) moveToBack(n *Node, busy bool, why phrase.Message) {
	last := slices.MaxFunc(s.state.Nodes, func(a, b Node) int { return cmp.Compare(a.Queueing.Deferral.Number, b.Queueing.Deferral.Number) })
	if n.Queueing.Deferral.Number == 0 {
		s.audit("maintenance-deferred", n.Name, audit.Succeeded, why.String())
	}
	n.Queueing.Deferral = Deferral{Number: last.Queueing.Deferral.Number + 1, Finished: s.state.Count(finishedPhases...), Busy: busy}
	n.Message = phrase.Join(msgMovedToBack, why)
}

// deferOrFail asks for a person only when no other node is left to try.
func (s *step) deferOrFail(n *Node, why phrase.Message) {
	if s.state.OnBlocked == Defer && s.anyBehind(n, true) {
		s.moveToBack(n, false, why)
		return
	}
	s.fail(n, why)
}

// deferIfBusy lets other nodes go first. Once none is left, the node is drained and its drain waits, or a policy passes over it.
func (s *step) deferIfBusy(n *Node, p *plan.Plan) (deferred bool) {
	var protected []string
	for _, pod := range p.Pods {
		if pod.Node == n.Name && pod.Action == rules.Wait {
			protected = append(protected, pod.Key())
		}
	}
	switch why := msgBusy.With(phrase.Private(phrase.List(protected, ", "))); {
	case s.state.OnBlocked != Defer || len(protected) == 0:
		return false
	case s.anyBehind(n, false):
		s.moveToBack(n, true, why)
	case s.state.isByPolicy():
		s.fail(n, why)
	default:
		return false
	}
	return true
}

// giveBack uncordons a node on which no work has begun. Once its workloads have recovered, it is queued again.
// One that an earlier try has changed may be unfit for pods, so it fails instead.
func (s *step) giveBack(n *Node, why phrase.Message) {
	if n.Work.Try > 0 {
		s.pauseFor(n, msgNotGivenBack, why)
		return
	}
	n.Recovery.GivenBack = phrase.Join(msgGivenBack, why)
	s.enter(n, Recovering, n.Recovery.GivenBack)
	s.audit("maintenance-gave-back", n.Name, audit.Succeeded, why.String())
}

func (s *step) requeue(n *Node) {
	why, forFreeze := n.Recovery.GivenBack, n.Recovery.ForFreeze
	// Its next turn may come days later, so its ability is recorded anew.
	n.Recovery = Recovery{Expected: unmet(s.observed.model, n.Recovery.Expected)}
	s.enter(n, Queued, why)
	switch {
	case forFreeze:
	case s.state.isByPolicy():
		s.passOver(n, why)
	case s.state.OnBlocked == Defer:
		s.moveToBack(n, false, why)
	}
}
