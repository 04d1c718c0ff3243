package rules

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
)

// This file reads the operators' entries in the table of neighbours.

// OperatorOfNode goes with ServesNode.
type OperatorOfNode struct{ Title string }

func (a OperatorOfNode) message(Finding) string {
	return a.Title + " runs it for this node alone, and starts it again once the node is uncordoned."
}

// ServesOwnNode reports whether an operator runs the pod for its node, as a DaemonSet would, but lets a drain evict it.
func ServesOwnNode(pod *cluster.Pod) bool {
	_, owner := pod.Owner.Operator()
	return owner.PerNode
}

func servesNodeRule(pod *cluster.Pod) (Finding, bool) {
	operator, owner := pod.Owner.Operator()
	if !owner.PerNode {
		return Finding{}, false
	}
	return AboutPod(pod, ServesNode, Note, OperatorOfNode{operator.Title}), true
}

// Unmovable goes with CannotMigrate.
type Unmovable struct {
	Operator string
	Claim    Object
}

func (a Unmovable) message(Finding) string {
	return fmt.Sprintf("Its virtual machine can't migrate, since only one node can mount its claim %s. %s refuses the eviction, or powers the machine off.", a.Claim.Name, a.Operator)
}

// cannotMigrateRule leaves a pod to budgetRule if its operator has made a budget for it.
func cannotMigrateRule(r *Review, removal Removal) (Finding, bool) {
	operator, owner := removal.Owner.Operator()
	isOperators := func(budget *cluster.Budget) bool { return operatorOf(budget).Program == operator }
	if !owner.Migrates || slices.ContainsFunc(removal.Budgets, isOperators) {
		return Finding{}, false
	}
	exclusive := exclusiveClaims(r.model, removal.Pod)
	if len(exclusive) == 0 {
		return Finding{}, false
	}
	return AboutPod(removal.Pod, CannotMigrate, Obstacle, Unmovable{operator.Title, exclusive[0]}), true
}

// budgetOperator is an operator that keeps a budget closed, and lets the pod go once it sees a drain.
type budgetOperator struct {
	// Program is nil for a budget that no known operator opens.
	*neighbours.Program
	neighbours.Budget
}

func operatorOf(budget *cluster.Budget) budgetOperator {
	program, known := neighbours.FindBudget(budget.Name, budget.MatchLabels, budget.OwnedBy)
	return budgetOperator{program, known}
}

// canOpen reports whether the operator has what it needs, as far as the model shows.
func (o budgetOperator) canOpen(model *cluster.Model, budget *cluster.Budget, demand budgetDemand) bool {
	switch o.Needs {
	case neighbours.Nothing:
		return true
	case neighbours.Standby:
		return hasStandby(model, demand)
	case neighbours.HealthyStandby:
		return hasStandby(model, demand) && !model.AnyPodOwnedBy(demand.pod.Owner.UID, runsUnready)
	case neighbours.OneFailureDomain:
		// The real failure domain is in Ceph, so this assumes the smallest.
		return budget.DisruptionsAllowed > 0 && !slices.ContainsFunc(demand.pods, func(pod *cluster.Pod) bool { return pod.Node != demand.pod.Node })
	case neighbours.NoPendingOSD:
		return !slices.ContainsFunc(model.Unscheduled(), func(pod *cluster.Pod) bool {
			return pod.Namespace == budget.Namespace && pod.Labels.Get("app") == neighbours.RookOSD
		})
	case neighbours.DrainCleaner:
		return slices.ContainsFunc(model.DeploymentsNamed(neighbours.StrimziDrainCleaner), func(d *cluster.Deployment) bool { return d.Replicas > 0 })
	case neighbours.SharedClaims:
		return len(exclusiveClaims(model, demand.pod)) == 0
	}
	return false
}

func hasStandby(model *cluster.Model, demand budgetDemand) bool {
	primary := demand.pod
	return primary.Owner != nil && slices.ContainsFunc(model.PodsOwnedBy(primary.Owner.UID), func(pod *cluster.Pod) bool {
		return pod.UID != primary.UID && pod.Ready && pod.Active() && endsOnSchedulableNode(model, pod, demand.removals)
	})
}

func endsOnSchedulableNode(model *cluster.Model, pod *cluster.Pod, removals []Removal) bool {
	if removal, moves := lo.Find(removals, func(removal Removal) bool { return removal.UID == pod.UID }); moves {
		return !removal.Unschedulable
	}
	node := model.Node(pod.Node)
	return node != nil && !node.Cordoned()
}

func runsUnready(pod *cluster.Pod) bool {
	return pod.Phase == corev1.PodRunning && pod.Active() && !pod.Ready
}
