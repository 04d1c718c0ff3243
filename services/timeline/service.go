package timeline

import (
	"context"
	"iter"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/store"
)

const (
	settleEvery = 250 * time.Millisecond
	writeEvery  = time.Second
	retryAfter  = 3 * time.Second
	// replayFor is how long a replica keeps what another has written by its own account. It allows for clocks that differ.
	replayFor = time.Minute
	indexWait = 3 * time.Second
	// lastPassWait bounds how long the last entries hold up a shutdown.
	lastPassWait = 2 * time.Second
)

// Config holds the settings of the timeline.
type Config struct {
	Keep     time.Duration      `name:"keep-timeline" group:"Store" default:"336h" help:"How long the timeline's entries are kept (14 days). 0 records none."`
	MaxBytes store.Size         `name:"timeline-size" group:"Store" default:"256" help:"MiB of the store that the timeline may take."`
	Clock    clock.PassiveClock `kong:"-"`
}

// Check refuses bad settings.
func (c Config) Check() error {
	if c.Keep < 0 || c.MaxBytes < 1<<20 {
		return fault.BadFlag("--keep-timeline must not be negative, and --timeline-size must be at least 1 MiB.")
	}
	return nil
}

// Sources are what the timeline observes.
type Sources struct {
	Model  *cluster.Model
	Drains interface {
		Headings(keep func(store.Heading) bool) []store.Heading
		RecentSummary(id string) *drain.Summary
		Summaries(ctx context.Context, ids []string) ([]*drain.Summary, error)
	}
	Maintenances interface {
		Headings(keep func(store.Heading) bool) []store.Heading
		Get(ctx context.Context, id string) (*maintenance.Maintenance, error)
	}
	Audit   func(ctx context.Context, since time.Time) ([]audit.Entry, error)
	History func(node string, end time.Time) usage.History
}

// Service is one cluster's timeline.
type Service struct {
	config      Config
	from        Sources
	records     records
	observer    *observer
	heads       *store.Mirror[head, head]
	segments    *store.Mirror[segment, *indexedSegment]
	cache       *lru.Cache
	disruptions *prometheus.CounterVec

	// mu guards the list of segments as of a revision of their mirror.
	mu              sync.Mutex
	indexed         index
	indexedRevision int64
}

// New returns the service. Call it before the model is followed. It reads nothing, since a long timeline would hold up the start.
func New(config Config, scope *store.Scope, from Sources) *Service {
	s := &Service{
		config: config, from: from, records: openRecords(scope.Part("timeline")), observer: &observer{Sources: from, clock: config.Clock},
		cache: lru.New(cachedEntries), disruptions: newDisruptionCounter(),
	}
	s.heads = store.NewLazyMirror(s.records.heads, func(h head, _ int) head { return h })
	s.segments = store.NewLazyMirror(s.records.segments, indexSegment)
	scope.TrimWhenFull(history{s})
	if s.IsRecording() {
		from.Model.OnChange(s.observer.observeChange)
		from.Model.OnWatchState(s.observer.observeWatch)
	}
	return s
}

// IsRecording is false if the timeline is switched off.
func (s *Service) IsRecording() bool { return s.config.Keep > 0 }

// Changes signals each change to the entries.
func (s *Service) Changes() *background.Signal { return s.segments.Changes() }

// WatchedUntil is up to when the stored entries are complete. It is zero before the first write.
func (s *Service) WatchedUntil() time.Time {
	stored, _ := s.heads.Get(headKey)
	return stored.WatchedUntil
}

func (s *Service) index() index {
	s.mu.Lock()
	defer s.mu.Unlock()
	if revision := s.segments.Revision(); revision != s.indexedRevision {
		s.indexed, s.indexedRevision = s.segments.All(), revision
	}
	return s.indexed
}

func (s *Service) isIndexed() bool { return s.segments.Revision() > 0 }

func (s *Service) awaitIndex(ctx context.Context) error {
	if s.isIndexed() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, indexWait)
	defer cancel()
	if !s.Changes().Await(ctx, s.isIndexed) {
		return fault.New(fault.Unavailable, "timeline-loading", "Nodeyard is still reading its timeline. Try again in a moment.")
	}
	return nil
}

// Run follows the timeline until ctx ends, and writes it while this replica is elected to. A read-only server takes part too.
func (s *Service) Run(ctx context.Context) {
	settle := background.Every(settleEvery, func(context.Context) { s.settle() })
	background.All(ctx, s.heads.Run, s.segments.Run, settle, s.runForElection)
}

func (s *Service) settle() { s.observer.settle(s.WatchedUntil()) }

func (s *Service) runForElection(ctx context.Context) {
	if !s.IsRecording() || !s.Changes().Await(ctx, s.isIndexed) {
		return
	}
	isFit := func() bool { return s.from.Model.Freshness().Current() }
	s.records.scope.Lead(ctx, isFit, func(ctx context.Context, term *store.Term) {
		var lastCause string
		for {
			// A store that stays down or full is reported once.
			if err := s.write(ctx, term.Fence()); ctx.Err() == nil && err.Error() != lastCause {
				lastCause = err.Error()
				slog.Warn("the timeline could not be written, and will be tried again", "cause", err)
			}
			if !background.Sleep(ctx, retryAfter) {
				return
			}
		}
	})
}

// write records until something fails or ctx ends. It trims first, which also works in a store that is full.
func (s *Service) write(ctx context.Context, fence store.TxnOp) error {
	r, err := s.newRecorder(ctx, fence)
	for err == nil {
		if err = s.writeOnce(ctx, r); err == nil && !background.Sleep(ctx, writeEvery) {
			s.writeLast(ctx, r)
			return ctx.Err()
		}
	}
	return err
}

func (s *Service) writeOnce(ctx context.Context, r *recorder) error {
	emptied, err := s.trim(ctx)
	if err != nil {
		return err
	}
	if emptied {
		r.tail = nil
	}
	return r.pass(ctx, false)
}

// writeLast stores how far the cluster was watched, so that the gap begins no earlier than it has to.
func (s *Service) writeLast(ctx context.Context, r *recorder) {
	if s.records.scope.Down() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastPassWait)
	defer cancel()
	s.settle()
	_ = r.pass(ctx, true) // What is not stored falls into the gap.
}

// Backfill stores entries of the past, oldest first, in a timeline that is empty and not yet run. It is for the demo and the benchmark.
// The node is nil but for a nodeRemoved entry.
func (s *Service) Backfill(ctx context.Context, entries iter.Seq2[Entry, *DeletedNode]) error {
	b, err := s.newBatch(ctx, store.TxnOp{})
	if err != nil {
		return err
	}
	for entry, node := range entries {
		if number := b.add(entry).Number; node != nil {
			b.putDeletedNode(number, *node)
		}
		if err := b.commitIfFull(ctx); err != nil {
			return err
		}
	}
	return b.commit(ctx)
}
