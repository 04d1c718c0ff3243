// Package store keeps what Kubernetes can't, in an embedded or external etcd:
// versioned records, compare-and-swap, mirrors in memory, and leader election.
package store

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
)

// requestTimeout keeps an outage from becoming a hung page.
const requestTimeout = 3 * time.Second

const defaultQuota = 2 << 30

// Config says where the store is. Endpoints, if set, replace DataDir.
type Config struct {
	DataDir   string
	Endpoints []string
	// Reserve is the free space, in bytes, below which the embedded server takes no write.
	Reserve int64
	// Quota is the size, in bytes, that the embedded server's database is kept under.
	Quota int64

	// Compaction and CompactionInterval are for an external etcd.
	Compaction         Compaction
	CompactionInterval time.Duration

	CAFile, CertFile, KeyFile string
	Username, Password        string
}

// EmbeddedQuota is 0 for an external store, whose quota is not known.
func (c Config) EmbeddedQuota() int64 {
	if len(c.Endpoints) > 0 {
		return 0
	}
	return c.quota()
}

func (c Config) quota() int64 { return cmp.Or(c.Quota, defaultQuota) }

// Store is the connection to etcd. Records are read and written through its scopes.
type Store struct {
	client *clientv3.Client
	// stop ends the embedded server. It is nil for an external one.
	stop  func()
	renew func(context.Context, clientv3.LeaseID) error
	// checkSpace refuses a write while the embedded server's disk is nearly full.
	checkSpace func() error
	upkeep     func(context.Context)
	size       func() int64

	health    *healthTracker
	histories histories
	// backups counts those under way, whose revisions must not be compacted.
	backups atomic.Int32
	// defragmenting holds requests back before their time limit starts, so that they wait and don't fail.
	defragmenting sync.RWMutex
	// refusedAsFull wakes the upkeep.
	refusedAsFull chan struct{}
}

func newStore(client *clientv3.Client) *Store {
	return &Store{client: client, health: newHealthTracker(), refusedAsFull: make(chan struct{}, 1)}
}

// Open connects, and refuses a store whose restore did not finish.
func Open(ctx context.Context, config Config) (*Store, error) {
	s, err := connectToWrite(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := s.checkNoRestoreUnfinished(ctx); err != nil {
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

// connectToWrite marks the data folder with this release's format. A backup doesn't, so the older release can still open it.
func connectToWrite(ctx context.Context, config Config) (*Store, error) {
	s, err := connect(ctx, config)
	if err != nil || !s.embedded() {
		return s, err
	}
	if err := cmp.Or(markFolder(config.DataDir), s.disarm(ctx)); err != nil {
		s.Close()
		return nil, errUnusableFolder(config.DataDir, err)
	}
	return s, nil
}

// Close disconnects, and stops the embedded server.
func (s *Store) Close() {
	_ = s.client.Close()
	if s.embedded() {
		s.stop()
	}
}

// Size is that of the embedded server's database, in bytes, and 0 for an external one.
func (s *Store) Size() int64 {
	if !s.embedded() {
		return 0
	}
	return s.size()
}

func (s *Store) embedded() bool { return s.stop != nil }

const unreachableCode = "store-unreachable"

func errUnreachable() *fault.Error {
	return fault.New(fault.Unavailable, unreachableCode, "Nodeyard's store (etcd) can't be reached. Try again when it is back.")
}

// ErrCompacted means that a read took so long that the revision at which it began is gone.
var ErrCompacted = fault.New(fault.Unavailable, "store-compacted", "Nodeyard's store was compacted while this was being read. Try again.")

// IsFull reports whether a write was refused for lack of space.
func IsFull(err error) bool {
	return err != nil && (fault.From(err).Code == "store-full" || fault.From(err).Code == "disk-full")
}

func (s *Store) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, rpctypes.ErrCompacted):
		return ErrCompacted
	case !errors.Is(err, rpctypes.ErrNoSpace):
		return errUnreachable().Because(err)
	case !s.embedded():
		return fault.New(fault.Unavailable, "store-full",
			"Nodeyard's store (etcd) has reached its quota. Run etcdctl compact, defrag and alarm disarm on it, or raise its --quota-backend-bytes.").Because(err)
	}
	select {
	case s.refusedAsFull <- struct{}{}:
	default:
	}
	return fault.New(fault.Unavailable, "store-full", "Nodeyard's store has reached its quota, and is making room. Try again in a moment; if this lasts, raise --data-quota.").Because(err)
}

// compact drops the revisions before the given one, unless somebody has already.
func (s *Store) compact(ctx context.Context, revision int64, options ...clientv3.CompactOption) error {
	if _, err := s.client.Compact(ctx, revision, options...); !errors.Is(err, rpctypes.ErrCompacted) {
		return err
	}
	return nil
}

// Run keeps Health current and the store from filling up, until ctx ends.
func (s *Store) Run(ctx context.Context) { background.All(ctx, s.probe, s.upkeep) }
