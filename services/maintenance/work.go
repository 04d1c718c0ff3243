package maintenance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
)

func (s *step) awaitWork(n *Node, node *cluster.Node) {
	switch {
	case n.WorkEnded:
		s.checkResult(n, node)
	case s.AfterDrain == None:
		s.endWork(n, "")
	case s.AfterDrain == RunAction:
		s.awaitAction(n, node)
	case s.AfterDrain == Reboot && node.Status.NodeInfo.BootID != n.BootID:
		s.awaitReadyAfterReboot(n, node)
	case s.stillHeld(n, node):
		s.awaitOthersWork(n, node)
	}
}

// stillHeld fails a node that someone has uncordoned.
func (s *step) stillHeld(n *Node, node *cluster.Node) bool {
	held := node.HeldBy(s.holder())
	if !held {
		s.fail(n, "Someone uncordoned it before the work was done, so it may run pods again.")
	}
	return held
}

func (s *step) failIfLate(n *Node) {
	if s.now.Sub(n.Since) > s.returnTimeout() {
		s.fail(n, strings.TrimSpace(fmt.Sprintf("It is not back after %s. %s", s.returnTimeout(), n.Message)))
	}
}

func (s *step) awaitReadyAfterReboot(n *Node, node *cluster.Node) {
	if node.Ready() {
		s.endWork(n, "")
		return
	}
	n.Message = "Rebooted. Waiting for it to be Ready."
	s.failIfLate(n)
}

// awaitOthersWork waits for a person, a reboot or the webhook.
func (s *step) awaitOthersWork(n *Node, node *cluster.Node) {
	_, called := s.lastCall(n)
	webhookMayHaveBegun := called || n.Accepted
	if !webhookMayHaveBegun && node.Ready() && !s.recheckSafety(n, node) {
		return
	}
	switch webhookIsNext := s.AfterDrain == Webhook && !webhookMayHaveBegun; {
	case s.AfterDrain == Confirm:
		n.Message = s.describeDrain(n) + " Do the work, then confirm."
	case webhookIsNext && s.State == Paused:
		n.WorkHeld, n.Delayed, n.Message = true, true, s.describeDrain(n)+" The webhook is called when the maintenance resumes."
	case n.WorkHeld:
		n.WorkHeld, n.Since = false, s.now
	case webhookIsNext && !n.Called && !s.alertsAllowWork(n, n.Since):
		return
	case s.now.Sub(n.Since) > s.returnTimeout():
		s.fail(n, fmt.Sprintf("It is not back after %s.", s.returnTimeout()))
	case s.AfterDrain == Reboot:
		n.Message = s.describeDrain(n) + " Waiting for it to reboot."
	case n.Accepted:
		n.Message = "The webhook has accepted it. Waiting for its confirmation."
	default:
		s.awaitWebhook(n)
	}
}

// recheckSafety looks again at what made the node safe to work on, since the work may come days
// after the drain. It reports false if it has failed the node, or still needs a fresh read.
func (s *step) recheckSafety(n *Node, node *cluster.Node) (safe bool) {
	if objections := s.objections(n); objections.Any() {
		s.fail(n, "Do no work on it yet. "+objections.Err().Error())
		return false
	}
	policy := s.policy(n, s.now)
	if n.Drain == "" || !slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool { return policy.Awaits(s.model, pod) }) {
		return true
	}
	r, answered := s.ask(checkDrained, n)
	if fault.Is(r.err, fault.Unavailable) {
		n.Message = "Do no work on it yet. It seems to run a pod, and that can't be checked. " + fault.From(r.err).Message
	} else if r.err != nil {
		n.Drain = "" // A retry has to drain it again.
		s.fail(n, "Do no work on it. "+r.err.Error())
	}
	return answered && r.err == nil
}
