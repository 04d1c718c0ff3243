package scheduling

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Return says how a replacement that fits on no other node relates to its old one.
type Return int

// The answers of ReturnOf.
const (
	// NoReturn means that its old node would not take it either.
	NoReturn Return = iota
	// ReturnsForLackOfRoom means that other nodes are open to it in principle, but are full or run pods that repel it.
	ReturnsForLackOfRoom
	// ReturnsByDesign means that its node selector, node affinity or volumes allow no other node.
	ReturnsByDesign
)

// ReturnOf asks whether a pod's replacement would run on the old pod's node once that is uncordoned.
// Call it on a snapshot that still has the node and the pod.
func (s *Snapshot) ReturnOf(pod *cluster.Pod) Return {
	volumes, _ := s.volumesOf(pod)
	spec := s.replacementSpecOf(pod)
	selects := func(node *nodeInfo) bool {
		return spec.pessimistic.nodeRules.match(node).has(affinityMatches) &&
			!slices.ContainsFunc(volumes, func(volume *cluster.Volume) bool { return !s.canAttach(volume, node) })
	}
	at := slices.IndexFunc(s.nodes, func(node *nodeInfo) bool { return node.Name == pod.Node })
	if at < 0 || !selects(s.nodes[at]) || !s.takesBack(spec.pessimistic, pod, s.nodes[at]) {
		return NoReturn
	}
	if slices.ContainsFunc(s.nodes, func(node *nodeInfo) bool { return node.Name != pod.Node && selects(node) }) {
		return ReturnsForLackOfRoom
	}
	return ReturnsByDesign
}

// SelectsNodeByName reports whether a pod's node selector or affinity would refuse even an exact copy of its node.
// No node that is added can then take its replacement.
func SelectsNodeByName(node *cluster.Node, pod *cluster.Pod) bool {
	const otherName = "a copy"
	twin := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: otherName, Labels: labels.Merge(node.Labels, labels.Set{corev1.LabelHostname: otherName})}}
	required := nodeaffinity.NewRequiredNodeAffinity(pod.Spec.NodeSelector, pod.Spec.Affinity)
	selectsNode, _ := required.Match(node.Node)
	selectsTwin, _ := required.Match(twin)
	return selectsNode && !selectsTwin
}

// takesBack allows for a template that has grown, and for a taint that was added since the old pod was placed.
func (s *Snapshot) takesBack(replacement *podInfo, old *cluster.Pod, node *nodeInfo) bool {
	for _, taint := range node.Spec.Taints {
		lifted := taint.Key == corev1.TaintNodeUnschedulable || taint.Effect == corev1.TaintEffectPreferNoSchedule
		if !lifted && !tolerates(replacement.nodeRules.tolerations, &taint) {
			return false
		}
	}
	for name, amount := range replacement.requests.All() {
		if amount > s.free(node, name, optimistic)+old.Spec.Requests.Get(name) {
			return false
		}
	}
	return true
}
