package nodes

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// CordonRequest is a person's.
type CordonRequest struct {
	Reason string `json:"reason"`
	// KeepNode has autoscalers leave the node alone while the hold lasts. If it is nil, an earlier hold of the caller's stays as it is.
	KeepNode *bool `json:"keepNode"`
}

// Cordon adds the caller's hold to a node, in place of the caller's earlier one.
func (s *Service) Cordon(ctx context.Context, caller access.Caller, name string, asked CordonRequest) error {
	change := audit.Change{Action: "cordon", Target: name, Reason: asked.Reason}
	if ptr.Deref(asked.KeepNode, false) {
		change.Detail = "Kept from autoscalers."
	}
	return s.operations.Do(ctx, caller, access.Operate, change, func(ctx context.Context) error {
		_, err := s.EditHolds(ctx, name, func(state *cluster.NodeState) ([]cluster.Hold, error) {
			holds := state.Holds
			own := slices.IndexFunc(holds, func(h cluster.Hold) bool { return h.Kind == cluster.ByPerson && h.By == caller.Name })
			if own < 0 {
				own = len(holds)
				holds = append(holds, cluster.Hold{Kind: cluster.ByPerson, By: caller.Name, Since: time.Now().UTC().Truncate(time.Second)})
			}
			holds[own].Reason = cmp.Or(asked.Reason, holds[own].Reason)
			holds[own].KeepNode = ptr.Deref(asked.KeepNode, holds[own].KeepNode)
			return holds, nil
		})
		return err
	})
}

// Uncordon clears every hold, as a person's decision outranks them all.
func (s *Service) Uncordon(ctx context.Context, caller access.Caller, name, reason string) error {
	change := audit.Change{Action: "uncordon", Target: name, Reason: reason}
	return s.operations.Do(ctx, caller, access.Operate, change, func(ctx context.Context) error {
		_, err := s.EditHolds(ctx, name, func(*cluster.NodeState) ([]cluster.Hold, error) { return nil, nil })
		return err
	})
}

var errNotHeld = fault.New(fault.NotFound, "not-held", "The node has no such hold.")

// Release lifts an automation's own holds, if the node still exists and has any.
func (s *Service) Release(ctx context.Context, name string, holder cluster.Holder) error {
	_, err := s.EditHolds(ctx, name, func(state *cluster.NodeState) ([]cluster.Hold, error) {
		if !state.HeldBy(holder) {
			return nil, errNotHeld
		}
		return slices.DeleteFunc(state.Holds, func(h cluster.Hold) bool { return h.Holder == holder }), nil
	})
	if fault.Is(err, fault.NotFound) {
		return nil
	}
	return err
}
