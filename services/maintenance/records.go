package maintenance

import (
	"context"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const journalName = "maintenances"

func openRecords(ctx context.Context, scope *store.Scope) (*store.Journal[Maintenance, Node, *Maintenance], error) {
	return store.NewJournal(ctx, scope, store.JournalConfig[Maintenance, Node, *Maintenance]{
		Name:    journalName,
		Items:   func(m *Maintenance) *[]Node { return &m.Nodes },
		Heading: func(m *Maintenance) store.Heading { return store.Heading{State: string(m.State), Ended: m.Ended} },
		Digest:  func(m Maintenance) *Maintenance { return &m },
		Final:   (*Maintenance).Over,
		OnDelete: func(id string) []store.TxnOp {
			return []store.TxnOp{outputsIn(scope).DeleteRange(store.Prefix(id + "/"))}
		},
	})
}

func (s *Service) read(ctx context.Context, id string) (store.Entry[Maintenance], error) {
	record, err := s.records.Get(ctx, id)
	if err == nil && record.Revision == 0 {
		err = fault.New(fault.NotFound, "maintenance-not-found", "There is no maintenance %q. Finished ones are removed after a time.", phrase.Clip(id, 64))
	}
	return record, err
}

func (s *Service) known(id string) bool {
	_, found := s.records.Heading(id)
	return found
}

// Headings lists the stored maintenances that keep accepts, newest first.
func (s *Service) Headings(keep func(store.Heading) bool) []store.Heading {
	return s.records.Headings(keep)
}

// UnderWay returns the maintenances that have not ended, newest first. It makes no request. Don't change them.
func (s *Service) UnderWay() []*Maintenance {
	return s.records.Digests(func(m *Maintenance) bool { return !m.Over() })
}

// Recent returns a maintenance that has not been archived, or nil. It makes no request. Don't change it.
func (s *Service) Recent(id string) *Maintenance {
	m, _ := s.records.Digest(id)
	return m
}

// ByNode has, for each node, the ID of the maintenance that has yet to take it, or that has taken it out.
func (s *Service) ByNode() (planned, takenOut map[string]string) {
	planned, takenOut = map[string]string{}, map[string]string{}
	for _, m := range s.UnderWay() {
		for _, name := range m.Planned() {
			planned[name] = m.ID
		}
		for _, name := range m.TakenOut() {
			takenOut[name] = m.ID
		}
	}
	return planned, takenOut
}

// List reads a page of the maintenances, newest first, and returns how many there are in all.
func (s *Service) List(ctx context.Context, page store.Page) (list []*Maintenance, total int, err error) {
	all := s.records.Headings(func(store.Heading) bool { return true })
	for _, id := range page.IDs(all) {
		m, err := s.Get(ctx, id)
		if fault.Is(err, fault.NotFound) || store.IsDamaged(err) {
			continue
		}
		if err != nil {
			return nil, 0, err
		}
		list = append(list, m)
	}
	return list, len(all), nil
}

// Get reads one maintenance from the store, and never from memory: people and scripts work on a node because of this answer.
func (s *Service) Get(ctx context.Context, id string) (*Maintenance, error) {
	record, err := s.read(ctx, id)
	return &record.Value, err
}

// put returns the operations that store an edit of a maintenance, and its reservation if that has changed.
func (s *Service) put(stored store.Entry[Maintenance], m *Maintenance) []store.TxnOp {
	_, ops := s.records.Write(stored, *m)
	reservation := m.reservation(s.config.Interruption)
	if !reservation.Equal(stored.Value.reservation(s.config.Interruption)) {
		ops = append(ops, s.disruption.Renew(reservation))
	}
	return ops
}

// drainSummaries has the summaries of a maintenance's drains, by ID.
type drainSummaries map[string]*drain.Summary

// summariesOf also reads the drains that have been archived. It takes those from earlier if it can, since they no longer change.
func (s *Service) summariesOf(ctx context.Context, m *Maintenance, earlier drainSummaries) (drainSummaries, error) {
	summaries := drainSummaries{}
	var missing []string
	for _, id := range lo.FlatMap(m.Nodes, func(n Node, _ int) []string { return n.Drains }) {
		current, last := s.drains.RecentSummary(id), earlier[id]
		switch {
		case current != nil:
			summaries[id] = current
		case last != nil && last.State != drain.Running && !last.Following:
			summaries[id] = last
		default:
			missing = append(missing, id)
		}
	}
	archived, err := s.drains.Summaries(ctx, missing)
	for _, summary := range archived {
		summaries[summary.ID] = summary
	}
	return summaries, err
}

// DrainsOf reads the summaries of all of a maintenance's drains that are on record, by ID.
func (s *Service) DrainsOf(ctx context.Context, m *Maintenance) (map[string]*drain.Summary, error) {
	return s.summariesOf(ctx, m, nil)
}

func (s *Service) commit(ctx context.Context, ops ...store.TxnOp) error {
	revision, err := s.store.Commit(ctx, ops...)
	s.records.WaitFor(ctx, revision)
	return err
}

// commitWithEntries stores audit entries together with the change that they tell of.
func (s *Service) commitWithEntries(ctx context.Context, ops []store.TxnOp, entries []audit.Entry) error {
	for _, entry := range entries {
		ops = append(ops, s.operations.Audit.Put(entry))
	}
	if err := s.commit(ctx, ops...); err != nil {
		return err
	}
	for _, entry := range entries {
		s.operations.Audit.Announce(entry)
	}
	return nil
}

// Backfill returns the operations that store a maintenance which has ended. It is for a made-up past.
func (s *Service) Backfill(m Maintenance) []store.TxnOp { return s.records.Create(m.ID, m) }

// Retention removes the maintenances that ended longer ago than they are kept.
func (s *Service) Retention() controller.Controller {
	return controller.Retention("maintenance", s.records, s.config.Keep)
}

// Packing archives the maintenances that have ended. It is for the elected replica.
func (s *Service) Packing() controller.Controller {
	return controller.Packing("maintenance", s.records, store.PackAfter)
}
