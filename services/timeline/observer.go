package timeline

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
)

const (
	// settleFor lets the watches of other resources catch up with a change before it is judged.
	settleFor = time.Second
	// A process that has not run for this long was suspended, and so was not watching.
	maxPause = 20 * time.Second
	// maxObservations bounds what waits for a store that takes no writes. Past it, that time becomes a gap.
	maxObservations = 50_000
)

// observation is something that a replica has seen. One of the fields after resumed is set.
type observation struct {
	// seen is when the replica saw it. happened is earlier only for a pod that was found after a gap.
	seen, happened time.Time
	// resumed is the end of the gap after which it was found, or zero.
	resumed time.Time

	gap       *gap
	node      *nodeSighting
	removed   *nodeRemoval
	departure *departure
	// entry is about a pod, and is complete but for its time.
	entry *Entry
	// present has all nodes at the end of a gap.
	present  sets.Set[types.UID]
	caughtUp bool
}

// gap records that nobody was watching. The entries that follow it were found by comparing states. from is zero at the process's start.
type gap struct{ from time.Time }

type nodeSighting struct {
	*cluster.NodeState
	// listed is set if this is its state at the end of a gap, and added if the watch has reported it as new.
	listed, added bool
	// expired is from the time of the sighting, since a NodeClaim goes with its node.
	expired bool
}

type nodeRemoval struct {
	*cluster.NodeState
	pods    []*cluster.Pod
	history usage.History
}

// observer turns the model's changes into observations. It runs on every replica, and does no I/O.
type observer struct {
	Sources
	clock clock.PassiveClock

	mu       sync.Mutex
	watching bool
	// lostSince is set while the watch is lost, and alive is when the process last ran.
	lostSince, alive time.Time
	// duringGap has the changes that arrive while the model catches up, pending those that have not settled, and settled the rest.
	duringGap, pending, settled []observation
	// dropped counts those that have left settled, so that a reader's position stays valid.
	dropped int
	// watchedUntil is the time up to which settled lacks nothing since its last gap.
	watchedUntil time.Time
}

func (o *observer) now() time.Time { return o.clock.Now().UTC().Truncate(time.Millisecond) }

func (o *observer) observeWatch(state cluster.WatchState) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.watching = state.Current
	if state.Current {
		o.resume(o.lostSince)
	} else {
		o.lostSince = state.LostSince.UTC().Truncate(time.Millisecond)
	}
}

func (o *observer) observeChange(change cluster.Change) {
	var found []observation
	switch change.Resource {
	case cluster.Nodes:
		found = o.observeNode(change.OldNode, change.NewNode)
	case cluster.Pods:
		found = o.observePod(change.OldPod, change.NewPod)
	default:
	}
	if len(found) == 0 {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	now := o.now()
	o.noticePause(now)
	for _, one := range found {
		switch {
		case o.watching:
			one.seen, one.happened = now, now
			o.pending = append(o.pending, one)
		case !o.lostSince.IsZero() && len(o.duringGap) < maxObservations:
			o.duringGap = append(o.duringGap, one)
		}
	}
}

func (o *observer) observeNode(before, after *cluster.NodeState) []observation {
	switch {
	case after == nil:
		return []observation{{removed: &nodeRemoval{NodeState: before, pods: o.Model.PodsOn(before.Name)}}}
	case before == nil || !factsOf(before).sameState(factsOf(after)):
		return []observation{{node: &nodeSighting{NodeState: after, added: before == nil, expired: o.isDeletedForAge(after)}}}
	}
	return nil
}

func (o *observer) isDeletedForAge(node *cluster.NodeState) bool {
	expires, _ := o.Model.ExpiryOf(node.Name)
	return node.DeletionTimestamp != nil && !expires.IsZero() && !expires.After(node.DeletionTimestamp.Time)
}

func (o *observer) observePod(before, after *cluster.Pod) (found []observation) {
	for _, kill := range newOOMKills(before, after) {
		found = append(found, observation{entry: new(oomEntry(after, kill)), happened: kill.Time})
	}
	if hasDeparted(before, after) {
		found = append(found, observation{departure: departureOf(o.Model, before, after)})
	}
	return found
}

func (o *observer) noticePause(now time.Time) {
	if o.watching && now.Sub(o.alive) > maxPause {
		o.resume(o.alive)
	}
	o.alive = now
}

// resume queues a gap, and then all that can show what happened in it.
func (o *observer) resume(from time.Time) {
	now, present := o.now(), sets.New[types.UID]()
	var pods, nodeChanges, listed []observation
	for _, one := range o.duringGap {
		switch {
		case one.entry != nil:
			pods = append(pods, one)
		case one.departure != nil:
			pods = append(pods, disruptionFound(one.departure.pod)...)
		default:
			nodeChanges = append(nodeChanges, one)
		}
	}
	for _, node := range o.Model.Nodes() {
		present.Insert(node.UID)
		listed = append(listed, observation{node: &nodeSighting{NodeState: node.NodeState, listed: true}})
		for _, pod := range node.Pods {
			pods = append(pods, o.observePod(nil, pod)...)
			if !pod.Active() {
				pods = append(pods, disruptionFound(pod)...)
			}
		}
	}
	slices.SortStableFunc(pods, func(a, b observation) int { return a.happened.Compare(b.happened) })
	for _, one := range slices.Concat([]observation{{gap: &gap{from}}}, pods, nodeChanges, []observation{{present: present}}, listed, []observation{{caughtUp: true}}) {
		one.seen, one.resumed = now, now
		if one.entry == nil || one.happened.After(now) {
			one.happened = now
		}
		o.pending = append(o.pending, one)
	}
	o.duringGap, o.lostSince, o.alive = nil, time.Time{}, now
}

// disruptionFound goes by the pod alone: what its node and its controller were like at the time is not known.
func disruptionFound(pod *cluster.Pod) []observation {
	if pod.Disruption() == nil {
		return nil
	}
	return []observation{{entry: new(disruptionEntry(pod)), happened: pod.Disruption().Time}}
}

// settle judges the observations that are old enough, and drops those from well before the time up to which all is written.
func (o *observer) settle(writtenUntil time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := o.now()
	o.noticePause(now)
	for len(o.settled) > 0 && min(writtenUntil.Sub(o.settled[0].seen), now.Sub(o.settled[0].seen)) > replayFor {
		o.settled[0] = observation{}
		o.settled = o.settled[1:]
		o.dropped++
	}
	if len(o.settled) > maxObservations && o.watching && now.Sub(o.settled[0].seen) > 2*replayFor {
		o.watchedUntil = o.settled[0].seen
		o.dropped += len(o.settled)
		o.settled, o.pending = nil, nil
		o.resume(o.watchedUntil)
	}
	for len(o.pending) > 0 && now.Sub(o.pending[0].seen).Abs() >= settleFor && o.judge(o.pending[0], now) {
		o.pending[0] = observation{}
		o.pending = o.pending[1:]
	}
	o.advanceWatchedUntil(now.Add(-settleFor))
}

func (o *observer) advanceWatchedUntil(until time.Time) {
	if !o.watching || slices.ContainsFunc(o.pending, func(one observation) bool { return one.gap != nil }) {
		return
	}
	if len(o.pending) > 0 && o.pending[0].seen.Before(until) {
		until = o.pending[0].seen
	}
	o.watchedUntil = until
}

// judge reports false if the observation needs more time.
func (o *observer) judge(one observation, now time.Time) (judged bool) {
	waited := now.Sub(one.seen).Abs()
	removesNodes := one.removed != nil || one.present != nil
	if removesNodes && o.Model.IsLoading(cluster.NodeEvents) && waited < eventFollowsWithin {
		return false
	}
	if one.removed != nil {
		one.removed.history = o.History(one.removed.Name, one.seen).Since(one.removed.CreationTimestamp.Time)
	}
	if d := one.departure; d != nil {
		own, undecided := o.removalByDrain(d, one.seen)
		if undecided && waited < drainConfirmsWithin {
			return false
		}
		others, awaitsCause := d.entry(o.Model, one.seen)
		if own == nil && awaitsCause && waited < eventFollowsWithin {
			return false
		}
		one.entry, one.departure = cmp.Or(own, others), nil
		if one.entry == nil {
			return true
		}
	}
	o.settled = append(o.settled, one)
	return true
}

// read returns the settled observations from a position on, the position after them, and the time up to which none is missing.
func (o *observer) read(position int) (observations []observation, next int, watchedUntil time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.settled[max(position-o.dropped, 0):]), o.dropped + len(o.settled), o.watchedUntil
}
