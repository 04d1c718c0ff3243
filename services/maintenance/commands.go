package maintenance

import (
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store"
)

// Command is what a person tells a maintenance, or one of its nodes.
type Command string

// Pause, Resume and Cancel are for the maintenance, and the rest for a node.
const (
	Pause       Command = "pause"
	Resume      Command = "resume"
	Cancel      Command = "cancel"
	ConfirmWork Command = "confirm"
	Retry       Command = "retry"
	Skip        Command = "skip"
	Proceed     Command = "proceed"
)

// Order is a command with what it is about.
type Order struct {
	Command Command
	// Node is empty for a command on the whole maintenance.
	Node string
	// FailedAt, unless zero, is when the node failed as far as the person has seen. The command then applies to no later failure.
	FailedAt time.Time
}

// needsToStart is the permission to start a maintenance.
func needsToStart(work AfterDrain, options rules.Options) access.Permission {
	if work == RunAction {
		return access.RunActions
	}
	return drain.Needs(options)
}

// Needs is the permission for a command. The node is nil for one on the whole maintenance.
// To let a maintenance go on takes what it takes to start it.
func (m *Maintenance) Needs(command Command, n *Node) access.Permission {
	// Skipping a node that has failed, or that is done and still down, frees the way to further nodes.
	freesTheWay := command == Skip && n != nil && (n.State == Failed || n.State == Done)
	if command != Resume && command != Retry && command != Proceed && !freesTheWay {
		return access.Operate
	}
	toStart := needsToStart(m.AfterDrain, m.Options)
	// Work on a node whose drain failed kills its pods past their budgets.
	if command == Proceed && n != nil && n.FailedIn == Draining && toStart == access.Operate {
		return access.BypassBudget
	}
	return toStart
}

// FailedAt is zero unless the node has failed.
func (n *Node) FailedAt() time.Time {
	if n.State != Failed {
		return time.Time{}
	}
	return n.Since
}

// Takes reports whether a command applies to a node as it stands.
func (m *Maintenance) Takes(command Command, n *Node) bool {
	switch command {
	case ConfirmWork:
		// An action's end is observed. A confirmation could uncordon a node that is about to reboot.
		return n.stage() == Waiting && m.AfterDrain != RunAction && !n.WorkEnded
	case Retry, Proceed:
		return n.State == Failed
	case Skip:
		return n.State != Skipped && !n.Excused
	default:
		return false
	}
}

// instruction is a command, who gave it, and the permission that was checked for it.
type instruction struct {
	Order
	by      string
	granted access.Permission
}

// applyCommand is the part of the state machine that people drive. Like advance, it does no I/O.
func applyCommand(m Maintenance, given instruction, observed observation, now time.Time) (Maintenance, []audit.Entry, error) {
	s := newStep(state{Maintenance: m}, observed, now)
	n := s.node(given.Node)
	if n == nil && (given.Node != "" || !slices.Contains([]Command{Pause, Resume, Cancel}, given.Command)) {
		return m, nil, m.CheckHas(given.Node)
	}
	switch {
	case given.Command == ConfirmWork && n.Confirmed:
		return m, nil, nil // A script may say it twice.
	case m.Over() || m.CancelledBy != "":
		return m, nil, fault.New(fault.Conflict, "maintenance-state", "Maintenance %s has ended or is being cancelled.", m.ID)
	case n != nil && (!m.Takes(given.Command, n) || m.Needs(given.Command, n) != given.granted):
		return m, nil, fault.New(fault.Conflict, "maintenance-state", "%s is %s, so %s doesn't apply to it.", n.Name, n.State, given.Command)
	case n != nil && !given.FailedAt.IsZero() && !given.FailedAt.Equal(n.FailedAt()):
		return m, nil, fault.New(fault.Conflict, "maintenance-state", "%s has failed anew since you looked. Read why, and decide again.", n.Name)
	case n == nil && m.Needs(given.Command, nil) != given.granted:
		return m, nil, store.ErrConflict
	case given.Command == Resume && m.State != Paused:
		return m, nil, fault.New(fault.Conflict, "maintenance-state", "Maintenance %s is not paused.", m.ID)
	}
	switch given.Command {
	case Pause:
		s.PausedBy = given.by
	case Cancel:
		s.CancelledBy = given.by
	case Resume:
		s.resume()
	case Retry:
		s.retry(n)
	case Skip:
		s.skipOrExcuse(n, given.by)
	case ConfirmWork:
		n.Confirmed = true
		s.endWork(n, given.by+" said that the work is done.")
	case Proceed:
		s.proceed(n, given.by)
	}
	s.updateStatus("")
	return s.Maintenance, s.entries, nil
}

func (s *step) resume() {
	s.PausedBy, s.LastReconciled = "", s.now
	s.Interrupted, s.Restored = false, false
	for i := range s.Nodes {
		switch n := &s.Nodes[i]; {
		case n.State == Failed:
			s.retry(n)
		case n.State == Draining && s.drainFailed(n):
			s.enter(n, Queued, "")
		case !n.finished():
			// The pause doesn't count against its deadlines.
			n.Since, n.GateAsked = s.now, time.Time{}
			n.Delayed = true
		}
	}
}

// drainFailed holds for a drain that stopped itself during an interruption.
func (s *step) drainFailed(n *Node) bool {
	d := s.drain(n.Drain)
	return d != nil && d.State == drain.Failed
}

// retry goes back to the step that failed, or to the queue if the node is no longer drained.
func (s *step) retry(n *Node) {
	node := s.current(n)
	n.Accepted, n.Called, n.AlertReturns = false, false, 0
	if n.FailedIn == Waiting && s.isOnlyLate(n, node) {
		s.enter(n, Waiting, "")
		return
	}
	if n.FailedIn == Waiting && !n.awaitsRebootStep() {
		s.forgetWork(n, node)
	}
	switch {
	case n.FailedIn == Recovering:
		s.enter(n, Recovering, "")
	case n.FailedIn == Waiting && n.Drain != "" && node != nil && node.HeldBy(s.holder()):
		s.enter(n, Waiting, "")
	default:
		s.forgetWork(n, node)
		s.enter(n, Queued, "")
	}
}

// isOnlyLate holds for a node that a retry must not reboot again, whether or not it is still cordoned:
// its work has since succeeded, or it is still down after its reboot was asked for.
func (s *step) isOnlyLate(n *Node, node *cluster.Node) bool {
	switch {
	case node == nil:
		return false
	case n.WorkEnded:
		return s.complies(node) || !node.Ready()
	}
	return n.Run.Step == action.Reboot && (n.hasRebooted(node) || n.Run.Created && !node.Ready())
}

// awaitsRebootStep reports whether the reboot is next and was never asked for, so that the script need not run again.
func (n *Node) awaitsRebootStep() bool {
	return !n.WorkEnded && n.Run.Step == action.Reboot && n.Run.Pod == ""
}

// forgetWork begins a new try, if the work of the last has begun.
func (s *step) forgetWork(n *Node, node *cluster.Node) {
	if !n.WorkEnded && n.Run == (Run{}) {
		return
	}
	n.Try++
	n.Run, n.WorkEnded, n.Confirmed = Run{}, false, false
	if node != nil {
		n.BootID = node.Status.NodeInfo.BootID
	}
}

func (s *step) skipOrExcuse(n *Node, by string) {
	if n.State == Done {
		n.Excused, n.Message = true, by+" said not to count it as down."
	} else {
		s.skip(n, "Skipped by "+by+".")
	}
}

// proceed counts the node's present step as done.
func (s *step) proceed(n *Node, by string) {
	switch stage := n.stage(); {
	case n.HeldByGateURL():
		n.GateWaived = true
		s.enter(n, Queued, by+" said to go ahead without the gate.")
	case stage == Queued && n.BlockedBy == BlockedByWindow:
		n.WindowWaived = true
		s.enter(n, Queued, by+" said to go ahead, though it may not finish within the window.")
	case stage == Queued && n.BlockedBy == BlockedByAlerts:
		n.AlertsWaived = true
		s.enter(n, Queued, by+" said to do the work whatever Prometheus says after the drain.")
	case stage == Queued:
		n.acceptObstacles()
		s.enter(n, Queued, by+" said to go ahead despite its plan.")
	case stage == Draining:
		n.Drain = ""
		s.enter(n, Waiting, by+" said to go ahead, though its drain failed.")
	case stage == Waiting:
		n.Confirmed = true
		if s.AfterDrain == RunAction && !n.WorkEnded {
			n.ActionWaivedBy = by
		}
		s.enter(n, Recovering, by+" said that the work is done.")
	case n.GivenBack != "":
		s.requeue(n)
	default:
		s.complete(n, by+" said to go ahead, though it had not recovered.")
	}
}
