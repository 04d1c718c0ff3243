// Package usage reads what nodes use: CPU and memory from metrics.k8s.io, disks
// from the kubelets, and their history from its own memory or from Prometheus.
package usage

import (
	"unique"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// Readings is one round of measurements. It is immutable.
type Readings struct {
	// Hint says why nodes have no usage, and what to do. It is empty when they have.
	Hint string
	// PodHint is the same for pods.
	PodHint string
	polled  bool
	// hasAllPods is true in a cluster that is small enough to list them each time.
	hasAllPods bool
	nodes      map[unique.Handle[string]]*allocation.Amounts
	pods       map[podName]PodUsage
}

type podName struct{ namespace, name string }

// PodUsage is what a pod and each of its containers use.
type PodUsage struct {
	Total      allocation.Amounts
	Containers map[string]allocation.Amounts
}

// Node returns what a node uses, or nil if that is unknown.
func (r *Readings) Node(node *cluster.NodeState) *allocation.Amounts {
	return r.nodes[node.Key]
}

// Pod returns what a pod uses, or nil if that is unknown.
func (r *Readings) Pod(pod *cluster.Pod) *PodUsage {
	if used, measured := r.pods[podName{pod.Namespace, pod.Name}]; measured && !pod.Finished() {
		return &used
	}
	return nil
}

func (r *Readings) total(pod *cluster.Pod) (allocation.Amounts, bool) {
	used, measured := r.pods[podName{pod.Namespace, pod.Name}]
	return used.Total, measured
}
