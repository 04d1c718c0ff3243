package disruption

import (
	"context"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/store"
)

// SuspendRestored makes the drains of a restored store wait. Call it before New.
func SuspendRestored(ctx context.Context, scope *store.Scope, condition store.TxnOp) error {
	err := locksIn(scope).EditAll(ctx, condition, func(lock *NodeLock) bool {
		lock.Restored = true
		return true
	})
	if err != nil {
		return err
	}
	return reservationsIn(scope).EditAll(ctx, condition, func(r *Reservation) bool {
		r.Restored = true
		return true
	})
}

// AwaitsResume reports whether a drain is from a backup, and neither it nor its holder has been resumed.
func (s *Service) AwaitsResume(lock NodeLock, holder cluster.Holder) bool {
	reservation, reserved := s.reservationMirror.Get(reservationKey(holder))
	holderResumed := reserved && !reservation.Restored
	return lock.Restored && !holderResumed
}

// RequestResume lets a drain go on that is from a backup, or that freezes have stopped. It fails as RequestCancel does.
func (s *Service) RequestResume(ctx context.Context, node, drainID string, past freeze.Override) error {
	return s.editLock(ctx, node, drainID, func(lock *NodeLock) {
		lock.Restored, lock.DespiteFreezes = false, lock.DespiteFreezes.Plus(past)
	})
}
