// Package memo shares one answer from a slow source among all who ask for it within a short time.
package memo

import (
	"context"
	"sync"
	"time"
)

// Cache holds answers by key.
type Cache[K comparable, V any] struct {
	keep time.Duration
	// cancels is set if a fetch ends once nobody waits for it.
	cancels bool
	mu      sync.Mutex
	answers map[K]*answer[V]
}

type answer[V any] struct {
	done  chan struct{}
	value V
	err   error
	// waiting counts the callers who have not left without the answer.
	waiting int
	cancel  func()
}

// New returns a cache that keeps each answer, and each error, for a time.
func New[K comparable, V any](keep time.Duration) *Cache[K, V] {
	return &Cache[K, V]{keep: keep, answers: map[K]*answer[V]{}}
}

// NewCancelling is New for answers that are not worth finishing once the last caller has left.
func NewCancelling[K comparable, V any](keep time.Duration) *Cache[K, V] {
	cache := New[K, V](keep)
	cache.cancels = true
	return cache
}

// Get returns the kept answer, or fetches one. If ctx ends first, the fetch goes on for the other callers.
func (m *Cache[K, V]) Get(ctx context.Context, key K, fetch func(context.Context) (V, error)) (value V, err error) {
	m.mu.Lock()
	a := m.answers[key]
	if a == nil {
		fetching, cancel := context.WithCancel(context.WithoutCancel(ctx))
		a = &answer[V]{done: make(chan struct{}), cancel: cancel}
		m.answers[key] = a
		go func() {
			defer cancel()
			a.value, a.err = fetch(fetching)
			close(a.done)
			time.AfterFunc(m.keep, func() { m.Forget(key) })
		}()
	}
	a.waiting++
	m.mu.Unlock()
	select {
	case <-a.done:
		return a.value, a.err
	case <-ctx.Done():
		m.leave(key, a)
		return value, ctx.Err()
	}
}

func (m *Cache[K, V]) leave(key K, a *answer[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a.waiting--
	if !m.cancels || a.waiting > 0 {
		return
	}
	a.cancel()
	if m.answers[key] == a {
		delete(m.answers, key)
	}
}

// Forget drops an answer.
func (m *Cache[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.answers, key)
}
