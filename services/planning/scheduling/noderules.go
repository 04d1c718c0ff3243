package scheduling

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// nodeRules are the filters that depend on the node alone: node selector, node
// affinity, tolerations and declared features. Most workloads have the same ones, and share the results.
type nodeRules struct {
	required        nodeaffinity.RequiredNodeAffinity
	tolerations     []corev1.Toleration
	toleratesCordon bool
	features        []string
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
	// passesAll is set if the rules accept the node under either assumption.
	passesAll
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
	var features []string
	if len(spec.RequiredFeatures) > 0 && x.filtersByFeatures() {
		features = spec.RequiredFeatures
	}
	encoded, _ := relevant.Marshal() // The generated code never fails.
	key := string(encoded) + strings.Join(features, ",")
	if x.nodeRules[key] == nil {
		x.nodeRules[key] = &nodeRules{
			required:    nodeaffinity.NewRequiredNodeAffinity(relevant.NodeSelector, relevant.Affinity),
			tolerations: spec.Tolerations, toleratesCordon: tolerates(spec.Tolerations, &cordonTaint), features: features,
			matches: make([]nodeMatch, len(x.nodes)), topologies: map[string]*topology{},
		}
	}
	return x.nodeRules[key]
}

// filtersByFeatures also holds for an older cluster that has turned the feature gate on, without which no node declares any.
func (x *index) filtersByFeatures() bool {
	if server := x.model.ServerVersion(); server != nil && server.AtLeast(cluster.DeclaredFeaturesSince) {
		return true
	}
	return slices.ContainsFunc(x.nodes, func(node *nodeInfo) bool { return len(node.Status.DeclaredFeatures) > 0 })
}

// reject applies the rules to a node. The scheduler would put a tolerant pod on
// a cordoned, dead or leaving node, but only the optimistic assumption counts on that.
func (r *nodeRules) reject(node *nodeInfo, assume assumption) Rejection {
	match := r.match(node)
	if match.has(passesAll) {
		return Rejection{}
	}
	return r.firstRejection(node, match, assume)
}

func (r *nodeRules) firstRejection(node *nodeInfo, match nodeMatch, assume assumption) Rejection {
	switch {
	case !node.Ready() && (assume == pessimistic || !tolerates(r.tolerations, &notReadyTaint)):
		return Rejection{Filter: NodeNotReady}
	case node.Cordoned() && (assume == pessimistic || !r.toleratesCordon):
		return Rejection{Filter: NodeUnschedulable}
	case !match.has(taintsTolerated):
		return Rejection{Filter: Taint, Name: r.untoleratedTaint(node).Key}
	case !match.has(affinityMatches):
		return Rejection{Filter: NodeAffinity}
	case assume == pessimistic && node.BeingRemoved():
		return Rejection{Filter: NodeRemoved}
	}
	for _, feature := range r.features {
		if !slices.Contains(node.Status.DeclaredFeatures, feature) {
			return Rejection{Filter: DeclaredFeatures, Name: feature}
		}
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
	if !r.firstRejection(node, match, pessimistic).rejected() {
		match |= passesAll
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
