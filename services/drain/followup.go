package drain

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	// followFor is how long after its end a drain still follows its pods' workloads.
	followFor   = 15 * time.Minute
	followEvery = time.Second
)

// followUp returns an ended drain with what has become of its pods since. It does no I/O. The history stays as it ended.
func followUp(d Drain, model *cluster.Model, pairings *pairings, now time.Time) Drain {
	d.Pods = slices.Clone(d.Pods)
	finder := newReplacementFinder(model, pairings, &d, true)
	for i := range d.Pods {
		if entry := &d.Pods[i]; entry.unresolved() {
			entry.Replacement = finder.replacementOf(entry)
			entry.Result = observeResult(model, entry, now)
		}
	}
	d.Following = d.anyPod((*Pod).unresolved) && now.Sub(d.Ended) < followFor
	return d
}

// unresolved reports whether a gone pod's outcome may still change.
func (p *Pod) unresolved() bool { return p.State == Gone && p.Owner != nil && !p.Result.Cause.final() }

// outdated reports whether a pod's outcome may have changed since the drain stopped following it.
func (d *Drain) outdated(p *Pod) bool {
	return d.State != Running && !d.Following && p.Result.Cause != "" && p.unresolved()
}

// FollowUpController keeps the outcomes of ended drains current, until each is final or followFor has passed. It is for the elected replica.
func (s *Service) FollowUpController() controller.Controller {
	return controller.Controller{
		Name: "drain follow-up", Resync: followEvery,
		Keys: func() (ids []string) {
			for _, d := range s.drains.Digests(func(d *Summary) bool { return d.Following }) {
				ids = append(ids, d.ID)
			}
			return ids
		},
		NewReconciler: func(work *controller.Work) controller.Reconciler { return &follower{Service: s, work: work} },
	}
}

// follower keeps the record between reconciles, since nothing else writes an ended drain.
type follower struct {
	*Service
	work   *controller.Work
	record store.Entry[Drain]
}

// Reconcile stores the drain if an outcome has changed.
func (f *follower) Reconcile(ctx context.Context, id string) (_ time.Duration, err error) {
	if f.record.Revision == 0 {
		if f.record, err = f.drains.Get(ctx, id); err != nil {
			return 0, err
		}
	}
	if !f.record.Value.Following || !f.model.Freshness().Current() {
		return 0, nil
	}
	d := followUp(f.record.Value, f.model, &f.pairings, f.work.Clock.Now())
	if reflect.DeepEqual(d, f.record.Value) {
		return 0, nil
	}
	var ops []store.TxnOp
	f.record, ops = f.drains.Write(f.record, d)
	f.record.Revision, err = f.store.Commit(ctx, append(ops, f.work.Term.Fence())...)
	return 0, err
}
