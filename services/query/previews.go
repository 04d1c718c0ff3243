package query

import (
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Plan says what draining some nodes together would do.
func (s *Service) Plan(ctx context.Context, caller access.Caller, names []string, options rules.Options) (*plan.Plan, error) {
	planned, err := plan.MakeContext(ctx, s.from.Model, names, options.SelectingIn(caller.Scope.Namespaces.List()))
	if err != nil {
		return nil, err
	}
	planned.Warnings = append(planned.Warnings, s.from.Guard().Warnings(options.WaitForNewNodes, names...)...)
	pods := lo.FlatMap(planned.Nodes, func(node *cluster.Node, _ int) []*cluster.Pod { return node.Pods })
	s.from.Freezes.InForce().Over(s.from.Model, planned.Policy, pods...).AddTo(planned, rules.Obstacle)
	for _, node := range planned.Nodes {
		if err := s.from.Drains.CheckFree(node); err != nil {
			planned.AddWarning(rules.Finding{Code: rules.NodeTaken, Severity: rules.Obstacle, Arguments: rules.OtherWork{Refusal: fault.From(err).Message}})
		}
	}
	return narrow(caller, planned), nil
}

// EvictionPreview is what evicting one pod would lose.
type EvictionPreview struct {
	Pod         *cluster.Pod
	Losses      rules.Losses
	Budgets     []*cluster.Budget
	NodeIsReady bool
	// Replacement is why its controller will not, or may not, simply start another. It is nil if nothing says so.
	Replacement *rules.Finding
}

// PreviewEviction is for callers who may evict.
func (s *Service) PreviewEviction(caller access.Caller, nodeName string, eviction drain.Eviction) (EvictionPreview, error) {
	if err := s.policy.Check(caller, access.Evict); err != nil {
		return EvictionPreview{}, err
	}
	node, err := s.findNode(nodeName)
	if err != nil {
		return EvictionPreview{}, err
	}
	sees := caller.Scope.Namespaces.Matcher()
	pod, losses, err := eviction.Find(s.from.Model, node, sees)
	if err != nil {
		return EvictionPreview{}, err
	}
	policy, err := rules.Options{}.Check()
	if err != nil {
		return EvictionPreview{}, err
	}
	preview := EvictionPreview{NodeIsReady: node.Ready(), Pod: pod, Losses: losses.Narrow(sees), Budgets: s.from.Model.BudgetsOf(pod.PodMeta)}
	if rules.IsReplaced(pod) {
		if finding, found := policy.Forecast(s.from.Model, []*cluster.Pod{pod}).Of(pod); found {
			preview.Replacement = &finding
		}
	}
	return preview, nil
}

// PreviewBulk lists the pods that an action's labels and taints would have Kubernetes delete.
func (s *Service) PreviewBulk(caller access.Caller, bulk nodes.Bulk) ([]nodes.PodDeletion, error) {
	if err := bulk.Check(); err != nil {
		return nil, err
	}
	return s.visibleDeletions(caller, bulk.Nodes, bulk.Edit)
}

// PreviewTaints lists the pods that replacing a node's taints would have Kubernetes delete.
func (s *Service) PreviewTaints(caller access.Caller, name string, wanted []corev1.Taint) ([]nodes.PodDeletion, error) {
	node, err := s.findNode(name)
	if err != nil {
		return nil, err
	}
	edit, err := nodes.TaintReplacement(node.NodeState, wanted)
	if err != nil {
		return nil, err
	}
	return s.visibleDeletions(caller, []string{name}, edit)
}
