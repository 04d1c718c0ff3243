package nodes

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// EditHolds replaces a node's holds with what decide makes of a fresh read. The node is cordoned while any is left.
// A hold and its marks come and go in one write, so no crash can part them. It checks no role: that is its caller's job.
func (s *Service) EditHolds(ctx context.Context, name string, decide func(*cluster.NodeState) ([]cluster.Hold, error)) (*cluster.NodeState, error) {
	return s.edit(ctx, name, func(ctx context.Context, state *cluster.NodeState) (*corev1.Node, error) {
		holds, err := decide(state)
		switch {
		case err != nil:
			return nil, err
		case len(holds) == 0:
			release := holdsPatch(state, nil)
			release.Spec.Unschedulable = new(false)
			return s.patchAs(ctx, cluster.HoldsManager, state, release)
		case len(state.OwnHolds()) > 0:
			return s.patchAs(ctx, cluster.HoldsManager, state, holdsPatch(state, holds))
		}
		return s.applyFirstHolds(ctx, state, holds)
	})
}

// MendMarks makes a node's marks those of its holds, and leaves its cordon as it is. It checks no role.
func (s *Service) MendMarks(ctx context.Context, name string) error {
	_, err := s.edit(ctx, name, s.mendMarks)
	return err
}

func (s *Service) mendMarks(ctx context.Context, state *cluster.NodeState) (*corev1.Node, error) {
	if !state.HasOutdatedMarks() {
		return state.Node, nil
	}
	return s.patchAs(ctx, cluster.HoldsManager, state, holdsPatch(state, state.OwnHolds()))
}

func holdsPatch(state *cluster.NodeState, holds []cluster.Hold) (patch mergePatch) {
	holds, edits := state.WithMarks(holds)
	edits.Annotations[cluster.HoldsAnnotation] = nil
	if len(holds) > 0 {
		list, _ := json.Marshal(holds) // Text and times always encode.
		edits.Annotations[cluster.HoldsAnnotation] = new(string(list))
	}
	patch.Metadata.Labels, patch.Metadata.Annotations = edits.Labels, edits.Annotations
	return patch
}

// applyFirstHolds uses server-side apply, which makes Nodeyard a manager of the unschedulable field even if another tool set it first.
// That can only set keys, so any marks that another tool's uncordon has left behind go first.
func (s *Service) applyFirstHolds(ctx context.Context, state *cluster.NodeState, holds []cluster.Hold) (*corev1.Node, error) {
	if state.HasOutdatedMarks() {
		mended, err := s.mendMarks(ctx, state)
		if err != nil {
			return nil, err
		}
		state = cluster.NewNodeState(mended)
	}
	wanted := holdsPatch(state, holds).Metadata
	node := applycorev1.Node(state.Name).WithUID(state.UID).WithResourceVersion(state.ResourceVersion).
		WithLabels(cluster.Patched(nil, wanted.Labels)).WithAnnotations(cluster.Patched(nil, wanted.Annotations)).
		WithSpec(applycorev1.NodeSpec().WithUnschedulable(true))
	return s.conn.Client.CoreV1().Nodes().Apply(ctx, node, metav1.ApplyOptions{FieldManager: cluster.HoldsManager, Force: true})
}
