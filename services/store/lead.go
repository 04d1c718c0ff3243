package store

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/nodeyard/nodeyard/services/base/background"
)

const (
	leaderKey    = "leader"
	leaseSeconds = 8
	renewEvery   = time.Second
	// Kubernetes can't see the lease, so a leader stops acting well before it could lapse.
	renewDeadline = 5 * time.Second
	campaignEvery = 500 * time.Millisecond
	// unfitFor outlasts the reconnect after an API server's restart.
	unfitFor = 3 * time.Second
)

// Term is one replica's turn at acting.
type Term struct {
	fence TxnOp
	// renewed is when the last successful renewal was sent. It is nil for an embedded store.
	renewed atomic.Pointer[time.Time]
}

// Fence is the operation that makes a commit fail once the term is over.
func (t *Term) Fence() TxnOp { return t.fence }

// Valid reports whether no other replica can be acting. Check it right before each change to the cluster.
func (t *Term) Valid() bool {
	renewed := t.renewed.Load()
	if renewed == nil {
		return true
	}
	// The monotonic clock stands still while a machine sleeps; the wall clock doesn't.
	return time.Since(*renewed) < renewDeadline && time.Since(renewed.Round(0)) < renewDeadline
}

// Lead calls act whenever this replica is the elected one, and ends act's context when it no longer is.
// The replica that has been fit for longest goes first. One that is not fit leads only while no fit one stands by, so that cancels and timeouts go on in an outage of all.
// An embedded store has one replica, and one term.
func (s *Scope) Lead(ctx context.Context, fit func() bool, act func(context.Context, *Term)) {
	if s.store.embedded() {
		act(ctx, &Term{})
		return
	}
	waiting := standby{scope: s}
	defer waiting.withdraw(ctx)
	for {
		if !fit() {
			waiting.withdraw(ctx)
		}
		if waiting.isNext(ctx) {
			if term, lease := s.campaign(ctx); term != nil {
				waiting.withdraw(ctx)
				slog.Info("this replica now " + s.leadersRole())
				s.leadForTerm(ctx, term, lease, fit, act)
				slog.Info("this replica no longer " + s.leadersRole())
			}
		}
		if ctx.Err() == nil && fit() {
			waiting.announce(ctx)
		}
		if !background.Sleep(ctx, campaignEvery) {
			return
		}
	}
}

func (s *Scope) leadersRole() string {
	if s.partName == "" {
		return "leads"
	}
	return "writes the " + s.partName
}

// campaign returns a nil term if another replica leads, or the store can't be reached.
func (s *Scope) campaign(ctx context.Context) (*Term, clientv3.LeaseID) {
	if current, err := s.do(ctx, clientv3.OpGet(leaderKey)); err != nil || current.Get().Count > 0 {
		return nil, 0
	}
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	sentAt := time.Now()
	lease, err := s.store.client.Grant(limited, leaseSeconds)
	if err != nil {
		return nil, 0
	}
	createdAt := func(revision int64) TxnOp {
		return TxnOp{condition: new(clientv3.Compare(clientv3.CreateRevision(leaderKey), "=", revision))}
	}
	revision, err := s.Commit(ctx, createdAt(0), TxnOp{write: new(clientv3.OpPut(leaderKey, "", clientv3.WithLease(lease.ID)))})
	if err != nil {
		return nil, 0 // The lease lapses by itself.
	}
	term := &Term{fence: createdAt(revision)}
	term.renewed.Store(&sentAt)
	return term, lease.ID
}

func (s *Scope) leadForTerm(ctx context.Context, term *Term, lease clientv3.LeaseID, fit func() bool, act func(context.Context, *Term)) {
	acting, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		act(acting, term)
	}()
	lastFit := time.Now()
	for background.Sleep(ctx, renewEvery) && term.Valid() {
		if fit() {
			lastFit = time.Now()
		} else if time.Since(lastFit) > unfitFor && s.hasStandby(ctx) {
			slog.Warn("this replica has lost the cluster, and hands over to one that has not")
			break
		}
		sentAt := time.Now()
		limited, cancel := context.WithTimeout(ctx, renewEvery)
		if s.store.renew(limited, lease) == nil {
			term.renewed.Store(&sentAt)
		}
		cancel()
	}
	term.renewed.Store(&time.Time{})
	stop()
	<-stopped

	// Hand over now, not when the lease lapses.
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
	defer cancel()
	_, _ = s.store.client.Revoke(limited, lease)
}
