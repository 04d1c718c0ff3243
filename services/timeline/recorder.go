package timeline

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/store"
)

const (
	// evidenceMargin allows for clocks that differ, and for kubelets that report late.
	evidenceMargin = 5 * time.Minute
	// An identity is remembered for longer than anything is taken up again.
	rememberFor = 2 * evidenceMargin
	// A container's OOM kills share an entry for this long, so that a crash loop adds one an hour.
	foldFor = time.Hour
	// headEvery is how often the time watched is stored while nothing happens. A gap after a crash begins that much too early.
	headEvery = 10 * time.Second
)

// recorded is an entry that must not be written twice.
type recorded struct {
	number      int64
	first, last time.Time
	run         int32
}

// nodePool outlasts a node for a time, since its pods are collected after its removal.
type nodePool struct {
	name    string
	removed time.Time
}

// recorder decides what of the observations is new, and hands that to its batch. After any error it is discarded,
// and the next one starts from what the store has.
type recorder struct {
	Sources
	*batch
	observer *observer
	// started is when it took over, and position how far it has read the observations.
	started  time.Time
	position int

	nodes    map[types.UID]nodeFacts
	recorded map[Identity]recorded
	prunedAt time.Time
	// pools is by the names of the nodes.
	pools map[string]nodePool

	// These last for one pass.
	work         []Entry
	recentAudit  []audit.Entry
	hasReadAudit bool
}

func (s *Service) newRecorder(ctx context.Context, fence store.TxnOp) (r *recorder, err error) {
	r = &recorder{
		Sources: s.from, observer: s.observer, started: s.observer.now(),
		nodes: map[types.UID]nodeFacts{}, recorded: map[Identity]recorded{}, pools: map[string]nodePool{},
	}
	if r.batch, err = s.newBatch(ctx, fence); err != nil {
		return nil, err
	}
	err = s.records.nodes.Scan(ctx, store.Range{}, func(record store.Record[storedNode], damage error) error {
		if damage == nil {
			r.nodes[types.UID(record.Key)] = record.Value.nodeFacts
			r.pools[record.Value.Name] = nodePool{name: record.Value.LastLabels[cluster.PoolLabelIn(record.Value.LastLabels)]}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	oldest := cmp.Or(r.head.completeUntil(), r.head.LastEntry).Add(-foldFor - rememberFor)
	recent := store.Range{From: numberKey(s.index().firstSegmentAfter(oldest))}
	err = s.records.segments.Scan(ctx, recent, func(record store.Record[segment], _ error) error {
		for i, entry := range record.Value.Entries {
			entry.Number = entryNumber(record.Value.Number, i)
			r.remember(entry)
		}
		return nil
	})
	return r, err
}

func (r *recorder) isRecorded(id Identity) bool {
	_, found := r.recorded[id]
	return found
}

func (r *recorder) remember(entry Entry) {
	if entry.Identity == 0 {
		return
	}
	known := recorded{number: entry.Number, first: entry.Time, last: later(entry.Time, entry.Until), run: entry.Run}
	if entry.Kind == OOMKilled {
		known.last = later(known.last, entry.Time.Add(foldFor-rememberFor))
	}
	if !r.isForgotten(known) {
		r.recorded[entry.Identity] = known
	}
}

func (r *recorder) isForgotten(known recorded) bool {
	return r.head.completeUntil().Sub(known.last) > rememberFor
}

func (r *recorder) prune() {
	r.prunedAt = r.head.WatchedUntil
	maps.DeleteFunc(r.recorded, func(_ Identity, known recorded) bool { return r.isForgotten(known) })
	maps.DeleteFunc(r.pools, func(_ string, pool nodePool) bool {
		return !pool.removed.IsZero() && r.prunedAt.Sub(pool.removed) > rememberFor
	})
}

// pass records what has settled since the last. With final, it stores the time watched even if nothing has happened.
func (r *recorder) pass(ctx context.Context, final bool) (err error) {
	observations, next, watchedUntil := r.observer.read(r.position)
	r.position, r.hasReadAudit, r.work = next, false, nil
	began := r.observer.now()
	// After a clock was set back, a time in the future would hide every gap until then.
	if r.head.WatchedUntil.Sub(began) > replayFor {
		r.head.WatchedUntil = began.Add(-replayFor)
	}
	if !r.head.Began.IsZero() {
		if r.work, err = r.workEntries(ctx, watchedUntil); err != nil {
			return err
		}
	}
	for _, one := range observations {
		if err := r.take(ctx, one); err != nil {
			return err
		}
		if err := r.commitIfFull(ctx); err != nil {
			return err
		}
	}
	if err := r.addWorkUntil(ctx, watchedUntil); err != nil {
		return err
	}
	r.head.WatchedUntil = later(r.head.WatchedUntil, watchedUntil)
	if r.head.WatchedUntil.Sub(r.prunedAt) > time.Minute {
		r.prune()
	}
	if r.isEmpty() && !final && r.head.WatchedUntil.Sub(r.storedHead.WatchedUntil).Abs() < headEvery {
		return nil
	}
	return r.commit(ctx)
}

func (r *recorder) addWorkUntil(ctx context.Context, until time.Time) error {
	for len(r.work) > 0 && !r.work[0].Time.After(until) {
		r.record(r.work[0])
		r.work = r.work[1:]
		if err := r.commitIfFull(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *recorder) record(entry Entry) Entry {
	entry.Pool = r.pools[entry.Node].name
	entry = r.add(entry)
	r.remember(entry)
	return entry
}

func (r *recorder) take(ctx context.Context, one observation) error {
	if one.gap != nil {
		r.beginCatchingUp(one)
		return nil
	}
	// Another replica was watching during this one's gap, or it has been dealt with.
	if !one.resumed.IsZero() && !one.resumed.Equal(r.head.CatchingUp) {
		return nil
	}
	if err := r.addWorkUntil(ctx, one.happened); err != nil {
		return err
	}
	r.head.WatchedUntil = later(r.head.WatchedUntil, one.seen)
	switch {
	case one.entry != nil:
		return r.takePod(ctx, one)
	case one.node != nil:
		return r.takeNode(ctx, one)
	case one.removed != nil:
		return r.takeRemoval(ctx, one)
	case one.caughtUp:
		r.head.CatchingUp = time.Time{}
	default:
		return r.removeMissingNodes(ctx, one)
	}
	return nil
}

func (r *recorder) beginCatchingUp(one observation) {
	from := r.head.WatchedUntil
	switch {
	case r.head.Began.IsZero():
		r.head.Began, from = one.seen, one.seen
	case !one.seen.After(from):
		return
	default:
		// A silent network is noticed late, so this replica may have stored a time at which it no longer saw anything.
		if one.gap.from.After(r.started) && one.gap.from.Before(from) {
			from = one.gap.from
		}
		r.record(Entry{Time: from, Until: one.seen, Kind: Gap, What: msgNotWatching})
	}
	// What an earlier gap has left unrecorded is still to be found.
	if r.head.CatchingUp.IsZero() {
		r.head.LastGap = from
	}
	r.head.CatchingUp, r.head.WatchedUntil = one.seen, one.seen
}

// isFromLastGap reports whether something that was found after a gap may have happened in it.
func (r *recorder) isFromLastGap(at time.Time) bool {
	return at.After(r.head.Began) && at.After(r.head.LastGap.Add(-evidenceMargin))
}

func (r *recorder) takePod(ctx context.Context, one observation) error {
	entry := *one.entry
	entry.Time, entry.AfterGap = one.happened, !one.resumed.IsZero()
	known, found := r.recorded[entry.Identity]
	switch {
	case entry.AfterGap && !r.isFromLastGap(entry.Time), found && known.run >= entry.Run:
		return nil
	case found && entry.Time.Sub(known.first) < foldFor:
		folded, stillStored, err := r.fold(ctx, known.number, entry)
		if stillStored {
			r.remember(folded)
		}
		if stillStored || err != nil {
			return err
		}
	}
	if err := r.addOwnCause(ctx, &entry, time.Time{}); err != nil {
		return err
	}
	r.record(entry)
	return nil
}

func (r *recorder) takeNode(ctx context.Context, one observation) error {
	node, afterGap := one.node.NodeState, !one.resumed.IsZero()
	before, known := r.nodes[node.UID]
	after := factsOf(node)
	after.Version, after.Changed = cluster.Version(node), one.seen
	// A silent kubelet's pressures are unknown, and have not been seen to end.
	if after.Ready == corev1.ConditionUnknown {
		after.Pressures = slices.Concat(before.Pressures, lo.Without(after.Pressures, before.Pressures...))
	}
	// A listed node is current whatever its version, which goes back when a cluster is restored.
	isOutdated := known && !one.node.listed && after.Version <= before.Version
	isUnchanged := known && before.sameState(after) && after.Version >= before.Version
	if isOutdated || isUnchanged || !one.node.listed && r.isRecorded(removalIdentity(node.UID)) {
		return nil
	}
	after.DeletedUnannounced = before.DeletedUnannounced || after.Deleting && !before.Deleting && announcedRemoval(node) == nil

	after.Expired = before.Expired || after.Deleting && !before.Deleting && one.node.expired
	r.pools[node.Name] = nodePool{name: node.Pool()}
	change := nodeChange{before, after, node, afterGap}
	var entries []Entry
	switch {
	case known:
		entries = change.entries()
	case one.node.added || r.isFromLastGap(after.Created):
		entries = []Entry{{Kind: NodeAdded, Node: node.Name, What: msgJoined}}
	}
	for _, entry := range entries {
		entry.Time, entry.AfterGap = one.seen, afterGap
		if entry.Kind == Uncordoned {
			entry.Cause = cmp.Or(entry.Cause, r.uncordonByRemover(change, one.seen))
		}
		if err := r.addOwnCause(ctx, &entry, before.Changed); err != nil {
			return err
		}
		r.record(entry)
	}
	r.nodes[node.UID] = after
	r.setNode(node.UID, &storedNode{after, node.Labels})
	return nil
}

func (r *recorder) removeMissingNodes(ctx context.Context, one observation) error {
	for _, uid := range slices.Sorted(maps.Keys(r.nodes)) {
		if one.present.Has(uid) {
			continue
		}
		stored, err := r.lastStored(ctx, uid)
		if err != nil {
			return err
		}
		one.removed = &nodeRemoval{NodeState: stored.asNode(uid)}
		if err := r.takeRemoval(ctx, one); err != nil {
			return err
		}
		if err := r.commitIfFull(ctx); err != nil {
			return err
		}
	}
	return nil
}
