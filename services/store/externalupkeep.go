package store

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/nodeyard/nodeyard/services/base/background"
)

// Compaction says when Nodeyard compacts an external etcd. That drops the old revisions of all of its users' keys.
type Compaction string

// The values of Compaction.
const (
	// CompactIfAlone compacts only an etcd that is seen to hold nothing but Nodeyard's keys.
	CompactIfAlone Compaction = "auto"
	CompactAlways  Compaction = "always"
	CompactNever   Compaction = "never"
)

const (
	defaultCompactionInterval = 5 * time.Minute

	uncompactedAdvice = "Nodeyard's store (etcd) has never been compacted, so it grows until it takes no more writes. Nodeyard leaves that to you, because others may use this etcd. " +
		"Start etcd with --auto-compaction-retention=1h, or Nodeyard with --etcd-compaction=always."
)

// externalUpkeep runs on every replica, since compacting twice does no harm and a full etcd elects no leader.
type externalUpkeep struct {
	*Store
	config Config
	// previousRevision is from the last pass, so that an interval's revisions stay.
	previousRevision int64
}

func (u *externalUpkeep) run(ctx context.Context) {
	for {
		if err := u.pass(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("the store's upkeep failed, and will be tried again", "cause", err)
		}
		if !background.Sleep(ctx, cmp.Or(u.config.Upkeep.CompactionInterval, defaultCompactionInterval)) {
			return
		}
	}
}

func (u *externalUpkeep) pass(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	revision, err := u.scope(root).Revision(ctx)
	if err != nil {
		return err
	}
	previous := u.previousRevision
	u.previousRevision = revision
	allowed, err := u.mayCompact(ctx)
	switch {
	case err != nil:
		return err
	case !allowed:
		return u.adviseUnlessCompacted(ctx)
	}
	u.health.advise("")
	if previous == 0 || u.backups.Load() > 0 {
		return nil
	}
	return u.compact(ctx, previous)
}

func (u *externalUpkeep) mayCompact(ctx context.Context) (bool, error) {
	if u.config.Upkeep.Compaction == CompactAlways || u.config.Upkeep.Compaction == CompactNever {
		return u.config.Upkeep.Compaction == CompactAlways, nil
	}
	for _, others := range []Range{{firstKey, root}, {clientv3.GetPrefixRangeEnd(root), noEnd}} {
		found, err := u.client.Get(ctx, others.From, clientv3.WithRange(others.To), clientv3.WithCountOnly())
		if errors.Is(err, rpctypes.ErrPermissionDenied) {
			return false, nil
		}
		if err != nil || found.Count > 0 {
			return false, err
		}
	}
	return true, nil
}

func (u *externalUpkeep) adviseUnlessCompacted(ctx context.Context) error {
	_, err := u.client.Get(ctx, restoringKey, clientv3.WithRev(1))
	if errors.Is(err, rpctypes.ErrCompacted) {
		u.health.advise("")
		return nil
	}
	if err == nil {
		u.health.advise(uncompactedAdvice)
	}
	return err
}
