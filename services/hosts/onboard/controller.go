package onboard

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const saveEvery = 250 * time.Millisecond

// RunController carries out the runs that this replica has received. Every replica runs it, since no other has their credentials.
func (s *Service) RunController() controller.Controller {
	return controller.Controller{
		Name: "onboarding", Keys: s.open.ids, Watch: []*background.Signal{&s.open.changes, s.commandMirror.Changes()},
		NewReconciler: func(work *controller.Work) controller.Reconciler { return &reconciler{Service: s, work: work} },
	}
}

// reconciler does the I/O for one run's state machine, and stores the progress that its steps make.
type reconciler struct {
	*Service
	work *controller.Work
	// run is nil until the first reconcile.
	run                  *run
	opened, leaseRenewed time.Time
	saved                Onboarding
	// last is the run's last state, once the state machine has ended it.
	last *Onboarding
}

// Reconcile closes the run once it has ended. The runner then stops its script, and calls Cleanup.
func (r *reconciler) Reconcile(ctx context.Context, id string) (time.Duration, error) {
	if r.run == nil {
		r.run = r.open.get(id)
		r.opened, r.leaseRenewed = r.work.Clock.Now(), r.work.Clock.Now()
	}
	if r.last != nil {
		return 0, nil
	}
	if r.work.Clock.Since(r.leaseRenewed) > renewEvery {
		if _, err := r.leases.Renew(ctx, id, leaseFor); err == nil {
			r.leaseRenewed = r.work.Clock.Now()
		}
	}
	current, install := r.run.snapshot()
	observed := observation{command: r.commandFor(current), leaseRenewed: r.leaseRenewed, opened: r.opened, install: install}
	next, asked := advance(current, observed, r.work.Clock.Now())
	if asked == startInstall {
		r.run.edit(func() { r.run.Onboarding, r.run.progress.started = next, true })
		r.work.Go(func() { r.run.install(ctx) })
		return saveEvery, nil
	}
	// A save that fails is tried again at the next step, without a backoff that could let the lease lapse.
	if next.State != Running || errors.Is(r.save(ctx, next), errTakenOver) {
		r.last = &next
		r.open.remove(id)
		return 0, nil
	}
	return saveEvery, nil
}

var errTakenOver = errors.New("the run has been ended by the elected replica, or replaced")

// readOwn returns the stored record while it is still this run's.
func (r *reconciler) readOwn(ctx context.Context, o Onboarding) (store.Entry[Onboarding], error) {
	record, err := r.records.Get(ctx, o.HostID)
	if err == nil && (record.Value.ID != o.ID || record.Value.State != Running) {
		err = errTakenOver
	}
	return record, err
}

// save outlives a shutdown, so that the run's last write can't cross one that is still on its way.
func (r *reconciler) save(ctx context.Context, o Onboarding) error {
	if reflect.DeepEqual(o, r.saved) {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	stored, err := r.readOwn(ctx, o)
	if err != nil {
		return err
	}
	numbered := o
	numbered.Serial = stored.Value.Serial + 1
	_, ops := r.records.Write(stored, numbered)
	if _, err := r.store.Commit(ctx, ops...); err != nil {
		return err
	}
	r.saved = o
	return nil
}

// Cleanup stores the run's end, with the last output of its script. If that fails, the lease lapses and the elected replica ends the run.
func (r *reconciler) Cleanup(ctx context.Context, id string) {
	if r.run == nil {
		r.run = r.open.get(id)
	}
	defer r.run.close()
	o, install := r.run.snapshot()
	now := r.work.Clock.Now()
	switch {
	case install.returned && install.err == nil:
		o, _ = advance(o, observation{install: install}, now)
	case r.last != nil:
		o = o.ended(r.last.State, r.last.Message, now)
	default:
		o = o.ended(Failed, interrupted, now)
	}
	if stored, err := r.readOwn(ctx, o); err == nil {
		_ = r.storeEnd(ctx, o, stored)
	}
}

func (s *Service) commandFor(o Onboarding) command {
	if given, _ := s.commandMirror.Get(o.HostID); given.Run == o.ID {
		return given
	}
	return command{}
}

// storeEnd stores a run's last state together with its host's record.
func (s *Service) storeEnd(ctx context.Context, o Onboarding, stored store.Entry[Onboarding], conditions ...store.TxnOp) error {
	o.Serial = stored.Value.Serial + 1
	change := audit.Change{Action: "onboard-ended", Target: hosts.Target(o.Host), Detail: "Recipe " + o.Recipe + ", started by " + o.By + ". " + o.Message}
	entry := audit.NewEntry(o.Ended, audit.Automation, change, audit.Outcome(o.State))
	_, ops := s.records.Write(stored, o)
	err := s.hosts.Amend(ctx, o.Host, func(h *hosts.Host) ([]store.TxnOp, error) {
		h.Install = o.Before
		if o.State == Succeeded {
			h.Install = ""
		}
		return append(slices.Concat(conditions, ops), s.leases.Revoke(o.ID), s.operations.Audit.Put(entry)), nil
	})
	if err == nil {
		s.operations.Audit.Announce(entry)
	}
	return err
}
