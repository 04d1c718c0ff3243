package timeline

import (
	"context"
	"iter"
	"slices"
	"time"
)

// A deletion is written about two seconds after it is seen.
const removalWait = 4 * time.Second

// Lifetime is the part of the timeline that belongs to one of the nodes that have had a name.
type Lifetime struct {
	// From and Before bound the numbers of its entries. Before is 0 for the latest node.
	From, Before int64
	// PredecessorRemoved is when the node before it was deleted, or zero.
	PredecessorRemoved time.Time
	// Removal is the number of its nodeRemoved entry, or 0.
	Removal   int64
	removedAt time.Time
}

// lifetimeOf returns the lifetime of the node that had a name at a time. The zero time stands for the latest such node.
// What happens to a node's pods after its deletion still belongs to it.
func (s *Service) lifetimeOf(name string, at time.Time) (lifetime Lifetime) {
	turns := slices.Collect(s.index().matches(s.kept(Query{Node: name, Kinds: []Kind{NodeAdded, NodeRemoved}})))
	for _, turn := range slices.Backward(turns) {
		switch {
		case turn.kind() == NodeRemoved:
			lifetime.Removal, lifetime.removedAt = turn.number, turn.time()
		case !at.IsZero() && turn.time().After(at):
			lifetime.Before = turn.number
			return lifetime
		default:
			lifetime = Lifetime{From: turn.number, PredecessorRemoved: lifetime.removedAt}
		}
	}
	return lifetime
}

// PresentLifetime returns the lifetime of a node which exists, also before its joining has been written.
func (s *Service) PresentLifetime(name string) Lifetime {
	lifetime := s.lifetimeOf(name, time.Time{})
	if lifetime.Removal != 0 {
		return Lifetime{From: lifetime.Removal + 1, PredecessorRemoved: lifetime.removedAt}
	}
	return lifetime
}

// DeletedNode reads the node that had a name at a time, or with the zero time the last that had it. It is nil unless that one's deletion is on record.
func (s *Service) DeletedNode(ctx context.Context, name string, at time.Time) (*DeletedNode, Lifetime, error) {
	if err := s.awaitIndex(ctx); err != nil {
		return nil, Lifetime{}, err
	}
	if at.IsZero() && s.observer.hasSeenRemoval(name) && s.from.Model.Node(name) == nil {
		waiting, cancel := context.WithTimeout(ctx, removalWait)
		defer cancel()
		s.Changes().Await(waiting, func() bool { return s.lifetimeOf(name, at).Removal != 0 })
	}
	lifetime := s.lifetimeOf(name, at)
	if lifetime.Removal == 0 {
		return nil, lifetime, nil
	}
	record, err := s.records.deleted.Get(ctx, numberKey(lifetime.Removal))
	if err != nil || record.Revision == 0 {
		return nil, lifetime, err
	}
	return &record.Value, lifetime, nil
}

// Removal is the deletion of a node.
type Removal struct {
	Node string
	Time time.Time
}

// Removals yields those that are on record, newest first. It reads nothing from the store.
func (s *Service) Removals() iter.Seq[Removal] {
	since := s.kept(Query{}).Since
	return func(yield func(Removal) bool) {
		for _, segment := range s.index() {
			for _, removal := range slices.Backward(segment.removals) {
				if removal.Time.Before(since) || !yield(removal) {
					return
				}
			}
		}
	}
}

func (o *observer) hasSeenRemoval(name string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	isIt := func(one observation) bool { return one.removed != nil && one.removed.Name == name }
	return slices.ContainsFunc(o.pending, isIt) || slices.ContainsFunc(o.settled, isIt)
}
