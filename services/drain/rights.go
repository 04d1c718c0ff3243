package drain

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// CheckRights refuses a drain that Kubernetes would not let the caller carry out. It names no pod and no namespace, since those may be another tenant's.
func (s *Service) CheckRights(ctx context.Context, caller access.Caller, policy rules.Policy, nodes ...*cluster.Node) error {
	reviewer := s.operations.RBAC
	if !reviewer.Narrows(caller) {
		return nil
	}
	byKind := map[rbac.Action]sets.Set[rbac.Action]{}
	require := func(action rbac.Action) {
		if byKind[action.Everywhere()] == nil {
			byKind[action.Everywhere()] = sets.New[rbac.Action]()
		}
		byKind[action.Everywhere()].Insert(action)
	}
	for _, node := range nodes {
		for _, pod := range podsToRemove(s.model, policy, node) {
			require(removalAction(pod, policy.DisableEviction))
			if deployment := policy.Decide(s.model, pod).Restart; deployment != nil {
				require(rbac.PatchDeployment(pod.Namespace, deployment.Name))
			}
		}
	}
	for kind, actions := range byKind {
		if allowed, err := reviewer.MayEach(ctx, caller, actions.UnsortedList()); !allowed {
			return cmp.Or(err, reviewer.Refusal(caller, kind.String()+" for every pod that would be removed"))
		}
	}
	return nil
}

// CheckRightsToResume keeps one person from going on with a drain under the rights of another.
func (s *Service) CheckRightsToResume(ctx context.Context, caller access.Caller, d *Drain) error {
	node := s.model.Node(d.Node)
	if node == nil {
		return nil
	}
	policy, err := d.checkedPolicy()
	if err != nil {
		return err
	}
	if err := s.CheckRights(ctx, caller, policy, node); err != nil {
		return err
	}
	return CheckMayTakeOver(caller, d.By, d.Consent)
}

// CheckMayTakeOver keeps a tenant from going on with another person's consent, which may be for pods that the tenant can't see.
func CheckMayTakeOver(caller access.Caller, givenBy string, consent rules.Consent) error {
	if len(consent) == 0 || caller.Name == givenBy || caller.Scope.Namespaces.All() {
		return nil
	}
	return fault.New(fault.Forbidden, "other-tenants", "%s has accepted losses for this work, so it takes someone who may list pods in all namespaces to let it go on.", givenBy)
}

func removalAction(pod *cluster.Pod, plainDelete bool) rbac.Action {
	if plainDelete {
		return rbac.DeletePod(pod.Namespace, pod.Name)
	}
	return rbac.EvictPod(pod.Namespace, pod.Name)
}

// rightsObstacle asks again just before a removal: the pod may have come since the start, or the right may have gone.
func (s *Service) rightsObstacle(ctx context.Context, d *Drain, request removal) *obstacle {
	action := removalAction(request.pod, request.evictionVersion == "")
	if request.restart.Deployment != "" {
		action = rbac.PatchDeployment(request.pod.Namespace, request.restart.Deployment)
	}
	switch err := s.operations.RBAC.Require(ctx, d.requester(), action); {
	case err == nil:
		return nil
	case fault.Is(err, fault.Forbidden):
		return &obstacle{message: quote(err.Error()), nextStep: msgRetryWithRights, nonRetryable: true}
	}
	return &obstacle{message: phrase.Join(msgRightsUnknown.With(phrase.Person(d.By)), msgTryingAgain)}
}
