package maintenance

import (
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// TurnStep names one step of a node's turn. A failure says in which step it came, and a waiver which step a person went past.
type TurnStep string

// The steps of a turn.
const (
	StepWindow           TurnStep = "window"
	StepAlertsAfterDrain TurnStep = "alertsAfterDrain"
	StepAlerts           TurnStep = "alerts"
	StepGate             TurnStep = "gate"
	StepPlan             TurnStep = "plan"
	StepCordon           TurnStep = "cordon"
	StepDrain            TurnStep = "drain"
	StepWork             TurnStep = "work"
	StepResult           TurnStep = "result"
	StepUncordon         TurnStep = "uncordon"
	StepRecovery         TurnStep = "recovery"

	// StepGuard comes before a turn, as the next node is chosen.
	StepGuard TurnStep = "guard"
	// StepStaysUp follows a turn: a node that is done still counts against the limit whenever it is down.
	StepStaysUp TurnStep = "staysUp"
)

// turn is all that happens to a node, in order. Each reconcile goes through the steps of the node's phase until one
// does not pass. The last step of a phase moves the node on, so that the next phase is stored before anything is done in it.
var turn = []struct {
	phase  Phase
	name   TurnStep
	passes func(*step, *Node, *cluster.Node) bool
}{
	{Queued, StepWindow, (*step).awaitTimeToFinish},
	{Queued, StepAlertsAfterDrain, (*step).checkAlertReturns},
	{Queued, StepAlerts, (*step).alertsAllowCordon},
	{Queued, StepGate, (*step).awaitGateURLToStart},
	{Queued, StepPlan, (*step).checkPlan},
	{Queued, StepCordon, (*step).beginDrain},
	{Draining, StepDrain, (*step).awaitDrain},
	{Waiting, StepWork, (*step).awaitWork},
	{Waiting, StepResult, (*step).checkResult},
	{Recovering, StepUncordon, (*step).awaitUncordon},
	{Recovering, StepRecovery, (*step).awaitRecovery},
}

// takeTurn gets a nil node only while one that was deleted is recovering.
func (s *step) takeTurn(n *Node, node *cluster.Node) {
	phase := n.Phase
	for _, next := range turn {
		if next.phase != phase {
			continue
		}
		s.turnStep = next.name
		if !next.passes(s, n, node) {
			return
		}
	}
}

// reconcileNode leaves a queued node to startNextNode.
func (s *step) reconcileNode(n *Node) {
	isBeingUncordoned := n.Is(Recovering) && n.Holding
	switch node := s.current(n); {
	case n.finished() && n.Holding:
		s.uncordon(n)
	case n.finished():
	case s.state.CancelledBy != "" && !isBeingUncordoned:
		s.skip(n, msgSkippedByCancel)
	case node == nil && n.Phase != Recovering:
		s.noteDeleted(n)
	case n.Is(Queued):
		s.state.skipIfComplying(n, node, s.now)
	case n.Failure == nil:
		s.takeTurn(n, node)
	}
}

// current is nil if the node was deleted, also if another has since taken its name.
func (s *step) current(n *Node) *cluster.Node {
	if node := s.observed.model.Node(n.Name); node != nil && node.UID == n.UID {
		return node
	}
	return nil
}

// enter begins a phase, or begins the present one anew.
func (s *step) enter(n *Node, phase Phase, message ...phrase.Message) {
	n.Phase, n.Message, n.Since = phase, phrase.Join(message...), s.now
	n.Failure = nil
	n.Queueing.GateAsked, n.Recovery.HealthySince = time.Time{}, time.Time{}
	if n.finished() {
		n.Recovery.Expected, n.Consent = nil, nil
	}
}

// fail pauses the maintenance for a node, which stays in its phase.
func (s *step) fail(n *Node, why ...phrase.Message) {
	s.enter(n, n.Phase, why...)
	n.Failure, n.Delayed = &Failure{Step: s.turnStep}, true
	s.announcePause(n.Name, n.Message.String())
}

// skip leaves a node cordoned if work on it may be under way.
func (s *step) skip(n *Node, why phrase.Message) {
	node := s.current(n)
	actionMayStillRun := n.Phase == Recovering && n.Holding && s.runsActionPod(node)
	if n.Phase == Waiting || actionMayStillRun {
		n.Holding = false
		if node != nil && node.Cordoned() {
			why = phrase.Join(why, msgLeftCordoned)
		} else if node != nil {
			why = phrase.Join(why, msgUncordonedByOthers)
		}
	}
	s.enter(n, Skipped, why)
}

// noteDeleted still waits for the workloads that the node ran.
func (s *step) noteDeleted(n *Node) {
	if len(n.Recovery.Expected) > 0 || n.Holding {
		s.enter(n, Recovering, msgNodeDeleted)
	} else {
		s.enter(n, Done, msgNodeDeleted)
	}
}
