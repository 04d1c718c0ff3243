package store

import (
	"context"
	"errors"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
)

// ErrConflict means that a commit's conditions didn't hold, and nothing was written.
var ErrConflict = fault.New(fault.Conflict, "conflict", "Someone else changed this at the same time. Reload and try again.")

// TxnOp is a write or a condition of a commit. The zero TxnOp does nothing.
type TxnOp struct {
	write     *clientv3.Op
	condition *clientv3.Cmp
	err       error
}

// Size is how many bytes the operation stores.
func (op TxnOp) Size() int {
	if op.write == nil {
		return 0
	}
	return len(op.write.KeyBytes()) + len(op.write.ValueBytes())
}

// Commit makes all the writes if all the conditions hold, and returns the new
// revision. After an Unavailable error the writes may or may not have been made.
func (s *Scope) Commit(ctx context.Context, ops ...TxnOp) (int64, error) {
	var conditions []clientv3.Cmp
	var writes []clientv3.Op
	for _, op := range ops {
		switch {
		case op.err != nil:
			return 0, op.err
		case op.condition != nil:
			conditions = append(conditions, *op.condition)
		case op.write != nil:
			writes = append(writes, *op.write)
		}
	}
	// Deleting is how room is made.
	if slices.ContainsFunc(writes, clientv3.Op.IsPut) {
		if err := s.store.checkSpace(); err != nil {
			return 0, err
		}
	}
	response, err := s.do(ctx, clientv3.OpTxn(conditions, writes, nil))
	if err != nil {
		return 0, err
	}
	if !response.Txn().Succeeded {
		return 0, ErrConflict
	}
	return response.Txn().Header.Revision, nil
}

// Retry runs a read and its commit again after a conflict or a compaction, a few times.
func Retry(ctx context.Context, attempt func() error) error {
	const attempts = 12
	for i := 1; ; i++ {
		err := attempt()
		if !errors.Is(err, ErrConflict) && !errors.Is(err, ErrCompacted) || i == attempts {
			return err
		}
		delay := wait.Jitter(time.Duration(i)*5*time.Millisecond, 2)
		if !background.Sleep(ctx, delay) {
			return err
		}
	}
}
