package rules

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// quotaRule allows for the evicted pods' own shares, which are free once they are gone. A controller keeps trying until then.
func quotaRule(f *Forecast, pod evicted) (Finding, bool) {
	var uncertain Arguments
	for quota, limit := range f.limitsOn(pod.Pod) {
		arguments, certain := f.checkLimit(quota, limit, pod.Pod)
		if certain {
			return refusal(pod, true, arguments)
		}
		if uncertain == nil {
			uncertain = arguments
		}
	}
	if uncertain == nil {
		return Finding{}, false
	}
	return refusal(pod, false, uncertain)
}

// WaitsForQuota reports whether a quota may refuse the pod's replacement until other evicted pods are gone too.
func (f *Forecast) WaitsForQuota(pod *cluster.Pod) bool {
	for quota, limit := range f.limitsOn(pod) {
		if shareOf(f.chargeOf(pod).next, quota, limit) > 0 && f.quotaUse(pod.Namespace, quota, limit).highest > limit.Hard {
			return true
		}
	}
	return false
}

// limitsOn yields the limits of the quotas that apply to the pod's replacement.
func (f *Forecast) limitsOn(pod *cluster.Pod) iter.Seq2[*cluster.Quota, cluster.QuotaLimit] {
	return func(yield func(*cluster.Quota, cluster.QuotaLimit) bool) {
		for _, quota := range f.model.QuotasIn(pod.Namespace) {
			if !inScope(quota, f.chargeOf(pod).next) {
				continue
			}
			for _, limit := range quota.Limits {
				if !yield(quota, limit) {
					return
				}
			}
		}
	}
}

// checkLimit gives nil if the limit is sure to admit the next pod.
func (f *Forecast) checkLimit(quota *cluster.Quota, limit cluster.QuotaLimit, pod *cluster.Pod) (refused Arguments, certain bool) {
	charge := f.chargeOf(pod)
	if charge.next.LeavesOut(limit) {
		defaultsKnown := f.model.Readable(cluster.LimitRanges)
		return QuotaRequires{Quota: quota.Name, Entry: limit.Name, DefaultsUnreadable: !defaultsKnown}, defaultsKnown
	}
	needed := shareOf(charge.next, quota, limit)
	if needed == 0 {
		return nil, false
	}
	use := f.quotaUse(pod.Namespace, quota, limit)
	if charge.surges {
		use.final += shareOf(pod.Spec, quota, limit)
	}
	exceeded := QuotaExceeded{Quota: quota.Name, Limit: limit, Needed: needed, Left: max(limit.Hard-use.lowest, 0), Surges: charge.surges, Contested: use.awaited > 0}
	place := use.places[pod]
	switch {
	case int64(place.before+1)*needed > exceeded.Left:
		return exceeded, true
	case use.final-int64(place.after)*needed > limit.Hard:
		return exceeded, false
	}
	return nil, false
}

// shareOf is how much of a limit a pod uses.
func shareOf(spec *cluster.Spec, quota *cluster.Quota, limit cluster.QuotaLimit) int64 {
	switch {
	case !inScope(quota, spec):
		return 0
	case limit.Resource == corev1.ResourcePods:
		return 1
	case limit.OfLimits:
		return spec.Limits.Get(limit.Resource)
	}
	return spec.Requests.Get(limit.Resource)
}

func inScope(quota *cluster.Quota, spec *cluster.Spec) bool {
	return !slices.ContainsFunc(quota.Scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return !matchesScope(scope, spec) })
}

func matchesScope(scope corev1.ScopedResourceSelectorRequirement, spec *cluster.Spec) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return spec.HasActiveDeadline
	case corev1.ResourceQuotaScopeNotTerminating:
		return !spec.HasActiveDeadline
	case corev1.ResourceQuotaScopeBestEffort:
		return spec.BestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return !spec.BestEffort
	case corev1.ResourceQuotaScopePriorityClass:
		return matchesPriorityClass(scope, spec.PriorityClassName)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return hasCrossNamespaceAffinity(spec.Affinity)
	default:
		return false // The other scopes are for claims.
	}
}

func matchesPriorityClass(scope corev1.ScopedResourceSelectorRequirement, class string) bool {
	switch scope.Operator {
	case corev1.ScopeSelectorOpIn:
		return slices.Contains(scope.Values, class)
	case corev1.ScopeSelectorOpNotIn:
		return !slices.Contains(scope.Values, class)
	case corev1.ScopeSelectorOpDoesNotExist:
		return class == ""
	default:
		return class != ""
	}
}

func hasCrossNamespaceAffinity(affinity *corev1.Affinity) bool {
	if affinity == nil {
		return false
	}
	with, against := ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{}), ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{})
	terms := slices.Concat(with.RequiredDuringSchedulingIgnoredDuringExecution, against.RequiredDuringSchedulingIgnoredDuringExecution)
	for _, preferred := range slices.Concat(with.PreferredDuringSchedulingIgnoredDuringExecution, against.PreferredDuringSchedulingIgnoredDuringExecution) {
		terms = append(terms, preferred.PodAffinityTerm)
	}
	return slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	})
}
