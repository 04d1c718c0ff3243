package capacity

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// ExhaustedPercent is the share of its CPU or memory from which a node has run out of it.
const ExhaustedPercent = 95

// neededByEveryPod is in the order in which a node that lacks several is counted under one.
var neededByEveryPod = []corev1.ResourceName{corev1.ResourcePods, corev1.ResourceCPU, corev1.ResourceMemory}

// Stranded is what is free on the nodes that have run out of one resource.
type Stranded struct {
	Exhausted corev1.ResourceName
	Nodes     int
	// Free has CPU, memory and the devices of plugins.
	Free allocation.Amounts
}

// SumStranded looks at the Ready, uncordoned nodes, and counts each once.
func SumStranded(nodes []*cluster.Node) []Stranded {
	rows := make([]Stranded, len(neededByEveryPod))
	for _, node := range nodes {
		at := slices.IndexFunc(neededByEveryPod, func(name corev1.ResourceName) bool { return isExhausted(node, name) })
		if at < 0 || !node.Ready() || node.Cordoned() {
			continue
		}
		if free := leftOver(node); !free.Equal(allocation.Amounts{}) {
			rows[at] = Stranded{Exhausted: neededByEveryPod[at], Nodes: rows[at].Nodes + 1, Free: rows[at].Free.Plus(free)}
		}
	}
	return slices.DeleteFunc(rows, func(row Stranded) bool { return row.Nodes == 0 })
}

func isExhausted(node *cluster.Node, name corev1.ResourceName) bool {
	allocatable := node.Allocatable.Get(name)
	if name == corev1.ResourcePods {
		return allocatable > 0 && int64(node.PodCount) >= allocatable
	}
	return allocatable > 0 && allocation.Share{Part: node.Requests.Get(name), Whole: allocatable}.Percent() >= ExhaustedPercent
}

func leftOver(node *cluster.Node) allocation.Amounts {
	free := node.Allocatable.Minus(node.Requests)
	for name := range free.All() {
		if !allocation.IsDevice(name) {
			free = free.Without(name)
		}
	}
	if isExhausted(node, corev1.ResourceCPU) {
		free.CPU = 0
	}
	if isExhausted(node, corev1.ResourceMemory) {
		free.Memory = 0
	}
	return free
}
