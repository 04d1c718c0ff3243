package timeline

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/store"
)

// One commit takes 128 writes, and 1.5 MiB.
const (
	maxWritesPerCommit   = 100
	maxSegmentsPerCommit = 20
	maxDeletedPerCommit  = 20
)

// batch gathers writes, and commits them together with the head.
type batch struct {
	service *Service
	fence   store.TxnOp

	head, storedHead head
	headRevision     int64
	// tail is the latest segment, or nil if the next entry begins another.
	tail *segment

	changedSegments map[int64]*segment
	// changedNodes has nil for a node that is gone.
	changedNodes map[types.UID]*storedNode
	// deletedNodes are by the number of their entry.
	deletedNodes map[int64]store.TxnOp
	// uncounted go into the metrics once they are stored.
	uncounted []Entry
}

// newBatch starts over if the head is damaged, and keeps the entries.
func (s *Service) newBatch(ctx context.Context, fence store.TxnOp) (*batch, error) {
	stored, err := s.records.heads.Get(ctx, headKey)
	if err != nil && !store.IsDamaged(err) {
		return nil, err
	}
	b := &batch{
		service: s, fence: fence, head: stored.Value, storedHead: stored.Value, headRevision: stored.Revision,
		changedSegments: map[int64]*segment{}, changedNodes: map[types.UID]*storedNode{}, deletedNodes: map[int64]store.TxnOp{},
	}
	if newest := s.index(); len(newest) > 0 && newest[0].number > b.head.Segment {
		b.head.Segment, b.head.LastEntry = newest[0].number, newest[0].last()
	}
	b.tail, err = b.segment(ctx, b.head.Segment)
	return b, err
}

// segment is nil if it has been removed, or is damaged.
func (b *batch) segment(ctx context.Context, number int64) (*segment, error) {
	if b.tail != nil && b.tail.Number == number {
		return b.tail, nil
	}
	if changed := b.changedSegments[number]; changed != nil {
		return changed, nil
	}
	record, err := b.service.records.segments.Get(ctx, numberKey(number))
	if store.IsDamaged(err) || err == nil && record.Revision == 0 {
		return nil, nil
	}
	return &record.Value, err
}

// add appends an entry, and returns it with its number. Its time is never before that of the last, whatever the clocks say.
func (b *batch) add(entry Entry) Entry {
	entry.Time = later(entry.Time.UTC().Truncate(time.Millisecond), b.head.LastEntry)
	if b.tail == nil || len(b.tail.Entries) == entriesPerSegment || entry.Time.Sub(b.tail.Entries[0].Time) > maxSegmentSpan {
		b.head.Segment++
		b.tail = &segment{Number: b.head.Segment}
	}
	entry.Number = entryNumber(b.tail.Number, len(b.tail.Entries))
	b.tail.Entries = append(b.tail.Entries, entry)
	b.changedSegments[b.tail.Number], b.head.LastEntry = b.tail, entry.Time
	b.uncounted = append(b.uncounted, entry)
	return entry
}

// fold counts another OOM kill in an earlier entry, and returns that.
func (b *batch) fold(ctx context.Context, number int64, kill Entry) (folded Entry, stillStored bool, err error) {
	segmentNumber, position := placeOf(number)
	stored, err := b.segment(ctx, segmentNumber)
	if stored == nil || err != nil {
		return folded, false, err
	}
	entry := &stored.Entries[position]
	entry.Repeats++
	entry.Number, entry.Run, entry.Until = number, kill.Run, later(kill.Time, entry.Time)
	b.changedSegments[segmentNumber] = stored
	b.uncounted = append(b.uncounted, kill)
	return *entry, true, nil
}

func (b *batch) setNode(uid types.UID, node *storedNode) { b.changedNodes[uid] = node }

// lastStored has only the facts of a node whose record is damaged.
func (r *recorder) lastStored(ctx context.Context, uid types.UID) (storedNode, error) {
	if changed := r.changedNodes[uid]; changed != nil {
		return *changed, nil
	}
	record, err := r.service.records.nodes.Get(ctx, string(uid))
	if store.IsDamaged(err) {
		err = nil
	}
	return storedNode{r.nodes[uid], record.Value.LastLabels}, err
}

// putDeletedNode stores what is kept of a node. Its nodeRemoved entry has just been added.
func (b *batch) putDeletedNode(number int64, node DeletedNode) {
	b.deletedNodes[number] = b.service.records.deleted.Put(numberKey(number), node)
	b.tail.DeletedNodeBytes += b.deletedNodes[number].Size()
}

func (b *batch) isEmpty() bool {
	return len(b.changedSegments)+len(b.changedNodes) == 0 && b.head.CatchingUp.Equal(b.storedHead.CatchingUp)
}

func (b *batch) commitIfFull(ctx context.Context) error {
	writes := len(b.changedSegments) + len(b.changedNodes) + len(b.deletedNodes)
	if writes < maxWritesPerCommit && len(b.changedSegments) < maxSegmentsPerCommit && len(b.deletedNodes) < maxDeletedPerCommit {
		return nil
	}
	return b.commit(ctx)
}

func (b *batch) commit(ctx context.Context) error {
	records := b.service.records
	ops := append(slices.Collect(maps.Values(b.deletedNodes)), b.fence, records.heads.Unchanged(headKey, b.headRevision), records.heads.Put(headKey, b.head))
	for number, changed := range b.changedSegments {
		ops = append(ops, records.segments.Put(numberKey(number), *changed))
	}
	for uid, node := range b.changedNodes {
		if node == nil {
			ops = append(ops, records.nodes.Delete(string(uid)))
		} else {
			ops = append(ops, records.nodes.Put(string(uid), *node))
		}
	}
	revision, err := records.scope.CommitBatch(ctx, ops...)
	if err != nil {
		return err
	}
	b.service.count(b.uncounted)
	b.storedHead, b.headRevision, b.uncounted = b.head, revision, nil
	clear(b.deletedNodes)
	clear(b.changedSegments)
	clear(b.changedNodes)
	return nil
}
