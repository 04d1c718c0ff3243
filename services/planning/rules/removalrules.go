package rules

import (
	"slices"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// removalRules all apply, in order, to each active pod that a plan removes.
var removalRules = []func(*Review, Removal) (Finding, bool){
	budgetOverlapRule,
	budgetRule,
	budgetAtMinimumRule,
	cannotMigrateRule,
	sharesVolumeRule,
	resizedRule,
	lastReplicaRule,
	toleratesCordonRule,
	longGraceRule,
	doNotEvictRule,
}

func budgetOverlapRule(r *Review, removal Removal) (Finding, bool) {
	if !r.budgetsOverlap(removal) {
		return Finding{}, false
	}
	return Overlap(removal.Pod, removal.Budgets), true
}

func budgetRule(r *Review, removal Removal) (Finding, bool) {
	var holding []*cluster.Budget
	var forecast BudgetForecast
	for _, budget := range r.budgetsSpentBy(removal) {
		use := r.budgetsByName[nameOf(budget)]
		demand := budgetDemand{pod: removal.Pod, pods: use.Pods, notReplaced: use.notReplaced, removals: r.removals}
		if state, holdsBack := diagnoseBudget(r.model, use.Budget, demand); holdsBack {
			holding = append(holding, use.Budget)
			forecast = BudgetForecast{Budget: use.Budget, State: state, Evictions: len(use.Pods), NotReplaced: use.notReplaced}
		}
	}
	switch {
	case len(holding) == 0:
		return Finding{}, false
	case r.policy.DisableEviction:
		return AboutPod(removal.Pod, BudgetBypassed, Warning, BypassedBudgets{Budgets: holding}), true
	case forecast.State.opensByWaiting():
		return AboutPod(removal.Pod, BudgetWaits, Delay, forecast), true
	}
	return AboutPod(removal.Pod, BudgetBlocks, Obstacle, forecast), true
}

func lastReplicaRule(r *Review, removal Removal) (Finding, bool) {
	if !IsReplaced(removal.Pod) || !removal.Ready || removal.Owner.Kind == "Job" || removal.Decision.Restart != nil ||
		slices.ContainsFunc(removal.Decision.Findings, Finding.PreventsReplacement) {
		return Finding{}, false
	}
	count := r.lastReadyReplicas(removal.Owner.UID)
	if count == 0 {
		return Finding{}, false
	}
	budgetKeepsOne := !r.policy.DisableEviction && len(removal.Budgets) > 0 && removal.Budgets[0].DesiredHealthy > 0
	drainKeepsOne := r.policy.MaxParallel == 1 || r.policy.WaitForNewNodes && !removal.NeedsNode
	if count > 1 && (budgetKeepsOne || drainKeepsOne) {
		return Finding{}, false
	}
	return AboutPod(removal.Pod, LastReplica, Warning, ReadyReplicas{Workload: WorkloadOf(removal.Pod), Count: count}), true
}

func toleratesCordonRule(_ *Review, removal Removal) (Finding, bool) {
	if !removal.ToleratesCordon || removal.Decision.Has(ComesBack) {
		return Finding{}, false
	}
	return AboutPod(removal.Pod, ComesBack, Warning, nil), true
}

func longGraceRule(r *Review, removal Removal) (Finding, bool) {
	grace := r.policy.Grace(removal.Pod)
	if r.Timeout == 0 || grace <= r.Timeout {
		return Finding{}, false
	}
	return AboutPod(removal.Pod, LongGrace, Warning, GraceAndTimeout{Grace: grace, Timeout: r.Timeout}), true
}

func doNotEvictRule(r *Review, removal Removal) (Finding, bool) {
	_, protected := r.policy.ProtectionOf(removal.Pod)
	if !protected || removal.Spec.DoNotEvict == "" || removal.Decision.Has(Protected) {
		return Finding{}, false
	}
	return AboutPod(removal.Pod, DoNotEvict, Warning, Annotation{KeyAndValue: removal.Spec.DoNotEvict}), true
}
