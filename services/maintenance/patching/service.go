package patching

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	// Keep is how long a turn is kept.
	Keep = 2 * 366 * 24 * time.Hour
	// One commit takes 128 writes.
	turnsPerCommit = 100
)

// Service records and reads turns.
type Service struct {
	store        *store.Scope
	model        *cluster.Model
	maintenances *maintenance.Service

	turns store.Collection[Turn]
	// recorded has the ID of each maintenance whose turns are all stored, for as long as the maintenance is kept.
	recorded       store.Collection[string]
	recordedMirror *store.Mirror[string, string]
}

// New returns the service. Run follows the store, and Controller records the turns.
func New(ctx context.Context, scope *store.Scope, model *cluster.Model, maintenances *maintenance.Service) (_ *Service, err error) {
	s := &Service{
		store: scope, model: model, maintenances: maintenances,
		turns:    store.NewCollection[Turn](scope, "turns", 1),
		recorded: store.NewCollection[string](scope, "turns-recorded", 1),
	}
	scope.TrimWhenFull(history{s})
	s.recordedMirror, err = store.NewMirror(ctx, s.recorded, store.Whole)
	return s, err
}

// Run follows the store until ctx ends.
func (s *Service) Run(ctx context.Context) { s.recordedMirror.Run(ctx) }

// Put is the operation that stores a turn.
func (s *Service) Put(turn Turn) store.TxnOp { return s.turns.Put(turn.key(), turn) }

// PutAll returns the operations that store all of a maintenance's turns.
func (s *Service) PutAll(id string, turns []Turn) []store.TxnOp {
	return append(lo.Map(turns, func(turn Turn, _ int) store.TxnOp { return s.Put(turn) }), s.recorded.Put(id, id))
}

func (s *Service) isRecorded(id string) bool {
	_, found := s.recordedMirror.Get(id)
	return found
}

// Controller stores the turns of each maintenance that has ended, also under an earlier release. It is for the elected replica.
func (s *Service) Controller() controller.Controller {
	return controller.Controller{
		Name: "patching", Watch: []*background.Signal{s.maintenances.Changes(), s.recordedMirror.Changes()}, Debounce: time.Second, Resync: time.Minute, Workers: 1,
		NewReconciler: controller.Stateless(s.record),
		Keys: func() []string {
			if !s.model.Freshness().Synced {
				return nil
			}
			ended := lo.Map(s.maintenances.Headings(func(h store.Heading) bool { return !h.Ended.IsZero() }), func(h store.Heading, _ int) string { return h.ID })
			unrecorded, gone := lo.Difference(ended, s.recordedMirror.All())
			return append(unrecorded, gone...)
		},
	}
}

func (s *Service) record(ctx context.Context, work *controller.Work, id string) (time.Duration, error) {
	turns, err := s.deriveTurns(ctx, id)
	if fault.Is(err, fault.NotFound) {
		_, err = s.store.Commit(ctx, work.Term.Fence(), s.recorded.Delete(id))
		return 0, err
	}
	if err != nil && !store.IsDamaged(err) || s.isRecorded(id) {
		return 0, err
	}
	for batch := range slices.Chunk(s.PutAll(id, turns), turnsPerCommit) {
		if _, err := s.store.CommitBatch(ctx, append(batch, work.Term.Fence())...); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

func (s *Service) deriveTurns(ctx context.Context, id string) ([]Turn, error) {
	m, err := s.maintenances.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	drains, err := s.maintenances.DrainsOf(ctx, m)
	return turnsOf(m, drains, s.model), err
}

// Between returns the turns from since up to until, the latest first. A zero until has no end. Those of maintenances that are under way are among them.
func (s *Service) Between(ctx context.Context, since, until time.Time) (turns []Turn, err error) {
	derived := sets.New[string]()
	for _, heading := range s.maintenances.Headings(func(h store.Heading) bool { return !s.isRecorded(h.ID) }) {
		more, err := s.deriveTurns(ctx, heading.ID)
		if err != nil && !fault.Is(err, fault.NotFound) && !store.IsDamaged(err) {
			return nil, err
		}
		turns = append(turns, more...)
		derived.Insert(heading.ID)
	}
	keys := store.Range{From: store.IDFloor(since)}
	if !until.IsZero() {
		keys.To = store.IDFloor(until.Add(time.Millisecond))
	}
	err = s.turns.Scan(ctx, keys, func(record store.Record[Turn], damage error) error {
		if damage == nil && !derived.Has(record.Value.Maintenance) {
			turns = append(turns, record.Value)
		}
		return nil
	})
	turns = slices.DeleteFunc(turns, func(t Turn) bool { return t.At.Before(since) || !until.IsZero() && !t.At.Before(until) })
	slices.SortStableFunc(turns, func(a, b Turn) int { return b.At.Compare(a.At) })
	return turns, err
}

// Retention removes the turns that are older than Keep.
func (s *Service) Retention() controller.Controller {
	return controller.Retention("patching", history{s}, Keep)
}

type history struct{ *Service }

// Pack does nothing: a turn is small.
func (history) Pack(context.Context, time.Time) error { return nil }

func (h history) Ends(ctx context.Context) (ends []time.Time, err error) {
	err = h.turns.ScanKeys(ctx, store.Range{}, turnsPerCommit, func(keys []string) error {
		ends = append(ends, store.TimeOf(keys[len(keys)-1]))
		return nil
	})
	return ends, err
}

func (h history) RemoveBefore(ctx context.Context, cutoff time.Time) error {
	return h.turns.ScanKeys(ctx, store.Range{To: store.IDFloor(cutoff)}, turnsPerCommit, func(keys []string) error {
		_, err := h.store.CommitBatch(ctx, h.turns.DeleteRange(store.Through(keys[0], keys[len(keys)-1])))
		return err
	})
}
