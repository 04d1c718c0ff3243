package rules

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// BudgetState is a reason for which a PodDisruptionBudget holds evictions back.
type BudgetState int

// The states. Several can apply at once, and the first is the one to report.
const (
	// SpentOnPod means that it counts the pod as evicted, though the pod still runs.
	SpentOnPod BudgetState = iota
	// SyncFailed means that the disruption controller can't compute it. It then also stays Unprocessed.
	SyncFailed
	// Unprocessed means that its status predates its last edit.
	Unprocessed
	// NoController means that it counts by its pods' controllers, and they have none.
	NoController
	// HoldsUnreadyPod means that it refuses to let even an unready pod go.
	HoldsUnreadyPod
	// NeedsAllPods means that it stays closed even when every pod is healthy.
	NeedsAllPods
	// TooFewReplacements means that it closes for good before all the pods have left.
	TooFewReplacements
	// ClosedNow means that it allows no disruption at the moment.
	ClosedNow
	// Throttles means that it allows fewer disruptions at once than are asked for.
	Throttles

	// ClosedByOperator takes the place of a state that waiting doesn't end, if a known operator will end it.
	ClosedByOperator
	// OperatorCannotOpen does so if that operator lacks what it needs.
	OperatorCannotOpen
)

// budgetDemand is what is asked of a budget.
type budgetDemand struct {
	// pod is the one that the answer is about.
	pod *cluster.Pod
	// pods are all that spend the budget, and notReplaced counts those that will not run elsewhere.
	pods        []*cluster.Pod
	notReplaced int
	// removals has every removal of the plan.
	removals []Removal
	// refused is set once the API server has refused to evict the pod.
	refused bool
}

// diagnoseBudget returns the first of the states that the budget is in. It reports false if all the pods can go at once.
func diagnoseBudget(model *cluster.Model, budget *cluster.Budget, demand budgetDemand) (BudgetState, bool) {
	pod, closed := demand.pod, budget.DisruptionsAllowed == 0
	throttles := len(demand.pods) > int(budget.DisruptionsAllowed)
	applies := [...]bool{
		SpentOnPod:         demand.refused && budget.Processed && slices.Contains(budget.DisruptedPods, pod.Name),
		SyncFailed:         budget.Failure != "",
		Unprocessed:        !budget.Processed,
		NoController:       closed && budget.CountsByController && budget.ExpectedPods == 0 && pod.Owner == nil,
		HoldsUnreadyPod:    closed && !pod.Ready && !BypassesBudget(pod, budget),
		NeedsAllPods:       closed && sparePods(budget) <= 0,
		TooFewReplacements: throttles && demand.notReplaced > sparePods(budget),
		ClosedNow:          closed,
		Throttles:          throttles,
	}
	first := slices.Index(applies[:], true)
	if first < 0 {
		return 0, false
	}
	state := BudgetState(first)
	operator := operatorOf(budget)
	switch {
	case operator.Program == nil || state != NeedsAllPods && state != TooFewReplacements:
		return state, true
	case operator.canOpen(model, budget, demand):
		return ClosedByOperator, true
	}
	return OperatorCannotOpen, true
}

// sparePods is how many disruptions the budget allows when all of its pods are healthy.
func sparePods(budget *cluster.Budget) int { return int(budget.ExpectedPods - budget.DesiredHealthy) }

// opensByWaiting reports whether the budget can be expected to let every pod go in the end.
func (s BudgetState) opensByWaiting() bool {
	return s == Unprocessed || s == ClosedByOperator || s == ClosedNow || s == Throttles
}

// DiagnoseRefusal says why the API server refused to evict a pod that these
// budgets cover. It reports false if their status doesn't show why. Only an
// overlap is an Obstacle: any other refusal is worth retrying.
func DiagnoseRefusal(model *cluster.Model, pod *cluster.Pod, budgets []*cluster.Budget) (Finding, bool) {
	if len(budgets) == 0 {
		return Finding{}, false
	}
	if len(budgets) > 1 {
		return Overlap(pod, budgets), true
	}
	state, found := diagnoseBudget(model, budgets[0], budgetDemand{pod: pod, pods: []*cluster.Pod{pod}, refused: true})
	if !found {
		return Finding{}, false
	}
	return AboutPod(pod, BudgetWaits, Delay, BudgetRefusal{Budget: budgets[0], State: state}), true
}

// Overlap is the Finding for a pod under several budgets, which the API server never evicts.
func Overlap(pod *cluster.Pod, budgets []*cluster.Budget) Finding {
	return AboutPod(pod, BudgetOverlap, Obstacle, OverlappingBudgets{Budgets: budgets})
}

// BypassesBudget reports whether the API server evicts the pod without spending its budget.
func BypassesBudget(pod *cluster.Pod, budget *cluster.Budget) bool {
	if ignoresBudgets(pod) {
		return true
	}
	workloadHealthy := budget.CurrentHealthy >= budget.DesiredHealthy && budget.DesiredHealthy > 0
	return !pod.Ready && (budget.AlwaysAllow || workloadHealthy)
}

func ignoresBudgets(pod *cluster.Pod) bool { return !pod.Active() || pod.Phase == corev1.PodPending }
