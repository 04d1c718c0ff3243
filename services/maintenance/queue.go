package maintenance

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// downForOtherReasons reports whether a node counts against the limit for a reason other than the maintenance's own work.
// A policy passes over a queued node that is down, so that counts as skipped.
func (m *Maintenance) downForOtherReasons(n *Node, guard disruption.Guard) bool {
	deletion := lo.FromPtr(n.Deletion)
	isLeftOut := n.Is(Skipped, Complied) || n.Is(Queued) && m.isByPolicy() || n.Is(Deleted) && !deletion.InTurn || n.Waivers.Has(StepStaysUp)
	return !n.takenOut() && !isLeftOut && guard.Unavailable(cmp.Or(deletion.Replacement, n.Name))
}

// objections asks whether the node may be out beside the others that are.
func (s *step) objections(n *Node) disruption.Objections {
	return s.observed.guard.With(s.state.reservation(s.observed.config.Interruption)).Check(s.state.guardRequest(n.Name))
}

// objectionOf is not private, since the guard speaks only of nodes.
func objectionOf(objections disruption.Objections) phrase.Message {
	return msgObjection.With(phrase.Text(objections.Err().Error()))
}

// currentZone is the nodes from the first unfinished one to the end of its zone, within its tier.
func (s *step) currentZone() []*Node {
	left := slices.DeleteFunc(s.state.Queue(), (*Node).finished)
	// A node that can't start must not keep its zone current, or the later zones would wait for it.
	urgencies := lo.SliceToMap(left, func(n *Node) (*Node, int) { return n, s.urgency(n) })
	slices.SortStableFunc(left, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(s.state.tierOf(a), s.state.tierOf(b)), cmp.Compare(urgencies[a], urgencies[b]))
	})
	end := slices.IndexFunc(left, func(n *Node) bool { return n.Zone != left[0].Zone || s.state.tierOf(n) != s.state.tierOf(left[0]) })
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
	case s.isKeptByOthers(n, s.current(n)), s.state.OnBlocked == Defer && !s.couldStart(n):
		return 2
	}
	return 1
}

// isKeptByOthers reports whether a freeze or other work keeps a node from its turn. It takes nil.
func (s *step) isKeptByOthers(n *Node, node *cluster.Node) bool {
	return len(s.freezesOver(n, node)) > 0 || s.otherWorkOn(n.Name) != ""
}

func (s *step) otherWorkOn(node string) string {
	return s.observed.guard.OtherWorkOn(node, s.state.holder())
}

// awaitOthers reports whether a node has to wait for a freeze or for other work, and then says so.
func (s *step) awaitOthers(n *Node, node *cluster.Node) (waits bool) {
	switch freezes, other := s.freezesOver(n, node), s.otherWorkOn(n.Name); {
	case len(freezes) > 0:
		s.awaitFreeze(freezes)
		s.found.Message = aboutNode(n, s.found.Message)
	case other != "":
		s.await(WaitGuard, msgInOtherWork.With(phrase.Text(n.Name), phrase.Text(other)))
	default:
		return false
	}
	return true
}

func (m *Maintenance) anyUnderWay() bool { return m.Count(Draining, Waiting, Recovering) > 0 }

// startNextNode takes at most one node. If none may go, it says why.
func (s *step) startNextNode() {
	if !s.awaitSchedule() {
		return
	}
	var down []string
	unavailable := sets.New[string]()
	for i := range s.state.Nodes {
		if n := &s.state.Nodes[i]; s.state.downForOtherReasons(n, s.observed.guard) {
			down = append(down, n.Name)
		} else if n.takenOut() {
			unavailable.Insert(n.Name)
		}
	}
	unavailable.Insert(down...)

	// Until a node has come through, only one that is out already may be taken again.
	firstIsOut := s.state.limitNow() < s.state.Limit && len(s.state.TakenOut()) > 0
	leaving := s.leavingNodes(down)
	var obstacle phrase.Message
	for _, n := range s.currentZone() {
		node := s.current(n)
		if !n.Is(Queued) || node == nil || firstIsOut && !n.takenOut() {
			continue
		}
		if why := s.whyPassOver(n, node); !why.IsZero() {
			// While another node is under way, the reason may yet pass.
			if !s.state.anyUnderWay() {
				s.passOver(n, why)
			}
			continue
		}
		if s.awaitOthers(n, node) {
			continue
		}
		isOverLimit := len(unavailable) > s.state.Limit || len(unavailable) == s.state.Limit && !unavailable.Has(n.Name)
		if node.BeingRemoved() || isOverLimit && len(leaving) > 0 {
			s.await(WaitAutoscaler, msgAwaitsRemoval.With(nodeNames(lo.CoalesceSliceOrEmpty(leaving, []string{n.Name}))))
			continue
		}
		if isOverLimit {
			// With none down, the limit is used up by a node that it is still giving back.
			if borrowed, found := lo.Find(down, func(name string) bool { return s.otherWorkOn(name) != "" }); found {
				s.await(WaitGuard, msgInOtherWork.With(phrase.Text(borrowed), phrase.Text(s.otherWorkOn(borrowed))))
			} else if len(down) > 0 {
				obstacle = msgLimitUsedUp.With(phrase.Number(s.state.Limit), nodeNames(down))
			}
			continue
		}
		switch objections, unfit := s.objections(n), whyUnfit(s.observed.guard, node); {
		case !unfit.IsZero():
			obstacle = unfit
		case objections.WaitsFor != cluster.Holder{} && !n.Holding:
			n.Message = msgWaitsForOther.With(phrase.Text(n.Name), phrase.Text(objections.WaitsFor.String()), phrase.Text(objections.Reason()))
			s.await(WaitGuard, n.Message)
		case len(objections.Peers) > 0 && !objections.LastSchedulable:
			obstacle = waitsForPeers(objections)
		case objections.LastSchedulable:
			s.turnStep = StepGuard
			s.await(WaitPlan)
			s.holdBack(n, objectionOf(objections), nil)
			s.describeOwnWait(n)
			return
		default:
			s.takeTurn(n, node)
			s.describeOwnWait(n)
			return
		}
	}
	if !obstacle.IsZero() && !s.state.anyUnderWay() {
		s.await(WaitNodes, obstacle)
	}
}

// describeOwnWait has the next node's message stand for a wait that has none.
func (s *step) describeOwnWait(next *Node) {
	if s.found.Message.IsZero() && !s.found.unanswered && !next.Message.IsZero() {
		s.found.Message = aboutNode(next, next.Message)
	}
}

// whyUnfit says why a node can't be taken as it is, or nothing. Nothing could show afterwards that it is as able as it should be.
func whyUnfit(guard disruption.Guard, node *cluster.Node) phrase.Message {
	switch {
	case !node.Ready():
		return msgNotReadyToDrain.With(phrase.Text(node.Name))
	case guard.LacksStaticPods(node.Name):
		return msgStaticPodsDown.With(phrase.Text(node.Name))
	}
	return phrase.Message{}
}

func waitsForPeers(objections disruption.Objections) phrase.Message {
	return msgWaitsForOther.With(phrase.Text(objections.Node), nodeNames(objections.PeerNames()), phrase.Text(objections.Err().Error()))
}
