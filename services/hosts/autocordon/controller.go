package autocordon

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/notify"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

// Controller cordons and uncordons. It is for the elected replica.
func (s *Service) Controller() controller.Controller {
	var latest atomic.Pointer[scan]
	var allRetryAt time.Time
	keys := func() []string {
		if s.model.Freshness().Err() != nil {
			return nil
		}
		names := sets.New[string]()
		for _, reserver := range s.disruption.Holders(holder.Kind) {
			names.Insert(reserver.ID)
		}
		if s.config.After == 0 {
			latest.Store(&scan{})
			return sets.List(names)
		}
		failing := s.failing()
		latest.Store(&scan{at: s.config.Clock.Now(), failing: failing})
		names = names.Union(sets.KeySet(failing))
		for _, past := range s.mirror.All() {
			names.Insert(past.Node)
		}
		return sets.List(names.Insert(s.cordoned()...))
	}
	return controller.Controller{
		// One node at a time, so that each sees the cordons before it when it checks the limit.
		Name: "health", Keys: keys, Resync: time.Second, Workers: 1,
		NewReconciler: func(work *controller.Work) controller.Reconciler {
			return &reconciler{Service: s, work: work, latest: &latest, allRetryAt: &allRetryAt}
		},
	}
}

// scan is why each failing node fails. The timers go by its time, since that is when the failure was last seen.
type scan struct {
	at      time.Time
	failing map[string]string
}

// reconciler does the I/O for one node's state machine.
type reconciler struct {
	*Service
	work   *controller.Work
	latest *atomic.Pointer[scan]
	timers timers
	// allRetryAt is shared by the reconcilers, which run one at a time.
	allRetryAt *time.Time
}

// Reconcile takes one step. The next comes with the resync.
func (r *reconciler) Reconcile(ctx context.Context, name string) (time.Duration, error) {
	node, scan := r.model.Node(name), r.latest.Load()
	observed := r.observe(name, node, scan.failing[name], r.disruption.Guard)
	observed.healthy = node != nil && observed.failure == "" && r.knownHealthy(node)
	if r.allRetryAt.After(r.timers.retryAt) {
		r.timers.retryAt = *r.allRetryAt
	}
	var asked action
	r.timers, asked = advance(r.timers, observed, r.config.After, scan.at)
	switch asked {
	case noAction:
		return 0, nil
	case release:
		return 0, r.release(ctx, name)
	case cordon:
		if admitted, err := r.reserve(ctx, name); !admitted {
			return 0, err
		}
	default:
	}
	if err := r.changeNode(ctx, asked, name, observed.failure); err != nil {
		r.timers.retryAt = r.work.Clock.Now().Add(retryAfter)
		// A missing permission or an outage would fail for every other node too.
		if fault.Is(err, fault.Forbidden) || fault.Is(err, fault.Unavailable) {
			*r.allRetryAt = r.timers.retryAt
		}
		return 0, err
	}
	op := r.episodes.Delete(name)
	if asked == cordon || asked == beginEpisode {
		op = r.episodes.Put(name, episode{name, node.UID})
	}
	revision, err := r.store.Commit(ctx, op, r.announce(asked, name, observed.failure), r.work.Term.Fence())
	r.mirror.WaitFor(ctx, revision)
	if err == nil && asked == cordon {
		err = r.release(ctx, name)
	}
	return 0, err
}

// announce is for a change that has been made.
func (r *reconciler) announce(made action, name, failure string) store.TxnOp {
	subject, now := notify.Subject{Kind: notify.Node, ID: name}, r.work.Clock.Now()
	switch made {
	case cordon:
		subject.State = "cordoned"
		return r.chat.Post(now, subject, fmt.Sprintf("Nodeyard has cordoned %s by itself. Its pods keep running. The failure: %s", name, phrase.Sentence(failure)))
	case uncordon:
		subject.State = "recovered"
		return r.chat.Post(now, subject, fmt.Sprintf("%s has been healthy for %s, so Nodeyard has lifted its automatic cordon.", name, r.config.After))
	default:
		return store.TxnOp{}
	}
}

// reserve passes the guard. Until the node is cordoned, only the reservation tells other work that it is going.
func (r *reconciler) reserve(ctx context.Context, name string) (admitted bool, err error) {
	objections, ops, err := r.disruption.Admit(ctx, disruption.Request{Holder: holder, Node: name})
	if err != nil || objections.Any() {
		return false, err
	}
	reservation := disruption.Reservation{Holder: reserverOf(name), Out: []string{name}}
	revision, err := r.store.Commit(ctx, append(ops, r.disruption.Renew(reservation), r.work.Term.Fence())...)
	r.disruption.WaitForReservation(ctx, revision)
	return err == nil && r.work.Term.Valid() && !r.freezes.IsClusterFrozen(), err
}

func (r *reconciler) release(ctx context.Context, name string) error {
	revision, err := r.store.Commit(ctx, r.disruption.Release(reserverOf(name)), r.work.Term.Fence())
	r.disruption.WaitForReservation(ctx, revision)
	return err
}

// changeTimeout bounds an audited change, which a shutdown must not cut in half.
const changeTimeout = 20 * time.Second

func (r *reconciler) changeNode(ctx context.Context, asked action, name, failure string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
	defer cancel()
	switch asked {
	case cordon:
		change := audit.Change{Action: "auto-cordon", Target: name, Reason: failure}
		return r.audit.Record(ctx, audit.Automation, change, func(ctx context.Context) error { return r.placeHold(ctx, name, failure) })
	case uncordon:
		change := audit.Change{Action: "auto-uncordon", Target: name, Reason: fmt.Sprintf("It has been healthy for %s.", r.config.After)}
		return r.audit.Record(ctx, audit.Automation, change, func(ctx context.Context) error { return r.nodes.Release(ctx, name, holder) })
	default:
		return nil
	}
}

func (r *reconciler) placeHold(ctx context.Context, name, reason string) error {
	hold := cluster.Hold{Kind: holder.Kind, Holder: holder, By: audit.Automation, Reason: reason, Since: r.work.Clock.Now().UTC().Truncate(time.Second)}
	_, err := r.nodes.EditHolds(ctx, name, func(node *cluster.NodeState) ([]cluster.Hold, error) {
		return append(slices.DeleteFunc(node.Holds, func(h cluster.Hold) bool { return h.Holder == holder }), hold), nil
	})
	return err
}

// knownHealthy is false while nothing is known: a silent agent or kubelet is no recovery.
func (s *Service) knownHealthy(node *cluster.Node) bool {
	host, err := s.hosts.Get(s.hosts.NameOf(node))
	return node.Ready() && (err != nil || !slices.ContainsFunc(host.Conditions(), func(c hosts.Condition) bool {
		return c.Source == "agent" && c.Status != corev1.ConditionTrue
	}))
}
