package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/maintenance/patching"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
)

const (
	// dailyChecksAtOnce leaves room for the checks of a maintenance's turns.
	dailyChecksAtOnce = action.MaxChecksAtOnce - 2
	// The daily checks begin so long for each node before the window's start, so that they end about then.
	checkLeadPerNode = time.Second
	maxCheckLead     = 2 * time.Hour
	// A window's maintenance waits so long for checks that have not ended.
	checksAwaitedFor = 15 * time.Minute
)

// State is a policy, and what it knows of its nodes by their names.
type State struct {
	Policy Policy
	Nodes  map[string]Node
}

// Observation is what the controller knows of the world at one step. The model must be current.
type Observation struct {
	Model *cluster.Model
	// Freezes are the cluster's that are in force.
	Freezes freeze.Set
	// Running is the maintenance that the policy calls that. It is nil if there is none, or the store no longer has it.
	Running *maintenance.Maintenance
	// Problem is why the policy can't be carried out, or nil.
	Problem     error
	CheckDigest string
	// Results are the checks that have ended, and Checking those that run, by their node's UID.
	Results  map[types.UID]action.Result
	Checking sets.Set[types.UID]
	// IsTaken reports whether any work has a node now.
	IsTaken func(node string) bool
}

// Actions is what a step asks for. The messages and the missed turns are stored with the policy. The rest follows that commit.
type Actions struct {
	Messages []string
	Missed   []patching.Turn
	Check    []*cluster.Node
	// Start has the nodes of the window's maintenance, those first that have been due for longest.
	Start []*cluster.Node
}

// Advance is the policy's state machine. It does no I/O, and leaves its arguments unchanged.
func Advance(current State, observed Observation, now time.Time) (State, Actions) {
	s := &step{state: current, spec: current.Policy.Spec, observed: observed, now: now.UTC()}
	s.picked = s.spec.picked(observed.Model)
	s.noteProblem()
	s.judgeNodes()
	s.noteEndOfMaintenance()
	if weekly, usable := s.spec.weekly(); usable {
		checksAreDone := s.askForChecks(weekly)
		if checksAreDone {
			s.reportUnknownChecks()
		}
		s.moveToNextWindow(weekly)
		s.startIfOpen(weekly, checksAreDone)
	}
	return s.state, s.actions
}

// step is one call of Advance.
type step struct {
	state    State
	spec     Spec
	observed Observation
	actions  Actions
	now      time.Time
	picked   []*cluster.Node
}

func (s *step) tell(format string, args ...any) {
	s.actions.Messages = append(s.actions.Messages, "Policy "+s.spec.Name+" "+fmt.Sprintf(format, args...))
}

func (s *step) noteProblem() {
	problem := ""
	if s.observed.Problem != nil {
		problem = fault.From(s.observed.Problem).Message
	}
	if problem != "" && s.state.Policy.Problem == "" && *s.spec.Enabled {
		s.tell("can't be carried out. %s", problem)
	}
	s.state.Policy.Problem = problem
}

// judgeNodes forgets a node that is gone. One that is no longer picked keeps only its last turn.
func (s *step) judgeNodes() {
	known, nodes := s.state.Nodes, map[string]Node{}
	for name, n := range known {
		if node := s.observed.Model.Node(name); node != nil && node.UID == n.UID && !s.spec.isRested(n, s.now) {
			nodes[name] = Node{Policy: n.Policy, Name: name, UID: n.UID, LastTurn: n.LastTurn}
		}
	}
	turns := s.turnsByUID()
	for _, node := range s.picked {
		n := s.spec.judge(known[node.Name], node, s.observed.CheckDigest, s.now)
		results := []action.Result{s.observed.Results[node.UID]}
		if turn := turns[node.UID]; turn != nil {
			results = append(results, turn.Check)
			if s.observed.Running.WasWorkedOn(turn) {
				n.LastTurn = turn.Taken
			}
		}
		for _, result := range results {
			if result.At.After(n.Check.At) && result.BootID == node.Status.NodeInfo.BootID {
				n.Check, n.CheckDigest = result, s.observed.CheckDigest
			}
		}
		nodes[node.Name] = s.spec.judge(n, node, s.observed.CheckDigest, s.now)
	}
	s.state.Nodes = nodes
}

func (s *step) turnsByUID() map[types.UID]*maintenance.Node {
	if s.observed.Running == nil {
		return nil
	}
	return lo.KeyBy(s.observed.Running.Queue(), func(n *maintenance.Node) types.UID { return n.UID })
}

func (s *step) noteEndOfMaintenance() {
	p, m := &s.state.Policy, s.observed.Running
	if m != nil && !m.Over() {
		return
	}
	p.Running = ""
	if m == nil {
		return
	}
	if doubts := m.DoubtsAboutWork(); !doubts.IsZero() {
		p.Hold.Why = phrase.Join(msgHeld.With(phrase.Text(m.ID)), doubts)
		s.tell("is held. %s", p.Hold.Why)
	}
}

// askForChecks reports whether every node that can be checked has been, today.
func (s *step) askForChecks(weekly window.Weekly) (areDone bool) {
	p := &s.state.Policy
	if s.spec.When != ByCheck || !*s.spec.Enabled || p.Hold.Restored || p.Problem != "" {
		return true
	}
	lead := min(time.Duration(len(s.picked))*checkLeadPerNode, maxCheckLead)
	today := weekly.LastDailyStart(s.now.Add(lead)).Add(-lead)
	unchecked := lo.Filter(s.picked, func(node *cluster.Node, _ int) bool {
		return s.state.Nodes[node.Name].Check.At.Before(today) && node.Ready() && !s.spec.hasWhatIsExpected(node) && !s.observed.IsTaken(node.Name)
	})
	for _, node := range unchecked {
		hasRoom := len(s.observed.Checking)+len(s.actions.Check) < dailyChecksAtOnce
		if hasRoom && len(s.observed.Freezes) == 0 && !s.observed.Checking.Has(node.UID) {
			s.actions.Check = append(s.actions.Check, node)
		}
	}
	return len(unchecked) == 0
}

// reportUnknownChecks names a node once for as long as its check stays broken.
func (s *step) reportUnknownChecks() {
	var names []string
	for _, node := range s.picked {
		if s.state.Nodes[node.Name].UnknownSince.After(s.state.Policy.UnknownToldAt) {
			names = append(names, node.Name)
		}
	}
	if len(names) > 0 {
		s.state.Policy.UnknownToldAt = s.now
		s.tell("can't tell whether these nodes are due, since their check gives no verdict: %s.", phrase.List(names, ", "))
	}
}

// dueAt returns the nodes that were due and rested at a time, those first that have been due for longest.
func (s *step) dueAt(at time.Time) []*cluster.Node {
	due := lo.Filter(s.picked, func(node *cluster.Node, _ int) bool {
		n := s.state.Nodes[node.Name]
		return !n.DueSince.IsZero() && !n.DueSince.After(at) && s.spec.isRested(n, at)
	})
	slices.SortStableFunc(due, func(a, b *cluster.Node) int {
		return s.state.Nodes[a.Name].DueSince.Compare(s.state.Nodes[b.Name].DueSince)
	})
	return due
}

// moveToNextWindow reports a window that has closed unused while nodes were due.
func (s *step) moveToNextWindow(weekly window.Weekly) {
	closed := s.state.Policy.Window
	if s.now.Before(closed.Closes) {
		return
	}
	s.state.Policy.Window = Window{Closes: weekly.Next(s.now).Closes}
	due := s.dueAt(closed.Closes.Add(-time.Minute))
	if closed.Started || closed.Closes.IsZero() || !*s.spec.Enabled || len(due) == 0 {
		return
	}
	describe := func(nodes []*cluster.Node) phrase.Message {
		names := lo.Map(nodes, func(node *cluster.Node, _ int) string { return node.Name })
		return phrase.Join(msgWindowNotTaken.With(phrase.Text(phrase.List(names, ", "))), cmp.Or(closed.Obstacle, msgAway))
	}
	s.tell("has patched nothing. %s", describe(due))
	for pool, nodes := range lo.GroupBy(due, func(node *cluster.Node) string { return node.Pool() }) {
		s.actions.Missed = append(s.actions.Missed, patching.Turn{At: closed.Closes, Pool: pool, Policy: s.spec.Name, Outcome: patching.PassedOver, Why: describe(nodes)})
	}
}

// startIfOpen leaves a window unused while no node is due, since one may yet become so.
func (s *step) startIfOpen(weekly window.Weekly, checksAreDone bool) {
	w := &s.state.Policy.Window
	if w.Started || !*s.spec.Enabled || !weekly.IsOpen(s.now) || !weekly.Next(s.now).Closes.Equal(w.Closes) {
		return
	}
	w.OpenSince, w.Obstacle = cmp.Or(w.OpenSince, s.now), s.obstacle()
	if !w.Obstacle.IsZero() {
		// The checks that a freeze has held back get their whole time afterwards.
		w.OpenSince = time.Time{}
		return
	}
	if !checksAreDone && s.now.Sub(w.OpenSince) < checksAwaitedFor {
		w.Obstacle = msgAwaitedChecks
		return
	}
	s.actions.Start = s.dueAt(s.now)
}

func (s *step) obstacle() phrase.Message {
	switch p := &s.state.Policy; {
	case !p.Hold.Why.IsZero():
		return p.Hold.Why
	case p.Running != "":
		return msgStillRunning.With(phrase.Text(p.Running))
	case len(s.observed.Freezes) > 0:
		return s.observed.Freezes.Foremost().Describe()
	case p.Problem != "":
		return msgUnusable.With(phrase.Private(p.Problem))
	}
	return phrase.Message{}
}
