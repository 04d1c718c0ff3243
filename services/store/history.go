package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nodeyard/nodeyard/services/base/background"
)

// PackAfter is how long history is left as it was written. No request that could change it lasts as long.
const PackAfter = 2 * time.Minute

const (
	// batchPause lets other writes through between the batches of a long job.
	batchPause       = 20 * time.Millisecond
	recordsPerDelete = 10
)

// History is records of the past. They can be packed into less space, and the oldest can be given up.
type History interface {
	// Pack compresses what no longer changes, and has not since a time.
	Pack(ctx context.Context, before time.Time) error
	// Ends returns when each part that RemoveBefore can remove ended, in any order.
	Ends(ctx context.Context) ([]time.Time, error)
	// RemoveBefore removes what ended before a time, in small batches.
	RemoveBefore(ctx context.Context, cutoff time.Time) error
}

// TrimWhenFull lets an embedded store remove the oldest of a history before it reaches its quota.
// It replaces an earlier one of the same type in this scope, which a runtime that failed to start has left.
func (s *Scope) TrimWhenFull(history History) {
	s.store.histories.mu.Lock()
	defer s.store.histories.mu.Unlock()
	if s.store.histories.byName == nil {
		s.store.histories.byName = map[string]History{}
	}
	s.store.histories.byName[fmt.Sprintf("%s %T", s.prefix, history)] = history
}

// histories can grow while the store runs, since a cluster may join late.
type histories struct {
	mu     sync.Mutex
	byName map[string]History
}

func (h *histories) all() []History {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.byName))
}

// CommitBatch is Commit for one of many batches. It pauses afterwards.
func (s *Scope) CommitBatch(ctx context.Context, ops ...TxnOp) (int64, error) {
	revision, err := s.Commit(ctx, ops...)
	if err == nil && !background.Sleep(ctx, batchPause) {
		return revision, ctx.Err()
	}
	return revision, err
}

// Pack archives the final records that ended before a time. One that is damaged, or changes meanwhile, is left as it is.
func (j *Journal[T, I, D]) Pack(ctx context.Context, before time.Time) error {
	due := j.selectHeadings(func(m mirrored[T, D]) bool { return m.digest != nil && m.value == nil && m.Ended.Before(before) })
	for _, heading := range due {
		if err := j.moveToArchive(ctx, heading.ID); err != nil && !errors.Is(err, ErrConflict) && !IsDamaged(err) {
			return err
		}
	}
	return nil
}

func (j *Journal[T, I, D]) moveToArchive(ctx context.Context, id string) error {
	entry, err := j.Get(ctx, id)
	if err != nil || entry.Revision == 0 || entry.archived || !j.config.Final(&entry.Value) {
		return err
	}
	var ops []TxnOp
	if j.config.OnArchive != nil {
		if ops, err = j.config.OnArchive(ctx, &entry.Value); err != nil {
			return err
		}
	}
	ops = append(ops, j.records.Delete(id), j.headings.Put(id+headingSuffix, j.config.Heading(&entry.Value)), j.archive.Put(id, entry.Value))
	revision, err := j.records.scope.Commit(ctx, append(ops, j.unchanged(entry)...)...)
	j.WaitFor(ctx, revision)
	return err
}

// Ends returns when each ended record did.
func (j *Journal[T, I, D]) Ends(context.Context) (ends []time.Time, _ error) {
	for _, heading := range j.Headings(func(h Heading) bool { return !h.Ended.IsZero() }) {
		ends = append(ends, heading.Ended)
	}
	return ends, nil
}

// RemoveBefore removes the records that ended before a time, the oldest first.
func (j *Journal[T, I, D]) RemoveBefore(ctx context.Context, cutoff time.Time) error {
	expired := j.Headings(func(h Heading) bool { return !h.Ended.IsZero() && h.Ended.Before(cutoff) })
	slices.Reverse(expired)
	for batch := range slices.Chunk(expired, recordsPerDelete) {
		var ops []TxnOp
		for _, heading := range batch {
			ops = append(ops, j.Delete(heading.ID)...)
		}
		if _, err := j.records.scope.CommitBatch(ctx, ops...); err != nil {
			return err
		}
	}
	return nil
}
