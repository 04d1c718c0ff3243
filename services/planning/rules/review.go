package rules

import (
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Removal is a pod that a drain removes, with what is known of its replacement.
type Removal struct {
	*cluster.Pod
	Decision Decision
	Budgets  []*cluster.Budget
	// Unschedulable is true if no replacement is made, or no node can take it.
	Unschedulable bool
	// ToleratesCordon is true if its replacement may be scheduled to a cordoned node.
	ToleratesCordon bool
	// NeedsNode is true if its replacement can run only on the same node.
	NeedsNode bool
}

// BudgetUse is what a drain asks of one budget, across all its nodes.
type BudgetUse struct {
	*cluster.Budget
	// Pods are those whose eviction spends it.
	Pods []*cluster.Pod

	notReplaced int
}

// Review applies the rules that need the whole drain: all its nodes and all the pods that leave them.
// It is for one goroutine.
type Review struct {
	// Timeout is how long the drain may take; 0 is no limit.
	Timeout time.Duration
	// Budgets are in the order of their first pods.
	Budgets []*BudgetUse

	model    *cluster.Model
	policy   Policy
	nodes    []*cluster.Node
	removals []Removal

	budgetsByName map[types.NamespacedName]*BudgetUse
	// lastReady caches lastReadyReplicas by owner.
	lastReady map[types.UID]int
	// claimUsers caches usersOf.
	claimUsers map[Object]int
}

// Review prepares to look at the drain of some nodes together.
func (p Policy) Review(model *cluster.Model, nodes []*cluster.Node, removals []Removal) *Review {
	r := &Review{
		model: model, policy: p, nodes: nodes, removals: removals,
		budgetsByName: map[types.NamespacedName]*BudgetUse{}, lastReady: map[types.UID]int{},
	}
	pods := make([]*cluster.Pod, len(removals))
	for i, removal := range removals {
		pods[i] = removal.Pod
		for _, budget := range r.budgetsSpentBy(removal) {
			r.spend(budget, removal)
		}
	}
	r.Timeout = p.Timeout(pods)
	return r
}

// PodFindings are the Findings about one of the removals, beyond those of its Decision.
func (r *Review) PodFindings(removal Removal) []Finding {
	if !removal.Active() {
		return nil
	}
	var findings []Finding
	for _, rule := range removalRules {
		if finding, found := rule(r, removal); found {
			findings = append(findings, finding)
		}
	}
	return findings
}

// Warnings are the Findings about the nodes and the cluster.
func (r *Review) Warnings() []Finding {
	var findings []Finding
	for _, node := range r.nodes {
		for _, rule := range nodeRules {
			if finding, found := rule(r, node); found {
				findings = append(findings, finding)
			}
		}
	}
	for _, rule := range clusterRules {
		if finding, found := rule(r); found {
			findings = append(findings, finding)
		}
	}
	return findings
}

func (removal Removal) subjectToBudgets() bool {
	return len(removal.Budgets) > 0 && !ignoresBudgets(removal.Pod) && removal.Decision.Restart == nil
}

func (r *Review) budgetsOverlap(removal Removal) bool {
	return removal.subjectToBudgets() && len(removal.Budgets) > 1 && !r.policy.DisableEviction
}

// budgetsSpentBy are the budgets that a removal counts against. Only a plain delete can count against several.
func (r *Review) budgetsSpentBy(removal Removal) []*cluster.Budget {
	if !removal.subjectToBudgets() || r.budgetsOverlap(removal) {
		return nil
	}
	if removal.Ready {
		return removal.Budgets
	}
	return lo.Reject(removal.Budgets, func(budget *cluster.Budget, _ int) bool { return BypassesBudget(removal.Pod, budget) })
}

func (r *Review) spend(budget *cluster.Budget, removal Removal) {
	use := r.budgetsByName[nameOf(budget)]
	if use == nil {
		use = &BudgetUse{Budget: budget}
		r.budgetsByName[nameOf(budget)] = use
		r.Budgets = append(r.Budgets, use)
	}
	use.Pods = append(use.Pods, removal.Pod)
	if !IsReplaced(removal.Pod) || removal.Unschedulable {
		use.notReplaced++
	}
}

func nameOf(budget *cluster.Budget) types.NamespacedName {
	return types.NamespacedName{Namespace: budget.Namespace, Name: budget.Name}
}

// lastReadyReplicas counts a workload's ready pods if all of them leave, and is else 0.
func (r *Review) lastReadyReplicas(owner types.UID) int {
	if count, cached := r.lastReady[owner]; cached {
		return count
	}
	count := 0
	oneStays := r.model.AnyPodOwnedBy(owner, func(pod *cluster.Pod) bool {
		if !pod.Ready || !pod.Active() {
			return false
		}
		count++
		return !r.selects(pod)
	})
	if oneStays {
		count = 0
	}
	r.lastReady[owner] = count
	return count
}

func (r *Review) selects(pod *cluster.Pod) bool {
	return r.policy.selects(pod) && slices.ContainsFunc(r.nodes, func(node *cluster.Node) bool { return node.Name == pod.Node })
}
