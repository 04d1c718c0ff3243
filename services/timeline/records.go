package timeline

import (
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/store"
)

const (
	// A segment is small, since a page of one node's entries reads one segment for each of them.
	entriesPerSegment = 100
	// A segment spans no more than this, so that old entries can be removed on a quiet cluster too.
	maxSegmentSpan = 6 * time.Hour
	headKey        = "head"
)

// records are the timeline's collections.
type records struct {
	scope    *store.Scope
	heads    store.Collection[head]
	segments store.Collection[segment]
	// rawSegments reads the same records, and leaves their entries undecoded.
	rawSegments store.Collection[rawSegment]
	// nodes are by UID, and deleted nodes by the number of their nodeRemoved entry.
	nodes   store.Collection[storedNode]
	deleted store.Collection[DeletedNode]
}

func openRecords(scope *store.Scope) records {
	return records{
		scope: scope, heads: store.NewCollection[head](scope, "progress", 1),
		segments: store.NewCollection[segment](scope, "segments", 1), rawSegments: store.NewCollection[rawSegment](scope, "segments", 1),
		nodes: store.NewCollection[storedNode](scope, "nodes", 1), deleted: store.NewCollection[DeletedNode](scope, "deleted-nodes", 1),
	}
}

// head is how far the timeline has been written. Every commit writes it.
type head struct {
	// Began is when the cluster was first watched, and WatchedUntil when it last was.
	Began        time.Time `json:"began,omitzero"`
	WatchedUntil time.Time `json:"watchedUntil,omitzero"`
	// LastGap is when the latest gap began. CatchingUp is its end, until all that differs after it has been recorded.
	LastGap    time.Time `json:"lastGap,omitzero"`
	CatchingUp time.Time `json:"catchingUp,omitzero"`
	// Segment is the number of the latest, and LastEntry the time of the latest entry.
	Segment   int64     `json:"segment"`
	LastEntry time.Time `json:"lastEntry,omitzero"`
}

// completeUntil is the time before which nothing is left to record.
func (h head) completeUntil() time.Time {
	if h.CatchingUp.IsZero() {
		return h.WatchedUntil
	}
	return h.LastGap
}

// segment holds entries in the order of their times.
type segment struct {
	Number  int64   `json:"number"`
	Entries []Entry `json:"entries"`
	// DeletedNodeBytes is the size of what is kept of the nodes whose removal is among them.
	DeletedNodeBytes int `json:"deletedNodeBytes,omitempty"`
}

type rawSegment struct {
	Entries []json.RawMessage `json:"entries"`
}

// storedNode has the labels too, for the page of a node that is deleted in a gap.
type storedNode struct {
	nodeFacts
	LastLabels labels.Set `json:"labels,omitempty"`
}

func entryNumber(segment int64, position int) int64 {
	return segment*entriesPerSegment + int64(position)
}

func placeOf(number int64) (segment int64, position int) {
	return number / entriesPerSegment, int(number % entriesPerSegment)
}

func numberKey(number int64) string { return fmt.Sprintf("%014d", number) }
