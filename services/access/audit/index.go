package audit

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/store"
)

// maxIndexBytes holds about a million entries. A search reads further segments from the store.
const maxIndexBytes = 32 << 20

// searchLine is what a search looks through, in lower case: the entry without its detail, a tab, and the detail.
func (e *Entry) searchLine() []byte {
	inOneLine := func(texts ...string) string { return strings.Join(strings.Fields(strings.Join(texts, " ")), " ") }
	return []byte(strings.ToLower(inOneLine(e.Actor, e.Action, e.Target, e.Reason, string(e.Outcome)) + "\t" + inOneLine(e.Detail)))
}

// textIndex has the search lines of each segment, compressed. Decoding a segment takes thirty times as long as searching those.
// A segment never changes under its key.
type textIndex struct {
	mu        sync.Mutex
	bySegment map[string][]byte
	bytes     int
}

func (x *textIndex) get(segment string) []byte {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.bySegment[segment]
}

func (x *textIndex) isFull() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.bytes >= maxIndexBytes
}

func (x *textIndex) put(segment string, entries []Entry) {
	lines := make([][]byte, len(entries))
	for i := range entries {
		lines[i] = entries[i].searchLine()
	}
	packed := bytes.Clone(s2.EncodeBetter(nil, bytes.Join(lines, []byte("\n"))))
	x.mu.Lock()
	defer x.mu.Unlock()
	x.bytes += len(packed) - len(x.bySegment[segment])
	x.bySegment[segment] = packed
}

func (x *textIndex) keepOnly(segments []string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	kept := sets.New(segments...)
	maps.DeleteFunc(x.bySegment, func(segment string, packed []byte) bool {
		if !kept.Has(segment) {
			x.bytes -= len(packed)
		}
		return !kept.Has(segment)
	})
}

// updateIndex adds the newest segments first.
func (l *Log) updateIndex(ctx context.Context, _ string) (time.Duration, error) {
	var segments []string
	err := l.segments.ScanKeys(ctx, store.Range{}, 1, func(keys []string) error {
		segments = append(segments, keys...)
		return nil
	})
	if err != nil {
		return 0, err
	}
	l.index.keepOnly(segments)
	for _, key := range slices.Backward(segments) {
		if l.index.get(key) != nil || l.index.isFull() {
			continue
		}
		segment, err := l.segments.Get(ctx, key)
		if err != nil && !store.IsDamaged(err) {
			return 0, err
		}
		if len(segment.Value) > 0 {
			l.index.put(key, segment.Value)
		}
	}
	return 0, nil
}
