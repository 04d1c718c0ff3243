package readiness_test

import (
	"fmt"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestRowsAllowForAHorizontalPodAutoscaler(t *testing.T) {
	scaled := func(nodes string, minimum, maximum int32) *fixture {
		f := newFixture()
		f.deploy(web(), nodes)
		f.put(&autoscalingv2.HorizontalPodAutoscaler{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "by-load"},
			Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
				ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: "web"}, MinReplicas: &minimum, MaxReplicas: maximum,
			},
		})
		return f
	}
	keeping := func(f *fixture, minAvailable intstr.IntOrString) *fixture {
		budget := web().Budget(0)
		budget.Spec.MaxUnavailable, budget.Spec.MinAvailable = nil, &minAvailable
		budget.Status = policyv1.PodDisruptionBudgetStatus{CurrentHealthy: 4, ExpectedPods: 4, DesiredHealthy: 2, DisruptionsAllowed: 2}
		f.put(budget)
		return f
	}
	const four = "a1 a2 b1 b1"
	for name, c := range map[string]struct {
		*fixture
		want, says string
	}{
		"a budget that shuts at the minimum": {keeping(scaled(four, 2, 8), intstr.FromInt32(2)), "blocks budgetShutsAtMinimum a1,a2,b1 *", "by-load is at its minimum of 2"},
		"one that spares a pod there":        {keeping(scaled(four, 3, 8), intstr.FromInt32(2)), "", ""},
		"a share":                            {keeping(scaled(four, 2, 8), intstr.FromString("50%")), "", ""},
		"a share of one pod":                 {keeping(scaled(four, 1, 8), intstr.FromString("50%")), "blocks budgetShutsAtMinimum a1,a2,b1 *", ""},
		"a maximum of one":                   {scaled("a1", 1, 1), "outage lastReadyReplica a1 *", "name: \"by-load\"\nspec:\n  minReplicas: 2\n  maxReplicas: 2\n"},
	} {
		report := c.check()
		if said := fmt.Sprint(report.Rows); summary(report) != c.want || !strings.Contains(said, c.says) {
			t.Errorf("%s: got %s: %s", name, summary(report), said)
		}
	}
}
