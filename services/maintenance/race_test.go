package maintenance

import (
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/store"
)

// actor is one piece of work. A step ends wherever the real one makes a request, so that any other can come between.
type actor interface {
	step(w *world)
	// forget loses what a killed replica had in memory.
	forget()
}

// rollingActor runs the real state machine of a maintenance.
type rollingActor struct {
	state     state
	replies   map[string]reply
	calls     map[string]call
	admission admission
	drains    map[string]*drain.Summary
}

func startRolling(w *world, id string) actor {
	m := Maintenance{ID: id, State: Running, AfterDrain: Webhook, Limit: 1 + w.IntN(2), ReturnSeconds: 600, LastReconciled: w.now}
	for _, candidate := range w.machines {
		if node := w.replicas[w.leader].model.Node(candidate.name); node != nil && !w.isReserved(node.Name) && w.IntN(2) == 0 {
			m.Nodes = append(m.Nodes, newNode(node))
		}
	}
	w.renew(m.reservation(time.Hour))
	return &rollingActor{state: state{Maintenance: m}, calls: map[string]call{}, drains: map[string]*drain.Summary{}}
}

func (a *rollingActor) forget() {
	a.state, a.replies, a.calls = state{Maintenance: a.state.Maintenance}, nil, map[string]call{}
}

func (a *rollingActor) observe(w *world, r *replica) observation {
	return observation{
		config: Config{Interruption: time.Hour}, model: r.model, guard: w.guard(r), replies: a.replies, calls: a.calls,
		drain: func(id string) *drain.Summary { return a.drains[id] }, known: func(string) bool { return true },
	}
}

func (a *rollingActor) step(w *world) {
	if a.state.Over() {
		return
	}
	a.advanceDrains(w)
	leader := &w.replicas[w.leader]
	next, asked := advance(a.state, a.observe(w, leader), w.now)
	a.replies = map[string]reply{}
	if len(asked.startDrain) > 0 {
		if !w.take(a.admission, a.state.holder()) {
			return
		}
		a.drains[a.admission.Node] = &drain.Summary{State: drain.Running, Node: a.admission.Node}
	}
	a.store(w, next)
	for _, edit := range asked.taints {
		m := w.machine(edit.node)
		m.taints = nil
		if edit.add {
			m.taints = []corev1.Taint{disruption.MaintenanceTaint(a.state.ID)}
		}
		w.publish(m)
	}
	for _, request := range asked.requests {
		a.serve(w, leader, request)
	}
}

func (a *rollingActor) store(w *world, next state) {
	if !reflect.DeepEqual(next.Maintenance, a.state.Maintenance) {
		w.renew(next.reservation(time.Hour))
	}
	a.state = next
	maps.DeleteFunc(a.calls, func(node string, c call) bool { return a.state.node(node).State() != c.madeIn })
}

// advanceDrains cordons at one step and succeeds at a later one.
func (a *rollingActor) advanceDrains(w *world) {
	for _, n := range a.state.Nodes {
		d, m := a.drains[n.Name], w.machine(n.Name)
		if d == nil || d.State != drain.Running || w.IntN(2) == 0 {
			continue
		}
		if m.takenBy[a.state.holder()] {
			delete(m.takenBy, a.state.holder())
			w.setHold(m, a.state.holder(), true)
		} else {
			d.State = drain.Succeeded
		}
	}
}

func (a *rollingActor) serve(w *world, leader *replica, asked request) {
	name, holder := asked.node.Name, a.state.holder()
	switch asked.verb {
	case prepareDrain:
		var objections disruption.Objections
		a.admission, objections = w.admit(leader, disruption.Request{Holder: holder, Node: name})
		answer := reply{request: asked, prepared: drain.Prepared{Drain: &drain.Drain{ID: name}, Ops: []store.TxnOp{{}}}}
		if objections.Any() {
			answer.err = errNotYet(objections)
		}
		a.replies[name] = answer
	case callWebhook:
		recheck, objections := w.admit(leader, disruption.Request{Holder: holder, Node: name})
		if !objections.Any() {
			w.judge("called the webhook for", recheck)
		}
		a.calls[name] = call{madeIn: NodeState(Waiting)}.answered(outbound.Reply{Status: http.StatusOK}, objections.Err(), w.now)
	case liftHold:
		delete(a.drains, name)
		delete(w.machine(name).takenBy, holder)
		w.setHold(w.machine(name), holder, false)
		a.replies[name] = reply{request: asked}
	default:
		a.replies[name] = reply{request: asked}
	}
}

func (a *rollingActor) command(w *world) {
	given := instruction{by: "omar", granted: access.Operate}
	given.Command = []Command{Pause, Resume, Resume, Cancel}[w.IntN(4)]
	if len(a.state.Nodes) > 0 && w.IntN(2) == 0 {
		n := &a.state.Nodes[w.IntN(len(a.state.Nodes))]
		given.Command, given.Node = []Command{ConfirmWork, Retry, Skip, Proceed}[w.IntN(4)], n.Name
		given.granted = a.state.Needs(given.Command, n)
	}
	next := a.state
	var err error
	if next.Maintenance, _, err = applyCommand(a.state.Maintenance, given, a.observe(w, &w.replicas[w.IntN(2)]), w.now); err == nil {
		a.store(w, next)
	}
}

// scriptActor is a host's down or an automatic cordon: the guard's part of their controllers.
type scriptActor struct {
	steps []func(*world) (goOn bool)
	// committed is set once its intent is stored, and outlasts a kill.
	committed bool
}

func (a *scriptActor) step(w *world) {
	if len(a.steps) > 0 && a.steps[0](w) {
		a.steps = a.steps[1:]
	} else {
		a.steps = nil
	}
}

func (a *scriptActor) forget() {
	if !a.committed {
		a.steps = nil
	}
}

// startScript asks the guard on a replica. If it agrees, the steps that follow are the commit, the cordon, and the rest.
func startScript(w *world, r *replica, reservation disruption.Reservation, holder cluster.Holder, rest ...func(*world) bool) actor {
	a, m := &scriptActor{}, w.machine(reservation.Out[0])
	admitted, objections := w.admit(r, disruption.Request{Holder: holder, Node: m.name})
	commit := func(w *world) bool {
		_, repeated := w.history[len(w.history)-1].reservations[reservation.Holder]
		if repeated || len(reservation.Nodes) > 0 && w.isReserved(m.name) || !w.take(admitted, reservation.Holder) {
			return false
		}
		w.renew(reservation)
		a.committed = true
		return true
	}
	cordon := func(w *world) bool {
		delete(m.takenBy, reservation.Holder)
		w.setHold(m, holder, true)
		return true
	}
	if !objections.Any() {
		a.steps = append([]func(*world) bool{commit, cordon}, rest...)
	}
	return a
}

func releasing(holder cluster.Holder) func(*world) bool {
	return func(w *world) bool {
		w.renew(disruption.Reservation{Holder: holder})
		return true
	}
}

func startDown(w *world) actor {
	m := w.anyMachine()
	holder, node := cluster.Holder{Kind: cluster.ByShutdown, ID: m.name}, []string{m.name}
	remove := func(w *world) bool {
		if recheck, objections := w.admit(&w.replicas[w.leader], disruption.Request{Holder: holder, Node: m.name}); !objections.Any() {
			w.judge("deleted", recheck)
			m.deleted = true
			w.publish(m)
		}
		return true
	}
	return startScript(w, &w.replicas[w.IntN(2)], disruption.Reservation{Holder: holder, Nodes: node, Out: node}, holder, remove, releasing(holder))
}

func startAutoCordon(w *world) actor {
	m := w.anyMachine()
	holder, reserver := cluster.Holder{Kind: cluster.ByHealth}, cluster.Holder{Kind: cluster.ByHealth, ID: m.name}
	uncordon := func(w *world) bool {
		w.setHold(m, holder, false)
		return true
	}
	return startScript(w, &w.replicas[w.leader], disruption.Reservation{Holder: reserver, Out: []string{m.name}}, holder, releasing(reserver), uncordon)
}

const eventsPerSchedule = 60

// runSchedule plays one seed's events, until the end or a violation.
func runSchedule(seed uint64, with safeguards) *world {
	w := newWorld(seed, with)
	actors := []actor{startRolling(w, "m1"), startRolling(w, "m2")}
	for w.event = 1; w.event <= eventsPerSchedule && w.violation == ""; w.event++ {
		w.now = w.now.Add(time.Duration(w.IntN(2000)) * time.Millisecond)
		for i := range w.replicas {
			// The follower lags more.
			odds := 2
			if i != w.leader {
				odds = 6
			}
			if w.IntN(odds) == 0 {
				w.followCluster(&w.replicas[i], len(w.events))
			}
			if w.IntN(3) > 0 {
				w.replicas[i].revision = len(w.history) - 1
			}
		}
		switch dice := w.IntN(100); {
		case dice < 5:
			actors = append(actors, startDown(w))
		case dice < 10:
			actors = append(actors, startAutoCordon(w))
		case dice < 14:
			w.disturb()
		case dice < 18:
			actors[w.IntN(2)].(*rollingActor).command(w)
		case dice < 20:
			w.leader = 1 - w.leader
			for _, a := range actors {
				a.forget()
			}
		default:
			actors[w.IntN(len(actors))].step(w)
			actors = slices.DeleteFunc(actors, func(a actor) bool {
				script, scripted := a.(*scriptActor)
				return scripted && len(script.steps) == 0
			})
		}
	}
	return w
}

func TestNoScheduleTakesTheLastNodeOrASecondMember(t *testing.T) {
	// The race detector makes each schedule ten times as slow, and they have no goroutines for it to watch.
	schedules := uint64(1000)
	if testing.Short() {
		schedules = 10_000
	}
	const shards = 4
	for shard := range uint64(shards) {
		t.Run(fmt.Sprint(shard), func(t *testing.T) {
			t.Parallel()
			var ran, takes, refusals int
			for seed := shard; seed < schedules; seed += shards {
				w := runSchedule(seed, safeguards{freshReads: true, transaction: true, memory: true})
				if w.violation != "" {
					t.Fatalf("seed %d, %s", seed, w.violation)
				}
				ran, takes, refusals = ran+1, takes+w.takes, refusals+w.refusals
			}
			t.Logf("%d schedules, %d nodes taken, %d refusals", ran, takes, refusals)
			if takes < ran || refusals < ran {
				t.Error("the schedules hardly try the guard")
			}
		})
	}
}

func TestTheSchedulesFindEachMissingSafeguard(t *testing.T) {
	for lacking, with := range map[string]safeguards{
		"fresh reads":     {transaction: true, memory: true},
		"the transaction": {freshReads: true, memory: true},
		"the memory":      {freshReads: true, transaction: true},
	} {
		found := false
		for seed := uint64(0); seed < 1000 && !found; seed++ {
			found = runSchedule(seed, with).violation != ""
		}
		if !found {
			t.Errorf("no schedule goes wrong without %s", lacking)
		}
	}
}
