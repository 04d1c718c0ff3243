package maintenance

import (
	"context"
	"slices"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// checkRights asks Kubernetes about what the maintenance does to a node besides its drain, which asks for itself.
func (s *Service) checkRights(ctx context.Context, caller access.Caller, m *Maintenance, node string) error {
	actions := []rbac.Action{rbac.OnNode("patch", node)}
	if m.AfterDrain == RunAction {
		actions = append(actions, rbac.Create("pods", s.config.Actions.Namespace))
	}
	if m.AfterDrain == Replace {
		actions = append(actions, rbac.OnNode("delete", node))
	}
	return s.operations.RBAC.Require(ctx, caller, actions...)
}

// checkMayReplace is about Nodeyard's own account.
func (s *Service) checkMayReplace(ctx context.Context, m *Maintenance) error {
	if m.AfterDrain != Replace {
		return nil
	}
	return s.nodes.CheckMayDelete(ctx)
}

// checkOwnRights shows before the first drain what Nodeyard's own account could not do after it.
func (s *Service) checkOwnRights(ctx context.Context, m *Maintenance) error {
	if err := s.checkAction(ctx, m); err != nil {
		return err
	}
	return s.checkMayReplace(ctx, m)
}

func (s *Service) checkRightsAtStart(ctx context.Context, caller access.Caller, m *Maintenance, selected []*cluster.Node) error {
	policy, err := m.Options.Check()
	if err != nil {
		return err
	}
	if err := s.checkRights(ctx, caller, m, ""); err != nil {
		return err
	}
	return s.drains.CheckRights(ctx, caller, policy, selected...)
}

// checkRightsToCommand keeps one person from going on under the rights of another. To stop the work takes no more than to cordon.
func (s *Service) checkRightsToCommand(ctx context.Context, caller access.Caller, id string, command Command) error {
	if !s.operations.RBAC.Narrows(caller) || slices.Contains([]Command{Pause, Cancel}, command) {
		return nil
	}
	if command == Proceed && !caller.Scope.Namespaces.All() {
		return fault.New(fault.Forbidden, "forbidden", "Going ahead can cost other tenants their pods, so it takes someone who may list pods in all namespaces.")
	}
	m, err := s.Get(ctx, id)
	if err != nil || m.By == caller.Name && !m.isByPolicy() {
		return err
	}
	if err := s.checkRights(ctx, caller, m, ""); err != nil {
		return err
	}
	if err := s.operations.RBAC.Require(ctx, caller, removalsAnywhere(m.Options)...); err != nil {
		return err
	}
	return drain.CheckMayTakeOver(caller, m.By, m.Consent)
}

// removalsAnywhere is what the drains may do to any pod that comes to their nodes.
func removalsAnywhere(options rules.Options) []rbac.Action {
	actions := []rbac.Action{rbac.EvictPod("", "")}
	if options.DisableEviction {
		actions = []rbac.Action{rbac.DeletePod("", "")}
	}
	if options.ReplaceFirst {
		actions = append(actions, rbac.PatchDeployment("", ""))
	}
	return actions
}
