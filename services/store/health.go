package store

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/background"
)

const (
	probeEvery = time.Second
	// A store that leaves a probe unanswered for this long counts as lost, well before a request would give up.
	probeTimeout = 1500 * time.Millisecond
)

// Health is how far what this replica knows of the store can be trusted.
type Health struct {
	// StaleSince is zero while the replica follows the store, and else when it last did.
	StaleSince time.Time
	// Unreadable counts the records that were found damaged or too new. The log names them.
	Unreadable int
	// Advice is what an admin should do about the store's space, if anything.
	Advice string
}

// Stale reports whether the replica may have missed changes.
func (h Health) Stale() bool { return !h.StaleSince.IsZero() }

type healthTracker struct {
	changes background.Signal

	mu          sync.Mutex
	down        bool
	lastContact time.Time
	// reloading is when each mirror that has lost its watch did so, by prefix.
	reloading  map[string]time.Time
	unreadable sets.Set[string]
	advice     string
}

func newHealthTracker() *healthTracker {
	return &healthTracker{lastContact: time.Now(), reloading: map[string]time.Time{}, unreadable: sets.New[string]()}
}

// Health returns the present state. It makes no request.
func (s *Scope) Health() Health {
	s.store.health.mu.Lock()
	defer s.store.health.mu.Unlock()
	return s.store.health.current()
}

// HealthChanges signals each change to Health.
func (s *Scope) HealthChanges() *background.Signal { return &s.store.health.changes }

// Down reports whether the last request found the store unreachable.
func (s *Scope) Down() bool {
	s.store.health.mu.Lock()
	defer s.store.health.mu.Unlock()
	return s.store.health.down
}

// UntilDown returns a context that ends once the store is found unreachable, with that as its cause.
func (s *Scope) UntilDown(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		if s.HealthChanges().Await(ctx, s.Down) {
			cancel(errUnreachable())
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (h *healthTracker) current() Health {
	health := Health{Unreadable: len(h.unreadable), Advice: h.advice}
	since := slices.Collect(maps.Values(h.reloading))
	if h.down {
		since = append(since, h.lastContact)
	}
	if len(since) > 0 {
		health.StaleSince = slices.MinFunc(since, time.Time.Compare)
	}
	return health
}

func (h *healthTracker) edit(edit func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.current()
	edit()
	if h.current() != before {
		h.changes.Notify()
	}
}

func (h *healthTracker) noteContact(answered bool) {
	h.edit(func() {
		h.down = !answered
		if answered {
			h.lastContact = time.Now()
		}
	})
}

func (h *healthTracker) noteReloading(prefix string, reloading bool) {
	h.edit(func() {
		if reloading {
			h.reloading[prefix] = h.lastContact
		} else {
			delete(h.reloading, prefix)
		}
	})
}

// noteRecord takes the error from decoding a record, or nil if it is sound or gone.
func (h *healthTracker) noteRecord(key string, err error) {
	h.edit(func() {
		if err == nil {
			h.unreadable.Delete(key)
		} else if !h.unreadable.Has(key) {
			h.unreadable.Insert(key)
			slog.Error("a stored record can't be read", "key", key, "cause", err)
		}
	})
}

func (h *healthTracker) advise(advice string) {
	h.edit(func() {
		if advice != "" && advice != h.advice {
			slog.Warn("the store needs an admin", "advice", advice)
		}
		h.advice = advice
	})
}

func (h *healthTracker) someUnreadable() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	keys := h.unreadable.UnsortedList()
	return keys[:min(len(keys), valuesPerRead)]
}

// probe keeps Health current while nothing else asks the store, and forgets the unreadable records that are gone.
func (s *Store) probe(ctx context.Context) {
	all := s.scope("")
	for background.Sleep(ctx, probeEvery) {
		unreadable := s.health.someUnreadable()
		var reads []clientv3.Op
		for _, key := range append(unreadable, restoringKey) {
			reads = append(reads, clientv3.OpGet(key, clientv3.WithKeysOnly()))
		}
		overdue := time.AfterFunc(probeTimeout, func() {
			// An embedded store is only slow: nobody else writes to it.
			if !s.embedded() {
				s.health.noteContact(false)
			}
		})
		found, err := all.readTogether(ctx, reads...)
		overdue.Stop()
		for i, key := range unreadable {
			if err == nil && len(found[i]) == 0 {
				s.health.noteRecord(key, nil)
			}
		}
	}
}
