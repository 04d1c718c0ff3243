package nodes

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// Cordon adds the caller's hold to a node, in place of the caller's earlier one.
func (s *Service) Cordon(ctx context.Context, caller access.Caller, name, reason string) error {
	change := audit.Change{Action: "cordon", Target: name, Reason: reason}
	return s.operations.Do(ctx, caller, access.Operate, change, func(ctx context.Context) error {
		_, err := s.EditHolds(ctx, name, func(state *cluster.NodeState) ([]cluster.Hold, error) {
			holds := state.Holds
			own := slices.IndexFunc(holds, func(h cluster.Hold) bool { return h.Kind == cluster.ByPerson && h.By == caller.Name })
			if own < 0 {
				return append(holds, cluster.Hold{Kind: cluster.ByPerson, By: caller.Name, Reason: reason, Since: time.Now().UTC().Truncate(time.Second)}), nil
			}
			if reason != "" {
				holds[own].Reason = reason
			}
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

// EditHolds replaces a node's holds with what decide makes of a fresh read. The
// node is cordoned while any is left. It checks no role: that is its caller's job.
func (s *Service) EditHolds(ctx context.Context, name string, decide func(*cluster.NodeState) ([]cluster.Hold, error)) (*cluster.NodeState, error) {
	return s.edit(ctx, name, func(ctx context.Context, state *cluster.NodeState) (*corev1.Node, error) {
		holds, err := decide(state)
		if err != nil {
			return nil, err
		}
		if len(holds) > 0 {
			return s.applyHolds(ctx, state, holds)
		}
		var release mergePatch
		release.Metadata.Annotations = map[string]*string{cluster.HoldsAnnotation: nil}
		release.Spec.Unschedulable = new(false)
		return s.patch(ctx, state, release)
	})
}

// applyHolds uses server-side apply, which makes Nodeyard a manager of the
// unschedulable field even if another tool set it first.
func (s *Service) applyHolds(ctx context.Context, state *cluster.NodeState, holds []cluster.Hold) (*corev1.Node, error) {
	list, err := json.Marshal(holds)
	if err != nil {
		return nil, err
	}
	node := applycorev1.Node(state.Name).WithUID(state.UID).WithResourceVersion(state.ResourceVersion).
		WithAnnotations(map[string]string{cluster.HoldsAnnotation: string(list)}).
		WithSpec(applycorev1.NodeSpec().WithUnschedulable(true))
	return s.conn.Client.CoreV1().Nodes().Apply(ctx, node, metav1.ApplyOptions{FieldManager: cluster.HoldsManager, Force: true})
}
