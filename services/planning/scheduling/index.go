package scheduling

import (
	"cmp"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// index is what a Snapshot shares with its forks: the cluster as the model had
// it, and caches that depend on nothing else. Most are filled on first use.
type index struct {
	model       *cluster.Model
	nodesByName []*cluster.Node
	// infosByName is parallel to nodesByName.
	infosByName []nodeInfo
	// nodes are emptiest first, so that most searches end early.
	nodes []*nodeInfo
	// pending are the pods that wait for a node already. They compete for the same room.
	pending []*replicaGroup

	podsByNamespace  map[string]*namespacePods
	withAntiAffinity []*podGroup
	antiAffinityTo   map[*cluster.PodMeta][]existingAntiAffinity
	antiAffinityIn   map[string]*antiAffinityTerms
	nodeRules        map[string]*nodeRules
	replacementSpecs map[specKey]*replacementSpec
	buffers          competitionBuffers
	freeTotals       *freeTotals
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
}

// podGroup is running pods that label selectors can't tell apart.
type podGroup struct {
	meta         *cluster.PodMeta
	members      []boundPod
	antiAffinity []term
}

type boundPod struct {
	pod  *cluster.Pod
	node *nodeInfo
}

// specKey is equal for pods of one template, since the model shares both pointers among them.
type specKey struct {
	meta *cluster.PodMeta
	spec *cluster.Spec
}

func specKeyOf(pod *cluster.Pod) specKey { return specKey{meta: pod.PodMeta, spec: pod.Spec} }

func newIndex(model *cluster.Model) *index {
	x := &index{
		model: model, nodesByName: model.Nodes(), nodeRules: map[string]*nodeRules{},
		replacementSpecs: map[specKey]*replacementSpec{}, antiAffinityTo: map[*cluster.PodMeta][]existingAntiAffinity{},
		antiAffinityIn: map[string]*antiAffinityTerms{},
	}
	x.indexNodes()
	x.indexAntiAffinity()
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
		clear(x.nodeRules)
	}
	if len(x.antiAffinityTo) > maxCachedSpecs {
		clear(x.antiAffinityTo)
	}
}

// SearchBriefly gives the next simulation a small budget of its own for searches, and none for orders.
// That suits a caller who runs hundreds, and whose results must not depend on the earlier ones.
func (x *index) SearchBriefly() {
	x.searchSteps, x.orderEffort = maxStepsPerSnapshot-briefSteps, maxOrderEffort+1
}

func (x *index) indexNodes() {
	x.infosByName = make([]nodeInfo, len(x.nodesByName))
	x.nodes = make([]*nodeInfo, len(x.nodesByName))
	for i, node := range x.nodesByName {
		x.infosByName[i] = nodeInfo{Node: node, position: i, score: leastAllocatedScore(node.Allocatable, node.Requests)}
		x.nodes[i] = &x.infosByName[i]
	}
	slices.SortFunc(x.nodes, func(a, b *nodeInfo) int { return cmp.Or(cmp.Compare(b.score, a.score), a.position-b.position) })
	for i, node := range x.nodes {
		node.position = i
	}
}

func (x *index) nodeNamed(name string) *nodeInfo {
	i, found := slices.BinarySearchFunc(x.nodesByName, name, func(node *cluster.Node, name string) int { return cmp.Compare(node.Name, name) })
	if !found {
		return nil
	}
	return &x.infosByName[i]
}

// freeInModel is how much of a resource the node's real pods leave.
func (n *nodeInfo) freeInModel(name corev1.ResourceName, assume assumption) int64 {
	used := amountOf(name, n.Requests, n.PodCount)
	if assume == optimistic {
		used -= amountOf(name, n.TerminatingRequests, n.TerminatingCount)
	}
	return n.Allocatable.Get(name) - used
}

func (x *index) indexAntiAffinity() {
	groups := map[specKey]*podGroup{}
	for _, node := range x.nodes {
		for _, pod := range node.PodsWithRequiredAntiAffinity {
			group := groups[specKeyOf(pod)]
			if group == nil {
				required := pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
				group = &podGroup{meta: pod.PodMeta, antiAffinity: x.newTerms(pod.PodMeta, required)}
				groups[specKeyOf(pod)] = group
				x.withAntiAffinity = append(x.withAntiAffinity, group)
			}
			group.members = append(group.members, boundPod{pod, node})
		}
	}
}

// existingAntiAffinity is running pods that keep another pod out of their domains of a topology key.
type existingAntiAffinity struct {
	pods *podGroup
	*term
}

func (x *index) antiAffinityAgainst(pod *cluster.PodMeta) []existingAntiAffinity {
	found, cached := x.antiAffinityTo[pod]
	if cached {
		return found
	}
	found = x.antiAffinityInto(pod.Namespace).matching(pod.Labels)
	x.antiAffinityTo[pod] = found
	return found
}

// antiAffinityInto returns the running pods' terms that cover a namespace.
func (x *index) antiAffinityInto(namespace string) *antiAffinityTerms {
	found, cached := x.antiAffinityIn[namespace]
	if cached {
		return found
	}
	found = &antiAffinityTerms{byLabel: map[label][]existingAntiAffinity{}}
	for _, group := range x.withAntiAffinity {
		for i := range group.antiAffinity {
			if t := &group.antiAffinity[i]; t.coversNamespace(namespace) {
				found.add(existingAntiAffinity{group, t})
			}
		}
	}
	x.antiAffinityIn[namespace] = found
	return found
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

// podsMatching yields the unfinished pods that a term selects, including removed ones.
func (x *index) podsMatching(t term) iter.Seq[boundPod] {
	if x.podsByNamespace == nil {
		x.indexPods()
	}
	required := requiredLabels(t.selector)
	return func(yield func(boundPod) bool) {
		for namespace := range t.namespacesAmong(x.podsByNamespace) {
			for _, group := range x.podsByNamespace[namespace].candidates(required) {
				if !t.selector.Matches(group.meta.Labels) {
					continue
				}
				for _, member := range group.members {
					if !yield(member) {
						return
					}
				}
			}
		}
	}
}

func (x *index) indexPods() {
	x.podsByNamespace = map[string]*namespacePods{}
	groups := map[*cluster.PodMeta]*podGroup{}
	for _, node := range x.nodes {
		for i, meta := range node.PodMetas {
			if meta == nil {
				continue
			}
			group := groups[meta]
			if group == nil {
				group = &podGroup{meta: meta}
				groups[meta] = group
				if x.podsByNamespace[meta.Namespace] == nil {
					x.podsByNamespace[meta.Namespace] = &namespacePods{sortedBy: map[string][]*podGroup{}}
				}
				x.podsByNamespace[meta.Namespace].add(group)
			}
			group.members = append(group.members, boundPod{node.Pods[i], node})
		}
	}
}
