package timeline

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/store"
)

const (
	// maxEntries bounds the index, which every replica holds in memory.
	maxEntries        = 2_000_000
	segmentsPerDelete = 50
)

// trim removes the oldest segments until the rest are young and small enough. It reports whether the newest has gone too.
func (s *Service) trim(ctx context.Context) (emptied bool, err error) {
	x, cutoff := s.index(), s.config.Clock.Now().Add(-s.config.Keep)
	var size int64
	var entries int
	for i, segment := range x {
		size, entries = size+int64(segment.size), entries+len(segment.rows)
		if segment.last().Before(cutoff) || i > 0 && (size > int64(s.config.MaxBytes) || entries > maxEntries) {
			return i == 0, s.remove(ctx, x[i:])
		}
	}
	return false, nil
}

// remove takes the oldest segments. It also removes any damaged one before them, which the index lacks.
func (s *Service) remove(ctx context.Context, oldest index) error {
	oldest = slices.Clone(oldest)
	slices.Reverse(oldest)
	for part := range slices.Chunk(oldest, segmentsPerDelete) {
		next := part[len(part)-1].number + 1
		revision, err := s.records.scope.CommitBatch(ctx,
			s.records.segments.DeleteRange(store.Range{To: numberKey(next)}), s.records.deleted.DeleteRange(store.Range{To: numberKey(entryNumber(next, 0))}))
		if err != nil {
			return err
		}
		s.segments.WaitFor(ctx, revision)
	}
	return nil
}

// history lets a store that is nearly full give up the oldest entries. The newest segment stays, since it is being written.
type history struct{ *Service }

func (history) Pack(context.Context, time.Time) error { return nil }

func (h history) older() index {
	x := h.index()
	return x[min(len(x), 1):]
}

func (h history) Ends(context.Context) (ends []time.Time, _ error) {
	for _, segment := range h.older() {
		ends = append(ends, segment.last())
	}
	return ends, nil
}

func (h history) RemoveBefore(ctx context.Context, cutoff time.Time) error {
	return h.remove(ctx, lo.Filter(h.older(), func(s *indexedSegment, _ int) bool { return s.last().Before(cutoff) }))
}
