package timeline

import (
	"slices"
	"time"
)

const (
	// The entries of a story follow each other within foldWithin. While its node is out, they may be foldWhileOut apart.
	foldWithin   = 10 * time.Minute
	foldWhileOut = 6 * time.Hour
	// A drain starts, and a tool taints the node, this long before the cordon at most.
	precedesCordonBy = time.Minute
)

// Row is the entries of one story, such as a node's reboot with the evictions before it. The newest is first.
type Row []Entry

// thread says which entries can be in one story.
type thread struct {
	node, maintenance string
	// topic is empty for the node's going out and coming back.
	topic Kind
}

func threadOf(e Entry) thread {
	switch {
	// A maintenance taints all of its nodes as it starts.
	case e.Kind == MaintenanceStarted || e.Kind == Tainted && e.Maintenance != "" && e.Cause != nil && e.Cause.By == byNodeyard:
		return thread{maintenance: e.Maintenance}
	case e.Kind == Preempted || e.Kind == OOMKilled:
		return thread{node: e.Node, topic: e.Kind}
	case e.Kind == Pressure || e.Kind == PressureEnded || e.Kind == Evicted && e.Cause != nil && e.Cause.By == byKubelet:
		return thread{node: e.Node, topic: Pressure}
	}
	return thread{node: e.Node}
}

// ends pairs each kind that ends a node's time out with the one that begins it.
var ends = map[Kind]Kind{Uncordoned: Cordoned, NodeReady: NodeNotReady, DrainEnded: DrainStarted, PressureEnded: Pressure}

func (r Row) has(kinds ...Kind) bool {
	return slices.ContainsFunc(r, func(e Entry) bool { return slices.Contains(kinds, e.Kind) })
}

// reachesBackTo is the earliest time at which another entry could belong to the story.
func (r Row) reachesBackTo() time.Time {
	oldest := r[len(r)-1].Time
	switch {
	case r[0].Node == "" || r.has(NodeAdded, MaintenanceStarted):
		return oldest.Add(time.Nanosecond)
	case r.has(Cordoned):
		return oldest.Add(-precedesCordonBy)
	}
	for end, beginning := range ends {
		if r.has(end) && !r.has(beginning) {
			return oldest.Add(-foldWhileOut)
		}
	}
	return oldest.Add(-foldWithin)
}

// takes reports whether an earlier entry of the same thread belongs to the story.
func (r Row) takes(e Entry) bool {
	_, isEnd := ends[e.Kind]
	switch {
	case e.Time.Before(r.reachesBackTo()):
		return false
	case r.has(Cordoned):
		return e.Kind == DrainStarted || e.Kind == Tainted || e.Kind == NodeNotReady
	case e.Kind == Uncordoned:
		// Only the node's return can follow its uncordon.
		return !slices.ContainsFunc(r, func(later Entry) bool { return later.Kind != Untainted && later.Kind != NodeReady })
	}
	return !isEnd || !r.has(e.Kind)
}

// fold makes up to limit rows of entries that are newest first, and returns how many entries those hold.
func fold(entries []Entry, limit int) (rows []Row, used int) {
	open := map[thread]int{}
	for ; used < len(entries); used++ {
		entry := entries[used]
		at, isOpen := open[threadOf(entry)]
		switch {
		case isOpen && rows[at].takes(entry):
			rows[at] = append(rows[at], entry)
		case len(rows) == limit:
			return rows, used
		default:
			open[threadOf(entry)] = len(rows)
			rows = append(rows, Row{entry})
		}
	}
	return rows, used
}
