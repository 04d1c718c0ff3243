package maintenance

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// downForOtherReasons reports whether a node counts against the limit for a reason other than the maintenance's own work.
func (n *Node) downForOtherReasons(guard disruption.Guard) bool {
	return !n.takenOut() && !n.Is(Skipped, Complied) && !n.Waivers.Has(StepStaysUp) && guard.Unavailable(n.Name)
}

// objections asks whether the node may be out beside the others that are.
func (s *step) objections(n *Node) disruption.Objections {
	return s.observed.guard.With(s.state.reservation(s.observed.config.Interruption)).Check(disruption.Request{Holder: s.state.holder(), Node: n.Name})
}

// objectionOf is not private, since the guard speaks only of nodes.
func objectionOf(objections disruption.Objections) phrase.Message {
	return msgObjection.With(phrase.Text(objections.Err().Error()))
}

// currentZone is the nodes from the first unfinished one to the end of its zone.
func (s *step) currentZone() []*Node {
	left := slices.DeleteFunc(s.state.Queue(), (*Node).finished)
	if s.state.OnBlocked == Defer {
		// A node that is not Ready must not keep its zone current, or the later zones would wait for it.
		slices.SortStableFunc(left, func(a, b *Node) int { return cmp.Compare(s.urgency(a), s.urgency(b)) })
	}
	end := slices.IndexFunc(left, func(n *Node) bool { return n.Zone != left[0].Zone })
	if end < 0 {
		return left
	}
	return left[:end]
}

// urgency puts the nodes that are out first, so that no second zone is begun, and those that can't start last.
func (s *step) urgency(n *Node) int {
	switch {
	case n.takenOut():
		return 0
	case s.couldStart(n):
		return 1
	}
	return 2
}

func (m *Maintenance) anyUnderWay() bool { return m.Count(Draining, Waiting, Recovering) > 0 }

// startNextNode takes at most one node. If none may go and none is under way, it says why.
func (s *step) startNextNode() (obstacle phrase.Message) {
	if !s.awaitSchedule() {
		return phrase.Message{}
	}
	var down []string
	unavailable := sets.New[string]()
	for i := range s.state.Nodes {
		if n := &s.state.Nodes[i]; n.downForOtherReasons(s.observed.guard) {
			down = append(down, n.Name)
		} else if n.takenOut() {
			unavailable.Insert(n.Name)
		}
	}
	unavailable.Insert(down...)

	if s.state.limitNow() < s.state.Limit && s.state.anyUnderWay() {
		return phrase.Message{}
	}
	for _, n := range s.currentZone() {
		node := s.current(n)
		if !n.Is(Queued) || node == nil {
			continue
		}
		if len(unavailable) > s.state.Limit || len(unavailable) == s.state.Limit && !unavailable.Has(n.Name) {
			obstacle = msgLimitUsedUp.With(phrase.Number(s.state.Limit), nodeNames(down))
			continue
		}
		switch objections := s.objections(n); {
		case !node.Ready():
			obstacle = msgNotReadyToDrain.With(phrase.Text(n.Name))
		case objections.WaitsFor != cluster.Holder{} && !n.Holding:
			n.Message = msgWaitsForOther.With(phrase.Text(n.Name), phrase.Text(objections.WaitsFor.String()), phrase.Text(objections.Reason()))
			s.wait = Wait{Code: WaitGuard, Message: n.Message}
		case len(objections.Peers) > 0 && !objections.LastSchedulable:
			obstacle = msgWaitsForOther.With(phrase.Text(n.Name), nodeNames(objections.PeerNames()), phrase.Text(objections.Err().Error()))
		case objections.LastSchedulable:
			s.turnStep = StepGuard
			s.holdBack(n, objectionOf(objections), nil)
			return phrase.Message{}
		default:
			s.takeTurn(n, node)
			return phrase.Message{}
		}
	}
	if s.state.anyUnderWay() {
		return phrase.Message{}
	}
	return obstacle
}
