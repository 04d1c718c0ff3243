package timeline

import (
	"hash/maphash"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// nameHash stands for a name in the index. Entries are checked again once they are read, so a collision can only miscount.
type nameHash uint32

var nameSeed = maphash.MakeSeed()

// hashOf is 0 for no name.
func hashOf(name string) nameHash {
	if name == "" {
		return 0
	}
	return nameHash(maphash.String(nameSeed, name)) | 1 //nolint:gosec // The low half is enough.
}

// indexedSegment is what every replica keeps of a segment: 25 bytes for each entry.
type indexedSegment struct {
	number int64
	size   int
	// first is the time of its first entry, in Unix milliseconds.
	first int64
	rows  []indexRow
	// kinds has each row's position in Kinds.
	kinds []uint8
	// ends has the end times of the segment's gaps and crash loops by their position, in Unix milliseconds.
	ends map[int]int64
	// removals are its nodeRemoved entries, so that a search finds a deleted node by a part of its name.
	removals []Removal
	// version differs whenever one of its entries does.
	version int
}

type indexRow struct {
	node, pool, namespace, workload, pod nameHash
	// offset is in milliseconds after the segment's first entry.
	offset uint32
}

func indexSegment(s segment, size int) *indexedSegment {
	indexed := &indexedSegment{number: s.Number, size: size + s.DeletedNodeBytes, rows: make([]indexRow, len(s.Entries)), kinds: make([]uint8, len(s.Entries))}
	for i := range s.Entries {
		e := &s.Entries[i]
		if i == 0 {
			indexed.first = e.Time.UnixMilli()
		}
		offset := uint32(e.Time.UnixMilli() - indexed.first) //nolint:gosec // A segment spans hours.
		indexed.rows[i] = indexRow{hashOf(e.Node), hashOf(e.Pool), hashOf(e.Namespace), hashOf(e.Workload), hashOf(e.Pod), offset}
		indexed.kinds[i] = uint8(slices.Index(Kinds, e.Kind)) //nolint:gosec // A kind of a later release wraps to 255, and matches nothing.
		indexed.version += e.Repeats
		if e.Kind == NodeRemoved {
			indexed.removals = append(indexed.removals, Removal{strings.Clone(e.Node), e.Time})
		}
		if !e.Until.IsZero() {
			if indexed.ends == nil {
				indexed.ends = map[int]int64{}
			}
			indexed.ends[i] = e.Until.UnixMilli()
		}
	}
	return indexed
}

// last is when its last entry or gap ended.
func (s *indexedSegment) last() time.Time { return time.UnixMilli(s.lastMillis()).UTC() }

func (s *indexedSegment) lastMillis() int64 {
	if len(s.rows) == 0 {
		return s.first
	}
	end := len(s.rows) - 1
	return max(s.first+int64(s.rows[end].offset), s.ends[end])
}

// index has the segments, newest first.
type index []*indexedSegment

// firstSegmentAfter returns the number of the oldest segment that reaches past a time, or else of the newest.
func (x index) firstSegmentAfter(at time.Time) (number int64) {
	for _, s := range x {
		if number != 0 && s.last().Before(at) {
			break
		}
		number = s.number
	}
	return number
}

// Query selects entries. An empty field matches all.
type Query struct {
	Node, Namespace, Workload, Pod string
	// Pool selects the entries of the nodes that were in it at the time. Those that name no pool go by NodesInPool, which are in it now.
	Pool         string
	NodesInPool  sets.Set[string]
	Kinds        []Kind
	Since, Until time.Time
	// From and Before bound the entries' numbers.
	From, Before int64
	// Namespaces are those whose pods the caller may see. Nil stands for all.
	Namespaces []string
	// WithGaps adds the gaps in that time, whatever else is asked for.
	WithGaps bool
}

// match is an entry as the index knows it.
type match struct {
	segment *indexedSegment
	number  int64
	// kindAt is its kind's position in Kinds.
	kindAt uint8
	// millis is its time, and endMillis that too unless it is a gap or a crash loop.
	millis, endMillis int64
}

func (m match) kind() Kind { return Kinds[m.kindAt] }

func (m match) time() time.Time { return time.UnixMilli(m.millis).UTC() }

// filter is a Query in the index's terms.
type filter struct {
	Query
	names          indexRow
	kinds          [256]bool
	visible, nodes sets.Set[nameHash]
	since, until   int64
}

func newFilter(q Query) *filter {
	names := indexRow{node: hashOf(q.Node), pool: hashOf(q.Pool), namespace: hashOf(q.Namespace), workload: hashOf(q.Workload), pod: hashOf(q.Pod)}
	f := &filter{Query: q, names: names, until: math.MaxInt64}
	for i, kind := range Kinds {
		f.kinds[i] = len(q.Kinds) == 0 || slices.Contains(q.Kinds, kind)
	}
	if q.Namespaces != nil {
		f.visible = sets.New[nameHash](0)
		for _, namespace := range q.Namespaces {
			f.visible.Insert(hashOf(namespace))
		}
	}
	f.nodes = sets.New[nameHash]()
	for name := range q.NodesInPool {
		f.nodes.Insert(hashOf(name))
	}
	f.since = q.Since.UnixMilli()
	if !q.Until.IsZero() {
		f.until = q.Until.UnixMilli()
	}
	if q.Before == 0 {
		f.Before = math.MaxInt64
	}
	return f
}

func (f *filter) hasNames(row *indexRow) bool {
	return (f.names.node == 0 || f.names.node == row.node) && (f.names.workload == 0 || f.names.workload == row.workload) &&
		(f.names.namespace == 0 || f.names.namespace == row.namespace) && (f.names.pod == 0 || f.names.pod == row.pod) && f.hasPool(row)
}

func (f *filter) hasPool(row *indexRow) bool {
	return f.names.pool == 0 || f.names.pool == row.pool || row.pool == 0 && f.nodes.Has(row.node)
}

// matches yields the entries that a query selects, newest first.
func (x index) matches(q Query) iter.Seq[match] {
	f, gapKind := newFilter(q), uint8(slices.Index(Kinds, Gap)) //nolint:gosec // There are few kinds.
	return func(yield func(match) bool) {
		for _, s := range x {
			if s.first > f.until || entryNumber(s.number, 0) >= f.Before || entryNumber(s.number+1, 0) <= f.From || s.ends == nil && s.lastMillis() < f.since {
				continue
			}
			for i := len(s.rows) - 1; i >= 0; i-- {
				row, kind := &s.rows[i], s.kinds[i]
				selected := f.hasNames(row) && f.kinds[kind] && (f.visible == nil || f.visible.Has(row.namespace))
				if !selected && (kind != gapKind || !f.WithGaps) {
					continue
				}
				if m := s.match(i); f.hasPlace(m) && !yield(m) {
					return
				}
			}
		}
	}
}

func (s *indexedSegment) match(position int) match {
	m := match{segment: s, number: entryNumber(s.number, position), kindAt: s.kinds[position], millis: s.first + int64(s.rows[position].offset)}
	m.endMillis = m.millis
	if s.ends != nil {
		m.endMillis = max(m.millis, s.ends[position])
	}
	return m
}

func (f *filter) hasPlace(m match) bool {
	return m.endMillis >= f.since && m.millis <= f.until && m.number >= f.From && m.number < f.Before
}

// confirms checks an entry's names themselves.
func (q Query) confirms(e Entry) bool {
	is := func(wanted, name string) bool { return wanted == "" || wanted == name }
	visible := q.Namespaces == nil || e.Namespace == "" || slices.Contains(q.Namespaces, e.Namespace)
	inPool := is(q.Pool, e.Pool) || e.Pool == "" && q.NodesInPool.Has(e.Node)
	return e.Kind == Gap || visible && inPool && is(q.Node, e.Node) && is(q.Namespace, e.Namespace) && is(q.Workload, e.Workload) && is(q.Pod, e.Pod)
}
