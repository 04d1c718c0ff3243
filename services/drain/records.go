package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	journalName   = "drains"
	summariesName = "drain-summaries"
)

// eventsPerRecord bounds how many events of an archived drain are stored together.
const eventsPerRecord = 500

func (s *Service) openRecords(ctx context.Context) (err error) {
	s.events = store.NewCollection[[]Event](s.store, "drain-events", 1)
	s.archivedSummaries = store.NewCollection[*Summary](s.store, summariesName, 1)
	s.archivedMoves = newMovesMirror(s.store)
	s.drains, err = store.NewJournal(ctx, s.store, store.JournalConfig[Drain, Pod, *Summary]{
		Name:  journalName,
		Items: func(d *Drain) *[]Pod { return &d.Pods },
		Heading: func(d *Drain) store.Heading {
			return store.Heading{Subject: d.Node, State: string(d.State), Ended: d.Ended}
		},
		Digest: Drain.Summary,
		Final:  func(d *Drain) bool { return d.State != Running && !d.Following },
		OnArchive: func(ctx context.Context, d *Drain) ([]store.TxnOp, error) {
			return []store.TxnOp{s.archivedSummaries.Put(d.ID, d.Summary())}, s.joinEvents(ctx, d.ID)
		},
		OnDelete: func(id string) []store.TxnOp {
			return []store.TxnOp{s.archivedSummaries.Delete(id), s.events.DeleteRange(store.Prefix(id + "/"))}
		},
	})
	s.store.TrimWhenFull(s.drains)
	return err
}

// putEvents stores a batch of events as one record, under the number of its last, because etcd takes 128 writes a commit.
func (s *Service) putEvents(id string, events []Event) store.TxnOp {
	return s.events.Put(eventKey(id, events[len(events)-1].Seq), events)
}

func eventKey(id string, seq int64) string { return fmt.Sprintf("%s/%012d", id, seq) }

// joinEvents rewrites a drain's many small batches of events as a few large ones, which compress well.
func (s *Service) joinEvents(ctx context.Context, id string) error {
	var batches []store.Record[[]Event]
	var events []Event
	write := func() (err error) {
		if len(batches) > 1 {
			first, last := batches[0], batches[len(batches)-1]
			_, err = s.store.Commit(ctx, s.events.Unchanged(first.Key, first.Revision), s.events.Unchanged(last.Key, last.Revision),
				s.events.DeleteRange(store.Range{From: first.Key, To: last.Key}), s.events.Put(last.Key, events))
		}
		batches, events = nil, nil
		return err
	}
	err := s.events.Scan(ctx, store.Prefix(id+"/"), func(batch store.Record[[]Event], damage error) error {
		if damage != nil {
			return write()
		}
		if len(events)+len(batch.Value) > eventsPerRecord {
			if err := write(); err != nil {
				return err
			}
		}
		batches, events = append(batches, batch), append(events, batch.Value...)
		return nil
	})
	if err != nil {
		return err
	}
	return write()
}

func (s *Service) read(ctx context.Context, id string) (store.Entry[Drain], error) {
	record, err := s.drains.Get(ctx, id)
	if err == nil && record.Revision == 0 {
		err = noSuchDrain(id)
	}
	return record, err
}

func noSuchDrain(id string) error {
	return fault.New(fault.NotFound, "drain-not-found", "There is no drain %q. Finished drains are removed after a time; see the list of drains.", phrase.Clip(id, 64))
}

// erase removes a drain and its events.
func (s *Service) erase(ctx context.Context, id string) error {
	revision, err := s.store.Commit(ctx, s.drains.Delete(id)...)
	s.drains.WaitFor(ctx, revision)
	return err
}

// Headings lists the stored drains that keep accepts, newest first. A heading's Subject is the node.
func (s *Service) Headings(keep func(store.Heading) bool) []store.Heading {
	return s.drains.Headings(keep)
}

// RecentSummary returns the summary of a drain that runs or has just ended, and else nil. It makes no request.
func (s *Service) RecentSummary(id string) *Summary {
	summary, _ := s.drains.Digest(id)
	return summary
}

// Summaries returns the summaries of drains in the order asked for, without those that are gone.
// It reads the archived ones from the store. If that fails, it still returns the others.
func (s *Service) Summaries(ctx context.Context, ids []string) ([]*Summary, error) {
	summaries := make([]*Summary, len(ids))
	var archived []string
	for i, id := range ids {
		if summaries[i] = s.RecentSummary(id); summaries[i] == nil {
			archived = append(archived, id)
		}
	}
	stored, err := s.archivedSummaries.GetAll(ctx, archived)
	for i, id := range ids {
		summaries[i] = cmp.Or(summaries[i], stored[id])
	}
	return slices.DeleteFunc(summaries, func(summary *Summary) bool { return summary == nil }), err
}

// Retention removes the drains that ended longer ago than they are kept.
func (s *Service) Retention() controller.Controller {
	return controller.Retention("drain", s.drains, s.config.Keep)
}

// Packing archives the drains that have ended. It is for the elected replica.
func (s *Service) Packing() controller.Controller {
	return controller.Packing("drain", s.drains, store.PackAfter)
}
