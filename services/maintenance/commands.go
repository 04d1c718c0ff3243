package maintenance

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/drain"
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
	// A command that has a Warning needs it.
	FailedAt time.Time
	// Reason is for a pause.
	Reason string
}

// needsToStart is the permission to start a maintenance.
func needsToStart(work AfterDrain, options rules.Options) access.Permission {
	switch work {
	case RunAction:
		return access.RunActions
	case Replace:
		return access.ReplaceNodes
	default:
		return drain.Needs(options)
	}
}

// Needs is the permission for a command. The node is nil for one on the whole maintenance.
// To let a maintenance go on takes what it takes to start it.
func (m *Maintenance) Needs(command Command, n *Node) access.Permission {
	// Skipping a node that has failed, or that is done and still down, frees the way to further nodes.
	freesTheWay := command == Skip && n != nil && (n.Failure != nil || n.Is(Done, Deleted))
	if command != Resume && command != Retry && command != Proceed && !freesTheWay {
		return access.Operate
	}
	toStart := needsToStart(m.AfterDrain, m.Options)
	// Work on a node whose drain failed kills its pods past their budgets.
	if command == Proceed && n != nil && n.FailedIn() == StepDrain && toStart == access.Operate {
		return access.BypassBudget
	}
	return toStart
}

// Takes reports whether a command applies to a node as it stands.
func (m *Maintenance) Takes(command Command, n *Node) bool {
	switch command {
	case ConfirmWork:
		return n.Phase == Waiting && m.takesConfirmations() && n.Work.Stage != WorkEnded
	case Retry:
		return n.Failure != nil
	case Proceed:
		// Nobody's word makes a Node fit to be deleted, or makes it gone.
		isBeyondWaiver := m.AfterDrain == Replace && (n.FailedIn() == StepSystem || n.FailedIn() == StepWork)
		return n.Failure != nil && !isBeyondWaiver
	case Skip:
		return !n.Is(Skipped, Complied) && !n.Waivers.Has(StepStaysUp)
	default:
		return false
	}
}

// takesConfirmations is false for work whose end is observed. A confirmation could uncordon a node that is about to reboot, or to go.
func (m *Maintenance) takesConfirmations() bool {
	return m.AfterDrain != RunAction && m.AfterDrain != Replace
}

// instruction is a command, who gave it, and the permission that was checked for it.
type instruction struct {
	Order
	by      string
	granted access.Permission
}

// applyCommand is the part of the state machine that people drive. Like advance, it does no I/O.
func applyCommand(m Maintenance, given instruction, observed observation, now time.Time) (Maintenance, actions, error) {
	s := newStep(state{Maintenance: m}, observed, now)
	n := s.state.node(given.Node)
	if n == nil && (given.Node != "" || !slices.Contains([]Command{Pause, Resume, Cancel}, given.Command)) {
		return m, actions{}, m.CheckHas(given.Node)
	}
	switch {
	case given.Command == ConfirmWork && n.Work.Stage == WorkEnded && m.takesConfirmations():
		return m, actions{}, nil // A script may say it twice.
	case m.Over() || m.CancelledBy != "":
		return m, actions{}, fault.New(fault.Conflict, "maintenance-state", "Maintenance %s has ended or is being cancelled.", m.ID)
	case n != nil && (!m.Takes(given.Command, n) || m.Needs(given.Command, n) != given.granted):
		return m, actions{}, fault.New(fault.Conflict, "maintenance-state", "%s is %s, so %s doesn't apply to it.", n.Name, n.State(), given.Command)
	case n != nil && !given.FailedAt.IsZero() && !given.FailedAt.Equal(n.FailedAt()):
		return m, actions{}, fault.New(fault.Conflict, "maintenance-state", "%s has failed anew since you looked. Read why, and decide again.", n.Name)
	case n == nil && m.Needs(given.Command, nil) != given.granted:
		return m, actions{}, store.ErrConflict
	case given.Command == Resume && m.State != Paused:
		return m, actions{}, fault.New(fault.Conflict, "maintenance-state", "Maintenance %s is not paused.", m.ID)
	}
	if warning, seen := m.Warning(given.Command, n); !warning.IsZero() && !given.FailedAt.Equal(seen) {
		return m, actions{}, fault.New(fault.NeedsConsent, "needs-consent", `%s To accept that, send {"failedAt": %q}.`, warning, seen.Format(time.RFC3339Nano))
	}
	// Any command may end what the maintenance waits for, and the next reconcile finds out.
	s.state.Wait = Wait{}
	switch given.Command {
	case Pause:
		s.pause(given)
	case Cancel:
		s.state.CancelledBy = given.by
	case Resume:
		s.resume()
	case Retry:
		s.retry(n)
	case Skip:
		s.skipOrExcuse(n, given.by)
	case ConfirmWork:
		s.endWork(n, msgWorkConfirmed.With(phrase.Person(given.by)))
	case Proceed:
		s.proceed(n, given.by)
	}
	s.updateState()
	return s.state.Maintenance, s.actions, nil
}

// pause tells the chat once, so that a script may say it twice.
func (s *step) pause(given instruction) {
	isNew := s.state.PausedBy == ""
	s.state.PausedBy, s.state.PauseReason = given.by, cmp.Or(given.Reason, s.state.PauseReason)
	if isNew {
		s.actions.messages = append(s.actions.messages, "is paused. "+s.state.describePause().String())
	}
}

func (s *step) resume() {
	s.state.PausedBy, s.state.PauseReason, s.state.PausedFor, s.state.LastReconciled = "", "", phrase.Message{}, s.now
	s.state.Interrupted, s.state.Restored = false, false
	for i := range s.state.Nodes {
		switch n := &s.state.Nodes[i]; {
		case n.Failure != nil:
			s.retry(n)
		case n.Is(Draining) && s.drainFailed(n):
			s.enter(n, Queued)
		case !n.finished():
			// The pause doesn't count against the node's deadlines.
			n.Since, n.Queueing.GateAsked = s.now, time.Time{}
			n.Delayed = true
			if !n.Wait.Told {
				n.Wait = Wait{}
			}
		}
	}
}

// drainFailed holds for a drain that stopped itself during an interruption.
func (s *step) drainFailed(n *Node) bool {
	d := s.observed.drain(n.Drain)
	return d != nil && d.State == drain.Failed
}

func (s *step) skipOrExcuse(n *Node, by string) {
	if n.Is(Done, Deleted) {
		n.Waivers = n.Waivers.with(Waiver{Step: StepStaysUp, By: by, At: s.now})
		n.Message = msgExcused.With(phrase.Person(by))
	} else {
		s.skip(n, msgSkippedBy.With(phrase.Person(by)))
	}
}
