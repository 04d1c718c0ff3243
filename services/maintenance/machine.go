package maintenance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/store"
)

// state is a maintenance's record, and what its controller remembers beside it. All but the record may be lost at any time.
type state struct {
	Maintenance
	// blockedSince is when each queued node's plan was first seen blocked.
	blockedSince map[string]time.Time
	// announcedObstacle is the last obstacle that the chat was told of.
	announcedObstacle string
	// alertsSince is set while alerts hold the next node back, and alertsAnnounced once the chat has been told.
	alertsSince     time.Time
	alertsAnnounced bool
}

// observation is what the controller knows of the world at one step.
type observation struct {
	config Config
	model  *cluster.Model
	guard  disruption.Guard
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
	alerts poll[[]alerts.Alert]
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

// The first three are answered at the next step. The others run beside the steps, so that a slow one holds up no other node.
const (
	prepareDrain verb = "prepareDrain"
	checkDrained verb = "checkDrained"
	liftHold     verb = "liftHold"
	callWebhook  verb = "callWebhook"
	callGateURL  verb = "callGateURL"
	syncPod      verb = "syncPod"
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
	state
	observation
	actions
	now          time.Time
	scheduleOpen bool
	// wait becomes WaitingFor, unless something needs a person.
	wait Wait
}

func newStep(current state, observed observation, now time.Time) *step {
	s := &step{state: current, observation: observed, now: now.UTC()}
	s.Nodes, s.scheduleOpen = slices.Clone(current.Nodes), s.schedule().isOpen(s.now)
	s.blockedSince = map[string]time.Time{}
	maps.Copy(s.blockedSince, current.blockedSince)
	return s
}

const (
	// LastReconciled is written this many times within the interruption limit.
	heartbeatsPerInterruption = 15
	// A step's audit entries are stored in its commit, which takes 128 writes. So past this many, the other nodes wait for the next step.
	maxEntriesPerStep = 80
)

func (s *step) run() {
	away := s.now.Sub(s.LastReconciled)
	if !s.Interrupted && s.CancelledBy == "" && away > s.config.Interruption && !s.onlyAwaitsSchedule() {
		s.interrupt()
		s.announcePause("", s.Message)
	}
	if s.Interrupted && s.CancelledBy == "" {
		return
	}
	if s.outage != nil {
		s.updateStatus("It waits for the cluster to answer.")
		return
	}
	if away > s.config.Interruption/heartbeatsPerInterruption {
		s.LastReconciled = s.now
	}
	for i := range s.Nodes {
		if len(s.entries) >= maxEntriesPerStep {
			s.updateStatus("")
			return
		}
		s.reconcileNode(&s.Nodes[i])
	}
	s.updateStatus("")
	s.taints = s.taintEdits()
	switch {
	case len(s.taints) > 0:
		s.report(s.taintObstacle())
	case !slices.ContainsFunc(s.Nodes, func(n Node) bool { return n.reserved() }):
		s.finish()
	case s.State == Running:
		s.report(s.startNextNode())
	}
}

// report sets the status, and tells the chat of a new obstacle.
func (s *step) report(obstacle string) {
	if obstacle != "" && obstacle != s.announcedObstacle {
		s.announcedObstacle = obstacle
		s.messages = append(s.messages, "needs a person. "+obstacle)
	}
	s.updateStatus(obstacle)
	if s.State == Running && obstacle == "" && s.wait.Code != "" {
		s.WaitingFor = s.wait
		s.Message += " " + s.wait.Message
	}
}

// updateStatus derives the state and the message from the nodes and from what people have said.
func (m *Maintenance) updateStatus(obstacle string) {
	m.Stalled, m.WaitingFor = obstacle != "", Wait{}
	switch failed := slices.IndexFunc(m.Nodes, func(n Node) bool { return n.State == Failed }); {
	case m.CancelledBy != "":
		m.State, m.Message = Running, strings.TrimSpace("Cancelling. "+obstacle)
	case m.Restored:
		m.State, m.Message = Paused, "It is from a backup, so it waits for a person. Check the nodes, then resume or cancel it."
	case m.Interrupted:
		m.State, m.Message = Paused, "Nodeyard was away or cut off for a long time, so it waits for a person. Check the nodes, then resume."
	case failed >= 0:
		m.State, m.Message = Paused, m.Nodes[failed].Name+": "+m.Nodes[failed].Message
	case m.PausedBy != "":
		m.State, m.Message = Paused, "Paused by "+m.PausedBy+". Drains under way go on; no other starts, and no "+m.describeWorkStart()+"."
	default:
		m.State, m.Message = Running, strings.TrimSpace(m.describeProgress()+". "+obstacle)
	}
}

func (m *Maintenance) describeWorkStart() string {
	if m.AfterDrain == RunAction {
		return "script or reboot begins"
	}
	return "webhook is called"
}

// suspend makes a maintenance from a backup wait for a person. One that was being cancelled only finishes that.
func (m *Maintenance) suspend() {
	m.Restored = true
	m.interrupt()
}

// interrupt takes back "drained", since nothing watches the nodes until a person resumes it.
func (m *Maintenance) interrupt() {
	m.Interrupted = true
	for i := range m.Nodes {
		if n := &m.Nodes[i]; n.State == Waiting {
			n.Message = "Start no work on it until the maintenance is resumed. It may no longer be drained."
		}
	}
	m.updateStatus("")
}

func (s *step) finish() {
	counts := phrase.Count(s.Count(Done), "node") + " done"
	if complying := s.CountComplying(); complying > 0 {
		counts += fmt.Sprint(", ", complying, " already as expected")
	}
	if skipped := s.Count(Skipped) - s.CountComplying(); skipped > 0 {
		counts += fmt.Sprint(", ", skipped, " skipped")
	}
	s.State, s.Message, s.Ended = Succeeded, counts+".", s.now
	if s.CancelledBy != "" {
		s.State, s.Message = Cancelled, "Cancelled by "+s.CancelledBy+". "+s.Message
	}
	s.Message = s.noteHarm() + s.Message + s.describeUnmet() + s.describeWaived() + s.noteStillOut()
	s.audit("maintenance-ended", "", audit.Outcome(s.State), s.Message)
	s.entries[len(s.entries)-1].Harmed = len(s.HarmedOn) > 0
	s.messages = append(s.messages, "ended as "+string(s.State)+". "+s.Message)
}

// noteHarm records the nodes whose drains harmed a workload, and returns their headlines.
func (s *step) noteHarm() (text string) {
	var headlines []string
	for _, n := range s.Nodes {
		if d := s.drain(n.Drain); d != nil && d.Harmed {
			s.HarmedOn = append(s.HarmedOn, n.Name)
			headlines = append(headlines, n.Name+": "+d.Headline)
		}
	}
	if len(headlines) == 0 {
		return ""
	}
	return phrase.List(headlines, " ") + " "
}

// noteStillOut records and names the nodes that are still out, whoever has cordoned them.
func (s *step) noteStillOut() (text string) {
	var cordoned, notReady []string
	for _, n := range s.Nodes {
		if node := s.model.Node(n.Name); node != nil && node.Cordoned() {
			cordoned = append(cordoned, n.Name)
		} else if node != nil && !node.Ready() {
			notReady = append(notReady, n.Name)
		}
	}
	s.StillOut = slices.Concat(cordoned, notReady)
	if len(cordoned) > 0 {
		text += " Still cordoned: " + phrase.List(cordoned, ", ") + "."
	}
	if len(notReady) > 0 {
		text += " Not Ready: " + phrase.List(notReady, ", ") + "."
	}
	return text
}

// ask returns the reply to a request about a node. If there is none for the node's present state, it makes the request.
func (s *step) ask(v verb, n *Node) (r reply, answered bool) {
	if r := s.replies[n.Name]; r.verb == v && r.node.Since.Equal(n.Since) {
		return r, true
	}
	s.requests = append(s.requests, request{v, *n})
	return reply{}, false
}

func (s *step) enter(n *Node, state NodeState, message string) {
	n.State, n.Message, n.Since = state, message, s.now
	n.FailedIn, n.HealthySince, n.Obstacles = "", time.Time{}, nil
	if state != Failed {
		n.GateAsked, n.BlockedBy = time.Time{}, ""
	}
	if n.finished() {
		n.Expected, n.Consent = nil, nil
	}
}

// fail pauses the maintenance for a node.
func (s *step) fail(n *Node, why string) {
	failedIn := n.State
	s.enter(n, Failed, phrase.Clip(why, maxMessageLength))
	n.FailedIn, n.Delayed = failedIn, true
	s.announcePause(n.Name, why)
}

func (s *step) announcePause(node, why string) {
	s.audit("maintenance-paused", node, audit.Failed, why)
	if node != "" {
		why = node + ": " + why
	}
	s.messages = append(s.messages, "is paused. "+why)
}

// audit adds an entry about a node, or with none about the maintenance.
func (s *step) audit(action, node string, outcome audit.Outcome, detail string) {
	detail = strings.TrimSpace("Maintenance " + s.ID + ", started by " + s.By + ". " + detail)
	change := audit.Change{Action: action, Target: cmp.Or(node, target(s.ID)), Reason: s.Reason, Detail: detail}
	s.entries = append(s.entries, audit.NewEntry(s.now, audit.Automation, change, outcome))
}

// target is how the audit log names a maintenance.
func target(id string) string { return "maintenance/" + id }
