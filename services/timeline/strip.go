package timeline

import (
	"cmp"
	"time"
)

const stripBuckets = 96

// Strip counts entries over time, in buckets of equal length.
type Strip struct {
	From, To time.Time
	Buckets  []Bucket
}

// Bucket counts the disruptions of pods and of nodes, and all other entries.
type Bucket struct {
	Pods, Nodes, Others int
	// Gap is set if nobody was watching for some of its time.
	Gap bool
}

// Total counts all of its entries.
func (b Bucket) Total() int { return b.Pods + b.Nodes + b.Others }

// Start is when a bucket begins.
func (s Strip) Start(bucket int) time.Time {
	return s.From.Add(s.To.Sub(s.From) / stripBuckets * time.Duration(bucket))
}

// Strip covers the query's time. Without one it covers the last day, or what has been recorded of that.
func (s *Service) Strip(q Query) Strip {
	strip, x := Strip{From: q.Since, To: cmp.Or(q.Until, s.config.Clock.Now()), Buckets: make([]Bucket, stripBuckets)}, s.index()
	if strip.From.IsZero() {
		oldest := strip.To.Add(-time.Hour)
		if len(x) > 0 && x[len(x)-1].first < oldest.UnixMilli() {
			oldest = time.UnixMilli(x[len(x)-1].first)
		}
		strip.From = later(strip.To.Add(-24*time.Hour), oldest)
	}
	q.Since, q.Until, q.Before, q.WithGaps = strip.From, strip.To, 0, true
	from := strip.From.UnixMilli()
	length := max(strip.To.UnixMilli()-from, 1)
	bucketOf := func(millis int64) int { return int(min(max(millis-from, 0)*stripBuckets/length, stripBuckets-1)) }
	// There may be millions of matches, so they are only counted by kind.
	counts := make([]int, stripBuckets*len(Kinds))
	for m := range x.matches(s.kept(q)) {
		first := bucketOf(m.millis)
		counts[first*len(Kinds)+int(m.kindAt)]++
		if m.endMillis > m.millis && m.kind() == Gap {
			for i := first; i <= bucketOf(m.endMillis); i++ {
				strip.Buckets[i].Gap = true
			}
		}
	}
	for i, count := range counts {
		strip.Buckets[i/len(Kinds)].add(Kinds[i%len(Kinds)], count)
	}
	return strip
}

func (b *Bucket) add(kind Kind, count int) {
	switch {
	case kind.DisruptsPod():
		b.Pods += count
	case kind.DisruptsNode():
		b.Nodes += count
	case kind != Gap:
		b.Others += count
	}
}
