package plan

import (
	"slices"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

// findDeadlocks marks the pods whose budget lets only some go, while the replacements of those can't be scheduled until the rest have gone too.
// Pods with affinity to each other do that: the first replacement must join those that are still on the cordoned node.
func (p *Planner) findDeadlocks(plan *Plan, cordoned *scheduling.Snapshot) {
	if plan.Policy.DisableEviction {
		return
	}
	byBudget := map[*cluster.Budget][]*Pod{}
	for _, pod := range plan.Pods {
		hasAffinity := pod.Spec.Affinity != nil && pod.Spec.Affinity.PodAffinity != nil
		if !pod.Replaced || !pod.Ready || pod.Restart != nil || !hasAffinity {
			continue
		}
		if budgets := p.budgetsOf(pod.PodMeta); len(budgets) == 1 {
			byBudget[budgets[0]] = append(byBudget[budgets[0]], pod)
		}
	}
	for budget, pods := range byBudget {
		spare := int(budget.ExpectedPods - budget.DesiredHealthy)
		// Otherwise it matters which of them go first.
		alike := !slices.ContainsFunc(pods, func(pod *Pod) bool { return pod.Node != pods[0].Node || pod.Owner.UID != pods[0].Owner.UID })
		if spare > 0 && spare < len(pods) && alike && noneFitsWhileHeld(cordoned.Fork(), plan.Pods, pods[:spare], pods[spare:]) {
			for _, pod := range pods {
				pod.deadlocked = true
			}
		}
	}
}

func noneFitsWhileHeld(fork *scheduling.Snapshot, all, first, held []*Pod) bool {
	leaving := lo.Reject(all, func(pod *Pod, _ int) bool { return slices.Contains(held, pod) })
	simulation := evict(fork, leaving)
	markDoubtful(leaving, simulation)
	simulation.Prove()
	replaced := slices.DeleteFunc(leaving, func(pod *Pod) bool { return !pod.Replaced })
	return !slices.ContainsFunc(first, func(pod *Pod) bool { return simulation.Results()[slices.Index(replaced, pod)].Fit != No })
}
