package drain

import (
	"cmp"
	"context"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/disruption"
	"github.com/nodeyard/nodeyard/services/drainability"
	"github.com/nodeyard/nodeyard/services/fault"
	"github.com/nodeyard/nodeyard/services/phrase"
)

// preflight keeps a node from being cordoned for a drain that could not go on. It returns
// the node as the API server has it, and the version of Eviction to use, if any.
func (s *Service) preflight(ctx context.Context, by access.Caller, name string, policy drainability.Policy) (node *cluster.Node, evictionVersion string, err error) {
	if name == "" {
		return nil, "", fault.New(fault.Invalid, "node-required", "Name the node to drain in \"node\".")
	}
	if s.RunningOn(name) != nil {
		return nil, "", disruption.ErrDrainRunning(name)
	}
	if node, err = s.readFresh(ctx, name); err != nil {
		return nil, "", err
	}
	if err := cmp.Or(disruption.CheckUnclaimed(node.NodeState, "", s.known, s.config.Clock.Now()), s.CheckRights(ctx, by, policy, node), s.CheckConsent(by, policy, node)); err != nil {
		return nil, "", err
	}
	if !policy.DisableEviction {
		if evictionVersion, err = s.evictionVersion(ctx); err != nil {
			return nil, "", err
		}
	}
	removed := podsToRemove(s.model, policy, node)
	return node, evictionVersion, cmp.Or(s.checkMayRemove(ctx, by, policy, removed), s.checkMayRestart(ctx, policy, removed))
}

func podsToRemove(model *cluster.Model, policy drainability.Policy, node *cluster.Node) []*cluster.Pod {
	return slices.DeleteFunc(slices.Clone(node.Pods), func(pod *cluster.Pod) bool { return policy.Decide(model, pod).Action == drainability.Skip })
}

// CheckConsent refuses options under which a drain of the node would be refused.
func (s *Service) CheckConsent(caller access.Caller, policy drainability.Policy, node *cluster.Node) error {
	if finding, tooLarge := drainability.CheckSize(node); tooLarge {
		return fault.New(fault.Conflict, "too-many-pods", "%s", finding.Message())
	}
	var losses []string
	missing, sees, others := sets.New[string](), caller.Scope.Namespaces.Matcher(), 0
	for _, pod := range node.Pods {
		decision := policy.Decide(s.model, pod)
		if decision.Action != drainability.NeedsConsent {
			continue
		}
		missing.Insert(decision.Missing()...)
		if sees(pod.Namespace) {
			losses = append(losses, pod.Key()+": "+decision.Explanation())
		} else {
			others++
		}
	}
	if others > 0 {
		losses = slices.Insert(losses, 0, "It is needed for "+phrase.Count(others, "pod")+" of other tenants.")
	}
	if len(losses) == 0 {
		return nil
	}
	return fault.New(fault.NeedsConsent, "needs-consent", "Draining %s needs consent: %s. Nothing was changed. %s",
		node.Name, policy.ConsentAdvice(sets.List(missing)), phrase.List(losses, " "))
}

func (s *Service) checkMayRemove(ctx context.Context, by access.Caller, policy drainability.Policy, pods []*cluster.Pod) error {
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
func (s *Service) checkMayRestart(ctx context.Context, policy drainability.Policy, pods []*cluster.Pod) error {
	for _, pod := range pods {
		decision := policy.Decide(s.model, pod)
		if decision.Restart == nil && !decision.Has(drainability.MayNotRestart) {
			continue
		}
		if allowed, err := s.conn.May(ctx, cluster.RestartPermission); err != nil || allowed && decision.Restart != nil {
			return err
		}
		return s.conn.MissingPermission("list, watch and patch", "deployments, which replacing single replicas first needs,")
	}
	return nil
}
