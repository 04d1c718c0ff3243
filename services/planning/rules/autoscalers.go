package rules

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// This file has the rules about what adds and removes nodes, and about what scales workloads.

// KeepsNode reports whether a drain has autoscalers leave its node alone. By default it does if a pod needs the node,
// or needed it in an earlier drain, whose hold this one may take over.
func (p Policy) KeepsNode(node *cluster.Node, podNeedsIt bool) bool {
	return p.InMaintenance || p.DeletesNode || ptr.Deref(p.KeepNode, podNeedsIt || isKeptByDrain(node))
}

func isKeptByDrain(node *cluster.Node) bool {
	return slices.ContainsFunc(node.Holds, func(hold cluster.Hold) bool { return hold.Kind == cluster.ByDrain && hold.KeepNode })
}

// LosesNode reports whether a node will go after its drain though a pod needs it.
func (p Policy) LosesNode(node *cluster.Node) bool {
	isKept := p.KeepsNode(node, true) || node.AsksToStay() && !isKeptByDrain(node)
	return p.ReplacesNode() || node.BeingRemoved() || !isKept && node.Autoscaler() != ""
}

// ReplacesNode reports whether the node goes for good after the drain. A host that is taken down comes back.
func (p Policy) ReplacesNode() bool { return p.InMaintenance && p.DeletesNode }

// Autoscaler goes with Autoscaled.
type Autoscaler struct {
	Name string
	Kept bool
	// MayExpire is set if the node may be replaced for its age. Expires is zero if Nodeyard can't see when.
	MayExpire bool
	Expires   time.Time
}

func (a Autoscaler) message(f Finding) string {
	message := fmt.Sprintf("%s may terminate %s once it is empty, unless the node is kept.", a.Name, f.Object.Name)
	if a.Kept {
		message = fmt.Sprintf("%s is asked to keep %s.", a.Name, f.Object.Name)
	}
	switch {
	case !a.MayExpire:
		return message
	case a.Expires.IsZero():
		return message + " Nothing stops its expiry, if its NodePool sets one."
	}
	return fmt.Sprintf("%s Nothing stops its expiry on %s.", message, phrase.FormatTime(a.Expires))
}

// Remover goes with BeingRemoved. Title is empty if no program has said that it is at work.
type Remover struct{ Title string }

func (a Remover) message(f Finding) string {
	if a.Title == "" {
		return f.Object.Name + " is being deleted, and nothing can keep it."
	}
	return fmt.Sprintf("%s is already removing %s, and nothing can keep it.", a.Title, f.Object.Name)
}

// CheckAutoscaler says what may take a node away while it is cordoned. keep is whether the new hold asks to keep it.
func CheckAutoscaler(model *cluster.Model, node *cluster.Node, keep bool) (Finding, bool) {
	if node.BeingRemoved() {
		return aboutNode(node, BeingRemoved, Warning, Remover{lo.FromPtr(node.Remover()).Title}), true
	}
	autoscaler := Autoscaler{Name: node.Autoscaler(), Kept: keep || node.AsksToStay()}
	if autoscaler.Name == "" {
		return Finding{}, false
	}
	if node.IsKarpenters() {
		expires, known := model.ExpiryOf(node.Name)
		autoscaler.MayExpire, autoscaler.Expires = !known || !expires.IsZero(), expires
	}
	if autoscaler.Kept && !autoscaler.MayExpire {
		return aboutNode(node, Autoscaled, Note, autoscaler), true
	}
	return aboutNode(node, Autoscaled, Warning, autoscaler), true
}

func autoscaledRule(r *Review, node *cluster.Node) (Finding, bool) {
	if r.policy.ReplacesNode() && !node.BeingRemoved() {
		return Finding{}, false
	}
	podNeedsIt := slices.ContainsFunc(r.removals, func(removal Removal) bool { return removal.Node == node.Name && removal.NeedsNode })
	return CheckAutoscaler(r.model, node, r.policy.KeepsNode(node, podNeedsIt))
}

// AutoscalerMinimum goes with BudgetShutsAtMinimum.
type AutoscalerMinimum struct {
	Budget     *cluster.Budget
	Autoscaler *cluster.HorizontalAutoscaler
}

func (a AutoscalerMinimum) message(Finding) string {
	return fmt.Sprintf("PodDisruptionBudget %s allows no disruption whenever HorizontalPodAutoscaler %s is at its minimum of %d, as it may be at night.",
		a.Budget.Name, a.Autoscaler.Name, a.Autoscaler.MinReplicas)
}

// budgetAtMinimumRule leaves a budget that can't open even now to budgetRule.
func budgetAtMinimumRule(r *Review, removal Removal) (Finding, bool) {
	if len(removal.Budgets) != 1 || r.policy.DisableEviction || sparePods(removal.Budgets[0]) <= 0 {
		return Finding{}, false
	}
	budget, autoscaler := removal.Budgets[0], r.model.HorizontalAutoscalerOf(removal.PodMeta)
	workload, _ := r.model.WorkloadOf(removal.PodMeta)
	if autoscaler == nil || workload == nil {
		return Finding{}, false
	}
	replicas := workload.Replicas
	if deployment := r.model.DeploymentOf(removal.PodMeta); deployment != nil {
		replicas = deployment.Replicas
	}
	// The budget may cover other workloads too. With none of its own left, nothing is held back.
	coveredAtMinimum := max(int(budget.ExpectedPods)-replicas, 0) + autoscaler.MinReplicas
	if autoscaler.MinReplicas == 0 || budget.SpareOf(coveredAtMinimum) > 0 {
		return Finding{}, false
	}
	severity := Note
	if r.policy.InMaintenance {
		severity = Warning
	}
	return AboutPod(removal.Pod, BudgetShutsAtMinimum, severity, AutoscalerMinimum{budget, autoscaler}), true
}

// NewRequests goes with Resized.
type NewRequests struct{ Requests allocation.Amounts }

func (a NewRequests) message(Finding) string {
	return fmt.Sprintf("Its VerticalPodAutoscaler has the replacement request %s of CPU and %s of memory.",
		allocation.Format(corev1.ResourceCPU, a.Requests.CPU), allocation.Format(corev1.ResourceMemory, a.Requests.Memory))
}

func resizedRule(r *Review, removal Removal) (Finding, bool) {
	recommendation := r.model.RecommendationFor(removal.PodMeta)
	if recommendation == nil {
		return Finding{}, false
	}
	requests := recommendation.RequestsOf(removal.Spec)
	return AboutPod(removal.Pod, Resized, Note, NewRequests{requests}), !requests.Equal(removal.Spec.Requests)
}
