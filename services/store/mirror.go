package store

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/metadata"

	"github.com/nodeyard/nodeyard/services/base/background"
)

const (
	mirrorRetry = 500 * time.Millisecond
	catchUpWait = time.Second
)

// Mirror keeps a digest of each record of a collection in memory: the part that its readers need.
// Reading it makes no request, and works during an outage of the store.
type Mirror[T, D any] struct {
	collection Collection[T]
	// locate returns the record that a key belongs to, and whether the record outlasts the key.
	locate func(key string) (record string, isPart bool)
	// update returns a record's digest after a write of one of its keys.
	update  func(current D, kv *mvccpb.KeyValue) (D, error)
	changes background.Signal

	mu       sync.RWMutex
	digests  map[string]D
	keys     []string // sorted
	revision int64
}

// NewMirror loads a collection, and fails if it can't read a record. Run keeps the mirror current.
// A record that becomes unreadable later keeps its last digest, and is reported in Health.
func NewMirror[T, D any](ctx context.Context, collection Collection[T], digest func(T) D) (*Mirror[T, D], error) {
	m := NewLazyMirror(collection, func(value T, _ int) D { return digest(value) })
	return m, m.load(ctx, func(error) bool { return false })
}

// NewLazyMirror returns a mirror that Run loads, for a collection too large to wait for. Its Revision is 0 until then.
// A record that can't be read is left out. The digest also gets the record's stored size.
func NewLazyMirror[T, D any](collection Collection[T], digest func(value T, size int) D) *Mirror[T, D] {
	m := &Mirror[T, D]{collection: collection, locate: func(key string) (string, bool) { return key, false }}
	m.update = func(current D, kv *mvccpb.KeyValue) (D, error) {
		record, err := collection.decode(kv)
		if err != nil {
			return current, err
		}
		return digest(record.Value, len(kv.Key)+len(kv.Value)), nil
	}
	return m
}

// Whole is the digest that keeps all of a record.
func Whole[T any](value T) T { return value }

// Changes signals each change to the mirror.
func (m *Mirror[T, D]) Changes() *background.Signal { return &m.changes }

// Get returns one record's digest.
func (m *Mirror[T, D]) Get(key string) (digest D, found bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	digest, found = m.digests[key]
	return digest, found
}

// Select returns the digests that keep accepts, from the last key to the first.
func (m *Mirror[T, D]) Select(keep func(D) bool) []D {
	m.mu.RLock()
	defer m.mu.RUnlock()
	// A digest can be large, so the keys are gathered first and the result is allocated once.
	var keys []string
	for _, key := range slices.Backward(m.keys) {
		if keep(m.digests[key]) {
			keys = append(keys, key)
		}
	}
	kept := slices.Grow([]D(nil), len(keys))
	for _, key := range keys {
		kept = append(kept, m.digests[key])
	}
	return kept
}

// Revision is how far the mirror has followed the store. Read it before the digests that a commit relies on.
func (m *Mirror[T, D]) Revision() int64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.revision
}

// All returns every digest, from the last key to the first.
func (m *Mirror[T, D]) All() []D { return m.Select(func(D) bool { return true }) }

// WaitFor waits briefly for a commit to this collection to show, so that its author sees it.
func (m *Mirror[T, D]) WaitFor(ctx context.Context, revision int64) {
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	m.changes.Await(ctx, func() bool { return m.Revision() >= revision })
}

// Run follows the collection until ctx ends.
func (m *Mirror[T, D]) Run(ctx context.Context) {
	health, name := m.collection.scope.store.health, m.collection.scope.prefix+m.collection.prefix
	for m.Revision() == 0 && m.load(ctx, func(error) bool { return true }) != nil {
		if !background.Sleep(ctx, mirrorRetry) {
			return
		}
	}
	for {
		err := m.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		health.noteReloading(name, true)
		for err != nil {
			if !background.Sleep(ctx, mirrorRetry) {
				return
			}
			slog.Debug("reloading a mirror", "collection", m.collection.prefix, "cause", err)
			err = m.load(ctx, func(error) bool { return true })
		}
		health.noteReloading(name, false)
	}
}

// load goes on past an unreadable record if tolerate accepts the cause.
func (m *Mirror[T, D]) load(ctx context.Context, tolerate func(error) bool) error {
	scope := m.collection.scope
	revision, err := scope.Revision(ctx)
	if err != nil {
		return err
	}
	digests := map[string]D{}
	err = scope.walk(ctx, m.collection.inScope(Range{}), revision, func(kv *mvccpb.KeyValue) error {
		key, _ := m.locate(m.collection.keyOf(kv))
		digest, err := m.update(digests[key], kv)
		if err == nil {
			digests[key] = digest
			return nil
		}
		if !tolerate(err) {
			return err
		}
		if last, known := m.Get(key); known {
			digests[key] = last
		}
		return nil
	})
	if err != nil {
		return err
	}
	defer m.changes.Notify()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.digests = digests
	m.keys = slices.Sorted(maps.Keys(digests))
	m.revision = revision
	return nil
}

func (m *Mirror[T, D]) follow(ctx context.Context) error {
	scope := m.collection.scope
	prefix := scope.prefix + m.collection.prefix
	// Its own metadata gives each watch its own stream. The embedded etcd deadlocks when many watches of one stream end together.
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(clientv3.WithRequireLeader(ctx), "nodeyard-watch", prefix))
	defer cancel()
	for batch := range scope.store.client.Watch(ctx, prefix, clientv3.WithPrefix(), clientv3.WithRev(m.revision+1)) {
		if err := batch.Err(); err != nil {
			return err
		}
		m.apply(batch.Events)
	}
	return errors.New("the watch ended")
}

func (m *Mirror[T, D]) apply(events []*clientv3.Event) {
	defer m.changes.Notify()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, event := range events {
		// An embedded etcd gives all watchers the same event, so the scope's prefix is cut from a copy.
		kv := &mvccpb.KeyValue{Key: event.Kv.Key[len(m.collection.scope.prefix):], Value: event.Kv.Value, ModRevision: event.Kv.ModRevision}
		key, isPart := m.locate(m.collection.keyOf(kv))
		if event.Type == clientv3.EventTypePut {
			m.put(key, kv)
		} else if !isPart {
			m.remove(key)
		}
		m.revision = kv.ModRevision
	}
}

func (m *Mirror[T, D]) put(key string, kv *mvccpb.KeyValue) {
	digest, err := m.update(m.digests[key], kv)
	if err != nil {
		return // Decoding has reported it.
	}
	m.digests[key] = digest
	if at, listed := slices.BinarySearch(m.keys, key); !listed {
		m.keys = slices.Insert(m.keys, at, key)
	}
}

func (m *Mirror[T, D]) remove(key string) {
	delete(m.digests, key)
	if at, listed := slices.BinarySearch(m.keys, key); listed {
		m.keys = slices.Delete(m.keys, at, at+1)
	}
}
