package scheduling

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// nodeRules are the filters that depend on the node alone: node selector, node
// affinity and tolerations. Most workloads have the same ones, and share the results.
type nodeRules struct {
	required        nodeaffinity.RequiredNodeAffinity
	tolerations     []corev1.Toleration
	toleratesCordon bool
	// matches caches match by node.
	matches    []nodeMatch
	topologies map[string]*topology
	// zones caches ZonesOpenTo.
	zones sets.Set[string]
}

type nodeMatch uint8

const (
	computed nodeMatch = 1 << iota
	affinityMatches
	taintsTolerated
)

func (m nodeMatch) has(flag nodeMatch) bool { return m&flag != 0 }

var notReadyTaint = corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}

func (x *index) nodeRulesOf(spec *cluster.Placement) *nodeRules {
	relevant := corev1.PodSpec{NodeSelector: spec.NodeSelector, Tolerations: spec.Tolerations}
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		relevant.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		}}
	}
	key, _ := relevant.Marshal() // The generated code never fails.
	if x.nodeRules[string(key)] == nil {
		x.nodeRules[string(key)] = &nodeRules{
			required:    nodeaffinity.NewRequiredNodeAffinity(relevant.NodeSelector, relevant.Affinity),
			tolerations: spec.Tolerations, toleratesCordon: tolerates(spec.Tolerations, &cordonTaint),
			matches: make([]nodeMatch, len(x.nodes)), topologies: map[string]*topology{},
		}
	}
	return x.nodeRules[string(key)]
}

// reject applies the rules to a node. The scheduler would put a tolerant pod on
// a cordoned or dead node, but only the optimistic assumption counts on that.
func (r *nodeRules) reject(node *nodeInfo, assume assumption) Rejection {
	match := r.match(node)
	switch {
	case !node.Ready() && (assume == pessimistic || !tolerates(r.tolerations, &notReadyTaint)):
		return Rejection{Filter: NodeNotReady}
	case node.Cordoned() && (assume == pessimistic || !r.toleratesCordon):
		return Rejection{Filter: NodeUnschedulable}
	case !match.has(taintsTolerated):
		return Rejection{Filter: Taint, Name: r.untoleratedTaint(node).Key}
	case !match.has(affinityMatches):
		return Rejection{Filter: NodeAffinity}
	}
	return Rejection{}
}

func (r *nodeRules) match(node *nodeInfo) nodeMatch {
	if cached := r.matches[node.position]; cached.has(computed) {
		return cached
	}
	match := computed
	// The scheduler too treats an error as a mismatch.
	if matches, _ := r.required.Match(node.NodeState.Node); matches {
		match |= affinityMatches
	}
	if r.untoleratedTaint(node) == nil {
		match |= taintsTolerated
	}
	r.matches[node.position] = match
	return match
}

func (r *nodeRules) untoleratedTaint(node *nodeInfo) *corev1.Taint {
	for i := range node.Spec.Taints {
		if taint := &node.Spec.Taints[i]; taint.Effect != corev1.TaintEffectPreferNoSchedule && !tolerates(r.tolerations, taint) {
			return taint
		}
	}
	return nil
}

func tolerates(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	// The Lt and Gt operators can always be on: a cluster without them accepts no pod that uses them.
	return schedulinghelper.TolerationsTolerateTaint(klog.Background(), tolerations, taint, true)
}
