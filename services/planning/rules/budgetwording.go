package rules

import (
	"fmt"
	"strings"

	"github.com/nodeyard/nodeyard/services/cluster"
)

func (a OverlappingBudgets) message(Finding) string {
	names := make([]string, len(a.Budgets))
	for i, budget := range a.Budgets {
		names[i] = budget.Name
	}
	return fmt.Sprintf("More than one PodDisruptionBudget covers it (%s), and Kubernetes evicts no such pod. Waiting won't help.", strings.Join(names, ", "))
}

func (a BudgetForecast) message(Finding) string {
	budget := a.Budget
	switch a.State {
	case NoController:
		return describeBudget(budget, a.State) + " " + noControllerAdvice
	case NeedsAllPods:
		return fmt.Sprintf("PodDisruptionBudget %s can't open: it needs all of its pods (%s). %s", budget.Name, budget.Counts(), needsAllAdvice)
	case TooFewReplacements:
		return fmt.Sprintf("PodDisruptionBudget %s can't open far enough: it spares %d, and %d of its pods would not come back elsewhere.", budget.Name, sparePods(budget), a.NotReplaced)
	case ClosedNow:
		return fmt.Sprintf("PodDisruptionBudget %s is closed until more of its pods are healthy (%s).", budget.Name, budget.Counts())
	case Throttles:
		return fmt.Sprintf("PodDisruptionBudget %s lets its %d pods go %d at a time.", budget.Name, a.Evictions, budget.DisruptionsAllowed)
	default:
		return describeBudget(budget, a.State)
	}
}

func (a BudgetRefusal) message(Finding) string { return describeBudget(a.Budget, a.State) }

func describeBudget(budget *cluster.Budget, state BudgetState) string {
	switch state {
	case SpentOnPod:
		return fmt.Sprintf("PodDisruptionBudget %s was spent on an eviction of this pod that was cut short. Kubernetes frees it within two minutes.", budget.Name)
	case SyncFailed:
		return fmt.Sprintf("PodDisruptionBudget %s allows no disruption, because it can't be computed: %s.", budget.Name, budget.Failure)
	case Unprocessed:
		return fmt.Sprintf("PodDisruptionBudget %s has not been processed by the cluster yet.", budget.Name)
	case NoController:
		return fmt.Sprintf("PodDisruptionBudget %s allows no disruption: its pods have no controller to count by, which maxUnavailable and percentages need.", budget.Name)
	case HoldsUnreadyPod:
		return unhealthyWorkload(budget)
	case NeedsAllPods:
		return fmt.Sprintf("PodDisruptionBudget %s allows no disruption, and can't open: it needs all of its pods (%s).", budget.Name, budget.Counts())
	case ClosedByOperator:
		operator := operatorOf(budget)
		return fmt.Sprintf("PodDisruptionBudget %s holds it for now. %s %s.", budget.Name, operator.Title, operator.Does)
	case OperatorCannotOpen:
		operator := operatorOf(budget)
		return fmt.Sprintf("PodDisruptionBudget %s can't open: %s %s.", budget.Name, operator.Title, operator.Lacks)
	default:
		return fmt.Sprintf("PodDisruptionBudget %s allows no disruption now: %s.", budget.Name, budget.Counts())
	}
}

func unhealthyWorkload(budget *cluster.Budget) string {
	counts := budget.Counts()
	if budget.DesiredHealthy == 0 {
		counts = "no pod is healthy"
	}
	return fmt.Sprintf("The workload is already unhealthy (PodDisruptionBudget %s: %s), so even its unready pods may not go. "+
		"With unhealthyPodEvictionPolicy: AlwaysAllow they could.", budget.Name, counts)
}

const (
	noControllerAdvice = "Give the PodDisruptionBudget a whole number in minAvailable, or delete it."
	needsAllAdvice     = "Add a replica, or relax it."
	// ClosedBudgetAdvice also suits a refusal by a budget that DiagnoseRefusal can't explain.
	ClosedBudgetAdvice = "Wait for the workload's other pods, add a replica, or relax the PodDisruptionBudget."
)

func (a BudgetRefusal) advice() string {
	switch a.State {
	case SpentOnPod:
		return "Wait."
	case SyncFailed:
		return "Fix the PodDisruptionBudget."
	case Unprocessed:
		return "If this lasts, check kube-controller-manager."
	case NoController:
		return noControllerAdvice
	case HoldsUnreadyPod:
		return "Repair the workload, or change the PodDisruptionBudget's policy."
	case NeedsAllPods:
		return needsAllAdvice
	case ClosedByOperator:
		return "If this lasts, see the log of " + operatorOf(a.Budget).Title + "."
	case OperatorCannotOpen:
		return "Give " + operatorOf(a.Budget).Title + " what it needs, or move the pod yourself."
	default:
		return ClosedBudgetAdvice
	}
}

func (a BypassedBudgets) message(Finding) string {
	broken := make([]string, len(a.Budgets))
	for i, budget := range a.Budgets {
		broken[i] = fmt.Sprintf("PodDisruptionBudget %s (%s)", budget.Name, budget.Counts())
	}
	return "Deleting it outright breaks " + strings.Join(broken, " and ") + "."
}
