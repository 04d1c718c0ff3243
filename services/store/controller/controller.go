// Package controller runs durable work. A controller lists the keys that have work to do, and the
// runner reconciles each of them: when it appears, when something it watches changes, and when it asks to be.
package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/store"
)

// Reconciler brings one object a step closer to what its stored record asks for.
type Reconciler interface {
	// Reconcile returns when to call it again; 0 waits for the next change. After an error
	// the key is tried again with Backoff. ctx is cancelled when the term ends.
	// For a key that is no longer listed, it is cancelled only after Reconcile has returned.
	Reconcile(ctx context.Context, key string) (requeueAfter time.Duration, err error)
}

// Func is a Reconciler that remembers nothing between calls.
type Func func(ctx context.Context, key string) (time.Duration, error)

// Reconcile calls f.
func (f Func) Reconcile(ctx context.Context, key string) (time.Duration, error) { return f(ctx, key) }

// Cleaner is a Reconciler with something to clean up.
type Cleaner interface {
	// Cleanup is called once, after the key's context has ended and its jobs have returned.
	Cleanup(ctx context.Context, key string)
}

// Controller describes one kind of work.
type Controller struct {
	// Name is for the log.
	Name string
	// Keys lists the objects that have work to do. It is called from one goroutine.
	Keys func() []string
	// NewReconciler is called once for each key that appears, so a reconciler's fields are that key's memory.
	NewReconciler func(*Work) Reconciler
	// Watch has the keys listed and reconciled again after each change, at most once per Debounce.
	Watch    []*background.Signal
	Debounce time.Duration
	// Resync, if set, does the same at an interval.
	Resync time.Duration
	// Workers, if set, bounds how many keys are reconciled at once.
	Workers int
}

// Stateless is the NewReconciler of a function that needs no memory.
func Stateless(reconcile func(ctx context.Context, work *Work, key string) (time.Duration, error)) func(*Work) Reconciler {
	return func(work *Work) Reconciler {
		return Func(func(ctx context.Context, key string) (time.Duration, error) { return reconcile(ctx, work, key) })
	}
}

// Work is what the runner gives to one key's reconciler.
type Work struct {
	// Term fences its writes. Reconcile is called only while the term is valid; check again after any wait.
	Term  Term
	Clock clock.PassiveClock

	requeue func()
	jobs    sync.WaitGroup
}

// Go runs a slow request beside the reconciles, and has the key reconciled when it returns.
// The job must end when the context that Reconcile was given does.
func (w *Work) Go(job func()) {
	w.jobs.Go(func() {
		job()
		w.requeue()
	})
}

// Term is a replica's turn at acting.
type Term interface {
	// Valid reports whether no other replica can be acting.
	Valid() bool
	// Fence makes a commit fail once the term is over.
	Fence() store.TxnOp
}

// ErrTermOver is for a reconciler that finds, after a wait, that it may no longer act.
var ErrTermOver = errors.New("this replica's term has ended")

// Unelected is the term of work that every replica may do at once.
var Unelected Term = &store.Term{}
