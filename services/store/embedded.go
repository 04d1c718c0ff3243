package store

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"

	"github.com/nodeyard/nodeyard/services/fault"
)

const embeddedStartTimeout = 30 * time.Second

func openEmbedded(ctx context.Context, config Config) (*Store, error) {
	unusable := func(err error) error {
		return fault.New(fault.Unavailable, "data-dir-unusable", "The data folder %s can't be used: %v. Choose another with --data-dir.", config.DataDir, err)
	}
	if err := os.MkdirAll(config.DataDir, 0o700); err != nil {
		return nil, unusable(err)
	}
	// A second etcd on the same folder would hang without a word.
	lock := flock.New(filepath.Join(config.DataDir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, unusable(err)
	}
	if !locked {
		return nil, fault.New(fault.Conflict, "data-dir-in-use",
			"The data folder %s is in use by another Nodeyard process. Stop it, or choose another folder with --data-dir.", config.DataDir)
	}
	server, err := startEmbedded(ctx, filepath.Join(config.DataDir, "etcd"))
	if err != nil {
		_ = lock.Unlock()
		return nil, unusable(err)
	}
	return &Store{client: v3client.New(server.Server), stop: func() {
		server.Close()
		_ = lock.Unlock()
	}}, nil
}

func startEmbedded(ctx context.Context, dir string) (server *embed.Etcd, err error) {
	defer func() {
		// etcd panics on a damaged database.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("its database is damaged (%v)", cause)
		}
	}()
	config := embed.NewConfig()
	config.Dir = dir
	config.ListenPeerUrls, config.ListenClientUrls, config.AdvertiseClientUrls = nil, nil, nil
	config.AutoCompactionMode, config.AutoCompactionRetention = embed.CompactorModePeriodic, "10m"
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
