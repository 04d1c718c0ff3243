package store

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

const (
	upkeepEvery = 2 * time.Second
	// Old revisions are dropped every compactEvery, and sooner once they may take up wasteLimit.
	compactEvery = 30 * time.Second
	wasteLimit   = 16 << 20

	// Above nearlyFull of the quota it makes room. If more than roomy is left after packing, history is trimmed to about trimTo.
	nearlyFull = 0.8
	roomy      = 0.7
	trimTo     = 0.6
	// These space out the attempts on a store in which no room could be made, since each stops it for a while.
	retryAlarmAfter      = time.Minute
	retryNearlyFullAfter = time.Hour
	// backupWait is how long making room waits for backups, which a compaction cuts off.
	backupWait = 30 * time.Second
	// keptEnds is how many of the newest parts of history are never trimmed.
	keptEnds = 20
)

// embeddedUpkeep keeps the embedded etcd small, and below its quota.
type embeddedUpkeep struct {
	*Store
	config Config
	server *etcdserver.EtcdServer

	// previousRevision is from the last pass, so that a read which began since is not cut off.
	previousRevision  int64
	compactedRevision int64
	compactedAt       time.Time
	usedWhenCompacted int64
	// shrinking is set if the last compaction freed much, as it does while history is packed or expires.
	shrinking bool
	gaveUpAt  time.Time
}

func (u *embeddedUpkeep) run(ctx context.Context) {
	for {
		if err := u.pass(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("the store's upkeep failed, and will be tried again", "cause", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-u.refusedAsFull:
		case <-time.After(upkeepEvery):
		}
	}
}

func (u *embeddedUpkeep) size() int64 { return u.server.Backend().Size() }

func (u *embeddedUpkeep) used() int64 { return u.server.Backend().SizeInUse() }

func (u *embeddedUpkeep) above(share float64) bool {
	return float64(u.size()) > share*float64(u.config.quota())
}

func (u *embeddedUpkeep) pass(ctx context.Context) error {
	revision := u.previousRevision
	u.previousRevision = u.server.KV().Rev()
	alarm := len(u.server.Alarms()) > 0
	switch {
	case !alarm && !u.above(nearlyFull):
		u.gaveUpAt = time.Time{}
		u.health.advise("")
	case alarm && time.Since(u.gaveUpAt) > retryAlarmAfter, u.backups.Load() == 0 && time.Since(u.gaveUpAt) > retryNearlyFullAfter:
		return u.recoverSpace(ctx)
	}
	due := time.Since(u.compactedAt) > compactEvery || u.used()-u.usedWhenCompacted > wasteLimit
	if due && u.backups.Load() == 0 {
		if err := u.compact(ctx, revision); err != nil {
			return err
		}
	}
	// Defragmenting stops the store while it copies what is in use, so it waits until that is little.
	settled := !u.shrinking || u.compactedRevision == u.previousRevision
	if free := u.size() - u.used(); settled && free > max(wasteLimit, u.used()) && u.hasDiskToDefragment() {
		return u.defragment()
	}
	return nil
}

func (u *embeddedUpkeep) compact(ctx context.Context, revision int64) error {
	if revision <= u.compactedRevision {
		return nil
	}
	before := u.used()
	if err := u.Store.compact(ctx, revision, clientv3.WithCompactPhysical()); err != nil {
		return err
	}
	u.compactedRevision, u.compactedAt, u.usedWhenCompacted = revision, time.Now(), u.used()
	u.shrinking = before-u.used() > wasteLimit
	return nil
}

// hasDiskToDefragment leaves half of the reserve alone, because etcd exits on a full disk.
func (u *embeddedUpkeep) hasDiskToDefragment() bool {
	free, known := freeBytes(u.config.DataDir)
	return !known || free > u.used()+int64(u.config.Reserve)/2
}

func (u *embeddedUpkeep) defragment() error {
	u.defragmenting.Lock()
	defer u.defragmenting.Unlock()
	before, began := u.size(), time.Now()
	if err := u.server.Defragment(); err != nil {
		return err
	}
	u.usedWhenCompacted = u.used()
	slog.Info("the store was defragmented", "bytesBefore", before, "bytes", u.size(), "took", time.Since(began).String())
	return nil
}

func (u *embeddedUpkeep) recoverSpace(ctx context.Context) error {
	before := u.size()
	err := u.makeRoom(ctx)
	// While an attempt frees a good part, the next pass makes another.
	if err == nil && (!u.above(nearlyFull) || before-u.size() > u.config.quota()/20) {
		return nil
	}
	u.gaveUpAt = time.Now()
	advice := fmt.Sprintf("Nodeyard's store takes %d MiB of its quota of %d MiB, and can't be made smaller.", u.size()>>20, u.config.quota()>>20)
	if u.hasDiskToDefragment() {
		u.health.advise(advice + " Raise --data-quota.")
	} else {
		u.health.advise(fmt.Sprintf("%s Free %d MiB on the disk of its data folder.", advice, (u.used()+int64(u.config.Reserve))>>20))
	}
	return err
}

// makeRoom tries what loses nothing first: dropping old revisions, then packing history.
func (u *embeddedUpkeep) makeRoom(ctx context.Context) error {
	if err := u.shrink(ctx); err != nil {
		return err
	}
	for _, remedy := range []func(context.Context) error{u.pack, u.trim} {
		if !u.above(roomy) {
			return nil
		}
		if err := remedy(ctx); err != nil {
			return err
		}
		if u.server.KV().Rev() == u.compactedRevision {
			continue
		}
		if err := u.shrink(ctx); err != nil {
			return err
		}
	}
	return nil
}

// shrink leaves the file no larger than its records, and lifts the alarm. Without room, the next write raises it again.
func (u *embeddedUpkeep) shrink(ctx context.Context) error {
	revision := u.server.KV().Rev()
	u.awaitBackups(ctx)
	if err := u.compact(ctx, revision); err != nil {
		return err
	}
	if !u.hasDiskToDefragment() {
		return fault.New(fault.Unavailable, "disk-full", "The disk has no room to defragment the store.")
	}
	if err := u.defragment(); err != nil {
		return err
	}
	return u.disarm(ctx)
}

func (u *embeddedUpkeep) awaitBackups(ctx context.Context) {
	noneRuns := func(context.Context) (bool, error) { return u.backups.Load() == 0, nil }
	_ = wait.PollUntilContextTimeout(ctx, batchPause, backupWait, true, noneRuns) // Changes matter more than a slow download.
}

func (u *embeddedUpkeep) pack(ctx context.Context) error {
	for _, history := range u.histories.all() {
		if err := history.Pack(ctx, time.Now().Add(-PackAfter)); err != nil && !IsFull(err) {
			return err
		}
	}
	return nil
}

// trim takes each part of history to be of about the same size. If that falls short, the next pass trims again.
func (u *embeddedUpkeep) trim(ctx context.Context) error {
	var ends []time.Time
	for _, history := range u.histories.all() {
		more, err := history.Ends(ctx)
		if err != nil {
			return err
		}
		ends = append(ends, more...)
	}
	if len(ends) <= keptEnds {
		return nil
	}
	slices.SortFunc(ends, time.Time.Compare)
	excess := 1 - trimTo*float64(u.config.quota())/float64(u.size())
	cutoff := ends[min(int(excess*float64(len(ends)))+1, len(ends)-keptEnds)]
	slog.Warn("the store is near its quota, so its oldest history is removed", "before", cutoff, "bytes", u.size(), "quota", u.config.quota())
	for _, history := range u.histories.all() {
		if err := history.RemoveBefore(ctx, cutoff); err != nil {
			return err
		}
	}
	return nil
}
