package timeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/nodes"
)

const (
	eventReadsAtOnce = 16
	// A pass waits this long in all for Events, so that most entries have their cause from the start. The others are amended.
	eventsWait = 200 * time.Millisecond
)

// eventsRead is the request for one deleted node's Events. It runs beside the passes, so that a slow API server delays no entry.
type eventsRead struct {
	number int64
	node   DeletedNode
	// size is what the node's record takes without the Events.
	size int

	// events and err are set before done is closed.
	done   chan struct{}
	events []nodes.Event
	err    error
}

// keepDeletedNode takes the entry that was just added, and begins to read the node's Events.
func (r *recorder) keepDeletedNode(ctx context.Context, entry Entry, node DeletedNode) {
	node.EventsUnread = true
	read := &eventsRead{number: entry.Number, node: node, size: r.putDeletedNode(r.tail, entry.Number, node, 0), done: make(chan struct{})}
	r.reads = append(r.reads, read)
	go func() {
		defer close(read.done)
		if read.err = r.readSlots.Acquire(ctx, 1); read.err != nil {
			return
		}
		defer r.readSlots.Release(1)
		read.events, read.err = r.Events(ctx, entry.Node)
	}()
}

// addEvents takes up the reads that have ended, or end within a moment.
func (r *recorder) addEvents(ctx context.Context) error {
	moment, cancel := context.WithTimeout(ctx, eventsWait)
	defer cancel()
	var unanswered []*eventsRead
	for _, read := range r.reads {
		if !read.endsWithin(moment) {
			unanswered = append(unanswered, read)
			continue
		}
		if err := r.amend(ctx, read); err != nil {
			return err
		}
		if err := r.commitIfFull(ctx); err != nil {
			return err
		}
	}
	r.reads = unanswered
	return nil
}

func (read *eventsRead) endsWithin(moment context.Context) bool {
	select {
	case <-read.done:
	case <-moment.Done():
	}
	select {
	case <-read.done:
		return true
	default:
		return false
	}
}

// amend adds the Events to the deleted node, and the cause that they give to its entry.
func (r *recorder) amend(ctx context.Context, read *eventsRead) error {
	segmentNumber, position := placeOf(read.number)
	stored, err := r.segment(ctx, segmentNumber)
	if stored == nil || err != nil {
		return err
	}
	entry, node := &stored.Entries[position], read.node
	if read.err == nil {
		node.Events, node.EventsUnread = r.ownEvents(node, read.events), false
		entry.Cause = cmp.Or(removalByEvent(node.Events, node.Deleted), entry.Cause)
		stored.Amendments++
		r.putDeletedNode(stored, read.number, node, read.size)
	}
	r.uncounted = append(r.uncounted, *entry)
	return nil
}

// ownEvents leaves out those of an earlier or a later node of the same name.
func (r *recorder) ownEvents(node DeletedNode, events []nodes.Event) []nodes.Event {
	from, to := node.Node.CreationTimestamp.Time, node.Deleted.Add(settleFor)
	if successor := r.Model.Node(node.Node.Name); successor != nil && successor.CreationTimestamp.Time.Before(to) {
		to = successor.CreationTimestamp.Time
	}
	events = slices.DeleteFunc(events, func(e nodes.Event) bool { return e.Time.Before(from) || e.Time.After(to) })
	return events[:min(len(events), maxKeptEvents)]
}
