package maintenance

import (
	"maps"
	"net/http"
	"reflect"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/store"
)

// night runs the real state machine of one maintenance in a nightWorld, in place of the controller.
type night struct {
	*nightWorld
	judge
	without  removal
	state    state
	observed observation
	// calm is set if nothing goes wrong in it, and nobody interferes.
	calm bool

	// begins, if set, hears of each drain, script and check that begins.
	begins func(what, node string)

	drains     map[string]*drain.Summary
	actionPods map[string]action.Status
	// webhookDone has the idempotency keys of the calls that have begun, and whether their work has ended.
	webhookDone map[webhookKey]bool
}

type webhookKey struct {
	node string
	try  int
}

func newNight(seed uint64, without removal) *night {
	n := &night{
		nightWorld: newNightWorld(seed), without: without,
		drains: map[string]*drain.Summary{}, actionPods: map[string]action.Status{}, webhookDone: map[webhookKey]bool{},
	}
	n.calm, n.effect = n.chance(10), harmless
	if !n.calm && n.chance(70) {
		n.effect = badEffects[n.IntN(len(badEffects))]
	}
	n.replacedWith = []string{"", oldKernel, newKernel}[n.IntN(3)]
	patch := action.Action{Name: "patch", Run: "upgrade", TimeoutSeconds: 300, Reboot: true}
	n.state.Maintenance = n.request(patch)
	n.observed = observation{
		config: Config{Interruption: 15 * time.Minute, Actions: action.Config{Namespace: "actions", Catalog: action.Catalog{patch}}}, model: n.model.Model,
		guard: disruption.Guard{Model: n.model.Model, Draining: func(string) bool { return false }},
		drain: func(id string) *drain.Summary { return n.drains[id] }, known: func(string) bool { return true },
	}
	n.restart()
	return n
}

// request asks for whatever it takes to see the night's effect at all: expect for a kernel, and the alert gate for an alert.
func (n *night) request(patch action.Action) Maintenance {
	m := Maintenance{
		ID: "own", State: Running, Limit: 1 + n.IntN(3), ReturnSeconds: 900, Started: n.now, LastReconciled: n.now,
		AfterDrain: []AfterDrain{RunAction, Webhook, Reboot}[n.IntN(3)], OnBlocked: []OnBlocked{PauseOnBlocked, Defer}[n.IntN(2)],
		AlertGate: n.effect == breaksService || n.chance(50),
	}
	if m.AfterDrain == RunAction || n.effect == failsMidway {
		m.AfterDrain, m.Action, m.ActionDigest = RunAction, patch.Name, patch.Digest()
	}
	if n.effect == keepsKernel || n.effect == killsMachine && m.AfterDrain != RunAction || n.chance(50) {
		m.Expect.KernelVersion = newKernel
	}
	if !n.calm && n.chance(25) {
		m.Window = window.Window{Start: "22:00", End: "23:00", TimeZone: "UTC"}
	}
	selected := [][]*host{n.hosts[:3], n.hosts[3:7], n.hosts[1:6]}[n.IntN(3)]
	if n.effect == breaksEtcd {
		selected = n.hosts[:3]
	}
	for _, h := range selected {
		m.Nodes = append(m.Nodes, newNode(n.model.Node(h.name)))
	}
	return m
}

// restart loses all but the record.
func (n *night) restart() {
	n.state = state{Maintenance: n.state.Maintenance}
	n.observed.replies, n.observed.taintErr, n.observed.alerts = nil, nil, poll[alerts.Survey]{}
	n.observed.calls, n.observed.pods = map[string]call{}, map[string]poll[action.Status]{}
	n.observed.checks = map[string]poll[action.Result]{}
}

// settle reconciles until nothing more happens at this time. It reports whether the record has changed, apart from its heartbeat.
func (n *night) settle() (changed bool) {
	n.observed.outage = nil
	if n.apiDown > 0 {
		n.observed.outage = errOutage
	}
	n.observed.guard.Members = n.observed.guard.Members.Updated(disruption.PresentMembers(n.model.Model), n.now)
	for round := 0; round < 12 && !n.state.Over(); round++ {
		next, asked := advance(n.state, n.observed, n.now)
		n.observed.replies = map[string]reply{}
		writes := !reflect.DeepEqual(next.Maintenance, n.state.Maintenance)
		if writes && n.storeFails > 0 && n.chance(80) {
			return true
		}
		before := n.state.Maintenance
		n.state = next
		n.judgeStep(before, asked)
		n.without.edit(&n.state.Maintenance)
		before.LastReconciled = n.state.LastReconciled
		changed = changed || writes && !reflect.DeepEqual(before, n.state.Maintenance)
		n.perform(asked)
		isStuck := round > 1 && n.nodeWritesFail > 0
		if !writes && (isStuck || len(asked.requests)+len(asked.taints) == 0 && !asked.askAlerts) {
			n.judgeRest()
			break
		}
	}
	return changed
}

func (n *night) perform(asked actions) {
	maps.DeleteFunc(n.observed.calls, func(node string, c call) bool { return !c.isFor(n.state.node(node)) })
	for i := range n.state.Nodes {
		node := &n.state.Nodes[i]
		if node.Drain != "" && n.drains[node.Drain] == nil {
			n.startDrain(node.Drain, n.host(node.Name))
		}
		// Someone else reboots a node a moment after it is seen to wait.
		if key := (webhookKey{node.Name, node.Work.Try}); n.state.AfterDrain == Reboot && node.Is(Waiting) && !n.webhookDone[key] {
			n.webhookDone[key] = true
			n.patch(n.host(node.Name), func() {})
		}
	}
	for _, request := range asked.requests {
		n.serve(request)
	}
	if asked.askAlerts {
		survey, err := n.survey()
		n.observed.alerts = poll[alerts.Survey]{asked: n.now, value: n.without.editSurvey(survey), err: err}
	}
	n.observed.taintErr = nil
	for _, edit := range asked.taints {
		if n.observed.taintErr = n.nodeWriteError(); n.observed.taintErr == nil {
			n.host(edit.node).tainted = edit.add
			n.showNode(n.host(edit.node))
		}
	}
}

func (n *night) nodeWriteError() error {
	if n.nodeWritesFail > 0 {
		return errOutage
	}
	return nil
}

func (n *night) startDrain(id string, h *host) {
	n.judgeTaking(h)
	n.begin("drain", h)
	d := &drain.Summary{State: drain.Running, Deadline: n.now.Add(10 * time.Minute)}
	n.drains[id] = d
	var step func()
	step = func() {
		switch {
		case d.State != drain.Running:
		case h.deleted || n.now.After(d.Deadline):
			d.State, d.Ended = drain.Failed, n.now
		case n.nodeWritesFail+n.apiDown > 0 || len(n.observed.freezes.In(n.now, freeze.InForce)) > 0:
			n.after(time.Minute, step)
		case !h.held:
			h.held = true
			n.showNode(h)
			n.after(n.upTo(time.Minute), step)
		default:
			n.soloEvicted = n.evict(h) || n.soloEvicted
			d.State, d.Ended = drain.Succeeded, n.now
		}
	}
	step()
}

func (n *night) serve(asked request) {
	name, h := asked.node.Name, n.host(asked.node.Name)
	answer := reply{request: asked}
	switch asked.verb {
	case syncPod:
		n.servePod(asked.node, h)
		return
	case callWebhook:
		n.serveWebhook(asked.node, h)
		return
	case runCheck:
		n.observed.checks[name] = poll[action.Result]{asked: n.now, value: n.check(h)}
		return
	case prepareDrain:
		answer.prepared = drain.Prepared{Drain: &drain.Drain{ID: name + n.now.String()}, Ops: []store.TxnOp{{}}}
	case liftHold:
		if d := n.drains[asked.node.Drain]; d != nil && d.State == drain.Running {
			d.State, d.Ended = drain.Cancelled, n.now
		}
		if answer.err = n.nodeWriteError(); answer.err == nil && h.held {
			n.judgeUncordon(h)
			h.held = false
			n.showNode(h)
		}
	default:
	}
	n.observed.replies[name] = answer
}

func (n *night) begin(what string, h *host) {
	if n.begins != nil {
		n.begins(what, h.name)
	}
}

func (n *night) check(h *host) action.Result {
	n.begin("check", h)
	return action.Result{Verdict: lo.Ternary(h.kernel == newKernel, action.NotDue, action.Due), At: n.now, BootID: n.model.Node(h.name).Status.NodeInfo.BootID}
}

func (n *night) patch(h *host, then func()) {
	n.judgePatch(h)
	n.reboot(h, then)
}

func (n *night) servePod(node Node, h *host) {
	run := node.Work.Run
	if _, exists := n.actionPods[run.Pod]; !exists && !run.Created {
		n.actionPods[run.Pod] = action.Status{Phase: corev1.PodRunning}
		ended := action.Status{Phase: corev1.PodSucceeded}
		n.begin(string(run.Step), h)
		switch {
		case run.Step == action.Reboot:
			n.judgeQuorum(h)
			n.patch(h, func() {})
		case n.effect == failsMidway:
			n.judgePatch(h)
			h.got, ended.Phase = failsMidway, corev1.PodFailed
		}
		n.after(n.upTo(4*time.Minute), func() { n.actionPods[run.Pod] = ended })
	}
	n.observed.pods[run.Pod] = poll[action.Status]{asked: n.now, value: n.actionPods[run.Pod]}
}

// serveWebhook answers 200 once the node is back, and until then what it takes to be asked again.
func (n *night) serveWebhook(node Node, h *host) {
	key := webhookKey{node.Name, node.Work.Try}
	done, begun := n.webhookDone[key]
	if !begun {
		n.webhookDone[key] = false
		n.judgeQuorum(h)
		n.patch(h, func() { n.webhookDone[key] = true })
	}
	var answer outbound.Reply
	if done {
		answer.Status = http.StatusOK
	}
	n.observed.calls[node.Name] = call{madeIn: node.State(), try: node.Work.Try}.answered(answer, nil, n.now)
}

// interfere gives a command as a person would. A hasty one reads no warning.
func (n *night) interfere() {
	given := instruction{by: "omar"}
	given.Command = []Command{Pause, Resume, Resume, Resume, Retry, Skip, Skip, Proceed, Proceed, Cancel}[n.IntN(10)]
	var node *Node
	if given.Command == Retry || given.Command == Skip || given.Command == Proceed {
		if node = n.state.firstFailed(); node == nil {
			node = &n.state.Nodes[n.IntN(len(n.state.Nodes))]
		}
		given.Node = node.Name
	}
	hasty := given.Command != Proceed && n.state.firstFailed() != nil && n.chance(50)
	if !hasty || n.without.askingFirst {
		_, given.FailedAt = n.state.Warning(given.Command, node)
	}
	given.granted = n.state.Needs(given.Command, node)
	m, _, err := applyCommand(n.state.Maintenance, given, n.observed, n.now)
	if err == nil {
		n.noteCommand(given.Order, hasty)
		n.state.Maintenance = m
	}
}

// play lets two hours of trouble pass, and then quiet until nothing has changed for longer than any limit.
func (n *night) play() {
	n.hidesEtcd = n.without.staticPods
	troubleEnds := n.now.Add(2 * time.Hour)
	lastChange := n.now
	for n.violation == "" && !n.state.Over() && n.now.Sub(later(lastChange, troubleEnds)) < time.Hour {
		if n.settle() {
			lastChange = n.now
		}
		// The short steps fall between a node's return and the reports on its pods.
		n.pass(n.upTo([]time.Duration{5 * time.Second, time.Minute, 3 * time.Minute}[n.IntN(3)]))
		if n.calm || n.now.After(troubleEnds) {
			continue
		}
		switch dice := n.IntN(100); {
		case dice < 3:
			n.disturb()
		case dice < 5:
			n.restart()
			n.pass(n.upTo([]time.Duration{time.Minute, 25 * time.Minute}[n.IntN(2)]))
		case dice < 7 || dice < 20 && n.state.State == Paused:
			n.interfere()
		}
	}
	n.judgeMorning()
}
