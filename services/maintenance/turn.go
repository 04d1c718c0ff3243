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
	StepSystem           TurnStep = "system"
	StepCheck            TurnStep = "check"
	StepFreeze           TurnStep = "freeze"
	StepPlan             TurnStep = "plan"
	StepCordon           TurnStep = "cordon"
	StepDrain            TurnStep = "drain"
	StepVolumes          TurnStep = "volumes"
	StepMove             TurnStep = "move"
	StepLoadBalancers    TurnStep = "loadBalancers"
	StepRemoval          TurnStep = "removal"
	StepWork             TurnStep = "work"
	StepResult           TurnStep = "result"
	StepAbility          TurnStep = "ability"
	StepUncordon         TurnStep = "uncordon"
	StepReplacement      TurnStep = "replacement"
	StepRecheck          TurnStep = "recheck"
	StepRecovery         TurnStep = "recovery"

	// StepGuard comes before a turn, as the next node is chosen.
	StepGuard TurnStep = "guard"
	// StepStaysUp follows a turn: a node that is done still counts against the limit whenever it is down.
	StepStaysUp TurnStep = "staysUp"
)

// turn is all that happens to a node, in order. Each reconcile goes through the steps of the node's phase until one
// does not pass. The last step of a phase moves the node on, so that the next phase is stored before anything is done in it.
// A step that neither passes nor moves the node on is a wait, so no wait can lack a code or a limit.
var turn = []struct {
	phase    Phase
	name     TurnStep
	waitsFor WaitCode
	passes   func(*step, *Node, *cluster.Node) bool
}{
	{Queued, StepWindow, WaitWindow, (*step).awaitTimeToFinish},
	{Queued, StepAlertsAfterDrain, WaitAlerts, (*step).checkAlertReturns},
	{Queued, StepAlerts, WaitAlerts, (*step).alertsAllowCordon},
	{Queued, StepGate, WaitGate, (*step).awaitGateURLToStart},
	{Queued, StepSystem, WaitPlan, (*step).checkSystem},
	{Queued, StepCheck, WaitCheck, (*step).awaitCheckSaysDue},
	{Queued, StepPlan, WaitPlan, (*step).checkPlan},
	{Queued, StepCordon, WaitCluster, (*step).beginDrain},
	{Draining, StepFreeze, WaitFreeze, (*step).yieldDrainToFreeze},
	{Draining, StepDrain, WaitDrain, (*step).awaitDrain},
	{Draining, StepVolumes, WaitVolumes, (*step).awaitVolumes},
	{Draining, StepMove, WaitRecovery, (*step).awaitMove},
	{Draining, StepLoadBalancers, WaitLoadBalancers, (*step).awaitLoadBalancers},
	{Draining, StepRemoval, WaitAutoscaler, (*step).awaitNoRemoval},
	{Draining, StepAlerts, WaitAlerts, (*step).endDrain},
	{Waiting, StepFreeze, WaitFreeze, (*step).yieldWorkToFreeze},
	{Waiting, StepRemoval, WaitAutoscaler, (*step).awaitNoRemoval},
	{Waiting, StepWork, WaitWork, (*step).awaitWork},
	{Waiting, StepResult, WaitResult, (*step).checkResult},
	{Recovering, StepAbility, WaitRecovery, (*step).awaitCriticalAbility},
	{Recovering, StepUncordon, WaitCluster, (*step).awaitUncordon},
	{Recovering, StepReplacement, WaitReplacement, (*step).awaitReplacement},
	{Recovering, StepRecheck, WaitCheck, (*step).awaitCheckSaysNotDue},
	{Recovering, StepRecovery, WaitRecovery, (*step).awaitRecovery},
}

// takeTurn gets a nil node only while one that was deleted is recovering.
func (s *step) takeTurn(n *Node, node *cluster.Node) {
	phase := n.Phase
	for _, next := range turn {
		if next.phase != phase {
			continue
		}
		s.turnStep = next.name
		s.await(next.waitsFor)
		if !next.passes(s, n, node) {
			return
		}
		// The steps that look at the node itself pass for one that is gone.
		isObserved := !n.hasWaived(next.name) && (node != nil || next.name == StepReplacement)
		if isObserved {
			n.makeGood(next.name)
		}
	}
}

// reconcileNode leaves a queued node to startNextNode.
func (s *step) reconcileNode(n *Node) {
	s.found = finding{}
	node := s.current(n)
	s.observeRemover(n, node)
	switch {
	case n.finished() && n.Holding:
		s.await(WaitCluster)
		s.uncordon(n)
	case n.finished():
	case node == nil && n.Deletion == nil:
		s.noteDeleted(n)
	case s.state.CancelledBy != "" && !s.isBeingUncordoned(n, node):
		s.skip(n, msgSkippedByCancel)
	case n.Is(Queued):
		s.reconcileQueued(n, node)
	case n.Failure == nil:
		s.takeTurn(n, node)
	}
	s.storeNodeWait(n)
}

func (s *step) reconcileQueued(n *Node, node *cluster.Node) {
	s.state.skipIfComplying(n, node, s.now)
	switch {
	case !n.Is(Queued) || n.takenOut() || s.state.State != Running:
	case s.state.isByPolicy():
		s.passOverIfWindowHasEnded(n)
	default:
		s.deferIfNamespaceIsFrozen(n, node)
	}
}

func (s *step) isBeingUncordoned(n *Node, node *cluster.Node) bool {
	return n.Is(Recovering) && n.Holding && len(s.criticalLosses(n, node)) == 0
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
	n.noteBeginning(phase, s.now)
	n.Phase, n.Message, n.Since = phase, phrase.Join(message...), s.now
	n.Failure, n.Wait, s.found = nil, Wait{}, finding{}
	n.Queueing.GateAsked, n.Recovery.HealthySince = time.Time{}, time.Time{}
	if n.finished() {
		// Workloads that are still short stay, so that the end can name them.
		kept := Recovery{Expected: unmet(s.observed.model, n.Recovery.Expected)}
		// Later turns check the new nodes that this one has left unchecked.
		if phase == Skipped && s.state.AfterDrain == Replace {
			kept.Peers = n.Recovery.Peers
		}
		n.Recovery, n.Consent = kept, nil
	}
}

// fail ends a step that will not pass. That takes a person, unless a policy can leave the node as it has found it.
func (s *step) fail(n *Node, why ...phrase.Message) {
	isUnchanged := s.state.isByPolicy() && n.Work.Try == 0
	switch {
	case isUnchanged && n.Phase == Queued && !n.takenOut():
		s.passOver(n, why...)
	// A move that fails shows a bad new node, which the next turn would meet again.
	case isUnchanged && n.Phase == Draining && s.turnStep != StepMove:
		s.giveBack(n, phrase.Join(why...))
	default:
		s.pauseFor(n, why...)
	}
}

// pauseFor pauses the maintenance for a node, which stays in its phase.
func (s *step) pauseFor(n *Node, why ...phrase.Message) {
	s.enter(n, n.Phase, why...)
	n.Failure, n.Delayed = &Failure{Step: s.turnStep}, true
	s.announcePause(n.Name, n.Message.String())
}

// skip leaves a node cordoned if work on it may be under way, or has left it unfit for pods.
func (s *step) skip(n *Node, why phrase.Message) {
	node := s.current(n)
	n.keepFailure()
	isReturning := n.Phase == Recovering && n.Holding
	switch unfit := s.whyNotUncordon(n, node); {
	case n.Phase == Waiting && node != nil && node.DeletionTimestamp != nil:
		n.Holding, why = false, phrase.Join(why, msgLeftDeleting)
	case s.state.StaysCordonedIfSkipped(n) || isReturning && s.runsActionPod(node):
		n.Holding = false
		if node != nil && node.Cordoned() {
			why = phrase.Join(why, msgLeftCordoned)
		} else if node != nil {
			why = phrase.Join(why, msgUncordonedByOthers)
		}
	case !unfit.IsZero():
		n.Holding = false
		if n.Failure != nil {
			unfit = msgNotUncordoned // Its failure names the losses.
		}
		why = phrase.Join(why, unfit)
	}
	if n.Work.Stage == WorkEnded && node != nil {
		n.After = factsOf(node)
	}
	if n.Deletion != nil {
		s.enter(n, Deleted, n.describeDeletion(), why)
	} else {
		s.enter(n, Skipped, why)
	}
}
