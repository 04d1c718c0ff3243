// Package capacity sums what nodes have, and what their pods request and use. It is pure.
package capacity

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
)

// Resource is how one resource stands on a node or a set of nodes.
type Resource struct {
	Name     corev1.ResourceName
	Capacity int64
	// Requests and Limits are shares of allocatable.
	Requests, Limits allocation.Share
	// Usage is a share of the allocatable of the nodes that were measured, or nil.
	Usage *allocation.Share
}

// Totals sums a set of nodes.
type Totals struct {
	Nodes, Ready, Cordoned, Measured, Pods int

	allocatable, capacity, requests, limits allocation.Amounts
	used, measuredAllocatable               allocation.Amounts
	architectures                           Names
}

// Of is the sums of one node. Used is nil if its usage is unknown.
func Of(node *cluster.Node, used *allocation.Amounts) *Totals {
	t := &Totals{
		Nodes: 1, Pods: node.PodCount, allocatable: node.Allocatable, capacity: node.Capacity, requests: node.Requests, limits: node.Limits,
	}
	if used != nil {
		t.Measured = 1
		t.used = *used
		t.measuredAllocatable = node.Allocatable
	}
	return t
}

// Sum adds nodes up.
func Sum(nodes []*cluster.Node, readings *usage.Readings) *Totals {
	t := &Totals{Nodes: len(nodes)}
	for _, node := range nodes {
		if node.Ready() {
			t.Ready++
		}
		if node.Cordoned() {
			t.Cordoned++
		}
		if used := readings.Node(node.NodeState); used != nil {
			t.Measured++
			t.used.Accumulate(*used)
			t.measuredAllocatable.Accumulate(allocation.Amounts{CPU: node.Allocatable.CPU, Memory: node.Allocatable.Memory})
		}
		t.Pods += node.PodCount
		t.allocatable.Accumulate(node.Allocatable)
		t.capacity.Accumulate(node.Capacity)
		t.requests.Accumulate(node.Requests)
		t.limits.Accumulate(node.Limits)
		t.architectures.Add(node.Architecture())
	}
	return t
}

// Allocatable is what the nodes offer to pods.
func (t *Totals) Allocatable() allocation.Amounts { return t.allocatable }

// Architectures lists the nodes' CPU architectures.
func (t *Totals) Architectures() []string {
	return append([]string{}, t.architectures...)
}

// Resource returns one resource. For "pods", the requests are the pod count.
func (t *Totals) Resource(name corev1.ResourceName) Resource {
	whole := t.allocatable.Get(name)
	r := Resource{
		Name: name, Capacity: t.capacity.Get(name),
		Requests: allocation.Share{Part: t.requests.Get(name), Whole: whole},
		Limits:   allocation.Share{Part: t.limits.Get(name), Whole: whole},
	}
	if name == corev1.ResourcePods {
		r.Requests.Part = int64(t.Pods)
	}
	if t.Measured > 0 && (name == corev1.ResourceCPU || name == corev1.ResourceMemory) {
		r.Usage = &allocation.Share{Part: t.used.Get(name), Whole: t.measuredAllocatable.Get(name)}
	}
	return r
}

// Resources returns CPU, memory, and every other resource that a node has or a pod asks for.
func (t *Totals) Resources() []Resource {
	var resources []Resource
	for name := range t.allocatable.Max(t.capacity).Max(t.requests).Max(t.limits).All() {
		resources = append(resources, t.Resource(name))
	}
	return resources
}
