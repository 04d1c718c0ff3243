package maintenance

import (
	"slices"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// awaitWork passes only in the reconcile after the one in which the work has ended, so that the end is stored first.
func (s *step) awaitWork(n *Node, node *cluster.Node) (passed bool) {
	switch {
	case n.Work.Stage == WorkEnded:
		return true
	case s.state.AfterDrain == None:
		s.endWork(n)
	case s.state.AfterDrain == RunAction:
		s.awaitAction(n, node)
	case s.state.AfterDrain == Replace:
		s.awaitDeletion(n, node)
	case s.state.AfterDrain == Reboot && node.Status.NodeInfo.BootID != n.Work.BootID:
		s.awaitReadyAfterReboot(n, node)
	case s.stillHeld(n, node):
		s.awaitOthersWork(n, node)
	}
	return false
}

// awaitsOurStart reports whether the node's next step is a call to the webhook, a pod of the action or its deletion, which a pause holds back.
func (m *Maintenance) awaitsOurStart(n *Node) bool {
	weStartTheWork := m.AfterDrain == Webhook || m.AfterDrain == RunAction || m.AfterDrain == Replace
	notBegun := n.Work.Run.Pod == "" && (n.Work.Stage == WorkPending || n.Work.Stage == WebhookCalled || n.Work.Stage == DeletionAsked)
	return n.Is(Waiting) && weStartTheWork && notBegun
}

// workMayHaveBegun is for a node whose turn has not ended.
func (m *Maintenance) workMayHaveBegun(n *Node) bool {
	switch {
	case m.AfterDrain == None:
		return false
	case n.Deletion != nil:
		return n.Deletion.DuringWork
	case n.Work.Stage != WorkPending || n.Work.Run.Step != "" || n.Work.Try > 0:
		return true
	}
	return n.Phase == Waiting && (m.AfterDrain == Confirm || m.AfterDrain == Reboot)
}

// holdForPause is no wait of the node's, since a person knows of the pause.
func (s *step) holdForPause(n *Node, message phrase.Message) {
	n.Message, n.Delayed, s.found = message, true, finding{}
}

// stillHeld fails a node that someone has uncordoned.
func (s *step) stillHeld(n *Node, node *cluster.Node) bool {
	held := node.HeldBy(s.state.holder())
	if !held {
		s.fail(n, msgUncordonedEarly)
	}
	return held
}

func (s *step) isLate(n *Node) bool { return s.isPast(n.Since.Add(s.state.returnTimeout())) }

// awaitOrFail says what the node waits for, and fails it if that has taken too long.
func (s *step) awaitOrFail(n *Node, what phrase.Message) {
	n.Message = what
	if s.isLate(n) {
		s.fail(n, msgLate.With(phrase.Duration(s.state.returnTimeout())), what)
	}
}

func (s *step) awaitReadyAfterReboot(n *Node, node *cluster.Node) {
	if node.Ready() {
		s.endWork(n)
	} else {
		s.awaitOrFail(n, msgRebootedNotReady)
	}
}

// awaitOthersWork waits for a person, a reboot or the webhook.
func (s *step) awaitOthersWork(n *Node, node *cluster.Node) {
	_, called := s.lastCall(n)
	webhookMayHaveBegun := called || n.Work.Stage == WebhookAccepted
	if !webhookMayHaveBegun && node.Ready() && !s.recheckSafety(n, node) {
		return
	}
	switch webhookIsNext := s.state.AfterDrain == Webhook && !webhookMayHaveBegun; {
	case s.isFrozen() && s.state.AfterDrain != Webhook:
		s.holdForFreeze(n, s.freezes, msgFrozenInWork)
	case s.state.AfterDrain == Confirm:
		n.Message = phrase.Join(s.describeDrain(n), msgAwaitsConfirmation)
		s.await(WaitConfirmation)
	case webhookIsNext && s.state.State == Paused:
		s.holdForPause(n, phrase.Join(s.describeDrain(n), msgWebhookHeld))
	case webhookIsNext && n.Work.Stage == WorkPending:
		if s.alertsAllowWork(n, n.Since) {
			// The time in the alert gate is not the webhook's.
			n.Since = s.now
			s.awaitWebhook(n)
		}
	case s.isLate(n):
		s.fail(n, msgLate.With(phrase.Duration(s.state.returnTimeout())))
	case s.state.AfterDrain == Reboot:
		n.Message = phrase.Join(s.describeDrain(n), msgAwaitsReboot)
	case n.Work.Stage == WebhookAccepted:
		n.Message = msgWebhookAccepted
	default:
		s.awaitWebhook(n)
	}
}

// recheckSafety looks again at what made the node safe to work on, since the work may come days
// after the drain. It reports false if it has failed the node, or still needs a fresh read.
func (s *step) recheckSafety(n *Node, node *cluster.Node) (safe bool) {
	if objections := s.objections(n); objections.Any() {
		s.fail(n, msgNoWorkYet, objectionOf(objections))
		return false
	}
	policy := s.state.drainPolicy(n, s.now)
	if n.Drain == "" || !slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return policy.Awaits(s.observed.model, pod) }) {
		return true
	}
	r, answered := s.ask(checkDrained, n)
	if fault.Is(r.err, fault.Unavailable) {
		n.Message = phrase.Join(msgNoWorkYet, msgSeemsToRunPod, quoteError(r.err))
		s.await(WaitCluster)
	} else if r.err != nil {
		n.Drain = "" // A retry has to drain the node again.
		s.fail(n, msgNoWork, quote(r.err.Error()))
	}
	return answered && r.err == nil
}
