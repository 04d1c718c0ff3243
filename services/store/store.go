// Package store keeps what Kubernetes can't, in an embedded or external etcd:
// versioned records, compare-and-swap, mirrors in memory, and leader election.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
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

// Config says where the store is: in a folder, or at the endpoints of an external etcd.
type Config struct {
	DataDir   string   `group:"Store" default:"${dataDir}" help:"The embedded etcd's folder."`
	Reserve   Size     `name:"data-reserve" group:"Store" default:"200" placeholder:"MIB" help:"The free disk space, in MiB, below which it takes no write (200)."`
	Quota     Size     `name:"data-quota" group:"Store" default:"2048" placeholder:"MIB" help:"The size, in MiB, that its database is kept under (2048, and at least 8). Near it, the oldest history goes."`
	Endpoints []string `name:"etcd-endpoints" group:"Store" placeholder:"URL" help:"An external etcd instead, for several replicas. Never the cluster's own."`
	CAFile    string   `name:"etcd-ca-file" group:"Store" placeholder:"FILE" help:"The authority of its certificate."`
	CertFile  string   `name:"etcd-cert-file" group:"Store" placeholder:"FILE" help:"A client certificate for it."`
	KeyFile   string   `name:"etcd-key-file" group:"Store" placeholder:"FILE" help:"That certificate's key."`
	Username  string   `name:"etcd-username" group:"Store" placeholder:"NAME" help:"A user for it."`
	Password  string   `name:"etcd-password" group:"Store" placeholder:"SECRET" help:"That user's password."`
	// Upkeep is for a server alone, so backup and restore have no such flags.
	Upkeep Upkeep `kong:"-"`
	// InMemory is for one command, whose records end with it.
	InMemory bool `kong:"-"`
}

// Upkeep says how a server looks after an external etcd.
type Upkeep struct {
	Compaction         Compaction    `name:"etcd-compaction" group:"Store" enum:"auto,always,never" default:"auto" help:"Whether to compact an external etcd: auto (if it holds only Nodeyard's keys), always or never."`
	CompactionInterval time.Duration `name:"etcd-compaction-interval" group:"Store" default:"5m" help:"How often to, and so how long old revisions stay."`
}

// Check refuses settings with which a server could not run.
func (c Config) Check() error {
	if c.Quota < 8<<20 || c.Upkeep.CompactionInterval < time.Second {
		return fault.BadFlag("--data-quota must be at least 8 MiB, and --etcd-compaction-interval at least 1s.")
	}
	return nil
}

// Size is a number of bytes. A flag gives it in MiB.
type Size int64

// UnmarshalText reads a whole number of MiB.
func (s *Size) UnmarshalText(text []byte) error {
	mebibytes, err := strconv.ParseUint(string(text), 10, 40)
	if err != nil {
		return fmt.Errorf("%q is not a number of MiB", text)
	}
	*s = Size(mebibytes << 20)
	return nil
}

// EmbeddedQuota is 0 for an external store, whose quota is not known.
func (c Config) EmbeddedQuota() int64 {
	if len(c.Endpoints) > 0 {
		return 0
	}
	return c.quota()
}

func (c Config) quota() int64 { return cmp.Or(int64(c.Quota), defaultQuota) }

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
	if config.InMemory {
		return openInMemory(), nil
	}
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

// Size is the size of the embedded server's database, in bytes, and 0 for an external one.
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
