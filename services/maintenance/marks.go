package maintenance

import (
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// Marks are the taints and holds of a maintenance that the store doesn't know: another Nodeyard's, or one from after the backup that was restored.
type Marks struct {
	Maintenance string   `json:"maintenance"`
	Nodes       []string `json:"nodes"`
}

// MarksOn names the unknown maintenances that have marked a node.
func (s *Service) MarksOn(node *cluster.Node) []string {
	return disruption.ForeignMaintenances(node.NodeState, s.known)
}

// Marks lists the marks of each unknown maintenance.
func (s *Service) Marks() (all []Marks) {
	marked := map[string][]string{}
	for _, node := range s.model.Nodes() {
		for _, id := range s.MarksOn(node) {
			marked[id] = append(marked[id], node.Name)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(marked)) {
		all = append(all, Marks{Maintenance: id, Nodes: marked[id]})
	}
	return all
}

// ClearMarks removes an unknown maintenance's taints, and makes its holds the caller's.
// No node is uncordoned, since work on it may be under way.
func (s *Service) ClearMarks(ctx context.Context, caller access.Caller, id, reason string) error {
	change := audit.Change{Action: "clear-marks", Target: target(phrase.Clip(id, 64)), Reason: reason}
	return s.operations.Do(ctx, caller, access.Operate, change, func(ctx context.Context) error {
		// The store is asked, since another replica may just have started it.
		if _, err := s.read(ctx, id); err == nil {
			return fault.New(fault.Conflict, "maintenance-known", "Maintenance %s is this Nodeyard's own. Cancel it instead.", id)
		} else if !fault.Is(err, fault.NotFound) {
			return err
		}
		marked := lo.Filter(s.model.Nodes(), func(node *cluster.Node, _ int) bool { return slices.Contains(s.MarksOn(node), id) })
		if len(marked) == 0 {
			return fault.New(fault.NotFound, "marks-not-found", "No node has the marks of a maintenance %q.", phrase.Clip(id, 64))
		}
		var clearing errgroup.Group
		clearing.SetLimit(taintsAtOnce)
		for _, node := range marked {
			clearing.Go(func() error { return s.clearNode(ctx, caller, id, node) })
		}
		return clearing.Wait()
	})
}

func (s *Service) clearNode(ctx context.Context, caller access.Caller, id string, node *cluster.Node) error {
	taint := disruption.MaintenanceTaint(id)
	if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == taint.Key && t.Value == id }) {
		if err := s.nodes.Apply(ctx, node.Name, nodes.Edit{RemoveTaints: []corev1.Taint{{Key: taint.Key}}}); err != nil {
			return err
		}
	}
	holder := cluster.Holder{Kind: cluster.ByMaintenance, ID: id}
	if !node.HeldBy(holder) {
		return nil
	}
	_, err := s.nodes.EditHolds(ctx, node.Name, func(state *cluster.NodeState) ([]cluster.Hold, error) {
		for i, hold := range state.Holds {
			if hold.Holder == holder {
				state.Holds[i] = cluster.Hold{Kind: cluster.ByPerson, By: caller.Name, Reason: "Left by maintenance " + phrase.Clip(id, 64) + ".", Since: hold.Since}
			}
		}
		return state.Holds, nil
	})
	return err
}
