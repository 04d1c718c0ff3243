package maintenance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/notify"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	// A maintenance is reconciled on each change, but no more often than debounce, and on each tick for its timers.
	debounce = 100 * time.Millisecond
	tick     = 500 * time.Millisecond
	// idleTick takes its place while only the schedule is waited for, which may be days.
	idleTick = 5 * time.Second
	// afterProgress is the delay before the step that takes up a request that succeeded.
	afterProgress = 10 * time.Millisecond
	// One reconcile changes only so many taints, so that commands are never kept waiting.
	taintsPerReconcile = 64
	taintsAtOnce       = 8
	// One commit takes 128 writes.
	maxMessagesPerCommit = 10
)

// Controller advances the maintenances that have not ended. It is for the elected replica.
func (s *Service) Controller() controller.Controller {
	return controller.Controller{
		Name: "maintenance", Watch: []*background.Signal{s.Changes(), s.drains.Changes(), s.freezes.Changes()}, Debounce: debounce,
		Keys: func() []string {
			ids := sets.New[string]()
			for _, m := range s.UnderWay() {
				ids.Insert(m.ID)
			}
			for _, holder := range s.disruption.Holders(cluster.ByMaintenance) {
				ids.Insert(holder.ID)
			}
			return sets.List(ids)
		},
		NewReconciler: func(work *controller.Work) controller.Reconciler {
			return &reconciler{Service: s, work: work, jobs: newJobResults()}
		},
	}
}

// reconciler does the I/O for one maintenance's state machine.
type reconciler struct {
	*Service
	work      *controller.Work
	state     state
	replies   map[string]reply
	taints    []taintEdit
	taintErr  error
	summaries drainSummaries
	jobs      *jobResults
}

// Reconcile acts only on stored state. If a command comes in between, the commit fails and the next step decides anew.
func (r *reconciler) Reconcile(ctx context.Context, id string) (time.Duration, error) {
	// Replies are used once, so that none is acted on after an outage has made it old.
	replies := r.replies
	r.replies = map[string]reply{}
	record, err := r.records.Get(ctx, id)
	if err != nil || record.Value.Over() {
		return 0, err
	}
	// A reservation outlives its maintenance if an admin deletes a damaged record.
	if record.Revision == 0 {
		_, err := r.store.Commit(ctx, r.disruption.Release(cluster.Holder{Kind: cluster.ByMaintenance, ID: id}))
		return 0, err
	}
	if r.summaries, err = r.summariesOf(ctx, &record.Value, r.summaries); err != nil {
		return 0, err
	}
	observed := r.observe(r.summaries)
	observed.replies, observed.taintErr = replies, r.taintErr
	r.jobs.addTo(&observed)
	r.state.Maintenance = record.Value
	next, asked := advance(r.state, observed, r.work.Clock.Now())
	if len(asked.messages) > 0 || !reflect.DeepEqual(next.Maintenance, record.Value) {
		if err := r.save(ctx, record, &next.Maintenance, asked); err != nil {
			return 0, err
		}
	}
	r.state = next
	r.jobs.forget(&next.Maintenance)
	if r.perform(ctx, &next.Maintenance, asked) {
		return afterProgress, nil
	}
	if next.Wait.IsForSchedule() && !next.anyUnderWay() {
		return max(min(next.Wait.Until.Sub(r.work.Clock.Now()), idleTick), afterProgress), nil
	}
	return tick, nil
}

func (r *reconciler) save(ctx context.Context, stored store.Entry[Maintenance], m *Maintenance, asked actions) error {
	ops := slices.Concat(r.put(stored, m), asked.startDrain, []store.TxnOp{r.work.Term.Fence()})
	for _, written := range asked.outputs {
		ops = append(ops, r.putOutput(m.ID, written))
	}
	return r.commitWithEntries(ctx, append(ops, r.postMessages(m, asked.messages)...), asked.entries)
}

// postMessages has many nodes that fail at once share messages.
func (s *Service) postMessages(m *Maintenance, messages []string) (ops []store.TxnOp) {
	for part := range slices.Chunk(messages, len(messages)/maxMessagesPerCommit+1) {
		text := fmt.Sprintf("%s's maintenance %s %s", m.By, cmp.Or(m.Reason, m.ID), strings.Join(part, " It "))
		ops = append(ops, s.config.Chat.Post(s.config.Clock.Now(), notify.Subject{Kind: notify.Maintenance, ID: m.ID, State: string(m.State)}, text))
	}
	return ops
}

// perform reports whether anything succeeded that the next step can go on from.
func (r *reconciler) perform(ctx context.Context, m *Maintenance, asked actions) (progressed bool) {
	for _, request := range asked.requests {
		if !r.work.Term.Valid() {
			return false
		}
		switch request.verb {
		case callWebhook:
			r.call(request.node, func() (outbound.Reply, error) { return r.postWork(ctx, m, request.node) })
		case callGateURL:
			r.call(request.node, func() (outbound.Reply, error) { return r.getGateURL(ctx, m, request.node) })
		case syncPod:
			r.pollPod(ctx, m, request.node)
		case runCheck:
			r.pollCheck(ctx, m, request.node.Name)
		default:
			answer := r.answer(ctx, m, request)
			// Without a reply the next step asks again, and the end of the drain brings that step on.
			if !errors.Is(answer.err, errHoldInUse) {
				r.replies[request.node.Name] = answer
			}
			progressed = progressed || answer.err == nil
		}
	}
	if asked.askAlerts {
		r.pollAlerts(ctx)
	}
	r.taintErr = r.editTaints(ctx, m, asked.taints)
	// The same edits twice mean that something undoes them, which is no reason to hurry.
	tainted := len(asked.taints) > 0 && r.taintErr == nil && !slices.Equal(asked.taints, r.taints)
	r.taints = asked.taints
	return progressed || tainted
}

func (r *reconciler) answer(ctx context.Context, m *Maintenance, request request) reply {
	answer := reply{request: request}
	switch request.verb {
	case prepareDrain:
		answer.prepared, answer.err = r.prepareDrain(ctx, m, request.node)
	case checkDrained:
		_, answer.err = r.drains.StillDrained(ctx, request.node.Drain)
	case deleteNode:
		answer.err = r.deleteNode(ctx, m, request.node)
	default:
		answer.err = r.liftHold(ctx, m, request.node)
	}
	return answer
}

// prepareDrain returns a drain whose commit also passes the guard.
func (r *reconciler) prepareDrain(ctx context.Context, m *Maintenance, n Node) (drain.Prepared, error) {
	requester := m.requester()
	if err := r.checkRights(ctx, requester, m, n.Name); err != nil {
		return drain.Prepared{}, err
	}
	objections, admission, err := r.disruption.Admit(ctx, m.guardRequest(n.Name))
	if err != nil {
		return drain.Prepared{}, err
	}
	if objections.Any() {
		return drain.Prepared{}, errNotYet(objections)
	}
	policy := m.drainPolicy(&n, r.work.Clock.Now())
	request := drain.Request{
		Node: n.Name, Reason: m.Reason, Options: policy.Options, Holder: m.holder(), Consent: policy.Consent,
		ExcludeFromLoadBalancers: m.ExcludeSeconds != nil, DespiteFreeze: m.DespiteFreezes,
	}
	prepared, err := r.drains.Prepare(ctx, requester, request)
	// A freeze or other work has been faster, which the state machine sees at its next step.
	if refusal := fault.From(err); slices.Contains([]string{freeze.CodeFrozen, "drain-running", "node-reserved"}, refusal.Code) {
		return prepared, fault.New(fault.Unavailable, refusal.Code, "%s", refusal.Message)
	}
	prepared.Ops = append(prepared.Ops, admission...)
	return prepared, err
}

// errNotYet is for objections that only a fresh read shows. The state machine deals with them once the model shows them too.
func errNotYet(objections disruption.Objections) error {
	return fault.New(fault.Unavailable, "guard", "%s", objections.Reason())
}

// errHoldInUse means that the node's drain may still run, and so could place the hold again.
var errHoldInUse = errors.New("the node's drain has not ended")

// liftHold first stops the node's drain, if that still runs.
func (r *reconciler) liftHold(ctx context.Context, m *Maintenance, n Node) error {
	if n.Drain != "" {
		d, err := r.drains.Get(ctx, n.Drain)
		if err == nil && d.State == drain.Running {
			_ = r.drains.Stop(ctx, cmp.Or(m.CancelledBy, "its maintenance"), n.Drain) // The next step asks again.
			return errHoldInUse
		}
		if fault.Is(err, fault.Unavailable) || !r.work.Term.Valid() {
			return errHoldInUse
		}
	}
	return r.nodes.Release(ctx, n.Name, m.holder())
}

func (r *reconciler) editTaints(ctx context.Context, m *Maintenance, edits []taintEdit) error {
	taints := []corev1.Taint{disruption.MaintenanceTaint(m.ID)}
	var editing errgroup.Group
	editing.SetLimit(taintsAtOnce)
	for _, wanted := range edits[:min(len(edits), taintsPerReconcile)] {
		if !r.work.Term.Valid() {
			break
		}
		edit := nodes.Edit{RemoveTaints: taints}
		if wanted.add {
			edit = nodes.Edit{AddTaints: taints}
		}
		editing.Go(func() error { return r.nodes.Apply(ctx, wanted.node, edit) })
	}
	return editing.Wait()
}
