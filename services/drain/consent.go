package drain

import (
	"context"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// BindConsent decides whether the caller has accepted the losses, and may. It returns the consent to store.
// A refusal begins with what, such as "Draining a".
func (s *Service) BindConsent(ctx context.Context, caller access.Caller, what string, asked rules.Options, losses rules.Losses) (rules.Consent, error) {
	visible := losses.Narrow(caller.Scope.Namespaces.Matcher())
	if len(visible) < len(losses) {
		return nil, fault.New(fault.Forbidden, "other-tenants",
			"A pod of another tenant would lose its work or data, or not run again. Only someone who may list that pod can accept that. Nothing was changed.")
	}
	if err := s.checkMayForceOut(ctx, caller, losses.Of(rules.LossForcedOut).Pods()); err != nil {
		return nil, err
	}
	return visible.Bind(what, asked)
}

// checkMayForceOut asks what marking the node out of service does, since the risk is the same. All the pods are on one node.
func (s *Service) checkMayForceOut(ctx context.Context, caller access.Caller, pods []*cluster.Pod) error {
	if len(pods) == 0 {
		return nil
	}
	name, keys := pods[0].Node, phrase.List(cluster.PodKeys(pods), ", ")
	if !s.operations.Policy.Allows(caller, access.BypassBudget) {
		return fault.New(fault.Forbidden, "forbidden", "Only an admin may force %s off %s, which is not Ready. Nothing was changed.", keys, name)
	}
	node, err := s.conn.ReadNodeState(ctx, name)
	if err != nil {
		return err
	}
	err = s.nodes.CheckSilent(ctx, node)
	if fault.Is(err, fault.Conflict) {
		return fault.New(fault.Conflict, "node-alive",
			"The kubelet of %s still renews its lease, so %s may still run. Power it off and wait a minute, or drain it with a grace period.", name, keys)
	}
	return err
}

// Needs is the permission that it takes to start a drain with the options, or to let one go on.
func Needs(options rules.Options) access.Permission {
	if options.DisableEviction || len(options.ForceOutFor) > 0 {
		return access.BypassBudget
	}
	return access.Operate
}

// CheckTypedName refuses the options for which a tick is too easy, unless the person has also typed the name of the node or the host.
func CheckTypedName(options rules.Options, name, typed string) error {
	switch {
	case typed == name:
		return nil
	case len(options.ForceOutFor) > 0:
		return fault.New(fault.NeedsConsent, "needs-confirmation", "To force pods out, confirm that %s is powered off by typing its name. Nothing was changed.", name)
	case options.DisableEviction:
		return fault.New(fault.NeedsConsent, "needs-confirmation", "To delete pods past their PodDisruptionBudgets, type the name %s. Nothing was changed.", name)
	}
	return nil
}
