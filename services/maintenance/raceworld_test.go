package maintenance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// machine is the truth about one node.
type machine struct {
	name                   string
	member, ready, deleted bool
	holds                  []cluster.Hold
	taints                 []corev1.Taint
	// takenBy is the work that has been let take it. The judge keeps this apart from the reservations.
	takenBy map[cluster.Holder]bool
	// harmedAt is the last event at which something outside Nodeyard took it out.
	harmedAt int
}

func (m *machine) object() *corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.name, UID: types.UID(m.name)}, Spec: corev1.NodeSpec{Taints: m.taints}}
	if m.member {
		node.Labels = map[string]string{"node-role.kubernetes.io/etcd": ""}
	}
	clustertest.Readiness(corev1.ConditionFalse)(node)
	if m.ready {
		clustertest.Readiness(corev1.ConditionTrue)(node)
	}
	if len(m.holds) > 0 {
		clustertest.Holds(m.holds...)(node)
	}
	return node
}

func (m *machine) isOut() bool {
	return m.deleted || !m.ready || len(m.holds) > 0 || len(m.takenBy) > 0
}

type nodeEvent struct {
	node    *corev1.Node
	deleted bool
}

// stored is the store at one revision.
type stored struct {
	reservations map[cluster.Holder]disruption.Reservation
	members      disruption.Members
	// These are the revisions of each key's last write. As in etcd, a deleted key has none.
	reservedAt map[cluster.Holder]int
	membersAt  int
}

func (s stored) writtenAfter(revision int) bool {
	return s.membersAt > revision || slices.ContainsFunc(slices.Collect(maps.Values(s.reservedAt)), func(at int) bool { return at > revision })
}

// replica follows the cluster and the store, each with a lag of its own.
type replica struct {
	model            *cluster.Model
	events, revision int
}

// safeguards can each be turned off, to show that the schedules find its lack.
type safeguards struct{ freshReads, transaction, memory bool }

// world is a cluster, a store and two replicas. Its judge knows the truth.
type world struct {
	*rand.Rand
	safeguards
	now      time.Time
	event    int
	machines []*machine
	events   []nodeEvent
	history  []stored
	replicas [2]replica
	leader   int

	takes, refusals int
	violation       string
}

func newWorld(seed uint64, with safeguards) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), safeguards: with, now: time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)}
	w.history = []stored{{reservations: map[cluster.Holder]disruption.Reservation{}, reservedAt: map[cluster.Holder]int{}}}
	// Two workers try the rule of the last node, and three members that of the quorum.
	shape := [][]bool{{false, false}, {true, true, true}, {true, true, true, false}}[w.IntN(3)]
	for _, member := range shape {
		w.join(member)
	}
	for i := range w.replicas {
		w.replicas[i].model = cluster.NewModel()
		w.followCluster(&w.replicas[i], len(w.events))
	}
	w.commit(func(s *stored) { s.members = disruption.PresentMembers(w.replicas[0].model) })
	w.replicas[0].revision, w.replicas[1].revision = 1, 1
	return w
}

func (w *world) join(member bool) {
	m := &machine{name: fmt.Sprint("n", w.event, "-", len(w.machines)), member: member, ready: true, takenBy: map[cluster.Holder]bool{}}
	w.machines = append(w.machines, m)
	w.publish(m)
}

func (w *world) machine(name string) *machine {
	if at := slices.IndexFunc(w.machines, func(m *machine) bool { return m.name == name }); at >= 0 {
		return w.machines[at]
	}
	return &machine{name: name, deleted: true, takenBy: map[cluster.Holder]bool{}}
}

func (w *world) anyMachine() *machine { return w.machines[w.IntN(len(w.machines))] }

func (w *world) publish(m *machine) { w.events = append(w.events, nodeEvent{m.object(), m.deleted}) }

func (w *world) setHold(m *machine, holder cluster.Holder, held bool) {
	m.holds = slices.DeleteFunc(slices.Clone(m.holds), func(h cluster.Hold) bool { return h.Holder == holder })
	if held {
		m.holds = append(m.holds, cluster.Hold{Kind: holder.Kind, Holder: holder})
	}
	w.publish(m)
}

func (w *world) followCluster(r *replica, until int) {
	for ; r.events < until; r.events++ {
		if e := w.events[r.events]; e.deleted {
			r.model.Delete(e.node)
		} else {
			r.model.Put(e.node)
		}
	}
}

func (w *world) commit(edit func(*stored)) {
	next := w.history[len(w.history)-1]
	next.reservations, next.reservedAt = maps.Clone(next.reservations), maps.Clone(next.reservedAt)
	edit(&next)
	w.history = append(w.history, next)
}

func (w *world) renew(r disruption.Reservation) {
	w.commit(func(s *stored) {
		if len(r.Nodes)+len(r.Out) == 0 {
			delete(s.reservations, r.Holder)
			delete(s.reservedAt, r.Holder)
		} else {
			s.reservations[r.Holder], s.reservedAt[r.Holder] = r, len(w.history)
		}
	})
}

func (w *world) isReserved(node string) bool {
	for _, r := range w.history[len(w.history)-1].reservations {
		if slices.Contains(r.Nodes, node) {
			return true
		}
	}
	return false
}

func (w *world) guard(r *replica) disruption.Guard {
	seen := w.history[r.revision]
	members := disruption.PresentMembers(r.model)
	if w.memory {
		members = seen.members.Updated(members, w.now)
	}
	guard := disruption.Guard{Model: r.model, Members: members, Draining: func(string) bool { return false }}
	return guard.With(slices.Collect(maps.Values(seen.reservations))...)
}

// admission is the guard's consent, which has yet to be committed.
type admission struct {
	disruption.Request
	revision, event int
	members         disruption.Members
	// node is the truth about the node at the decision.
	node machine
}

// admit follows Service.Admit.
func (w *world) admit(r *replica, request disruption.Request) (admission, disruption.Objections) {
	guard := w.guard(r)
	objections := guard.Check(request)
	if w.freshReads {
		objections, _ = guard.CheckFresh(request, func(name string) (*cluster.NodeState, error) {
			if m := w.machine(name); !m.deleted {
				return cluster.NewNodeState(m.object()), nil
			}
			return nil, nil
		})
	}
	if objections.Any() {
		w.refusals++
	}
	return admission{request, r.revision, w.event, guard.Members, *w.machine(request.Node)}, objections
}

// take commits an admission, unless that conflicts.
func (w *world) take(a admission, taker cluster.Holder) bool {
	if w.transaction && w.history[len(w.history)-1].writtenAfter(a.revision) {
		return false
	}
	w.judge("took", a)
	w.takes++
	w.machine(a.Node).takenBy[taker] = true
	w.commit(func(s *stored) { s.members, s.membersAt = a.members, len(w.history) })
	return true
}

// judge holds the truth against a decision. What was harmed from outside since the decision's reads is not its fault.
func (w *world) judge(verb string, a admission) {
	node := a.node
	if node.deleted || !node.ready {
		return
	}
	hasStandIn := slices.ContainsFunc(node.holds, func(h cluster.Hold) bool { return h.Holder != a.Holder })
	for _, other := range w.machines {
		out := other.name != node.name && other.isOut() && other.harmedAt < a.event
		if out && node.member && other.member {
			w.violation = fmt.Sprintf("event %d: %s %s the member %s while %s was out", w.event, a.Holder, verb, node.name, other.name)
		}
		hasStandIn = hasStandIn || other.name != node.name && !out
	}
	if !hasStandIn {
		w.violation = fmt.Sprintf("event %d: %s %s the last schedulable node %s", w.event, a.Holder, verb, node.name)
	}
}

// disturb does to a node what the world outside Nodeyard does.
func (w *world) disturb() {
	m := w.anyMachine()
	if m.deleted {
		w.machines = slices.DeleteFunc(w.machines, func(other *machine) bool { return other == m })
		w.join(m.member)
		return
	}
	if !m.ready {
		m.ready = true
		w.publish(m)
		return
	}
	if !m.isOut() {
		m.harmedAt = w.event
	}
	if w.IntN(2) == 0 {
		m.deleted = true
	} else {
		m.ready = false
	}
	w.publish(m)
}
