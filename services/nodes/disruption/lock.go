package disruption

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/store"
)

// NodeLock is stored under a node's name while a drain runs on it, which allows one drain a node.
// What people ask of a running drain is written here, so that only the drain's controller writes the drain itself.
type NodeLock struct {
	DrainID     string `json:"id"`
	CancelledBy string `json:"cancelledBy,omitempty"`
	// Restored is set on a drain from a backup, until a person resumes it.
	Restored bool `json:"restored,omitempty"`
	// EvictProtected are the protected pods that a person has said to evict without waiting.
	EvictProtected []types.UID `json:"evictProtected,omitempty"`
	// DespiteFreezes are those past which a person has resumed the drain.
	DespiteFreezes freeze.Override `json:"despiteFreezes,omitempty"`
}

func locksIn(scope *store.Scope) store.Collection[NodeLock] {
	return store.NewCollection[NodeLock](scope, "drain-orders", 1)
}

// ErrDrainRunning is the refusal for a node that is locked.
func ErrDrainRunning(node string) error {
	return fault.New(fault.Conflict, "drain-running", "A drain of %s is already running. Follow it, or cancel it first.", node)
}

// Lock returns the operations that lock a node for a drain. The holder is zero for a person's drain.
// Their commit conflicts if another drain or any reservation was faster.
func (s *Service) Lock(node, drainID string, holder cluster.Holder) ([]store.TxnOp, error) {
	ops := []store.TxnOp{
		s.reservations.NoneWrittenAfter(s.reservationMirror.Revision()),
		s.locks.Unchanged(node, 0),
		s.locks.Put(node, NodeLock{DrainID: drainID}),
	}
	return ops, s.checkUnreserved(holder, node)
}

// Unlock is the operation that frees a node. Commit it together with the drain's end.
func (s *Service) Unlock(node string) store.TxnOp { return s.locks.Delete(node) }

// UnlockFor frees any node that is still locked for a drain.
func (s *Service) UnlockFor(ctx context.Context, drainID string) error {
	return s.locks.Scan(ctx, store.Range{}, func(lock store.Record[NodeLock], _ error) error {
		if lock.Value.DrainID != drainID {
			return nil
		}
		_, err := s.store.Commit(ctx, s.locks.Unchanged(lock.Key, lock.Revision), s.Unlock(lock.Key))
		return err
	})
}

// LockOf returns a node's lock, if it has one.
func (s *Service) LockOf(node string) (NodeLock, bool) { return s.lockMirror.Get(node) }

// Locks lists all locks.
func (s *Service) Locks() []NodeLock { return s.lockMirror.All() }

// LockChanges signals each change to a lock.
func (s *Service) LockChanges() *background.Signal { return s.lockMirror.Changes() }

// WaitForLock waits briefly until this replica shows the lock that a commit has written.
func (s *Service) WaitForLock(ctx context.Context, revision int64) {
	s.lockMirror.WaitFor(ctx, revision)
}

// RequestCancel asks a drain to end. It returns store.ErrConflict if the lock is not, or no longer, that drain's.
func (s *Service) RequestCancel(ctx context.Context, node, drainID, by string) error {
	return s.editLock(ctx, node, drainID, func(lock *NodeLock) { lock.CancelledBy = by })
}

// RequestEviction asks a drain to evict protected pods. It fails as RequestCancel does.
func (s *Service) RequestEviction(ctx context.Context, node, drainID string, pods []types.UID) error {
	return s.editLock(ctx, node, drainID, func(lock *NodeLock) {
		lock.EvictProtected = sets.List(sets.New(lock.EvictProtected...).Insert(pods...))
	})
}

func (s *Service) editLock(ctx context.Context, node, drainID string, edit func(*NodeLock)) error {
	lock, err := s.locks.Get(ctx, node)
	if err != nil {
		return err
	}
	if lock.Value.DrainID != drainID {
		return store.ErrConflict
	}
	edit(&lock.Value)
	_, err = s.store.Commit(ctx, s.locks.Unchanged(node, lock.Revision), s.locks.Put(node, lock.Value))
	return err
}
