package cluster

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// Quota is the part of a ResourceQuota that applies to pods.
type Quota struct {
	Name string
	// Limits are from its status, which is what admission goes by.
	Limits []QuotaLimit
	// Scopes must all match a pod for it to count.
	Scopes []corev1.ScopedResourceSelectorRequirement
}

// QuotaLimit is one entry of a Quota, in the units of allocation.Amounts.
type QuotaLimit struct {
	// Name is the entry's own, such as limits.cpu, and Resource is what it counts, such as cpu.
	Name, Resource corev1.ResourceName
	// OfLimits is true if it sums the pods' limits, not their requests.
	OfLimits   bool
	Hard, Used int64
}

// PodObjects is the quota entry that counts finished pods too.
const PodObjects corev1.ResourceName = "count/pods"

// ContainerDefaults is what a LimitRange gives a container that doesn't say.
type ContainerDefaults corev1.ResourceRequirements

// QuotasIn returns a namespace's quotas, by name.
func (r *relatedObjects) QuotasIn(namespace string) []*Quota { return r.quotas.group(namespace) }

// ContainerDefaultsIn returns the defaults of each of a namespace's LimitRanges.
func (r *relatedObjects) ContainerDefaultsIn(namespace string) []*ContainerDefaults {
	return r.limitRanges.group(namespace)
}

func newQuota(q *corev1.ResourceQuota) *Quota {
	out := &Quota{Name: q.Name}
	for _, name := range slices.Sorted(maps.Keys(q.Status.Hard)) {
		counted, ofLimits, ofPods := countedBy(name)
		if !ofPods {
			continue
		}
		amount := func(list corev1.ResourceList) int64 {
			return allocation.FromList(corev1.ResourceList{counted: list[name]}).Get(counted)
		}
		out.Limits = append(out.Limits, QuotaLimit{Name: name, Resource: counted, OfLimits: ofLimits, Hard: amount(q.Status.Hard), Used: amount(q.Status.Used)})
	}
	for _, scope := range q.Spec.Scopes {
		out.Scopes = append(out.Scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if q.Spec.ScopeSelector != nil {
		out.Scopes = append(out.Scopes, q.Spec.ScopeSelector.MatchExpressions...)
	}
	return out
}

func countedBy(entry corev1.ResourceName) (counted corev1.ResourceName, ofLimits, ofPods bool) {
	switch entry {
	case corev1.ResourcePods, PodObjects:
		return corev1.ResourcePods, false, true
	case corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return entry, false, true
	case corev1.ResourceLimitsCPU, corev1.ResourceLimitsMemory, corev1.ResourceLimitsEphemeralStorage:
		return entry[len("limits."):], true, true
	case corev1.ResourceRequestsStorage:
		return "", false, false
	}
	name, isRequest := strings.CutPrefix(string(entry), corev1.DefaultResourceRequestsPrefix)
	return corev1.ResourceName(name), false, isRequest || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix)
}

func newContainerDefaults(limitRange *corev1.LimitRange) *ContainerDefaults {
	out := &ContainerDefaults{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	for _, item := range limitRange.Spec.Limits {
		if item.Type == corev1.LimitTypeContainer {
			maps.Copy(out.Requests, item.DefaultRequest)
			maps.Copy(out.Limits, item.Default)
		}
	}
	return out
}
