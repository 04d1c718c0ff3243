package api

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
)

// Amounts is CPU in millicores, and all else in base units.
type Amounts map[corev1.ResourceName]int64

// Resources is how each resource stands on a node or a set of nodes.
type Resources map[corev1.ResourceName]Resource

// Resource is how one resource stands. Unknown is null.
type Resource struct {
	Allocatable     *int64   `json:"allocatable"`
	Capacity        *int64   `json:"capacity"`
	Requests        int64    `json:"requests"`
	Limits          int64    `json:"limits"`
	Usage           *int64   `json:"usage"`
	RequestsPercent *float64 `json:"requestsPercent"`
	LimitsPercent   *float64 `json:"limitsPercent"`
	UsagePercent    *float64 `json:"usagePercent"`
}

func amountsOf(a allocation.Amounts) Amounts {
	amounts := Amounts{}
	for name, value := range a.All() {
		amounts[name] = value
	}
	return amounts
}

// limitsOf leaves out what has no limit, since a limit of 0 would be another thing.
func limitsOf(a allocation.Amounts) Amounts {
	limits := amountsOf(a)
	for name, value := range limits {
		if value == 0 {
			delete(limits, name)
		}
	}
	return limits
}

func percentOf(share allocation.Share) *float64 {
	if !share.Known() {
		return nil
	}
	return new(share.Percent())
}

func resourcesOf(t *capacity.Totals) Resources {
	resources := Resources{}
	for _, r := range t.Resources() {
		out := Resource{
			Allocatable: &r.Requests.Whole, Capacity: &r.Capacity, Requests: r.Requests.Part, Limits: r.Limits.Part,
			RequestsPercent: percentOf(r.Requests), LimitsPercent: percentOf(r.Limits),
		}
		// Every machine has some CPU and memory, so none means that it isn't reported.
		if t.Nodes > 0 && (r.Name == corev1.ResourceCPU || r.Name == corev1.ResourceMemory) {
			out.Allocatable, out.Capacity = orNull(r.Requests.Whole), orNull(r.Capacity)
		}
		if r.Usage != nil {
			out.Usage, out.UsagePercent = &r.Usage.Part, percentOf(*r.Usage)
		}
		resources[r.Name] = out
	}
	return resources
}
