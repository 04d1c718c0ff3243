package hosts

import (
	"context"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/store"
)

// SuspendRestored makes the downs and ups of a restored store wait. Call it before New.
func SuspendRestored(ctx context.Context, scope *store.Scope, condition store.TxnOp) error {
	return recordsIn(scope).EditAll(ctx, condition, func(r *record) (changed bool) {
		for _, h := range []*Host{r.Host, r.Staged} {
			if h != nil && h.Transition.State == TransitionRunning {
				h.Transition.Restored = true
				h.Transition.Message = "It is from a backup, so it waits for a person. Check the machine, then resume or cancel it."
				changed = true
			}
		}
		return changed
	})
}

// ResumeTransition lets a down or an up from a backup go on.
func (s *Service) ResumeTransition(ctx context.Context, caller access.Caller, name string) error {
	return s.answerRestored(ctx, caller, name, "host-resume", func(ctx context.Context, h *Host) ([]store.TxnOp, error) {
		h.Transition.Message = "Resumed by " + caller.Name + "."
		switch {
		case h.Transition.Up:
			return nil, s.operations.RBAC.Require(ctx, caller, rbac.OnNode("create", ""))
		case h.Transition.Node == "":
			return nil, nil
		}
		return []store.TxnOp{s.disruption.Renew(h.reservation())}, s.checkRightsToResumeDown(ctx, caller, h.Transition)
	})
}

// checkRightsToResumeDown asks Kubernetes for what starting the down takes.
func (s *Service) checkRightsToResumeDown(ctx context.Context, caller access.Caller, down Transition) error {
	if err := s.operations.RBAC.Require(ctx, caller, rbac.OnNode("delete", down.Node)); err != nil || down.Drain == "" {
		return err
	}
	d, err := s.drains.Get(ctx, down.Drain)
	if fault.Is(err, fault.NotFound) {
		return nil // The down then fails, and says so.
	}
	if err != nil {
		return err
	}
	return s.drains.CheckRightsToResume(ctx, caller, d)
}

// CancelTransition ends a down or an up from a backup, and the down's drain.
func (s *Service) CancelTransition(ctx context.Context, caller access.Caller, name string) error {
	return s.answerRestored(ctx, caller, name, "host-cancel", func(ctx context.Context, h *Host) ([]store.TxnOp, error) {
		if id := h.Transition.Drain; id != "" {
			// A drain that has ended or expired needs no stop.
			if err := s.drains.Stop(ctx, caller.Name, id); err != nil && !fault.Is(err, fault.Conflict) && !fault.Is(err, fault.NotFound) {
				return nil, err
			}
		}
		*h = h.ended(TransitionFailed, caller.Name+" has cancelled it after a restore.")
		return []store.TxnOp{s.disruption.Release(h.holder())}, nil
	})
}

func (s *Service) answerRestored(ctx context.Context, caller access.Caller, name, action string, answer func(context.Context, *Host) ([]store.TxnOp, error)) error {
	return s.operations.Do(ctx, caller, access.ManageHosts, hostChange(action, name, ""), func(ctx context.Context) error {
		return s.Amend(ctx, name, func(h *Host) ([]store.TxnOp, error) {
			if !h.Transition.Restored {
				return nil, nothingToDo("%s has no down or up from a backup that waits for a person.", name)
			}
			h.Transition.Restored = false
			return answer(ctx, h)
		})
	})
}
