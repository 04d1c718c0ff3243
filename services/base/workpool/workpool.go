// Package workpool lets a few callers do costly work at once, and has the others wait briefly or come back later.
package workpool

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

// Limits size a pool. With PlacesPerCaller below Places, no caller can keep the others out.
type Limits struct {
	Places, PlacesPerCaller int
	// WaitingPerCaller more of a caller's requests wait for a place, each for at most Wait.
	WaitingPerCaller int
	Wait             time.Duration
}

// BusyCode is the code of a pool's refusal.
const BusyCode = "busy"

// Pool hands out places in the order of arrival.
type Pool struct {
	limits Limits
	busy   error
	places *semaphore.Weighted

	mu      sync.Mutex
	callers map[string]*share
}

// share is one caller's part of the pool.
type share struct {
	places *semaphore.Weighted
	// requests counts those that have a place or wait for one.
	requests int
}

// New returns a pool. The work completes "Nodeyard is busy with other …" in its refusal.
func New(work string, limits Limits) *Pool {
	return &Pool{
		limits: limits, places: semaphore.NewWeighted(int64(limits.Places)), callers: map[string]*share{},
		busy: fault.New(fault.TooMany, BusyCode, "Nodeyard is busy with other %s. Nothing was changed. Try again in a few seconds.", work),
	}
}

// Do runs the work once it has a place. If ctx ends first, it returns that error.
func (p *Pool) Do(ctx context.Context, caller string, work func() error) error {
	own := p.join(caller)
	if own == nil {
		return p.busy
	}
	defer p.leave(caller, own)
	waiting, cancel := context.WithTimeout(ctx, p.limits.Wait)
	defer cancel()
	for _, places := range []*semaphore.Weighted{own.places, p.places} {
		err := places.Acquire(waiting, 1)
		if errors.Is(err, context.DeadlineExceeded) {
			return p.busy
		}
		if err != nil {
			return err
		}
		defer places.Release(1)
	}
	return work()
}

// join returns nil if too many of the caller's requests wait already.
func (p *Pool) join(caller string) *share {
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.callers[caller]
	if own == nil {
		own = &share{places: semaphore.NewWeighted(int64(p.limits.PlacesPerCaller))}
		p.callers[caller] = own
	}
	if own.requests == p.limits.PlacesPerCaller+p.limits.WaitingPerCaller {
		return nil
	}
	own.requests++
	return own
}

func (p *Pool) leave(caller string, own *share) {
	p.mu.Lock()
	defer p.mu.Unlock()
	own.requests--
	if own.requests == 0 {
		delete(p.callers, caller)
	}
}
