package plan_test

import (
	"context"
	"errors"
	"testing"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func TestAPlannerProvesAndPlacesNothingOnceItsCallerHasLeft(t *testing.T) {
	s := newFixture(t)
	s.run(small(), "a")
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	whole, err := plan.MakeContext(ctx, s.Model, []string{"a"}, rules.Options{})
	labtest.Must(t, err)
	if pod := whole.Pods[0]; pod.Fit != plan.Yes || pod.Destination == "" {
		t.Fatalf("while the caller waits, the pod has %+v", pod)
	}

	planner := plan.NewPlannerContext(ctx, s.Model)
	leave()
	if pod := planner.Check(planner.Node("a"), whole.Policy).Pods[0]; pod.Fit != plan.Unknown || pod.Destination != "" {
		t.Errorf("after the caller has left, the pod has %+v", pod)
	}
	if unfinished, err := plan.MakeContext(ctx, s.Model, []string{"a"}, rules.Options{}); unfinished != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %+v, %v", unfinished, err)
	}
}
