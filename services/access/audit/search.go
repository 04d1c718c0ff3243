package audit

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/nodeyard/nodeyard/services/store"
)

// Query selects entries. Its zero value selects all.
type Query struct {
	// Text is words that must all occur in an entry.
	Text string
	// Since and Until bound the time, unless they are zero. Until itself is left out.
	Since, Until time.Time
	// WithoutDetail searches and answers as if no entry had a Detail, which is where pods are named.
	WithoutDetail bool
}

// Search returns a page of the matching entries, newest first, and how many there are in all.
func (l *Log) Search(ctx context.Context, query Query, page store.Page) (entries []*Entry, total int, err error) {
	s := search{Log: l, words: bytes.Fields([]byte(strings.ToLower(query.Text))), withoutDetail: query.WithoutDetail}
	if !query.Since.IsZero() {
		s.ids.From = store.IDFloor(query.Since)
	}
	if !query.Until.IsZero() {
		s.ids.To = store.IDFloor(query.Until)
	}
	return s.run(ctx, page)
}

func (s search) run(ctx context.Context, page store.Page) (entries []*Entry, total int, err error) {
	err = store.Retry(ctx, func() (err error) {
		if s.revision, err = s.store.Revision(ctx); err != nil {
			return err
		}
		entries, total, err = s.page(ctx, page)
		return err
	})
	return entries, total, err
}

// search reads the log at one revision, a block at a time.
type search struct {
	*Log
	revision      int64
	words         [][]byte
	withoutDetail bool
	// ids are the IDs within the time that was asked for.
	ids store.Range
}

func (s search) tooEarly(id string) bool { return id < s.ids.From }
func (s search) tooLate(id string) bool  { return s.ids.To != "" && id >= s.ids.To }

// block is a segment, or else a range of entries that are not packed.
type block struct {
	segment string
	entries store.Range
	matches int
}

func (s search) page(ctx context.Context, page store.Page) (entries []*Entry, total int, err error) {
	packed, err := s.countSegments(ctx)
	if err != nil {
		return nil, 0, err
	}
	unpacked, err := s.countUnpacked(ctx)
	if err != nil {
		return nil, 0, err
	}
	blocks := slices.Concat(packed, unpacked)
	for _, b := range blocks {
		total += b.matches
	}
	from, to := page.Bounds(total)
	newer := 0
	for _, b := range slices.Backward(blocks) {
		if b.matches > 0 && newer < to && newer+b.matches > from {
			matches, err := s.read(ctx, b)
			if err != nil {
				return nil, 0, err
			}
			slices.Reverse(matches)
			entries = append(entries, matches[min(max(from-newer, 0), len(matches)):min(to-newer, len(matches))]...)
		}
		newer += b.matches
	}
	return entries, total, nil
}

func (s search) countSegments(ctx context.Context) (blocks []block, err error) {
	// A segment holds the entries after those of the one before, up to its own key.
	previous := ""
	err = s.segments.At(s.revision).ScanKeys(ctx, store.Range{}, 1, func(keys []string) (err error) {
		b := block{segment: keys[0]}
		switch {
		case s.tooEarly(b.segment) || s.tooLate(previous):
			b.matches = 0
		case s.tooEarly(previous) || s.tooLate(b.segment):
			b.matches, err = s.countByReading(ctx, b)
		default:
			b.matches, err = s.count(ctx, b, segmentLength(b.segment))
		}
		blocks, previous = append(blocks, b), b.segment
		return err
	})
	return blocks, err
}

func (s search) countUnpacked(ctx context.Context) (blocks []block, err error) {
	err = s.entries.At(s.revision).ScanKeys(ctx, s.ids, entriesPerSegment, func(keys []string) (err error) {
		b := block{entries: store.Through(keys[0], keys[len(keys)-1])}
		b.matches, err = s.count(ctx, b, len(keys))
		blocks = append(blocks, b)
		return err
	})
	return blocks, err
}

func (s search) count(ctx context.Context, b block, length int) (int, error) {
	if len(s.words) == 0 {
		return length, nil
	}
	packed := s.index.get(b.segment)
	if packed == nil {
		return s.countByReading(ctx, b)
	}
	lines, err := s2.Decode(nil, packed)
	count := 0
	for line := range bytes.Lines(lines) {
		if s.matches(line) {
			count++
		}
	}
	return count, err
}

func (s search) countByReading(ctx context.Context, b block) (int, error) {
	matches, err := s.read(ctx, b)
	return len(matches), err
}

// read returns a block's matches, oldest first.
func (s search) read(ctx context.Context, b block) (matches []*Entry, err error) {
	keep := func(entry Entry) error {
		if s.withoutDetail {
			entry.Detail = ""
		}
		if !s.tooEarly(entry.ID) && !s.tooLate(entry.ID) && (len(s.words) == 0 || s.matches(entry.searchLine())) {
			matches = append(matches, &entry)
		}
		return nil
	}
	if b.segment == "" {
		err = scanEntries(ctx, s.entries.At(s.revision), b.entries, keep)
		return matches, err
	}
	segment, err := s.segments.At(s.revision).Get(ctx, b.segment)
	if store.IsDamaged(err) {
		segment.Value, err = []Entry{unreadable(b.segment, err)}, nil
	}
	for _, entry := range segment.Value {
		_ = keep(entry)
	}
	return matches, err
}

func (s search) matches(line []byte) bool {
	if s.withoutDetail {
		line, _, _ = bytes.Cut(line, []byte("\t"))
	}
	for _, word := range s.words {
		if !bytes.Contains(line, word) {
			return false
		}
	}
	return true
}

// Since returns the entries from a time on, oldest first. It reaches back no further than store.PackAfter.
func (l *Log) Since(ctx context.Context, from time.Time) (entries []Entry, err error) {
	err = scanEntries(ctx, l.entries, store.Range{From: store.IDFloor(from)}, func(entry Entry) error {
		entries = append(entries, entry)
		return nil
	})
	return entries, err
}
