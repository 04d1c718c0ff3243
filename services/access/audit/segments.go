package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/store"
)

// An entry is written under a key of its own. Each key costs etcd memory and time at every start,
// so settled entries are packed into segments: one compressed record for many, oldest first.
const (
	entriesPerSegment = 500
	bytesPerSegment   = 256 << 10
	segmentsPerDelete = 10
	// outcomeWait is how long an entry that has no outcome yet may still get one.
	outcomeWait = time.Hour
)

// segmentKey has the last entry's ID and the count, so that paging and expiry need only the keys.
func segmentKey(entries []Entry) string {
	return fmt.Sprintf("%s/%d", entries[len(entries)-1].ID, len(entries))
}

func segmentLength(key string) int {
	length, _ := strconv.Atoi(key[strings.LastIndex(key, "/")+1:])
	return length
}

// unreadable stands in for an entry that can't be decoded, so that the log shows the gap.
func unreadable(key string, damage error) Entry {
	return Entry{ID: key, Time: store.TimeOf(key), Actor: Automation, Action: "unreadable", Outcome: Failed, Detail: damage.Error(), Count: 1}
}

// scanEntries visits entries that are not packed, oldest first.
func scanEntries(ctx context.Context, from store.Collection[Entry], keys store.Range, visit func(Entry) error) error {
	return from.Scan(ctx, keys, func(record store.Record[Entry], damage error) error {
		if store.IsDamaged(damage) {
			return visit(unreadable(record.Key, damage))
		}
		if damage != nil {
			return damage
		}
		record.Value.ID = record.Key
		return visit(record.Value)
	})
}

// history is the log as a store.History.
type history struct{ *Log }

// Pack leaves fewer entries than fill a segment as they are.
func (h history) Pack(ctx context.Context, before time.Time) error {
	for {
		revision, err := h.store.Revision(ctx)
		if err != nil {
			return err
		}
		segment, err := h.nextSegment(ctx, revision, before)
		if err != nil || segment == nil {
			return err
		}
		first, last := segment[0].ID, segment[len(segment)-1].ID
		packed := store.Through(first, last)
		_, err = h.store.CommitBatch(ctx, h.entries.Exists(first), h.entries.NoneWrittenIn(packed, revision),
			h.entries.DeleteRange(packed), h.segments.Put(segmentKey(segment), segment))
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

var errStopScan = errors.New("the scan has what it needs")

// nextSegment returns the oldest entries if they fill a segment and are all settled, and else nil.
func (h history) nextSegment(ctx context.Context, revision int64, before time.Time) ([]Entry, error) {
	var segment []Entry
	size, full := 0, false
	err := scanEntries(ctx, h.entries.At(revision), store.Range{To: store.IDFloor(before)}, func(entry Entry) error {
		if entry.Outcome == Started && before.Sub(entry.Time) < outcomeWait {
			return errStopScan
		}
		segment = append(segment, entry)
		size += len(entry.searchLine())
		if full = len(segment) == entriesPerSegment || size > bytesPerSegment; full {
			return errStopScan
		}
		return nil
	})
	if full {
		return segment, nil
	}
	if errors.Is(err, errStopScan) {
		return nil, nil
	}
	return nil, err
}

// Ends counts a segment's worth of entries that are not packed as one part.
func (h history) Ends(ctx context.Context) (ends []time.Time, err error) {
	addLast := func(keys []string) error {
		ends = append(ends, store.TimeOf(keys[len(keys)-1]))
		return nil
	}
	if err := h.segments.ScanKeys(ctx, store.Range{}, 1, addLast); err != nil {
		return nil, err
	}
	err = h.entries.ScanKeys(ctx, store.Range{}, entriesPerSegment, addLast)
	return ends, err
}

// RemoveBefore removes the oldest first, so that an interruption leaves no gap.
func (h history) RemoveBefore(ctx context.Context, cutoff time.Time) error {
	expired := store.Range{To: store.IDFloor(cutoff)}
	if err := h.removeFromSegments(ctx, expired); err != nil {
		return err
	}
	if err := removeInBatches(ctx, h.store, h.entries, expired, entriesPerSegment); err != nil {
		return err
	}
	// Pack may have moved expired entries into segments meanwhile.
	return h.removeFromSegments(ctx, expired)
}

func (h history) removeFromSegments(ctx context.Context, expired store.Range) error {
	if err := removeInBatches(ctx, h.store, h.segments, expired, segmentsPerDelete); err != nil {
		return err
	}
	// A full store takes no rewritten segment, and must still be able to delete the rest.
	if err := h.cutOldestSegment(ctx, expired.To); err != nil && !store.IsFull(err) {
		return err
	}
	return nil
}

func removeInBatches[T any](ctx context.Context, scope *store.Scope, from store.Collection[T], keys store.Range, perBatch int) error {
	return from.ScanKeys(ctx, keys, perBatch, func(batch []string) error {
		_, err := scope.CommitBatch(ctx, from.DeleteRange(store.Through(batch[0], batch[len(batch)-1])))
		return err
	})
}

// cutOldestSegment rewrites it without the entries before an ID. A damaged one stays until all of it has expired.
func (h history) cutOldestSegment(ctx context.Context, before string) error {
	oldest, err := h.segments.List(ctx, store.Range{From: before}, 1)
	if store.IsDamaged(err) {
		return nil
	}
	if err != nil || len(oldest) == 0 {
		return err
	}
	segment := oldest[0]
	firstKept := slices.IndexFunc(segment.Value, func(e Entry) bool { return e.ID >= before })
	if firstKept <= 0 {
		return nil
	}
	kept := segment.Value[firstKept:]
	_, err = h.store.Commit(ctx, h.segments.Unchanged(segment.Key, segment.Revision), h.segments.Delete(segment.Key), h.segments.Put(segmentKey(kept), kept))
	return err
}
