package drain

import (
	"context"

	"github.com/samber/lo"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// preflight keeps a node from being cordoned for a drain that could not go on. It returns the node as the API server has it.
func (s *Service) preflight(ctx context.Context, by access.Caller, name string, policy rules.Policy) (*cluster.Node, error) {
	if name == "" {
		return nil, fault.New(fault.Invalid, "node-required", "Name the node to drain in \"node\".")
	}
	if s.RunningOn(name) != nil {
		return nil, disruption.ErrDrainRunning(name)
	}
	node, err := s.readFresh(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := s.checkMarks(node); err != nil {
		return nil, err
	}
	if err := s.CheckRights(ctx, by, policy, node); err != nil {
		return nil, err
	}
	return node, CheckSize(node)
}

// checkMarks refuses a node that shows work of which this store knows nothing.
func (s *Service) checkMarks(node *cluster.Node) error {
	err := disruption.CheckUnclaimed(node.NodeState, "", s.known, s.config.Clock.Now())
	if err == nil && s.config.KnowsNoOtherWork {
		return disruption.CheckNoWorkHolds(node.NodeState)
	}
	return err
}

// CheckFree returns the refusal that a person's drain would get because other work has the node. It makes no request.
func (s *Service) CheckFree(node *cluster.Node) error {
	if err := s.disruption.CheckFree(cluster.Holder{}, node.Name); err != nil {
		return err
	}
	return s.checkMarks(node)
}

// checkOwnPermissions asks whether Nodeyard's own account can carry the drain out. It returns the version of Eviction to use, if any.
func (s *Service) checkOwnPermissions(ctx context.Context, by access.Caller, policy rules.Policy, node *cluster.Node) (evictionVersion string, err error) {
	if !policy.DisableEviction {
		if evictionVersion, err = s.evictionVersion(ctx); err != nil {
			return "", err
		}
	}
	removed := podsToRemove(s.model, policy, node)
	if err := s.checkMayRemove(ctx, by, policy, removed); err != nil {
		return "", err
	}
	return evictionVersion, s.checkMayRestart(ctx, policy, removed)
}

func podsToRemove(model *cluster.Model, policy rules.Policy, node *cluster.Node) []*cluster.Pod {
	return lo.Reject(node.Pods, func(pod *cluster.Pod, _ int) bool { return policy.Decide(model, pod).Action == rules.Skip })
}

// CheckSize refuses a node with more pods than a drain can hold.
func CheckSize(node *cluster.Node) error {
	if finding, tooLarge := rules.CheckSize(node); tooLarge {
		return fault.New(fault.Conflict, "too-many-pods", "%s", finding.Message())
	}
	return nil
}

func (s *Service) checkMayRemove(ctx context.Context, by access.Caller, policy rules.Policy, pods []*cluster.Pod) error {
	action := authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods", Subresource: "eviction"}
	if policy.DisableEviction {
		action = authorizationv1.ResourceAttributes{Verb: "delete", Resource: "pods"}
	}
	if everywhere, err := s.conn.May(ctx, action); everywhere || err != nil {
		return err
	}
	namespaces := sets.New[string]()
	for _, pod := range pods {
		namespaces.Insert(pod.Namespace)
	}
	for _, namespace := range sets.List(namespaces) {
		action.Namespace = namespace
		allowed, err := s.conn.May(ctx, action)
		if err != nil {
			return err
		}
		if allowed {
			continue
		}
		if !by.Scope.Namespaces.Matcher()(namespace) {
			namespace = "(another tenant's)"
		}
		return s.missingPermission(policy.DisableEviction, namespace)
	}
	return nil
}

// checkMayRestart keeps a drain that promises no gap from starting when it could not keep that promise.
func (s *Service) checkMayRestart(ctx context.Context, policy rules.Policy, pods []*cluster.Pod) error {
	for _, pod := range pods {
		decision := policy.Decide(s.model, pod)
		if decision.Restart == nil && !decision.Has(rules.MayNotRestart) {
			continue
		}
		if allowed, err := s.conn.May(ctx, cluster.RestartPermission); err != nil || allowed && decision.Restart != nil {
			return err
		}
		return s.conn.MissingPermission("list, watch and patch", "deployments, which replacing single replicas first needs,")
	}
	return nil
}
