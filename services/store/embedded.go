package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/lease"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

const embeddedStartTimeout = 30 * time.Second

// etcd keeps its latest writes in memory and in its log, for other members, and reads them all at a start. There are no other members.
const (
	writesPerSnapshot = 100
	logSegmentBytes   = 4 << 20
)

func init() { wal.SegmentSizeBytes = logSegmentBytes } //nolint:gochecknoinits // etcd has only this variable for it, which must not change while a server runs.

func errUnusableFolder(dir string, cause error) error {
	return fault.New(fault.Unavailable, "data-dir-unusable", "The data folder %s can't be used: %v. Choose another with --data-dir.", dir, cause)
}

func openEmbedded(ctx context.Context, config Config) (*Store, error) {
	unusable := func(err error) error { return errUnusableFolder(config.DataDir, err) }
	if err := os.MkdirAll(config.DataDir, 0o700); err != nil {
		return nil, unusable(err)
	}
	if err := checkFolder(config.DataDir); fault.Is(err, fault.Unavailable) {
		return nil, err
	} else if err != nil {
		return nil, unusable(err)
	}
	// A second etcd on the same folder would hang silently.
	lock := flock.New(filepath.Join(config.DataDir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, unusable(err)
	}
	if !locked {
		return nil, fault.New(fault.Conflict, "data-dir-in-use",
			"The data folder %s is in use by another Nodeyard process. Stop it, or choose another folder with --data-dir.", config.DataDir)
	}
	server, err := startEmbedded(ctx, filepath.Join(config.DataDir, "etcd"), config.quota())
	if err != nil {
		_ = lock.Unlock()
		return nil, unusable(err)
	}
	// The client would open a stream for each renewal, which 500 heartbeats a second can't afford.
	renew := func(ctx context.Context, id clientv3.LeaseID) error {
		_, err := server.Server.LeaseRenew(ctx, lease.LeaseID(id))
		if errors.Is(err, lease.ErrLeaseNotFound) {
			return rpctypes.ErrLeaseNotFound
		}
		return err
	}
	s := newStore(v3client.New(server.Server))
	s.renew, s.checkSpace, s.size = renew, config.checkSpace, server.Server.Backend().Size
	s.upkeep = (&embeddedUpkeep{Store: s, config: config, server: server.Server}).run
	s.stop = func() {
		server.Close()
		_ = lock.Unlock()
	}
	return s, nil
}

// alarmSize is where etcd stops taking writes. A store that is found full gets room to start, and to pack its history.
func alarmSize(dir string, quota int64) int64 {
	file, err := os.Stat(datadir.ToBackendFileName(dir))
	if err != nil {
		return quota
	}
	return max(quota, file.Size()+file.Size()/8)
}

// disarm lifts the alarm that etcd raises at its quota, and that outlasts a restart.
func (s *Store) disarm(ctx context.Context) error {
	raised, err := s.client.AlarmList(ctx)
	if err != nil {
		return err
	}
	for _, alarm := range raised.Alarms {
		if alarm.Alarm == etcdserverpb.AlarmType_NOSPACE {
			_, err = s.client.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm))
		}
	}
	return err
}

func startEmbedded(ctx context.Context, dir string, quota int64) (server *embed.Etcd, err error) {
	defer func() {
		// etcd panics on a damaged database.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its database is damaged (%v)", cause)
		}
	}()
	config := embed.NewConfig()
	config.Dir = dir
	config.ListenPeerUrls, config.ListenClientUrls, config.AdvertiseClientUrls = nil, nil, nil
	config.QuotaBackendBytes = alarmSize(dir, quota)
	config.SnapshotCount, config.SnapshotCatchUpEntries = writesPerSnapshot, 1
	config.MaxWalFiles = 2
	// A single member wins its election at once; don't wait a second for it.
	config.TickMs, config.ElectionMs = 50, 250
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	if server, err = embed.StartEtcd(config); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, embeddedStartTimeout)
	defer cancel()
	select {
	case <-server.Server.ReadyNotify():
		return server, nil
	case <-ctx.Done():
		server.Close()
		return nil, fmt.Errorf("etcd did not start: %w", ctx.Err())
	}
}

// checkSpace keeps the disk from filling, because etcd exits when it does.
func (c Config) checkSpace() error {
	if free, known := freeBytes(c.DataDir); known && free < int64(c.Reserve) {
		return fault.New(fault.Unavailable, "disk-full", "The disk of Nodeyard's data folder has %d MiB free, less than its reserve of %d MiB. Free some space; nothing was changed.", free>>20, c.Reserve>>20)
	}
	return nil
}
