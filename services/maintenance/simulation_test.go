package maintenance

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/store"
)

var (
	errOutage    = fault.New(fault.Unavailable, "cluster-unreachable", "No answer.")
	errForbidden = fault.New(fault.Forbidden, "missing-permission", "No patch.")
)

// simulation drives a maintenance's state machine, against a model that is filled by hand.
// The maintenance has the nodes a and b; c is there to take their pods.
type simulation struct {
	*clustertest.Cluster
	t        *testing.T
	now      time.Time
	state    state
	observed observation
	drains   map[string]*drain.Summary
	// errs are what requests fail with, and statuses what calls are answered with. A call with neither stays in flight.
	errs     map[verb]error
	statuses map[verb]int
	taintErr error

	// firing, warmAt and alertsErr are what Prometheus answers.
	firing    []alerts.Alert
	warmAt    time.Time
	alertsErr error
	// pods are the action's in the cluster, by name, and made lists the step of each that was ever made.
	pods    map[string]action.Status
	made    []string
	outputs map[string]string

	// verdicts are what the action's check says of each node. One with none stays in flight.
	verdicts map[string]action.Verdict
	checked  []string

	// unwarned has commands given without a look at their warnings.
	unwarned bool

	calls int
	// said is every chat message and audit action.
	said []string
}

func newSimulation(t *testing.T) *simulation {
	s := &simulation{
		Cluster: clustertest.New("a", "b", "c"), t: t, now: time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC),
		drains: map[string]*drain.Summary{}, errs: map[verb]error{}, statuses: map[verb]int{},
		pods: map[string]action.Status{}, outputs: map[string]string{}, verdicts: map[string]action.Verdict{},
	}
	s.state.Maintenance = Maintenance{ID: "own", By: "ana", State: Running, AfterDrain: Confirm, Limit: 1, ReturnSeconds: 600, Started: s.now, LastReconciled: s.now}
	s.observed = observation{
		config: Config{Interruption: time.Hour}, model: s.Model, calls: map[string]call{}, pods: map[string]poll[action.Status]{}, checks: map[string]poll[action.Result]{},
		guard: disruption.Guard{Model: s.Model, Draining: func(string) bool { return false }},
		drain: func(id string) *drain.Summary { return s.drains[id] },
		known: func(id string) bool { return id == "own" },
	}
	return s
}

func (s *simulation) start() { s.startOn("a", "b") }

// earlierNode is one that has gone first, and that String leaves out.
const earlierNode = "earlier"

// twoAtATime also has a node done, since the first goes alone.
func (s *simulation) twoAtATime() {
	s.state.Limit = 2
	s.state.Nodes = append(s.state.Nodes, Node{Name: earlierNode, Phase: Done})
}

func (s *simulation) startOn(nodes ...string) {
	for _, name := range nodes {
		s.state.Nodes = append(s.state.Nodes, newNode(s.Node(name)))
	}
	s.after(0)
}

// after lets the time pass, and reconciles until nothing more changes.
func (s *simulation) after(d time.Duration) {
	s.now = s.now.Add(d)
	for range 20 {
		if s.state.Over() {
			return
		}
		s.observed.guard.Members = s.observed.guard.Members.Updated(disruption.PresentMembers(s.Model), s.now)
		before, kept := s.state, slices.Clone(s.state.Nodes)
		var asked actions
		s.state, asked = advance(s.state, s.observed, s.now)
		if !reflect.DeepEqual(before.Nodes, kept) {
			s.t.Error("advance changed its argument")
		}
		s.perform(asked)
	}
}

func (s *simulation) perform(asked actions) {
	maps.DeleteFunc(s.observed.calls, func(node string, c call) bool { return !c.isFor(s.state.node(node)) })
	if len(asked.entries) > maxEntriesPerStep+2 {
		s.t.Errorf("a step has %d audit entries, which one commit can't store", len(asked.entries))
	}
	s.said = append(s.said, asked.messages...)
	for _, entry := range asked.entries {
		s.said = append(s.said, entry.Action+" "+entry.Target+" "+string(entry.Outcome))
		if entry.Action == "drain" && len(asked.startDrain) > 0 {
			s.drains["drain-"+entry.Target] = &drain.Summary{State: drain.Running, Deadline: s.now.Add(24 * time.Hour)}
			s.SetNode(entry.Target, clustertest.Holds(cluster.Hold{Kind: cluster.ByMaintenance, Holder: s.state.holder()}))
		}
	}
	s.observed.replies, s.observed.taintErr = map[string]reply{}, s.taintErr
	for _, request := range asked.requests {
		s.serve(request)
	}
	for _, written := range asked.outputs {
		s.outputs[written.node] = written.text
	}
	if asked.askAlerts {
		survey := alerts.Survey{Alerts: s.firing, WarmingUp: s.now.Before(s.warmAt), WarmIn: max(s.warmAt.Sub(s.now), 0)}
		s.observed.alerts = poll[alerts.Survey]{asked: s.now, value: survey, err: s.alertsErr}
	}
	own := disruption.MaintenanceTaint("own")
	for _, edit := range asked.taints {
		if s.taintErr == nil && edit.add {
			s.SetNode(edit.node, func(node *corev1.Node) { node.Spec.Taints = append(node.Spec.Taints, own) })
		} else if s.taintErr == nil {
			s.SetNode(edit.node, func(node *corev1.Node) { node.Spec.Taints = lo.Without(node.Spec.Taints, own) })
		}
	}
}

func (s *simulation) serve(request request) {
	name, err := request.node.Name, s.errs[request.verb]
	if errors.Is(err, errHoldInUse) {
		return
	}
	if request.verb == syncPod {
		s.syncPod(request.node, err)
		return
	}
	if request.verb == runCheck {
		s.checked = append(s.checked, name)
		result := action.Result{Verdict: s.verdicts[name], At: s.now, BootID: s.Node(name).Status.NodeInfo.BootID}
		s.observed.checks[name] = poll[action.Result]{asked: s.now, value: result, inFlight: result.Verdict == ""}
		return
	}
	if request.verb != callWebhook && request.verb != callGateURL {
		s.observed.replies[name] = reply{request, drain.Prepared{Drain: &drain.Drain{ID: "drain-" + name}, Ops: []store.TxnOp{{}}}, err}
		if request.verb == liftHold && err == nil && s.Node(name) != nil {
			s.SetNode(name, clustertest.Holds())
		}
		if request.verb == deleteNode && err == nil {
			s.SetNode(name, clustertest.Deleting)
		}
		return
	}
	s.calls++
	sent := s.observed.calls[name]
	sent.madeIn, sent.try, sent.inFlight = request.node.State(), request.node.Work.Try, true
	if status := s.statuses[request.verb]; status != 0 || err != nil {
		sent = sent.answered(outbound.Reply{Status: status}, err, s.now)
	}
	s.observed.calls[name] = sent
}

func (s *simulation) syncPod(n Node, err error) {
	if _, exists := s.pods[n.Work.Run.Pod]; !exists && !n.Work.Run.Created && err == nil {
		s.pods[n.Work.Run.Pod] = action.Status{Phase: corev1.PodPending}
		s.made = append(s.made, n.Name+":"+string(n.Work.Run.Step))
	}
	s.observed.pods[n.Work.Run.Pod] = poll[action.Status]{asked: s.now, value: s.pods[n.Work.Run.Pod], err: err}
}

// pass lets a long time go by, with a reconcile every ten minutes.
func (s *simulation) pass(d time.Duration) {
	for ; d > 0; d -= 10 * time.Minute {
		s.after(min(d, 10*time.Minute))
	}
}

// restart loses all but the record.
func (s *simulation) restart(away time.Duration) {
	s.state = state{Maintenance: s.state.Maintenance}
	s.observed.replies, s.observed.alerts = nil, poll[alerts.Survey]{}
	clear(s.observed.calls)
	clear(s.observed.pods)
	clear(s.observed.checks)
	s.after(away)
}

// endDrain ends a node's drain, a second later.
func (s *simulation) endDrain(node string, outcome drain.State) {
	s.drains["drain-"+node] = &drain.Summary{State: outcome, Message: phrase.StoredText("So it ended."), Ended: s.now}
	for _, pod := range s.Node(node).Pods {
		if outcome == drain.Succeeded && !pod.Spec.Mirror && !pod.Owner.Is("apps", "DaemonSet") {
			s.DeletePod(pod.Name)
		}
	}
	s.after(time.Second)
}

// drained starts the maintenance, and has the drain of a succeed.
func (s *simulation) drained(how AfterDrain) {
	s.state.AfterDrain = how
	s.start()
	s.endDrain("a", drain.Succeeded)
}

func (s *simulation) try(command Command, node string) (err error) {
	given := instruction{Order: Order{Command: command, Node: node}, by: "omar", granted: s.state.Needs(command, s.state.node(node))}
	if !s.unwarned {
		_, given.FailedAt = s.state.Warning(command, lo.CoalesceOrEmpty(s.state.node(node), &Node{}))
	}
	s.now = s.now.Add(time.Second)
	var asked actions
	s.state.Maintenance, asked, err = applyCommand(s.state.Maintenance, given, s.observed, s.now)
	s.said = append(s.said, asked.messages...)
	return err
}

func (s *simulation) do(command Command, node string) {
	s.t.Helper()
	if err := s.try(command, node); err != nil {
		s.t.Fatal(err)
	}
	s.after(0)
}

// String is the maintenance's state, and each node's with its marks: ! for a cordon and ~ for the taint.
func (s *simulation) String() string {
	text := string(s.state.State)
	for _, n := range s.state.Queue() {
		if n.Name == earlierNode {
			continue
		}
		text += " " + n.Name + ":" + string(n.State())
		node := s.Node(n.Name)
		if node != nil && node.Cordoned() {
			text += "!"
		}
		if node != nil && len(node.Spec.Taints) > 0 {
			text += "~"
		}
	}
	if len(s.made) > 0 {
		text += " made " + strings.Join(s.made, ",")
	}
	return text
}

// transition is what happens to a maintenance, what String must then say, and words that it has said.
type transition struct {
	name       string
	happens    func(*simulation)
	want, says string
}

func testTransitions(t *testing.T, transitions []transition) {
	for _, c := range transitions {
		t.Run(c.name, func(t *testing.T) {
			s := newSimulation(t)
			c.happens(s)
			said := slices.Concat(s.said, []string{s.state.Headline().String(), s.state.Status().String()})
			if wait := s.state.WaitingFor(); wait.Code != "" {
				said = append(said, "waits for "+string(wait.Code))
			}
			for _, n := range s.state.Nodes {
				said = append(said, n.Message.String())
			}
			if text := strings.Join(said, " | "); s.String() != c.want || !strings.Contains(text, c.says) {
				t.Errorf("got  %s: %s\nwant %s: %s", s, text, c.want, c.says)
			}
		})
	}
}
