package drain

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	// followFor is how long a drain still follows its pods' workloads, after its end and after the last pod has gone.
	followFor = 15 * time.Minute
	// A pod that the drain has told to stop is followed for longer, since its grace period may be.
	followStoppingFor = 24 * time.Hour
	followEvery       = time.Second
)

// followUp returns an ended drain with what has become of its pods since. It does no I/O. The history stays as it ended.
func followUp(d Drain, model *cluster.Model, pairings *pairings, now time.Time) Drain {
	d.Pods = slices.Clone(d.Pods)
	d.followRemovals(model, now)
	finder := newReplacementFinder(model, pairings, &d, true)
	lastGone := d.Ended
	for i := range d.Pods {
		entry := &d.Pods[i]
		if entry.unresolved() && entry.leaving() || entry.GoneAt.Equal(now) {
			entry.Replacement = finder.replacementOf(entry)
			entry.Result = d.observeResult(model, entry, now)
		}
		if entry.GoneAt.After(lastGone) {
			lastGone = entry.GoneAt
		}
	}
	awaitsStop := d.anyPod((*Pod).isStopping) && now.Sub(d.Ended) < followStoppingFor
	d.Following = awaitsStop || d.anyPod((*Pod).unresolved) && now.Sub(lastGone) < followFor
	return d
}

// followRemovals notes the pods that were on their way out when the drain ended, and have since stopped or gone.
func (d *Drain) followRemovals(model *cluster.Model, now time.Time) {
	changed := false
	for i := range d.Pods {
		entry := &d.Pods[i]
		if !entry.mayStillGo() {
			continue
		}
		pod := model.Pod(entry.UID)
		if pod != nil && (pod.Deletion == nil || entry.isStopping()) {
			continue
		}
		changed = true
		if pod == nil {
			entry.setStatus(d.noteGone(model.Node(d.Node), entry, now))
		} else {
			entry.setStatus(podStatus{state: Terminating, message: msgTerminating})
		}
	}
	if !changed {
		return
	}
	d.Message = phrase.Join(d.Message.Without(phrase.Join(msgPodsLeft.With(), msgGoneSince.With())), d.describeRemaining())
	if count := d.countPods(func(p *Pod) bool { return p.GoneAt.After(d.Ended) }); count > 0 {
		d.Message = phrase.Join(d.Message, msgGoneSince.With(phrase.Number(count)))
	}
}

// mayStillGo reports whether the pod is stopping, or a request for it may yet take effect.
func (p *Pod) mayStillGo() bool {
	return p.Remains() && (p.isStopping() || p.Unanswered || p.Restart.Sent)
}

// unresolved reports whether the pod's outcome may still change.
func (p *Pod) unresolved() bool {
	return p.mayStillGo() || p.hasEnded() && p.Owner != nil && !p.Result.Cause.final()
}

// outdated reports whether a pod's outcome may have changed since the drain stopped following it.
func (d *Drain) outdated(p *Pod) bool {
	return d.State != Running && !d.Following && (p.Result.Cause != "" || p.isStopping()) && p.unresolved()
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

// Reconcile stores the drain if an outcome has changed, and reports harm that its end did not show.
func (f *follower) Reconcile(ctx context.Context, id string) (_ time.Duration, err error) {
	if f.record.Revision == 0 {
		if f.record, err = f.drains.Get(ctx, id); err != nil {
			return 0, err
		}
	}
	if !f.record.Value.Following || !f.model.Freshness().Current() {
		return 0, nil
	}
	d := followUp(f.record.Value, f.model, &f.pairings, f.work.Clock.Now().UTC())
	if reflect.DeepEqual(d, f.record.Value) {
		return 0, nil
	}
	newlyHarmed := d.Harmed() && !f.record.Value.Harmed()
	var ops []store.TxnOp
	f.record, ops = f.drains.Write(f.record, d)
	ops = append(ops, f.work.Term.Fence())
	if newlyHarmed {
		f.record.Revision, err = f.commitReport(ctx, ops, &d, "drain-harmed", f.work.Clock.Now())
	} else {
		f.record.Revision, err = f.store.Commit(ctx, ops...)
	}
	return 0, err
}
