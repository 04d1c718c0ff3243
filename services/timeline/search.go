package timeline

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/store"
)

const (
	// cachedEntries spares the pages that refresh each second from reading their segments again.
	cachedEntries = 4000
	// A page of rows reads no more than this.
	maxEntriesPerPage  = 300
	maxSegmentsPerPage = 30
)

// Version differs for each entry, and whenever a count in its segment has risen.
type Version struct {
	number  int64
	version int
}

// kept limits a query to the entries that have not expired. Their segment may still be stored.
func (s *Service) kept(q Query) Query {
	q.Since = later(q.Since, s.config.Clock.Now().Add(-s.config.Keep))
	return q
}

// Search returns a page of the matching entries, newest first, and how many there are in all.
func (s *Service) Search(ctx context.Context, q Query, page store.Page) (entries []Entry, total int, err error) {
	if err := s.awaitIndex(ctx); err != nil {
		return nil, 0, err
	}
	var shown []match
	for m := range s.index().matches(s.kept(q)) {
		if total >= page.Offset && len(shown) < page.Limit {
			shown = append(shown, m)
		}
		total++
	}
	entries, err = s.read(ctx, q, shown)
	return entries, total, err
}

// Rows is the newest part of what a query selects.
type Rows struct {
	Rows []Row
	// Older is the Before of the query for what follows, or 0 if nothing does.
	Older int64
	// olderTime is that of the first entry that follows.
	olderTime time.Time
}

// MayGoOn reports whether older entries of a row's story may be left for the next page.
func (r Rows) MayGoOn(row Row) bool { return r.Older != 0 && !r.olderTime.Before(row.reachesBackTo()) }

// Rows returns at most so many.
func (s *Service) Rows(ctx context.Context, q Query, limit int) (Rows, error) {
	if err := s.awaitIndex(ctx); err != nil {
		return Rows{}, err
	}
	// A segment for each row is enough, unless rows are folded.
	found, err := s.rowsWithin(ctx, q, limit, min(limit, maxSegmentsPerPage))
	if err == nil && found.Older != 0 && limit < maxSegmentsPerPage && slices.ContainsFunc(found.Rows, func(row Row) bool { return len(row) > 1 }) {
		return s.rowsWithin(ctx, q, limit, maxSegmentsPerPage)
	}
	return found, err
}

func (s *Service) rowsWithin(ctx context.Context, q Query, limit, maxSegments int) (found Rows, err error) {
	var shown []match
	segments := sets.New[int64]()
	for m := range s.index().matches(s.kept(q)) {
		segments.Insert(m.segment.number)
		if len(shown) == maxEntriesPerPage || len(segments) > maxSegments {
			found.Older, found.olderTime = m.number+1, m.time()
			break
		}
		shown = append(shown, m)
	}
	entries, err := s.read(ctx, q, shown)
	rows, used := fold(entries, limit)
	if found.Rows = rows; used < len(entries) {
		found.Older, found.olderTime = entries[used].Number+1, entries[used].Time
	}
	return found, err
}

// read leaves out the entries whose segment has been removed meanwhile, or is damaged.
func (s *Service) read(ctx context.Context, q Query, matches []match) (entries []Entry, err error) {
	cached, missing := map[int64]Entry{}, sets.New[string]()
	for _, m := range matches {
		if entry, found := s.cache.Get(Version{m.number, m.segment.version}); found {
			cached[m.number] = entry.(Entry)
		} else {
			missing.Insert(numberKey(m.segment.number))
		}
	}
	for keys := range slices.Chunk(sets.List(missing), maxSegmentsPerPage) {
		segments, err := s.records.rawSegments.GetAll(ctx, keys)
		if err != nil {
			return nil, err
		}
		s.decode(segments, matches, cached)
	}
	for _, m := range matches {
		if entry, found := cached[m.number]; found && q.confirms(entry) {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func (s *Service) decode(segments map[string]rawSegment, matches []match, into map[int64]Entry) {
	for _, m := range matches {
		segmentNumber, position := placeOf(m.number)
		raw := segments[numberKey(segmentNumber)].Entries
		entry := Entry{Number: m.number}
		if position < len(raw) && json.Unmarshal(raw[position], &entry) == nil {
			into[m.number] = entry
			s.cache.Add(Version{m.number, m.segment.version}, entry)
		}
	}
}

// Latest is the Version of a node's last entry, or zero if it has no recent one. It tells a live page when to refresh.
func (s *Service) Latest(node string) Version {
	const recentSegments = 20
	newest := s.index()
	for m := range newest[:min(len(newest), recentSegments)].matches(Query{Node: node}) {
		return Version{m.number, m.segment.version}
	}
	return Version{}
}

// Mark is an entry's place on a chart.
type Mark struct {
	Time time.Time
	Kind Kind
}

// Marks returns the newest matches up to a limit. It reads nothing from the store.
func (s *Service) Marks(q Query, limit int) (marks []Mark) {
	for m := range s.index().matches(s.kept(q)) {
		if len(marks) == limit {
			break
		}
		marks = append(marks, Mark{later(m.time(), q.Since), m.kind()})
	}
	return marks
}

// LastGap is when the latest gap among some entries began, or zero. A before of 0 has no end.
func (s *Service) LastGap(from, before int64) time.Time {
	lasting := lo.Reject(s.index(), func(segment *indexedSegment, _ int) bool { return segment.ends == nil })
	for m := range lasting.matches(s.kept(Query{Kinds: []Kind{Gap}, From: from, Before: before})) {
		return m.time()
	}
	return time.Time{}
}
