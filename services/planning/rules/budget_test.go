package rules

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
)

// budgetWith has four pods.
func budgetWith(healthy, desired, allowed int32, edits ...func(*cluster.Budget)) *cluster.Budget {
	budget := healthyBudget("web", allowed)
	budget.CurrentHealthy, budget.DesiredHealthy = healthy, desired
	for _, edit := range edits {
		edit(budget)
	}
	return budget
}

func unprocessed(budget *cluster.Budget) { budget.Processed = false }
func uncounted(budget *cluster.Budget)   { budget.CountsByController, budget.ExpectedPods = true, 0 }
func syncFailed(budget *cluster.Budget)  { budget.Failure = "found no controllers" }
func spent(budget *cluster.Budget)       { budget.DisruptedPods = []string{"web"} }
func alwaysAllow(budget *cluster.Budget) { budget.AlwaysAllow = true }

const (
	unprocessedMessage = "PodDisruptionBudget web has not been processed by the cluster yet."
	unhealthyMessage   = "The workload is already unhealthy (PodDisruptionBudget web: 0 of 4 pods healthy, 3 needed), so even its unready pods may not go. " +
		"With unhealthyPodEvictionPolicy: AlwaysAllow they could."
)

func TestBudgetForecasts(t *testing.T) {
	waits := func(message string) outcome { return outcome{BudgetWaits, Delay, message} }
	blocks := func(message string) outcome { return outcome{BudgetBlocks, Obstacle, message} }
	cases := removalCases{}
	for name, c := range map[string]struct {
		budget *cluster.Budget
		want   outcome
	}{
		"open":        {budget: budgetWith(4, 3, 1)},
		"unprocessed": {budgetWith(4, 3, 1, unprocessed), waits(unprocessedMessage)},
		"sync failed": {budgetWith(0, 3, 0, syncFailed, unprocessed), blocks("PodDisruptionBudget web allows no disruption, because it can't be computed: found no controllers.")},
		"needs all":   {budgetWith(4, 4, 0), blocks("PodDisruptionBudget web can't open: it needs all of its pods (4 of 4 pods healthy, 4 needed). Add a replica, or relax it.")},
		"closed now":  {budgetWith(3, 3, 0), waits("PodDisruptionBudget web is closed until more of its pods are healthy (3 of 4 pods healthy, 3 needed).")},
	} {
		cases[name] = removalCase{pod: replicaOf(web(), "a"), edit: coveredBy(c.budget), want: c.want}
	}
	unready := barePod(inPhase(corev1.PodRunning))
	cases["unready"] = removalCase{pod: unready, edit: coveredBy(budgetWith(0, 3, 0)), want: blocks(unhealthyMessage)}
	cases["unready, none needed"] = removalCase{pod: unready, edit: coveredBy(budgetWith(0, 0, 0)), want: blocks(strings.Replace(unhealthyMessage, "0 of 4 pods healthy, 3 needed", "no pod is healthy", 1))}
	cases["unready, none needed, one healthy"] = removalCase{pod: unready, edit: coveredBy(budgetWith(1, 0, 1))}
	cases["no controller"] = removalCase{pod: barePod(), edit: coveredBy(budgetWith(2, 0, 0, uncounted)), want: blocks(
		"PodDisruptionBudget web allows no disruption: its pods have no controller to count by, which maxUnavailable and percentages need. Give the PodDisruptionBudget a whole number in minAvailable, or delete it.",
	)}
	cases.run(t, budgetRule)
}

func TestDiagnoseRefusal(t *testing.T) {
	const closedAdvice = "Wait for the workload's other pods, add a replica, or relax the PodDisruptionBudget."
	waits := func(message string) outcome { return outcome{BudgetWaits, Delay, message} }
	one := func(budget *cluster.Budget) []*cluster.Budget { return []*cluster.Budget{budget} }
	for name, c := range map[string]struct {
		budgets []*cluster.Budget
		unready bool
		want    outcome
		advice  string
	}{
		"no budget": {},
		"open":      {budgets: one(budgetWith(4, 3, 1))},
		"overlap": {
			budgets: []*cluster.Budget{healthyBudget("team", 1), healthyBudget("web", 1)},
			want:    outcome{BudgetOverlap, Obstacle, overlapMessage}, advice: "Change the selectors so that one PodDisruptionBudget covers the pod.",
		},
		"unprocessed": {budgets: one(budgetWith(3, 3, 0, unprocessed, spent)), want: waits(unprocessedMessage), advice: "If this lasts, check kube-controller-manager."},
		"spent": {
			budgets: one(budgetWith(3, 3, 0, spent)), advice: "Wait.",
			want: waits("PodDisruptionBudget web was spent on an eviction of this pod that was cut short. Kubernetes frees it within two minutes."),
		},
		"sync failed": {
			budgets: one(budgetWith(0, 3, 0, syncFailed, unprocessed)), unready: true, advice: "Fix the PodDisruptionBudget.",
			want: waits("PodDisruptionBudget web allows no disruption, because it can't be computed: found no controllers."),
		},
		"unhealthy": {budgets: one(budgetWith(0, 3, 0)), unready: true, want: waits(unhealthyMessage), advice: "Repair the workload, or change the PodDisruptionBudget's policy."},
		"unhealthy, but the pod is ready": {
			budgets: one(budgetWith(1, 3, 0)), want: waits("PodDisruptionBudget web allows no disruption now: 1 of 4 pods healthy, 3 needed."), advice: closedAdvice,
		},
		"needs all": {budgets: one(budgetWith(4, 4, 0)), want: waits("PodDisruptionBudget web allows no disruption, and can't open: it needs all of its pods (4 of 4 pods healthy, 4 needed)."), advice: "Add a replica, or relax it."},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &cluster.Pod{PodMeta: &cluster.PodMeta{Namespace: "shop"}, Name: "web", Ready: !c.unready}
			finding, found := DiagnoseRefusal(cluster.NewModel(), pod, c.budgets)
			c.want.check(t, finding, found)
			if finding.Advice() != c.advice {
				t.Errorf("the advice is %q, want %q", finding.Advice(), c.advice)
			}
		})
	}
}

func TestBypassesBudget(t *testing.T) {
	unready := barePod(inPhase(corev1.PodRunning))
	for name, c := range map[string]struct {
		pod    func(fixture) *cluster.Pod
		budget *cluster.Budget
		want   bool
	}{
		"ready":                       {barePod(), budgetWith(4, 3, 1, alwaysAllow), false},
		"pending":                     {barePod(inPhase(corev1.PodPending)), budgetWith(0, 3, 0), true},
		"terminating":                 {barePod(clustertest.BeingDeleted), budgetWith(0, 3, 0), true},
		"unready, workload healthy":   {unready, budgetWith(3, 3, 0), true},
		"unready, workload unhealthy": {unready, budgetWith(2, 3, 0), false},
		"unready, none desired":       {unready, budgetWith(0, 0, 0), false},
		"unready, AlwaysAllow":        {unready, budgetWith(2, 3, 0, alwaysAllow), true},
	} {
		if got := BypassesBudget(c.pod(newFixture()), c.budget); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
