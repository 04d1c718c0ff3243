package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// Room is how many more pods of a size fit, on how many nodes.
type Room struct {
	Pods, Nodes int
	// ByNode has those with most room first.
	ByNode []NodeRoom
}

// NodeRoom is how many of the pods fit on one node.
type NodeRoom struct {
	Node string `json:"node"`
	Pods int    `json:"pods"`
}

// RoomQuestion describes the pod that room is counted for.
type RoomQuestion struct {
	Requests    allocation.Amounts
	Selector    labels.Selector
	Tolerations []corev1.Toleration
}

// FreeDevices counts a node's free devices of one resource, including those that DRA serves.
type FreeDevices func(*cluster.Node, corev1.ResourceName) int64

// RoomFor counts on the Ready, uncordoned nodes that the selector matches, and whose taints are tolerated.
// A taint that is named after a requested device doesn't count, as under the ExtendedResourceToleration admission plugin.
func (s *Snapshot) RoomFor(q RoomQuestion, freeDevices FreeDevices) Room {
	var devices []resourceRequest
	placement, others := &cluster.Placement{}, q.Requests
	placement.Tolerations = slices.Clone(q.Tolerations)
	for name, amount := range q.Requests.All() {
		if !allocation.IsDevice(name) {
			continue
		}
		others = others.Without(name)
		placement.Tolerations = append(placement.Tolerations, corev1.Toleration{Key: string(name), Operator: corev1.TolerationOpExists})
		if amount > 0 {
			devices = append(devices, resourceRequest{name, amount})
		}
	}
	var room Room
	pod := s.newPodInfo(&cluster.PodMeta{}, placement, others)
	for _, node := range s.nodes {
		if s.isRemoved(node) || pod.nodeRules.reject(node, pessimistic).rejected() || !node.Ready() || node.Cordoned() || !q.Selector.Matches(labels.Set(node.Labels)) {
			continue
		}
		copies := s.copiesThatFit(pod, node, pessimistic)
		for _, device := range devices {
			copies = min(copies, int(freeDevices(node.Node, device.name)/device.amount))
		}
		if copies > 0 {
			room.Pods += copies
			room.Nodes++
			room.ByNode = append(room.ByNode, NodeRoom{node.Name, copies})
		}
	}
	slices.SortStableFunc(room.ByNode, func(a, b NodeRoom) int { return b.Pods - a.Pods })
	return room
}

// ZonesOpenTo lists the zones that have a node whose labels and taints allow a pod's replacement. Don't change the result.
func (s *Snapshot) ZonesOpenTo(pod *cluster.Pod) sets.Set[string] {
	rules := s.replacementSpecOf(pod).pessimistic.nodeRules
	if rules.zones == nil {
		rules.zones = sets.New[string]()
		for _, node := range s.nodes {
			if node.Zone != "" && !rules.reject(node, pessimistic).rejected() {
				rules.zones.Insert(node.Zone)
			}
		}
	}
	return rules.zones
}
