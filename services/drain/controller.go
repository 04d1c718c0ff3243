package drain

import (
	"context"
	"fmt"
	"time"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/notify"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	// A drain is reconciled on each change in the cluster, but no more often than debounce,
	// and on each tick for the sake of its timers. Most reconciles make no request.
	debounce = 40 * time.Millisecond
	tick     = 200 * time.Millisecond
)

// Controller advances the running drains. It is for the elected replica.
func (s *Service) Controller() controller.Controller {
	return controller.Controller{
		Name: "drain", Watch: []*background.Signal{s.model.Changes(), s.disruption.LockChanges(), s.freezes.Changes()}, Debounce: debounce,
		Keys: func() (ids []string) {
			for _, lock := range s.disruption.Locks() {
				ids = append(ids, lock.DrainID)
			}
			return ids
		},
		NewReconciler: func(work *controller.Work) controller.Reconciler {
			return &reconciler{Service: s, work: work, inFlight: inFlight{}, answers: make(chan answer, maxInFlight)}
		},
	}
}

// reconciler does the I/O for one drain's state machine.
type reconciler struct {
	*Service
	work *controller.Work

	// stored has revision 0 when the record has to be read.
	stored store.Entry[Drain]
	state  state
	policy rules.Policy

	inFlight inFlight
	answers  chan answer
}

// Reconcile looks, stores what it saw, and only then removes pods. After any
// trouble with the store it starts over from the stored record, as after a crash.
func (r *reconciler) Reconcile(ctx context.Context, id string) (time.Duration, error) {
	if r.stored.Revision == 0 {
		if err := r.load(ctx, id); err != nil {
			return 0, err
		}
	}
	// A lock outlives its drain if an admin deletes a damaged record.
	if r.stored.Revision == 0 {
		return 0, r.disruption.UnlockFor(ctx, id)
	}
	if r.state.State != Running {
		return 0, nil
	}
	asked, err := r.advance(ctx)
	if err == nil {
		err = r.save(ctx, asked.events)
	}
	if err != nil {
		r.stored.Revision = 0
		return 0, err
	}
	for _, request := range asked.removals {
		r.send(ctx, request)
	}
	return tick, nil
}

func (r *reconciler) load(ctx context.Context, id string) error {
	record, err := r.drains.Get(ctx, id)
	if err != nil {
		return err
	}
	if r.policy, err = record.Value.checkedPolicy(); err != nil {
		return err
	}
	r.state, r.stored = newState(record.Value), record
	return nil
}

// advance runs the state machine until it asks nothing more of the node.
func (r *reconciler) advance(ctx context.Context) (actions, error) {
	lock := r.lockOf(&r.state.Drain)
	observed := observation{
		config: r.config, policy: r.policy, model: r.model, pairings: &r.pairings, outage: r.model.Freshness().Err(), known: r.known,
		cancelledBy: lock.CancelledBy, evictProtected: lock.EvictProtected, holderExpired: r.disruption.Expired(r.state.Holder, r.work.Clock.Now()),
		awaitsResume: r.disruption.AwaitsResume(lock, r.state.Holder), answers: r.takeAnswers(), inFlight: r.inFlight,
		windowClosed: r.disruption.WindowClosed(r.state.Holder, r.work.Clock.Now()), holderPaused: r.disruption.IsPaused(r.state.Holder),
		freezes: r.freezes.All(), despiteFreezes: lock.DespiteFreezes,
	}
	var events []Event
	for {
		var asked actions
		r.state, asked = advance(r.state, observed, r.work.Clock.Now())
		events = append(events, asked.events...)
		if asked.request.verb == "" {
			return actions{events: events, removals: asked.removals}, nil
		}
		if !r.work.Term.Valid() {
			return actions{}, controller.ErrTermOver
		}
		observed.answers = nil
		observed.reply = r.requestNode(ctx, asked.request)
	}
}

func (r *reconciler) takeAnswers() (answers []answer) {
	for len(r.answers) > 0 {
		a := <-r.answers
		delete(r.inFlight, a.pod.UID)
		answers = append(answers, a)
	}
	return answers
}

func (r *reconciler) requestNode(ctx context.Context, request nodeRequest) nodeReply {
	if request.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, request.timeout)
		defer cancel()
	}
	reply := nodeReply{nodeRequest: request}
	if request.verb == readNode {
		reply.node, reply.err = r.readFresh(ctx, r.state.Node)
		return reply
	}
	claim := r.state.claimOnNode(r.known)
	edit := claim.Renew
	if request.verb == placeClaim {
		edit = claim.Place
	}
	written, err := r.nodes.EditHolds(ctx, r.state.Node, func(node *cluster.NodeState) ([]cluster.Hold, error) {
		return edit(node, r.work.Clock.Now(), request.until)
	})
	if err == nil {
		reply.version = cluster.Version(written)
	}
	reply.err = err
	return reply
}

func (r *reconciler) save(ctx context.Context, events []Event) (err error) {
	if len(events) == 0 {
		return nil
	}
	d := &r.state.Drain
	var ops []store.TxnOp
	r.stored, ops = r.drains.Write(r.stored, *d)
	ops = append(ops, r.putEvents(d.ID, events), r.work.Term.Fence())
	if d.State != Running {
		ops = append(ops, r.disruption.Unlock(d.Node))
	}
	// A refusal is audited as the outcome of the request itself.
	if d.State == Running || d.Refusal != nil {
		r.stored.Revision, err = r.store.Commit(ctx, ops...)
		return err
	}
	r.stored.Revision, err = r.commitReport(ctx, ops, d, "drain-ended", d.Ended)
	return err
}

// commitReport commits the operations together with an audit entry and a chat message about a drain that has ended.
func (s *Service) commitReport(ctx context.Context, ops []store.TxnOp, d *Drain, action string, at time.Time) (revision int64, err error) {
	change := audit.Change{Action: action, Target: d.Node, Reason: d.Reason, Detail: fmt.Sprintf("%s Drain %s, started by %s. %s", d.Headline(), d.ID, d.By, d.Message)}
	entry := audit.NewEntry(at, audit.Automation, change, audit.Outcome(d.State))
	entry.Harmed = d.Harmed()
	// A maintenance or a host down reports on its own drains, but harm to a workload can't wait for that.
	if d.Holder == (cluster.Holder{}) || d.Harmed() {
		text := fmt.Sprintf("%s The drain of %s by %s ended as %s. %s", d.Headline(), d.Node, d.By, d.State, d.Message)
		ops = append(ops, s.config.Chat.Post(at, notify.Subject{Kind: notify.Drain, ID: d.ID, State: string(d.State)}, text))
	}
	if revision, err = s.store.Commit(ctx, append(ops, s.operations.Audit.Put(entry))...); err != nil {
		return 0, err
	}
	s.operations.Audit.Announce(entry)
	return revision, nil
}

func (r *reconciler) send(ctx context.Context, request removal) {
	r.inFlight[request.pod.UID] = request.budget
	// The job gets a copy, since the next reconcile replaces the state.
	sentIn := r.state
	r.work.Go(func() { r.answers <- r.carryOut(ctx, &sentIn, request) })
}

func (r *reconciler) carryOut(ctx context.Context, sentIn *state, request removal) answer {
	a := answer{pod: request.pod}
	switch refused := r.rightsObstacle(ctx, &sentIn.Drain, request); {
	case refused != nil:
		a.obstacle = refused
	case !r.mayStillRemove(sentIn, request.pod):
		a.obstacle = &obstacle{}
	case request.restart.Deployment != "":
		generation, err := r.restartRollout(ctx, request.pod, request.restart)
		a.generation, a.obstacle = generation, restartObstacle(err)
	default:
		a.obstacle = r.removalObstacle(request, r.remove(ctx, request))
	}
	return a
}

// mayStillRemove repeats the checks at the last moment, since storing the step may have taken a while.
func (r *reconciler) mayStillRemove(sentIn *state, pod *cluster.Pod) bool {
	now, node := r.work.Clock.Now(), r.model.Node(sentIn.Node)
	return r.work.Term.Valid() && now.Before(sentIn.claimedUntil) && r.lockOf(&sentIn.Drain).CancelledBy == "" && !r.isStoppedNow(&sentIn.Drain, pod) &&
		node != nil && sentIn.claimOnNode(r.known).CheckHeld(node.NodeState, now) == nil && r.model.Pod(pod.UID) != nil
}

// lockOf is zero unless the node's lock is this drain's.
func (s *Service) lockOf(d *Drain) disruption.NodeLock {
	if lock, _ := s.disruption.LockOf(d.Node); lock.DrainID == d.ID {
		return lock
	}
	return disruption.NodeLock{}
}
