package maintenance

import (
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
)

// retry goes back to the step that failed, or to the queue if the node is no longer drained.
func (s *step) retry(n *Node) {
	node := s.current(n)
	n.Queueing.AlertReturns = 0
	n.keepFailureOfTurn()
	if n.Work.Stage != WorkEnded && n.Work.Stage != DeletionAsked {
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
	case n.Work.Stage == DeletionAsked:
		return node.HeldBy(s.state.holder()) || node.DeletionTimestamp != nil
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
	if w.Stage == DeletionAsked {
		w.Stage = WorkPending
	}
	if w.Stage != WorkEnded && w.Run == (Run{}) {
		return
	}
	w.Try++
	w.Stage, w.Run = WorkPending, Run{}
	if node != nil {
		w.BootID = node.Status.NodeInfo.BootID
	}
}

// keepFailure records the present failure, if there is one, as one that was not made good.
func (n *Node) keepFailure() {
	if n.Failure != nil {
		n.makeGood(n.Failure.Step)
		n.Failures = append(n.Failures, PastFailure{n.Failure.Step, n.Message.Without(msgNotUncordoned)})
	}
}

// keepFailureOfTurn leaves out a failure that only asks whether the node may be taken.
func (n *Node) keepFailureOfTurn() {
	if n.Phase != Queued && n.FailedIn() != StepAlertsAfterDrain {
		n.keepFailure()
	}
}

// makeGood forgets a step's failure. It leaves the old list unchanged.
func (n *Node) makeGood(step TurnStep) {
	var others []PastFailure
	for _, failure := range n.Failures {
		if failure.Step != step {
			others = append(others, failure)
		}
	}
	n.Failures = others
}

// proceed records who has waived the step that failed, and goes past that step.
func (s *step) proceed(n *Node, by string) {
	failed, person := n.FailedIn(), phrase.Person(by)
	n.Waivers = n.Waivers.with(Waiver{Step: failed, By: by, At: s.now})
	n.keepFailureOfTurn()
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
	case failed == StepVolumes:
		s.enter(n, Draining, msgVolumesWaived.With(person))
	case failed == StepMove || failed == StepLoadBalancers:
		s.enter(n, Draining, msgGoesOnChecking.With(person))
	case n.Phase == Draining:
		n.Drain = ""
		s.enter(n, Waiting, msgDrainWaived.With(person))
	case n.Phase == Waiting:
		n.Work.Stage = WorkEnded
		s.enter(n, Recovering, msgWorkConfirmed.With(person))
	case failed != StepUncordon && failed != StepRecovery:
		s.enter(n, Recovering, msgGoesOnChecking.With(person))
	case !n.Recovery.GivenBack.IsZero():
		s.requeue(n)
	default:
		s.complete(n, msgRecoveryWaived.With(person))
	}
}

// Warning is what a person must have seen to give a command, or nothing. The node is nil for one on the whole maintenance.
// seen is the time of the failure that the warning is about, which the order has to name.
func (m *Maintenance) Warning(command Command, n *Node) (warning phrase.Message, seen time.Time) {
	switch {
	case command == Resume:
		return m.resumeWarning()
	case command == Skip && n.Failure != nil && n.Recovery.GivenBack.IsZero() && m.workMayHaveBegun(n) && m.Count(Queued) > 0:
		return msgSkipPassesOn.With(phrase.Text(n.Name)), n.FailedAt()
	}
	return phrase.Message{}, time.Time{}
}

func (m *Maintenance) resumeWarning() (warning phrase.Message, latest time.Time) {
	var repeated, passed []string
	for i := range m.Nodes {
		n := &m.Nodes[i]
		weDidTheWork := m.AfterDrain == Webhook && n.Work.Stage == WorkEnded || m.AfterDrain == RunAction && (n.Work.Stage == WorkEnded || n.Work.Run.Created)
		switch {
		case n.Failure == nil:
			continue
		case n.Phase == Waiting && weDidTheWork:
			repeated = append(repeated, n.Name)
		case n.Deletion != nil && slices.Contains([]TurnStep{StepWork, StepResult, StepAbility}, n.FailedIn()):
			passed = append(passed, n.Name)
		default:
			continue
		}
		latest = later(latest, n.FailedAt())
	}
	return phrase.Join(naming(msgResumeRepeats, repeated), naming(msgResumePassesOn, passed)), latest
}
