package controller

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/store"
)

// A conflict means that somebody else has just written, so the next try needs no backoff.
const conflictDelay = 20 * time.Millisecond

// Run runs controllers for the length of a term. It returns when ctx has ended and all their work has returned.
func Run(ctx context.Context, timeSource clock.WithTicker, term Term, controllers ...Controller) {
	var running sync.WaitGroup
	for _, c := range controllers {
		r := &runner{
			Controller: c, clock: timeSource, term: term, objects: map[string]*object{},
			queue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[string]{Clock: timeSource}),
		}
		running.Go(func() { r.run(ctx) })
	}
	running.Wait()
}

// runner runs one controller. Its queue never hands out a key that is still being reconciled.
type runner struct {
	Controller
	clock clock.WithTicker
	term  Term
	queue workqueue.TypedDelayingInterface[string]

	mu      sync.Mutex
	objects map[string]*object
	running sync.WaitGroup
}

// object is a key that is listed, or is not yet cleaned up.
type object struct {
	ctx        context.Context //nolint:containedctx // It is the key's lifetime, which spans many calls.
	cancel     context.CancelFunc
	work       *Work
	reconciler Reconciler
	failures   int
	retryAt    time.Time
	// listed is guarded by the runner's mutex. The rest belongs to whoever has the key from the queue.
	listed bool
}

func (r *runner) run(ctx context.Context) {
	relist := make(chan struct{}, 1)
	for _, signal := range r.Watch {
		changed := signal.Changed()
		r.running.Go(func() { r.watch(ctx, signal, changed, relist) })
	}
	r.running.Go(func() { r.listKeys(ctx, relist) })
	r.dispatch(ctx)
	r.running.Wait()
	for key, o := range r.objects {
		r.running.Go(func() { r.cleanUp(key, o) })
	}
	r.running.Wait()
}

func (r *runner) watch(ctx context.Context, signal *background.Signal, changed <-chan struct{}, relist chan<- struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
		changed = signal.Changed()
		// A request that is already waiting covers this one.
		select {
		case relist <- struct{}{}:
		default:
		}
		if r.Debounce == 0 {
			continue
		}
		select {
		case <-ctx.Done():
		case <-r.clock.After(r.Debounce):
		}
	}
}

func (r *runner) listKeys(ctx context.Context, relist <-chan struct{}) {
	defer r.queue.ShutDown()
	var resync <-chan time.Time
	if r.Resync > 0 {
		ticker := r.clock.NewTicker(r.Resync)
		defer ticker.Stop()
		resync = ticker.C()
	}
	for ctx.Err() == nil {
		r.enqueue(ctx, r.Keys())
		select {
		case <-ctx.Done():
		case <-relist:
		case <-resync:
		}
	}
}

// enqueue queues the listed keys to be reconciled, and the others to be cleaned up.
func (r *runner) enqueue(ctx context.Context, keys []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A list from before the shutdown must not bring back a key that has been cleaned up.
	if ctx.Err() != nil {
		return
	}
	listed := sets.New(keys...)
	for key, o := range r.objects {
		o.listed = listed.Has(key)
		if !o.listed {
			r.queue.Add(key)
		}
	}
	for _, key := range keys {
		if r.objects[key] == nil {
			r.objects[key] = r.newObject(ctx, key)
		}
		r.queue.Add(key)
	}
}

func (r *runner) newObject(ctx context.Context, key string) *object {
	o := &object{listed: true, work: &Work{Term: r.term, Clock: r.clock, requeue: func() { r.queue.Add(key) }}}
	o.ctx, o.cancel = context.WithCancel(ctx)
	o.reconciler = r.NewReconciler(o.work)
	return o
}

// dispatch gives each key a goroutine of its own, so that a slow one delays no other.
func (r *runner) dispatch(ctx context.Context) {
	workers := make(chan struct{}, cmp.Or(r.Workers, math.MaxInt32))
	for {
		workers <- struct{}{}
		key, shutDown := r.queue.Get()
		if shutDown {
			return
		}
		r.running.Go(func() {
			r.process(ctx, key)
			r.queue.Done(key)
			<-workers
		})
	}
}

func (r *runner) process(ctx context.Context, key string) {
	r.mu.Lock()
	o := r.objects[key]
	listed := o != nil && o.listed
	r.mu.Unlock()
	if o == nil {
		return
	}
	switch {
	case !listed || ctx.Err() != nil:
		r.cleanUp(key, o)
		r.forget(ctx, key, o)
	case r.clock.Now().Before(o.retryAt):
		r.queue.AddAfter(key, o.retryAt.Sub(r.clock.Now()))
	case !r.term.Valid():
		r.queue.AddAfter(key, firstDelay)
	default:
		r.reconcile(key, o)
	}
}

// forget starts a key anew if it was listed again during its cleanup.
func (r *runner) forget(ctx context.Context, key string, o *object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.objects, key)
	if o.listed && ctx.Err() == nil {
		r.objects[key] = r.newObject(ctx, key)
		r.queue.Add(key)
	}
}

func (r *runner) reconcile(key string, o *object) {
	requeueAfter, err := o.reconciler.Reconcile(o.ctx, key)
	switch {
	case err == nil:
		o.failures = 0
	case o.ctx.Err() != nil:
		return
	case errors.Is(err, store.ErrConflict):
		requeueAfter = conflictDelay
	default:
		o.failures++
		requeueAfter = Backoff(o.failures, MaxDelay)
		o.retryAt = r.clock.Now().Add(requeueAfter)
		slog.Warn("work could not be advanced, and will be tried again", "controller", r.Name, "key", key, "cause", err)
	}
	if requeueAfter > 0 {
		r.queue.AddAfter(key, requeueAfter)
	}
}

func (r *runner) cleanUp(key string, o *object) {
	o.cancel()
	o.work.jobs.Wait()
	if cleaner, ok := o.reconciler.(Cleaner); ok {
		cleaner.Cleanup(context.WithoutCancel(o.ctx), key)
	}
}
