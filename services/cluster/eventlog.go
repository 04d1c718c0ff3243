package cluster

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// These bound the memory of Events. A flood on one node, or in one namespace, displaces only the Events of that one.
const (
	maxNodeEventBytes = 16 << 20
	maxPodEventBytes  = 4 << 20

	maxEventsOfNode         = 100
	maxEventsOfUnknownNodes = 2000
	maxEventsOfNamespace    = 500

	maxEventMessage = 1000
	maxNameLength   = 253
	// eventOverhead is what an Event takes besides its texts, with the spare capacity of its slice.
	eventOverhead = 300
)

// unknownNodes is the one share of all names that no node had when their Event came.
const unknownNodes = ""

// storedEvent has no program if it is a node's.
type storedEvent struct {
	PodEvent
	uid uidHash
	// object is the node's name, or the pod's UID.
	object string
}

func (e storedEvent) size() int {
	return eventOverhead + len(e.Type) + len(e.Reason) + len(e.Message) + len(e.Source) + len(e.object)
}

// eventLog holds Events in shares, each of which is a node's or a namespace's.
type eventLog struct {
	maxBytes int

	mu     sync.RWMutex
	shares map[string]eventShare
	bytes  int
	writes uint64
}

type eventShare struct {
	// events are in the order of their arrival.
	events []storedEvent
	// lastWrite is the log's count of writes when it last got one.
	lastWrite uint64
}

func (l *eventLog) put(name string, limit int, e storedEvent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	isEarlierVersion := func(stored storedEvent) bool { return stored.uid == e.uid }
	l.removeFrom(name, isEarlierVersion)
	if name != unknownNodes {
		l.removeFrom(unknownNodes, isEarlierVersion)
	}
	events := l.shares[name].events
	if len(events) >= limit {
		l.bytes -= events[0].size()
		events = slices.Delete(events, 0, 1)
	}
	if l.shares == nil {
		l.shares = map[string]eventShare{}
	}
	l.writes++
	l.bytes += e.size()
	l.shares[name] = eventShare{append(events, e), l.writes}
	if l.bytes > l.maxBytes {
		l.dropQuietShares()
	}
}

// dropQuietShares frees a tenth at once, so that a flood doesn't sort the shares for each Event.
func (l *eventLog) dropQuietShares() {
	byLastWrite := func(a, b string) int { return cmp.Compare(l.shares[a].lastWrite, l.shares[b].lastWrite) }
	for _, name := range slices.SortedFunc(maps.Keys(l.shares), byLastWrite) {
		if l.bytes <= l.maxBytes/10*9 {
			return
		}
		l.removeFrom(name, func(storedEvent) bool { return true })
	}
}

// remove looks in the named shares, or with none in all.
func (l *eventLog) remove(goes func(storedEvent) bool, shares ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(shares) == 0 {
		shares = slices.Collect(maps.Keys(l.shares))
	}
	for _, name := range shares {
		l.removeFrom(name, goes)
	}
}

func (l *eventLog) removeFrom(name string, goes func(storedEvent) bool) {
	share := l.shares[name]
	share.events = slices.DeleteFunc(share.events, func(e storedEvent) bool {
		if !goes(e) {
			return false
		}
		l.bytes -= e.size()
		return true
	})
	if len(share.events) == 0 {
		delete(l.shares, name)
	} else {
		l.shares[name] = share
	}
}

func (l *eventLog) about(share, object string) (events []storedEvent) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, e := range l.shares[share].events {
		if e.object == object {
			events = append(events, e)
		}
	}
	return events
}

func (l *eventLog) versionOf(share string) uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.shares[share].lastWrite
}
