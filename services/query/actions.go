package query

import (
	"context"
	"slices"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
)

// A script and its output may hold a host's secrets.
func (s *Service) seesScripts(caller access.Caller) bool {
	return s.from.Operations.Policy.Allows(caller, access.ReadScripts)
}

// Actions lists those that a maintenance may run, with their scripts for an admin. It is empty while actions are off.
func (s *Service) Actions(caller access.Caller) (action.Catalog, error) {
	actions := slices.Clone(s.from.Maintenances.Actions())
	for i := range actions {
		if !s.seesScripts(caller) {
			actions[i].Run, actions[i].Check = "", ""
		}
	}
	return actions, nil
}

// ActionLogs reads what a maintenance's action has printed on the wanted nodes. It is empty for all but admins.
func (s *Service) ActionLogs(ctx context.Context, caller access.Caller, m *maintenance.Maintenance, wanted func(*maintenance.Node) bool) (map[string]string, error) {
	if !s.seesScripts(caller) {
		return nil, nil
	}
	return s.from.Maintenances.Logs(ctx, m, wanted)
}

// ActionLog is ActionLogs for one node. It refuses all but admins.
func (s *Service) ActionLog(ctx context.Context, caller access.Caller, id, node string) (m *maintenance.Maintenance, text string, err error) {
	if err := s.from.Operations.Policy.Check(caller, access.ReadScripts); err != nil {
		return nil, "", err
	}
	if m, err = s.Maintenance(ctx, caller, id); err != nil {
		return nil, "", err
	}
	if err := m.CheckHas(node); err != nil {
		return nil, "", err
	}
	logs, err := s.from.Maintenances.Logs(ctx, m, func(n *maintenance.Node) bool { return n.Name == node })
	return m, logs[node], err
}
