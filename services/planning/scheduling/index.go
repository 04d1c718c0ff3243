package scheduling

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// index is what a Snapshot shares with its forks: the cluster as the model had
// it, and caches that depend on nothing else. Most are filled on first use.
type index struct {
	model *cluster.Model
	view  cluster.View
	// infosByName is parallel to the view's nodes.
	infosByName []nodeInfo
	// nodes are emptiest first, so that most searches end early.
	nodes []*nodeInfo
	// pending are the pods that wait for a node already. They compete for the same room.
	pending []*replicaGroup

	podsByNamespace   map[string]*namespacePods
	antiAffinity      *selectorIndex[*existingAntiAffinity]
	nodeRules         map[string]*nodeRules
	replacementSpecs  map[specKey]*replacementSpec
	requestBounds     map[[2]cluster.SizeKey]requestBounds
	reaches           map[*nodeaffinity.LazyErrorNodeSelector]*reach
	buffers           buffers
	lowestPodPriority *int32
	freeTotals        *freeTotals
	// searchSteps counts the steps of all searches, which maxStepsPerSnapshot bounds.
	searchSteps int
	// orderEffort counts the steps spent on trying orders, which maxOrderEffort bounds.
	orderEffort int
	// done is closed once nobody waits for the results. It is nil if that never happens.
	done <-chan struct{}
}

// nodeInfo is a node as a place for more pods.
type nodeInfo struct {
	*cluster.Node
	// position is its place in index.nodes, and in every slice that is by node.
	position int
	score    float64
	// left is what its real pods leave of the common resources. A pass over all nodes reads it here, and follows no pointer.
	left               struct{ cpu, memory, pods int64 }
	hasTerminatingPods bool
}

// specKey is equal for pods of one template, since the model shares both pointers among them.
type specKey struct {
	meta *cluster.PodMeta
	spec *cluster.Spec
}

func specKeyOf(pod *cluster.Pod) specKey { return specKey{meta: pod.PodMeta, spec: pod.Spec} }

func newIndex(model *cluster.Model) *index {
	x := &index{
		model: model, view: model.View(), podsByNamespace: map[string]*namespacePods{}, nodeRules: map[string]*nodeRules{},
		replacementSpecs: map[specKey]*replacementSpec{}, requestBounds: map[[2]cluster.SizeKey]requestBounds{},
		reaches: map[*nodeaffinity.LazyErrorNodeSelector]*reach{},
	}
	x.indexNodes()
	x.indexPending()
	return x
}

// Where no two pods are alike, a plan of every node would fill the caches with an entry for each pod.
const (
	maxCachedSpecs = 20_000
	// Each has several bytes for every node.
	maxCachedNodeRules = 1000
)

// TrimCaches empties the caches that have grown large. Call it only between plans: a simulation compares their entries by pointer.
func (x *index) TrimCaches() {
	if len(x.replacementSpecs) > maxCachedSpecs || len(x.nodeRules) > maxCachedNodeRules {
		clear(x.replacementSpecs)
		clear(x.requestBounds)
		clear(x.nodeRules)
	}
}

// SearchBriefly gives the next simulation a small budget of its own for searches, and none for orders.
// That suits a caller who runs hundreds, and whose results must not depend on the earlier ones.
func (x *index) SearchBriefly() {
	x.searchSteps, x.orderEffort = maxStepsPerSnapshot-briefSteps, maxOrderEffort+1
}

func (x *index) indexNodes() {
	x.infosByName = make([]nodeInfo, len(x.view.Nodes))
	x.nodes = make([]*nodeInfo, len(x.view.Nodes))
	for i, node := range x.view.Nodes {
		info := &x.infosByName[i]
		*info = nodeInfo{Node: node, position: i, score: leastAllocatedScore(node.Allocatable, node.Requests), hasTerminatingPods: node.TerminatingCount > 0}
		info.left.cpu, info.left.memory = node.Allocatable.CPU-node.Requests.CPU, node.Allocatable.Memory-node.Requests.Memory
		info.left.pods = node.Allocatable.Get(corev1.ResourcePods) - int64(node.PodCount)
		x.nodes[i] = info
	}
	slices.SortFunc(x.nodes, func(a, b *nodeInfo) int { return cmp.Or(cmp.Compare(b.score, a.score), a.position-b.position) })
	for i, node := range x.nodes {
		node.position = i
	}
}

func (x *index) nodeNamed(name string) *nodeInfo {
	i, found := slices.BinarySearchFunc(x.view.Nodes, name, func(node *cluster.Node, name string) int { return cmp.Compare(node.Name, name) })
	if !found {
		return nil
	}
	return &x.infosByName[i]
}

// freeInModel is how much of a resource the node's real pods leave.
func (n *nodeInfo) freeInModel(name corev1.ResourceName, assume assumption) (free int64) {
	switch name {
	case corev1.ResourceCPU:
		free = n.left.cpu
	case corev1.ResourceMemory:
		free = n.left.memory
	case corev1.ResourcePods:
		free = n.left.pods
	default:
		free = n.Allocatable.Get(name) - n.Requests.Get(name)
	}
	if assume == optimistic && n.hasTerminatingPods {
		free += amountOf(name, n.TerminatingRequests, n.TerminatingCount)
	}
	return free
}

func (x *index) indexPending() {
	groups := map[specKey]*replicaGroup{}
	for _, pod := range x.model.Unscheduled() {
		ofDaemonSet := pod.Owner != nil && pod.Owner.Kind == "DaemonSet"
		if ofDaemonSet || pod.Spec.HasSchedulingGates {
			continue
		}
		group := groups[specKeyOf(pod)]
		if group == nil {
			info := x.newPodInfo(pod.PodMeta, pod.Spec.Placement(), pod.Spec.Requests)
			group = &replicaGroup{replacementSpec: &replacementSpec{pessimistic: info, optimistic: info, priority: pod.Spec.Priority(), mayPreempt: pod.Spec.MayPreempt}}
			groups[specKeyOf(pod)] = group
			x.pending = append(x.pending, group)
		}
		group.size++
		group.maxFit++
	}
}
