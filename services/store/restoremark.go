package store

import (
	"context"
	"time"
)

const markKey = "mark"

// restoreMarks has one record from the end of a restore until the first start after it. The value is the restore's time.
func restoreMarks(s *Scope, clusterPrefix string) Collection[time.Time] {
	return NewCollection[time.Time](s, clusterPrefix+"restored", 1)
}

// AfterRestore calls prepare if this is the first start since the scope was restored. Its commits must
// include the condition, which fails once another replica has done the same, and people may have changed things since.
func (s *Scope) AfterRestore(ctx context.Context, prepare func(condition TxnOp) error) error {
	return s.whileMarked(ctx, restoreMarks(s, ""), prepare)
}

// whileMarked calls prepare if there is a mark, and removes the mark once prepare has succeeded.
func (s *Scope) whileMarked(ctx context.Context, marks Collection[time.Time], prepare func(condition TxnOp) error) error {
	return Retry(ctx, func() error {
		mark, err := marks.Get(ctx, markKey)
		if err != nil || mark.Revision == 0 {
			return err
		}
		if err := prepare(marks.Unchanged(markKey, mark.Revision)); err != nil {
			return err
		}
		_, err = s.Commit(ctx, marks.Delete(markKey))
		return err
	})
}

// EditAll rewrites each record that edit reports to have changed, under a condition.
func (c Collection[T]) EditAll(ctx context.Context, condition TxnOp, edit func(*T) bool) error {
	return c.Scan(ctx, Range{}, func(record Record[T], damage error) error {
		if damage != nil || !edit(&record.Value) {
			return nil //nolint:nilerr // The store reports a damaged record, and nothing acts on one.
		}
		_, err := c.scope.Commit(ctx, condition, c.Unchanged(record.Key, record.Revision), c.Put(record.Key, record.Value))
		return err
	})
}
