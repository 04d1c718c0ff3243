package query

import (
	"context"
	"slices"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/planning/cache"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/timeline"
)

// Stream calls send for each message. It returns nil once there will be no more, and else when ctx ends or send fails.
type Stream[T any] func(ctx context.Context, send func(T) error) error

// whileStoreAnswers fails a stream of stored records when the store is lost. Its silence would read as "nothing has happened".
func whileStoreAnswers[T any](scope *store.Scope, stream Stream[T]) Stream[T] {
	return func(ctx context.Context, send func(T) error) error {
		ctx, cancel := scope.UntilDown(ctx)
		defer cancel()
		err := stream(ctx, send)
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
}

// Changes streams an empty tag at once, and then the tag of each edition in which the named node has changed, or with no name anything.
func (s *Service) Changes(_ access.Caller, node string) Stream[string] {
	return s.changesTo(nodeSet{name: node})
}

// changesTo announces no change to another node.
func (s *Service) changesTo(followed nodeSet) Stream[string] {
	return func(ctx context.Context, send func(tag string) error) error {
		if followed.isAll() {
			return s.from.Editions.Follow(ctx, func(int64) bool { return true }, send)
		}
		last := s.fingerprintOf(followed)
		return s.from.Editions.Follow(ctx, func(edition int64) bool {
			// A page about a quiet node doesn't refresh, and is still being viewed.
			if s.from.Model.Node(followed.name) != nil {
				s.from.Drainable.Viewed(followed.name)
			}
			current, err := s.fingerprints.Get(ctx, fingerprintKey{edition, followed}, func(context.Context) (*fingerprint, error) {
				return s.fingerprintOf(followed), nil
			})
			if err != nil || current.equal(last) {
				return false
			}
			last = current
			return true
		}, send)
	}
}

// Revision identifies the answers that a caller gets now. Requests with equal Revisions may share a rendering.
type Revision struct {
	edition int64
	grants  access.Grants
}

// Revision reports false unless the tag came from this server's Changes: another replica's edition says nothing about this one's.
func (s *Service) Revision(caller access.Caller, tag string) (Revision, bool) {
	if !s.from.Editions.Issued(tag) {
		return Revision{}, false
	}
	return Revision{edition: s.from.Editions.Current(), grants: s.policy.Grants(caller)}, true
}

// fingerprint is enough to tell whether a page of some nodes would differ. All of it is immutable, so pointers are compared.
type fingerprint struct {
	synced, stale bool
	store         store.Health
	freezes       freeze.Override
	waitingRuns   []string
	readings      *usage.Readings
	nodes         []nodeFingerprint
	// lastEntry and lastEvent are about the one node that is followed.
	lastEntry     timeline.Version
	lastEvent     uint64
	eventsLoading bool
}

type nodeFingerprint struct {
	node         *cluster.Node
	drain        *drain.Summary
	drainability cache.Drainability
	disks        usage.Disks
}

// fingerprintKey lets all who follow the same nodes share one fingerprint for each edition.
type fingerprintKey struct {
	edition int64
	nodes   nodeSet
}

func (s *Service) fingerprintOf(followed nodeSet) *fingerprint {
	freshness := s.from.Model.Freshness()
	// A narrowed value is a new one each time, and so would always differ.
	join := s.newJoin(access.Scope{})
	f := &fingerprint{synced: freshness.Synced, stale: freshness.Stale, store: s.from.Store.Health(), readings: join.readings}
	f.freezes, f.waitingRuns = s.from.Freezes.InForce().IDs(), s.waitingRunIDs()
	if followed.name != "" {
		f.lastEntry, f.lastEvent = s.from.Timeline.Latest(followed.name), s.from.Model.LatestNodeEvent(followed.name)
		f.eventsLoading = s.from.Model.IsLoading(cluster.NodeEvents)
	}
	for _, node := range followed.in(s.from.Model) {
		row := join.lazy(node)
		f.nodes = append(f.nodes, nodeFingerprint{node, row.drain(), row.drainability(), row.disks()})
	}
	return f
}

func (f *fingerprint) equal(other *fingerprint) bool {
	return f.synced == other.synced && f.stale == other.stale && f.store == other.store && f.readings == other.readings && slices.Equal(f.freezes, other.freezes) &&
		slices.Equal(f.waitingRuns, other.waitingRuns) &&
		f.lastEntry == other.lastEntry && f.lastEvent == other.lastEvent && f.eventsLoading == other.eventsLoading && slices.Equal(f.nodes, other.nodes)
}
