package maintenance

import (
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
)

// retry goes back to the step that failed, or to the queue if the node is no longer drained.
func (s *step) retry(n *Node) {
	node := s.current(n)
	n.Queueing.AlertReturns = 0
	if n.Work.Stage != WorkEnded {
		n.Work.Stage = WorkPending
	}
	isStillDrained := n.Drain != "" && node != nil && node.HeldBy(s.state.holder())
	switch {
	case n.Phase == Recovering:
		s.enter(n, Recovering)
	case n.Phase == Waiting && s.isOnlyLate(n, node):
		s.enter(n, Waiting)
	case n.Phase == Waiting && isStillDrained:
		if !n.Work.awaitsRebootStep() {
			n.Work.forget(node)
		}
		s.enter(n, Waiting)
	default:
		n.Work.forget(node)
		s.enter(n, Queued)
	}
}

// isOnlyLate holds for a node that a retry must not reboot again, whether or not it is still cordoned:
// its work has since succeeded, or it is still down after its reboot was asked for.
func (s *step) isOnlyLate(n *Node, node *cluster.Node) bool {
	switch {
	case node == nil:
		return false
	case n.Work.Stage == WorkEnded:
		return s.state.complies(node) || !node.Ready()
	}
	return n.Work.Run.Step == action.Reboot && (n.hasRebooted(node) || n.Work.Run.Created && !node.Ready())
}

// awaitsRebootStep reports whether the reboot is next and was never asked for, so that the script need not run again.
func (w *Work) awaitsRebootStep() bool {
	return w.Stage != WorkEnded && w.Run.Step == action.Reboot && w.Run.Pod == ""
}

// forget begins a new try, if the last has begun. The node may be nil.
func (w *Work) forget(node *cluster.Node) {
	if w.Stage != WorkEnded && w.Run == (Run{}) {
		return
	}
	w.Try++
	w.Stage, w.Run = WorkPending, Run{}
	if node != nil {
		w.BootID = node.Status.NodeInfo.BootID
	}
}

// proceed records who has waived the step that failed, and goes past that step.
func (s *step) proceed(n *Node, by string) {
	failed, person := n.FailedIn(), phrase.Person(by)
	n.Waivers = n.Waivers.with(Waiver{Step: failed, By: by, At: s.now})
	switch {
	case failed == StepGate:
		s.enter(n, Queued, msgGateWaived.With(person))
	case failed == StepWindow:
		s.enter(n, Queued, msgWindowWaived.With(person))
	case failed == StepAlertsAfterDrain:
		s.enter(n, Queued, msgAlertsWaived.With(person))
	case n.Phase == Queued:
		n.acceptObstacles()
		s.enter(n, Queued, msgPlanWaived.With(person))
	case n.Phase == Draining:
		n.Drain = ""
		s.enter(n, Waiting, msgDrainWaived.With(person))
	case n.Phase == Waiting:
		n.Work.Stage = WorkEnded
		s.enter(n, Recovering, msgWorkConfirmed.With(person))
	case !n.Recovery.GivenBack.IsZero():
		s.requeue(n)
	default:
		s.complete(n, msgRecoveryWaived.With(person))
	}
}
