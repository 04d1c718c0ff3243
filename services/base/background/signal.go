package background

import (
	"context"
	"sync"
)

// Signal is a broadcast with no payload. The zero value is ready to use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Changed returns a channel that the next Notify closes. Take it before
// reading the state, or a change in between is missed.
func (s *Signal) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Notify wakes every waiting reader.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Await blocks until done holds, checking it after each change. It reports
// false if ctx ends first.
func (s *Signal) Await(ctx context.Context, done func() bool) bool {
	for {
		changed := s.Changed()
		if done() {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// Relay returns the loop that passes another signal's changes on to this one.
func (s *Signal) Relay(from *Signal) func(context.Context) {
	return func(ctx context.Context) {
		from.Await(ctx, func() bool {
			s.Notify()
			return false
		})
	}
}
