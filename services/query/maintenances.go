package query

import (
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
)

// Maintenances returns a page of the maintenances, newest first, and how many there are in all.
func (s *Service) Maintenances(ctx context.Context, caller access.Caller, page Page) (list []*maintenance.Maintenance, total int, err error) {
	list, total, err = s.from.Maintenances.List(ctx, page)
	return narrowEach(caller, list), total, err
}

// Maintenance returns one maintenance. Don't change it.
func (s *Service) Maintenance(ctx context.Context, caller access.Caller, id string) (*maintenance.Maintenance, error) {
	m, err := s.from.Maintenances.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	return narrow(caller, m), nil
}

// VisibleMaintenance returns what the caller may see of one that a change has returned.
func (s *Service) VisibleMaintenance(caller access.Caller, m *maintenance.Maintenance) *maintenance.Maintenance {
	return narrow(caller, m)
}

// MaintenanceReport is a maintenance with the present state of its nodes.
type MaintenanceReport struct {
	*maintenance.Maintenance
	// Down names the nodes that count against the limit for a reason other than the maintenance. It is empty once that is over.
	Down sets.Set[string]
	// Drains has each node's latest drain, if that is on record.
	Drains   map[string]*drain.Summary
	Forecast maintenance.Forecast
	// Uncured has what each node that is done reports now. A recovery counts only losses, so the work may have cured nothing.
	Uncured map[string][]corev1.NodeCondition
	// Beside are the other maintenances that will take, or have taken, a node that this one has yet to finish.
	Beside []*maintenance.Maintenance
}

// MaintenanceReport returns one maintenance.
func (s *Service) MaintenanceReport(ctx context.Context, caller access.Caller, id string) (MaintenanceReport, error) {
	m, err := s.Maintenance(ctx, caller, id)
	if err != nil {
		return MaintenanceReport{}, err
	}
	report := MaintenanceReport{Maintenance: m, Down: sets.New[string](), Drains: map[string]*drain.Summary{}, Forecast: s.from.Maintenances.Forecast(m)}
	report.Uncured = map[string][]corev1.NodeCondition{}
	var ids []string
	for i := range m.Nodes {
		if node := s.from.Model.Node(m.Nodes[i].Name); node != nil && m.Nodes[i].Is(maintenance.Done) {
			report.Uncured[node.Name] = node.Problems
		}
		if id := m.Nodes[i].Drain; id != "" {
			ids = append(ids, id)
		}
	}
	drains, err := s.summariesOrRecent(ctx, caller, ids)
	if err != nil {
		return MaintenanceReport{}, err
	}
	for _, summary := range drains {
		report.Drains[summary.Node] = summary
	}
	if !m.Over() {
		report.Down.Insert(s.from.Maintenances.Down(m)...)
		report.Beside = s.MaintenancesBeside(caller, m)
	}
	return report, nil
}

// PreviewMaintenance returns the order of the nodes and each one's plan.
func (s *Service) PreviewMaintenance(ctx context.Context, caller access.Caller, request maintenance.Request) (*maintenance.Preview, error) {
	preview, err := s.from.Maintenances.Preview(ctx, request)
	if err != nil {
		return nil, err
	}
	guard := s.from.Guard()
	for _, step := range preview.Steps {
		step.Warnings = append(step.Warnings, guard.Warnings(preview.Options.WaitForNewNodes, step.Nodes[0].Name)...)
	}
	preview.Steps = narrowEach(caller, preview.Steps)
	if !caller.Scope.Namespaces.All() {
		preview.HideAlertNames()
	}
	return preview, nil
}

// Marks lists what maintenances that the store doesn't know have left on nodes.
func (s *Service) Marks(_ access.Caller) ([]maintenance.Marks, error) {
	return s.from.Maintenances.Marks(), nil
}

// MaintenanceSetup is what a new maintenance can choose from.
type MaintenanceSetup struct {
	HasWebhook, HasAlerts bool
	Actions               action.Catalog
	Choices               maintenance.Choices
}

// MaintenanceSetup makes no request.
func (s *Service) MaintenanceSetup(caller access.Caller) (MaintenanceSetup, error) {
	actions, err := s.Actions(caller)
	if err != nil {
		return MaintenanceSetup{}, err
	}
	from := s.from.Maintenances
	return MaintenanceSetup{HasWebhook: from.HasWebhook(), HasAlerts: from.HasAlerts(), Actions: actions, Choices: from.Choices()}, nil
}

// MaintenanceForecast says when a maintenance that the caller has read should take its nodes, and end.
func (s *Service) MaintenanceForecast(_ access.Caller, m *maintenance.Maintenance) maintenance.Forecast {
	return s.from.Maintenances.Forecast(m)
}

// MaintenancesBeside lists the others that have a node of a maintenance, or of a preview, still to finish. Don't change them.
func (s *Service) MaintenancesBeside(caller access.Caller, m *maintenance.Maintenance) []*maintenance.Maintenance {
	unfinished := func(m *maintenance.Maintenance) []string { return append(m.Planned(), m.TakenOut()...) }
	own := sets.New(unfinished(m)...)
	return narrowEach(caller, lo.Filter(s.from.Maintenances.UnderWay(), func(other *maintenance.Maintenance, _ int) bool {
		return other.ID != m.ID && own.HasAny(unfinished(other)...)
	}))
}
