package maintenance

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Preview is what a maintenance would do. Each step is planned against the cluster as it is now.
type Preview struct {
	// Maintenance is the record that would be stored, with what it would wait for at first.
	*Maintenance
	Steps    []*plan.Plan
	Forecast Forecast
	// Down are the nodes that already count against the limit.
	Down []string
	// Complying are the nodes that have what is expected. They have no step.
	Complying []string
}

// NodeNames are the selected nodes.
func (p *Preview) NodeNames() sets.Set[string] { return sets.New(p.names(Queued, Complied)...) }

// Preview changes nothing. It stops early with the error of ctx.
func (s *Service) Preview(ctx context.Context, request Request) (*Preview, error) {
	now := s.config.Clock.Now().UTC()
	m, nodes, err := s.resolve(request, now)
	if err != nil {
		return nil, err
	}
	policy, err := request.Options.Check()
	if err != nil {
		return nil, err
	}
	policy.InMaintenance = true
	preview := &Preview{Maintenance: m, Forecast: m.forecast(s.config, s.model, now), Down: s.Down(m), Complying: m.names(Complied)}
	if preview.Steps = s.planEach(ctx, nodes, policy); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return preview, nil
}

// planEach plans each node by itself. Once ctx has ended, its answer is unfinished.
func (s *Service) planEach(ctx context.Context, nodes []*cluster.Node, policy rules.Policy) (steps []*plan.Plan) {
	planner := plan.NewPlannerContext(ctx, s.model)
	for _, node := range nodes {
		if current := planner.Node(node.Name); current != nil && ctx.Err() == nil {
			steps = append(steps, planner.Check(current, policy))
		}
	}
	return steps
}
