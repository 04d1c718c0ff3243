// Package store keeps what Kubernetes can't, in an embedded or external etcd:
// versioned records, compare-and-swap, mirrors in memory, and leader election.
package store

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"

	"github.com/nodeyard/nodeyard/services/change"
	"github.com/nodeyard/nodeyard/services/fault"
)

// requestTimeout keeps an outage from becoming a hung page.
const requestTimeout = 3 * time.Second

const probeEvery = 2 * time.Second

// Config says where the store is. Endpoints, if set, replace DataDir.
type Config struct {
	DataDir   string
	Endpoints []string
	// Reserve is the free space, in bytes, below which the embedded server takes no write.
	Reserve int64

	CAFile, CertFile, KeyFile string
	Username, Password        string
}

// Store is one cluster's part of an etcd.
type Store struct {
	client *clientv3.Client
	prefix string
	// stop ends the embedded server. It is nil for an external one.
	stop  func()
	renew func(context.Context, clientv3.LeaseID) error
	// checkSpace refuses a write while the embedded server's disk is nearly full.
	checkSpace func() error
	down       atomic.Bool
}

// Open connects, and confines every key to the cluster with the given identity,
// so that a changed context can't resume work on another cluster.
func Open(ctx context.Context, config Config, clusterID string) (*Store, error) {
	s, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	unfinished, err := s.do(ctx, clientv3.OpGet(restoringKey))
	if s.confine(root + clusterID + "/"); err == nil && unfinished.Get().Count > 0 {
		err = fault.New(fault.Unavailable, "restore-unfinished", "A restore into this store did not finish. Run it again.")
	} else if err == nil {
		err = s.admit(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func connect(ctx context.Context, config Config) (*Store, error) {
	if len(config.Endpoints) > 0 {
		return openExternal(ctx, config)
	}
	return openEmbedded(ctx, config)
}

func (s *Store) confine(prefix string) {
	s.prefix, s.client.KV, s.client.Watcher = prefix, namespace.NewKV(s.client.KV, prefix), namespace.NewWatcher(s.client.Watcher, prefix)
}

// Close disconnects, and stops the embedded server.
func (s *Store) Close() {
	_ = s.client.Close()
	if s.stop != nil {
		s.stop()
	}
}

// Down reports whether the last request found the store unreachable.
func (s *Store) Down() bool { return s.down.Load() }

func (s *Store) do(ctx context.Context, op clientv3.Op) (clientv3.OpResponse, error) {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := s.client.Do(limited, op)
	if ctx.Err() == nil {
		s.down.Store(err != nil)
	}
	return response, explain(err)
}

func explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fault.New(fault.Unavailable, "store-full", "Nodeyard's store (etcd) has reached its quota. Compact and defragment it.").Because(err)
	}
	return fault.New(fault.Unavailable, "store-unreachable", "Nodeyard's store (etcd) can't be reached. Try again when it is back.").Because(err)
}

// Run keeps Down current while nothing else asks the store, until ctx ends.
func (s *Store) Run(ctx context.Context) {
	for change.Pause(ctx, probeEvery) {
		_, _ = s.do(ctx, clientv3.OpGet(leaderKey, clientv3.WithCountOnly()))
	}
}
