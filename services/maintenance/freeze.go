package maintenance

import (
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
)

// This file has what a freeze does to a maintenance. Nothing begins, what has begun is finished, and no limit passes.

// errFrozen is for a request that a freeze has overtaken. The state machine sees that freeze at its next step.
var errFrozen = fault.New(fault.Unavailable, freeze.CodeFrozen, "The cluster is frozen.")

func (m *Maintenance) freezesAt(stored freeze.Set, now time.Time) freeze.Set {
	return stored.Despite(m.DespiteFreezes).In(now, freeze.InForce)
}

// isFrozen is for the last moment before a request.
func (s *Service) isFrozen(m *Maintenance) bool {
	return len(s.freezes.InForce().Despite(m.DespiteFreezes).OfCluster()) > 0
}

// isFrozen reports whether the whole cluster is.
func (s *step) isFrozen() bool { return len(s.freezes.OfCluster()) > 0 }

// freezesOver selects those that keep a node from being drained. It takes nil.
func (s *step) freezesOver(n *Node, node *cluster.Node) freeze.Set {
	if len(s.freezes) == 0 || node == nil {
		return nil
	}
	return s.freezes.Over(s.observed.model, s.state.drainPolicy(n, s.now), node.Pods...)
}

// trackFreeze gives each node that is out its whole time again when a freeze ends.
func (s *step) trackFreeze() {
	hasThawed := s.state.Frozen && !s.isFrozen()
	s.state.Frozen = s.isFrozen()
	if !hasThawed {
		return
	}
	s.state.Wait = Wait{}
	s.forgetGateWaits()
	for i := range s.state.Nodes {
		if n := &s.state.Nodes[i]; n.takenOut() && n.Failure == nil && !n.finished() {
			n.Since, n.Delayed, n.Wait = s.now, true, Wait{}
		}
	}
}

func waitForFreeze(freezes freeze.Set) Wait {
	foremost := freezes.Foremost()
	return Wait{Code: WaitFreeze, Message: foremost.Describe(), Until: foremost.Until}
}

func (s *step) awaitFreeze(freezes freeze.Set) { s.found = finding{Wait: waitForFreeze(freezes)} }

func (s *step) holdForFreeze(n *Node, freezes freeze.Set, message phrase.Message) {
	n.Message, n.Delayed = message, true
	s.awaitFreeze(freezes)
}

func (s *step) giveBackForFreeze(n *Node, freezes freeze.Set) {
	s.giveBack(n, freezes.Foremost().Describe())
	n.Recovery.ForFreeze = true
}

// yieldDrainToFreeze gives the node back, since a freeze may last for weeks and end at noon. One that an earlier try has changed stays cordoned.
func (s *step) yieldDrainToFreeze(n *Node, node *cluster.Node) (passed bool) {
	switch freezes := s.freezesOver(n, node); {
	case len(freezes) == 0:
		return true
	case n.Work.Try == 0:
		s.giveBackForFreeze(n, freezes)
	default:
		s.holdForFreeze(n, freezes, msgFrozenAfterTry)
	}
	return false
}

// yieldWorkToFreeze passes for work that is under way, and for work that others do.
func (s *step) yieldWorkToFreeze(n *Node, node *cluster.Node) (passed bool) {
	switch {
	case !s.isFrozen() || !s.wouldBeginWork(n, node):
		return true
	case s.state.workMayHaveBegun(n):
		s.holdForFreeze(n, s.freezes, msgFrozenInWork)
	default:
		s.giveBackForFreeze(n, s.freezes)
	}
	return false
}

// wouldBeginWork counts a repeated call or deletion, since that may be the first to arrive. It doesn't count the reboot after a script.
func (s *step) wouldBeginWork(n *Node, node *cluster.Node) bool {
	last, _ := s.lastCall(n)
	isUnderWay := last.inFlight || last.err == nil && last.reply.Status != 0 || node.DeletionTimestamp != nil || n.Work.awaitsRebootStep()
	return s.state.awaitsOurStart(n) && !isUnderWay
}

// deferIfNamespaceIsFrozen shows in the queue that the node goes last.
func (s *step) deferIfNamespaceIsFrozen(n *Node, node *cluster.Node) {
	if !s.scheduleOpen || s.isFrozen() || n.Queueing.Deferral.Number > 0 {
		return
	}
	if freezes := s.freezesOver(n, node); len(freezes) > 0 {
		s.moveToBack(n, false, freezes.Foremost().Describe())
	}
}

// admit refuses a maintenance that would start in a freeze of the cluster. One that starts later only waits for that, and so do the nodes of a frozen namespace.
func (s *Service) admit(caller access.Caller, m *Maintenance, selected []*cluster.Node, asked freeze.Override) (freeze.Override, error) {
	freezes := s.freezes.InForce()
	if len(asked) == 0 && m.Wait.IsForSchedule() {
		return nil, nil
	}
	if len(asked) == 0 {
		return freezes.OfCluster().Admit(s.operations.Policy, caller, nil)
	}
	pods := lo.FlatMap(selected, func(node *cluster.Node, _ int) []*cluster.Pod { return node.Pods })
	return freezes.Over(s.model, m.drainPolicy(&Node{}, m.Started), pods...).Admit(s.operations.Policy, caller, asked)
}
