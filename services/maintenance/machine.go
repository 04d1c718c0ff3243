package maintenance

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/store"
)

// state is a maintenance's record, and what its controller remembers beside it. All but the record may be lost at any time.
type state struct {
	Maintenance
	// blockedSince is when each queued node's plan was first seen blocked.
	blockedSince map[string]time.Time
	// lookedAt is when the workloads were last looked at.
	lookedAt time.Time
}

// observation is what the controller knows of the world at one step.
type observation struct {
	config Config
	model  *cluster.Model
	guard  disruption.Guard
	// freezes has all that are stored.
	freezes freeze.Set
	// outage is set while the model can't be trusted.
	outage error
	// drain returns a drain's summary, or nil. known reports whether the store has a maintenance.
	drain func(id string) *drain.Summary
	known func(id string) bool

	// replies answer the last step's requests, by node, and taintErr its taint edits.
	replies  map[string]reply
	taintErr error
	// calls are the latest calls to the webhook and the gate URL, by node.
	calls map[string]call
	// pods has what was last read of the actions' pods, by name.
	pods   map[string]poll[action.Status]
	alerts poll[alerts.Survey]
	// checks has the latest run of the action's check, by node.
	checks map[string]poll[action.Result]
}

// actions is what a step asks for. The audit entries, the drain, the messages and the outputs are stored with the record; the rest follows that commit.
type actions struct {
	entries    []audit.Entry
	startDrain []store.TxnOp
	messages   []string
	outputs    []output
	requests   []request
	askAlerts  bool
	taints     []taintEdit
}

// request asks the controller to do something about one node.
type request struct {
	verb verb
	node Node
}

type verb string

// The first four are answered at the next step. The others run beside the steps, so that a slow one holds up no other node.
const (
	prepareDrain verb = "prepareDrain"
	checkDrained verb = "checkDrained"
	liftHold     verb = "liftHold"
	deleteNode   verb = "deleteNode"
	callWebhook  verb = "callWebhook"
	callGateURL  verb = "callGateURL"
	syncPod      verb = "syncPod"
	runCheck     verb = "runCheck"
)

type reply struct {
	request
	// prepared is the answer to prepareDrain.
	prepared drain.Prepared
	err      error
}

// advance is the maintenance's state machine. It does no I/O, and leaves its arguments unchanged.
func advance(current state, observed observation, now time.Time) (state, actions) {
	s := newStep(current, observed, now)
	s.run()
	return s.state, s.actions
}

// step is one call of advance, or one command.
type step struct {
	state        state
	observed     observation
	actions      actions
	now          time.Time
	scheduleOpen bool
	// freezes are those that are in force, and not overridden.
	freezes freeze.Set
	// turnStep is the step of the node that is being reconciled.
	turnStep TurnStep
	// found is what that node waits for, and after the nodes what the maintenance itself does.
	found finding
}

func newStep(current state, observed observation, now time.Time) *step {
	s := &step{state: current, observed: observed, now: now.UTC()}
	s.state.Nodes, s.scheduleOpen = slices.Clone(current.Nodes), s.state.schedule().isOpen(s.now)
	s.freezes = s.state.freezesAt(observed.freezes, s.now)
	s.state.blockedSince = map[string]time.Time{}
	maps.Copy(s.state.blockedSince, current.blockedSince)
	return s
}

const (
	// LastReconciled is written this many times within the interruption limit.
	heartbeatsPerInterruption = 15
	// A step's audit entries are stored in its commit, which takes 128 writes. So past this many, the other nodes wait for the next step.
	maxEntriesPerStep = 80
)

func (s *step) run() {
	away := s.now.Sub(s.state.LastReconciled)
	if !s.state.Interrupted && s.state.CancelledBy == "" && away > s.observed.config.Interruption && !s.onlyAwaitsSchedule() {
		s.state.interrupt()
		s.announcePause("", s.state.Status().String())
	}
	if s.state.Interrupted && s.state.CancelledBy == "" {
		return
	}
	if s.observed.outage != nil {
		s.updateState()
		s.storeCutOff()
		return
	}
	s.state.CutOff = Wait{}
	if away > s.observed.config.Interruption/heartbeatsPerInterruption {
		s.state.LastReconciled = s.now
	}
	s.trackFreeze()
	s.observeHarm()
	for i := range s.state.Nodes {
		if len(s.actions.entries) >= maxEntriesPerStep {
			s.updateState()
			return
		}
		s.reconcileNode(&s.state.Nodes[i])
	}
	s.updateState()
	s.found, s.actions.taints = finding{}, s.taintEdits()
	switch {
	case len(s.actions.taints) == 0 && !slices.ContainsFunc(s.state.Nodes, func(n Node) bool { return n.isPending() }):
		s.finish()
		return
	case s.state.State != Running:
	case len(s.actions.taints) > 0:
		s.awaitTaints()
	case s.isFrozen() && (s.scheduleOpen || s.state.anyUnderWay()):
		s.awaitFreeze(s.freezes)
	default:
		s.startNextNode()
	}
	s.updateState()
	if s.state.State == Running {
		s.storeOwnWait()
	}
}

// updateState also restarts the deadline of work that a pause has held back, however the pause has ended.
func (s *step) updateState() {
	wasPaused := s.state.State == Paused
	s.state.deriveState()
	if !wasPaused || s.state.State == Paused {
		return
	}
	for i := range s.state.Nodes {
		if n := &s.state.Nodes[i]; s.state.awaitsOurStart(n) {
			n.Since = s.now
		}
	}
}

// ask returns the reply to a request about a node. If there is none for the node's present state, it makes the request.
func (s *step) ask(v verb, n *Node) (r reply, answered bool) {
	if r := s.observed.replies[n.Name]; r.verb == v && r.node.Since.Equal(n.Since) {
		return r, true
	}
	s.actions.requests, s.found.unanswered = append(s.actions.requests, request{v, *n}), true
	return reply{}, false
}

func (s *step) announcePause(node, why string) {
	s.audit("maintenance-paused", node, audit.Failed, why)
	if node != "" {
		why = node + ": " + why
	}
	s.actions.messages = append(s.actions.messages, "is paused. "+why)
}

// audit adds an entry about a node, or with none about the maintenance.
func (s *step) audit(action, node string, outcome audit.Outcome, detail string) {
	detail = strings.TrimSpace("Maintenance " + s.state.ID + ", started by " + s.state.By + ". " + detail)
	change := audit.Change{Action: action, Target: cmp.Or(node, target(s.state.ID)), Reason: s.state.Reason, Detail: detail}
	s.actions.entries = append(s.actions.entries, audit.NewEntry(s.now, audit.Automation, change, outcome))
}

// target is how the audit log names a maintenance.
func target(id string) string { return "maintenance/" + id }
