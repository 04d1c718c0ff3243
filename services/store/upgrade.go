package store

import (
	"context"
	"slices"
	"time"
)

// upgradeMarks has one record from the first start on a store of an older format until its records have been migrated.
func upgradeMarks(s *Scope) Collection[time.Time] {
	return NewCollection[time.Time](s, "upgraded", 1)
}

// AfterUpgrade calls migrate if the scope had an older format, and at each start until migrate has succeeded.
func (s *Scope) AfterUpgrade(ctx context.Context, migrate func() error) error {
	return s.whileMarked(ctx, upgradeMarks(s), func(TxnOp) error { return migrate() })
}

// Migration turns the records of a journal that an earlier release left under way into the present form.
// Old is that release's record, with a list of I. Records of ended work stay as they are.
type Migration[Old, I, New any] struct {
	Journal  string
	Items    func(*Old) *[]I
	UnderWay func(*Old) bool
	// Upgrade returns the record in its present form, and what to write together with it.
	Upgrade func(Old) (New, []TxnOp)
}

// EachOld visits the records that are still to be migrated. It leaves out damaged ones, which the store reports.
func (m Migration[Old, I, New]) EachOld(ctx context.Context, s *Scope, visit func(Entry[Old]) error) error {
	journal := m.oldJournal(s)
	return journal.records.ScanKeys(ctx, Range{}, 1, func(keys []string) error {
		entry, err := journal.Get(ctx, keys[0])
		switch {
		case IsDamaged(err):
			return nil
		case err != nil:
			return err
		case entry.Revision == 0 || entry.archived || entry.format == journalFormat || !m.UnderWay(&entry.Value):
			return nil
		}
		return visit(entry)
	})
}

// Run rewrites each of them whole, which also gives it the present format. So no record is migrated twice.
func (m Migration[Old, I, New]) Run(ctx context.Context, s *Scope) error {
	journal, records := m.oldJournal(s), NewCollection[New](s, m.Journal, journalFormat)
	return m.EachOld(ctx, s, func(entry Entry[Old]) error {
		value, beside := m.Upgrade(entry.Value)
		rewrite := []TxnOp{journal.steps.DeleteRange(Prefix(entry.Key + stepSuffix)), records.Put(entry.Key, value)}
		_, err := s.Commit(ctx, slices.Concat(journal.unchanged(entry), rewrite, beside)...)
		return err
	})
}

func (m Migration[Old, I, New]) oldJournal(s *Scope) *Journal[Old, I, struct{}] {
	return journalIn(s, JournalConfig[Old, I, struct{}]{Name: m.Journal, Items: m.Items, Final: func(old *Old) bool { return !m.UnderWay(old) }})
}
