package maintenance

import (
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/action"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/fault"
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

// Needs is the permission for a command. The node is nil for one on the whole maintenance.
func (m *Maintenance) Needs(command Command, n *Node) access.Permission {
	switch {
	case m.AfterDrain == RunAction && slices.Contains([]Command{Resume, Retry, Proceed}, command):
		return access.RunActions
	// These two skips let it go on to further nodes.
	case m.AfterDrain == RunAction && command == Skip && n != nil && (n.State == Failed || n.State == Done):
		return access.RunActions
	// Work on a node whose drain failed kills its pods past their budgets.
	case command == Proceed && n != nil && n.FailedIn == Draining:
		return access.BypassBudget
	}
	return access.Operate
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
	command Command
	// node is empty for a command on the whole maintenance.
	node    string
	by      string
	granted access.Permission
}

// applyCommand is the part of the state machine that people drive. Like advance, it does no I/O.
func applyCommand(m Maintenance, given instruction, observed observation, now time.Time) (Maintenance, error) {
	s := newStep(state{Maintenance: m}, observed, now)
	n := s.node(given.node)
	if n == nil && (given.node != "" || !slices.Contains([]Command{Pause, Resume, Cancel}, given.command)) {
		return m, m.CheckHas(given.node)
	}
	switch {
	case given.command == ConfirmWork && n.Confirmed:
		return m, nil // A script may say it twice.
	case m.Over() || m.CancelledBy != "":
		return m, fault.New(fault.Conflict, "maintenance-state", "Maintenance %s has ended or is being cancelled.", m.ID)
	case n != nil && (!m.Takes(given.command, n) || m.Needs(given.command, n) != given.granted):
		return m, fault.New(fault.Conflict, "maintenance-state", "%s is %s, so %s doesn't apply to it.", n.Name, n.State, given.command)
	case n == nil && m.Needs(given.command, nil) != given.granted:
		return m, store.ErrConflict
	case given.command == Resume && m.State != Paused:
		return m, fault.New(fault.Conflict, "maintenance-state", "Maintenance %s is not paused.", m.ID)
	}
	switch given.command {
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
	return s.Maintenance, nil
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
		n.Forced = true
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
