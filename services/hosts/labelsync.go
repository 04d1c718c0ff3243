package hosts

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	labelSyncDebounce = time.Second
	labelSyncWorkers  = 8
)

// LabelSyncController patches hosts' changed labels onto their Nodes. It is for the elected replica.
func (s *Service) LabelSyncController() controller.Controller {
	return controller.Controller{
		Name: "label sync", Watch: []*background.Signal{s.mirror.Changes(), &s.nodeAddressChanges}, Debounce: labelSyncDebounce, Workers: labelSyncWorkers,
		Keys: func() []string {
			snap := s.snapshot()
			return s.names(func(h *Host) bool { return len(h.Unsynced) > 0 && s.nodeOf(snap, h) != nil })
		},
		NewReconciler: controller.Stateless(func(ctx context.Context, _ *controller.Work, name string) (time.Duration, error) {
			if s.isLabelSyncFrozen(name) {
				return labelSyncDebounce, nil
			}
			return 0, s.syncLabels(ctx, name)
		}),
	}
}

// isLabelSyncFrozen reports whether the patch would have Kubernetes delete a pod during a freeze.
func (s *Service) isLabelSyncFrozen(name string) bool {
	snap := s.snapshot()
	h := snap.host(name)
	if h == nil {
		return false
	}
	node, edit := s.nodeEditOf(snap, h)
	deletions, err := s.nodes.PodDeletions([]string{node}, edit)
	return err != nil || len(s.nodes.FreezesOver(deletions)) > 0
}

// syncLabels does nothing for a host that has no Node. Until it succeeds, the host's page says that its Node is behind.
func (s *Service) syncLabels(ctx context.Context, name string) error {
	snap := s.snapshot()
	h := snap.host(name)
	if h == nil || len(h.Unsynced) == 0 {
		return nil
	}
	node := s.nodeOf(snap, h)
	if node == nil {
		return nil
	}
	if err := s.nodes.Apply(ctx, node.Name, nodes.Edit{Labels: labelPatch(h, node.Labels)}); err != nil {
		return err
	}
	return s.Amend(ctx, name, func(stored *Host) ([]store.TxnOp, error) {
		stored.Unsynced = unsyncedAfter(stored, h)
		return nil, nil
	})
}

// nodeEditOf is what saving a host does to its Node. It is empty if there is none.
func (s *Service) nodeEditOf(snap *snapshot, saved *Host) (node string, edit nodes.Edit) {
	matched := s.nodeOf(snap, saved)
	if matched == nil {
		return "", nodes.Edit{}
	}
	return matched.Name, nodes.Edit{Labels: labelPatch(saved, matched.Labels)}
}

// labelPatch sets or removes each label that has changed on the host. The Node's system labels win.
func labelPatch(h *Host, onNode labels.Set) nodes.LabelPatch {
	wanted, patch := nodeLabels(h.Spec), nodes.LabelPatch{}
	for _, key := range h.Unsynced {
		if onNode.Has(key) && nodes.IsSystemLabel(key) {
			continue
		}
		patch[key] = nil
		if wanted.Has(key) {
			patch[key] = new(wanted[key])
		}
	}
	return patch
}

// unsyncedAfter lists the keys that are still to be sent once the patch for an earlier read of the host has been applied.
func unsyncedAfter(stored, patched *Host) []string {
	if stored.Version == patched.Version {
		return nil
	}
	// This patch may have landed after a newer one, so its keys are sent again.
	return sets.List(sets.New(stored.Unsynced...).Insert(patched.Unsynced...))
}
