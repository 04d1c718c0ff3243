package timeline

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/store"
)

const (
	// A drain stores that an eviction was accepted a moment after the watch shows it.
	drainConfirmsWithin = 5 * time.Second
	// A change follows its audit entry within this long.
	changeFollowsWithin = 10 * time.Second
)

// removalByDrain returns the entry for a pod that one of Nodeyard's drains has removed. It is undecided while a drain may yet say so.
func (s Sources) removalByDrain(d *departure, seen time.Time) (entry *Entry, undecided bool) {
	if d.node == nil || !d.deleted {
		return nil, false
	}
	for _, hold := range d.node.Holds {
		summary := s.Drains.RecentSummary(hold.ID)
		if summary == nil || summary.State != drain.Running && summary.Ended.Before(seen.Add(-drainConfirmsWithin)) {
			continue
		}
		at := slices.IndexFunc(summary.Moved, func(m drain.MovedPod) bool {
			return m.Pod == d.pod.Name && strings.HasPrefix(m.Workload, d.pod.Namespace+"/")
		})
		if at >= 0 && summary.Moved[at].Evicted {
			return new(entryOfDrainedPod(d, summary)), false
		}
		undecided = undecided || at >= 0 && summary.State == drain.Running
	}
	return nil, undecided
}

func entryOfDrainedPod(d *departure, summary *drain.Summary) Entry {
	entry := entryAbout(d.pod, Evicted, msgEvictedByDrain)
	if d.pod.Disruption() == nil {
		entry.Kind, entry.What = Deleted, msgDeletedByDrain
	}
	entry.Cause = &Cause{By: byNodeyard, Evidence: msgDrainRecorded.With(phrase.Person(summary.By))}
	entry.Drain, entry.Maintenance = summary.ID, maintenanceHolding(d.node)
	return entry
}

// workEntries returns the starts and ends of drains and maintenances that have not been recorded, oldest first.
func (r *recorder) workEntries(ctx context.Context, until time.Time) (entries []Entry, err error) {
	since := later(r.head.Began, r.head.completeUntil().Add(-evidenceMargin))
	isDue := func(kind Kind, id string, at time.Time) bool {
		return at.After(since) && !at.After(until) && !r.isRecorded(identify(string(kind), id))
	}
	due := func(started, ended Kind) func(store.Heading) bool {
		floor := store.IDFloor(since)
		return func(h store.Heading) bool {
			return h.ID >= floor && isDue(started, h.ID, store.TimeOf(h.ID)) || isDue(ended, h.ID, h.Ended)
		}
	}
	drains, err := r.Drains.Summaries(ctx, store.IDs(r.Drains.Headings(due(DrainStarted, DrainEnded))))
	if err != nil {
		return nil, err
	}
	for _, d := range drains {
		entries = append(entries, entriesOfDrain(d)...)
	}
	for _, heading := range r.Maintenances.Headings(due(MaintenanceStarted, MaintenanceEnded)) {
		m, err := r.maintenance(ctx, heading.ID)
		if err != nil {
			return nil, err
		}
		if m != nil {
			entries = append(entries, entriesOfMaintenance(m)...)
		}
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return !isDue(e.Kind, e.Drain+e.Maintenance, e.Time) })
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	return entries, nil
}

// maintenance is nil for one that the store lacks or can't read.
func (r *recorder) maintenance(ctx context.Context, id string) (*maintenance.Maintenance, error) {
	m, err := r.Maintenances.Get(ctx, id)
	if fault.Is(err, fault.NotFound) || store.IsDamaged(err) {
		return nil, nil
	}
	return m, err
}

func startedBy(name, reason string) *Cause {
	return &Cause{By: byNodeyard, Evidence: phrase.Join(msgStartedBy.With(phrase.Person(name)), reasonGiven(reason))}
}

func entriesOfDrain(d *drain.Summary) []Entry {
	entry := func(kind Kind, at time.Time, what phrase.Message) Entry {
		return Entry{Time: at, Kind: kind, Node: d.Node, What: what, Cause: startedBy(d.By, d.Reason), Drain: d.ID, Identity: identify(string(kind), d.ID)}
	}
	return []Entry{
		entry(DrainStarted, d.Started, msgDrainStarted),
		entry(DrainEnded, d.Ended, endOfDrain(d)),
	}
}

func endOfDrain(d *drain.Summary) phrase.Message {
	switch {
	case d.State == drain.Succeeded && d.Partial:
		return msgPartlyDrained
	case d.State == drain.Succeeded:
		return msgDrained
	case d.State == drain.Cancelled:
		return msgDrainCancelled
	}
	return msgDrainFailed
}

func entriesOfMaintenance(m *maintenance.Maintenance) []Entry {
	entry := func(kind Kind, at time.Time, what phrase.Message) Entry {
		return Entry{Time: at, Kind: kind, What: what, Cause: startedBy(m.By, m.Reason), Maintenance: m.ID, Identity: identify(string(kind), m.ID)}
	}
	size := phrase.Number(len(m.Nodes))
	return []Entry{
		entry(MaintenanceStarted, m.Started, msgMaintenanceStarted.With(size)),
		entry(MaintenanceEnded, m.Ended, lo.Ternary(m.State == maintenance.Cancelled, msgMaintenanceCancelled, msgMaintenanceEnded).With(size)),
	}
}

// addOwnCause names Nodeyard where its records show that it has made a change. No audit entry before notBefore counts.
func (r *recorder) addOwnCause(ctx context.Context, entry *Entry, notBefore time.Time) error {
	switch {
	case entry.AfterGap:
		return nil
	case entry.Kind == Uncordoned:
		return r.addAuditedCause(ctx, entry, notBefore, func(e audit.Entry) bool { return e.Action == "uncordon" })
	case entry.Kind == Evicted && entry.Cause.By != byNodeyard:
		detail := drain.EvictionDetail(entry.Namespace, entry.Pod)
		return r.addAuditedCause(ctx, entry, notBefore, func(e audit.Entry) bool { return e.Action == "evict" && e.Detail == detail })
	case entry.Kind == NodeRemoved && entry.Maintenance != "":
		m, err := r.maintenance(ctx, entry.Maintenance)
		if m != nil && m.HasDeleted(entry.Node) {
			entry.Cause = &Cause{By: byNodeyard, Evidence: msgReplaced.With(phrase.Person(m.By))}
		}
		return err
	case (entry.Kind == Rebooted || entry.Kind == Upgraded) && entry.Cause == nil && entry.Maintenance != "":
		m, err := r.maintenance(ctx, entry.Maintenance)
		if m != nil && m.HasRunActionOn(entry.Node) {
			entry.Cause = &Cause{By: byNodeyard, Evidence: msgRanAction.With(phrase.Text(m.Action))}
		}
		return err
	}
	return nil
}

func (r *recorder) addAuditedCause(ctx context.Context, entry *Entry, notBefore time.Time, matches func(audit.Entry) bool) (err error) {
	earliest := entry.Time.Add(-changeFollowsWithin)
	// One read serves a whole pass, whose entries come in order.
	if !r.hasReadAudit {
		if r.recentAudit, err = r.Audit(ctx, earliest); err != nil {
			return err
		}
		r.hasReadAudit = true
	}
	for _, e := range r.recentAudit {
		inTime := e.Time.After(later(earliest, notBefore)) && !e.Time.After(entry.Time.Add(settleFor))
		if inTime && e.Target == entry.Node && e.Outcome == audit.Succeeded && matches(e) {
			entry.Cause = &Cause{By: byNodeyard, Evidence: msgAudited, Actor: e.Actor}
			return nil
		}
	}
	return nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
