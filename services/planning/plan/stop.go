package plan

import (
	"context"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// NewPlannerContext is NewPlanner for a caller who may leave. Once ctx has ended, its answers are unfinished and must not be shown.
func NewPlannerContext(ctx context.Context, model *cluster.Model) *Planner {
	planner := NewPlanner(model)
	planner.snapshot.StopWhen(ctx.Done())
	return planner
}

// MakeContext is Make for a caller who may leave. It stops early with the error of ctx.
func MakeContext(ctx context.Context, model *cluster.Model, names []string, options rules.Options) (*Plan, error) {
	policy, err := options.Check()
	if err != nil {
		return nil, err
	}
	plan, err := NewPlannerContext(ctx, model).planNamed(names, policy)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return plan, err
}
