package cluster

import (
	"fmt"
	"maps"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Budget is a PodDisruptionBudget.
type Budget struct {
	Namespace, Name string
	Version         uint64
	// The counts are from its status.
	DisruptionsAllowed, CurrentHealthy, DesiredHealthy, ExpectedPods int32
	// Processed is false while the counts predate the budget's last edit.
	Processed bool
	// Failure is set when the controller can't compute the counts.
	Failure string
	// ClosedSince is when it last stopped allowing disruptions. It is zero while it allows one.
	ClosedSince time.Time
	// AlwaysAllow lets unready pods go whatever the counts.
	AlwaysAllow bool
	// CountsByController is true for maxUnavailable and percentages, which need the scale of the pods' controllers.
	CountsByController bool
	// Owners and the selector's MatchLabels tell which operator made it.
	Owners      []Owner
	MatchLabels map[string]string
	// DisruptedPods lists the pods that it counts as evicted, though they may still run.
	DisruptedPods []string
	selector      labels.Selector
	// One of these is nil.
	minAvailable, maxUnavailable *intstr.IntOrString
}

// Key is namespace/name.
func (b *Budget) Key() string { return b.Namespace + "/" + b.Name }

// OwnedBy reports whether one of its owners is of that group and kind.
func (b *Budget) OwnedBy(group, kind string) bool {
	return slices.ContainsFunc(b.Owners, func(owner Owner) bool { return owner.Is(group, kind) })
}

// Counts describes the budget's state for a message.
func (b *Budget) Counts() string {
	return fmt.Sprintf("%d of %d pods healthy, %d needed", b.CurrentHealthy, b.ExpectedPods, b.DesiredHealthy)
}

// SpareOf is how many disruptions the budget would allow if it covered so many healthy pods. It rounds as the disruption controller does.
func (b *Budget) SpareOf(pods int) int {
	scaled := func(value *intstr.IntOrString) int {
		count, _ := intstr.GetScaledValueFromIntOrPercent(value, pods, true) // The server has validated it, and nil counts as 0.
		return count
	}
	if b.maxUnavailable != nil {
		return min(scaled(b.maxUnavailable), pods)
	}
	return max(pods-scaled(b.minAvailable), 0)
}

// BudgetsOf returns the budgets that select a pod, by name.
func (r *relatedObjects) BudgetsOf(pod *PodMeta) []*Budget {
	var selecting []*Budget
	for _, b := range r.budgets.group(pod.Namespace) {
		if b.selector.Matches(pod.Labels) {
			selecting = append(selecting, b)
		}
	}
	return selecting
}

func newBudget(b *policyv1.PodDisruptionBudget) *Budget {
	selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // as the API server treats it
	}
	policy := b.Spec.UnhealthyPodEvictionPolicy
	out := &Budget{
		Namespace: b.Namespace, Name: b.Name, Version: Version(b), selector: selector,
		DisruptionsAllowed: b.Status.DisruptionsAllowed, CurrentHealthy: b.Status.CurrentHealthy,
		DesiredHealthy: b.Status.DesiredHealthy, ExpectedPods: b.Status.ExpectedPods,
		minAvailable: b.Spec.MinAvailable, maxUnavailable: b.Spec.MaxUnavailable,
		Processed:     b.Status.ObservedGeneration >= b.Generation,
		DisruptedPods: slices.Collect(maps.Keys(b.Status.DisruptedPods)),
		AlwaysAllow:   policy != nil && *policy == policyv1.AlwaysAllow,
	}
	out.CountsByController = b.Spec.MaxUnavailable != nil || b.Spec.MinAvailable != nil && b.Spec.MinAvailable.Type == intstr.String
	if b.Spec.Selector != nil {
		out.MatchLabels = b.Spec.Selector.MatchLabels
	}
	for i := range b.OwnerReferences {
		out.Owners = append(out.Owners, *newOwner(&b.OwnerReferences[i]))
	}
	if c := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition); c != nil && c.Status == metav1.ConditionFalse {
		out.ClosedSince = c.LastTransitionTime.Time
		if c.Reason == policyv1.SyncFailedReason {
			out.Failure = c.Message
		}
	}
	return out
}
