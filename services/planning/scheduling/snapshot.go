// Package scheduling says where the replacements of pods fit, by the required
// rules of kube-scheduler. It works on a Snapshot that can be forked, and changes
// nothing in the cluster. docs/development/planner.md explains its proofs.
package scheduling

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// Snapshot is the cluster at one moment, plus the changes that were tried on it.
// A Snapshot and its forks share caches, so all of them are for one goroutine.
type Snapshot struct {
	*index
	removedNodes nodeSet
	removedPods  sets.Set[*cluster.Pod]
	// nodesLost is true if the removed nodes are gone, and not just cordoned.
	nodesLost bool
	// placements are the simulated pods by spec, and nodeChanges has the same pods by node.
	placements     []placement
	placementIndex relationIndex
	// nodeChanges is by nodeInfo.position. It is nil until a node that stays has changed.
	nodeChanges []*nodeChange
}

// placement is simulated pods of one spec, and the node of each. It is immutable.
type placement struct {
	pod   *podInfo
	nodes []*nodeInfo
}

// nodeChange is how the pods of a node differ from those in the model.
type nodeChange struct {
	placed         []*podInfo
	placedRequests allocation.Amounts
	placedClaims   int
	removed        []*cluster.Pod
}

var noChange = &nodeChange{}

// NewSnapshot takes a snapshot of the model's nodes and pods.
func NewSnapshot(model *cluster.Model) *Snapshot {
	return &Snapshot{index: newIndex(model), removedPods: sets.New[*cluster.Pod]()}
}

// Fork returns a copy to try changes on. Later changes to either don't show in the other.
// It copies only the changes made so far, not the cluster.
func (s *Snapshot) Fork() *Snapshot {
	fork := &Snapshot{
		index: s.index, removedNodes: slices.Clone(s.removedNodes), removedPods: s.removedPods.Clone(), nodesLost: s.nodesLost,
		placements: slices.Clone(s.placements), nodeChanges: slices.Clone(s.nodeChanges),
	}
	for i, change := range fork.nodeChanges {
		if change != nil {
			copied := *change
			copied.placed = slices.Clone(change.placed)
			copied.removed = slices.Clone(change.removed)
			fork.nodeChanges[i] = &copied
		}
	}
	return fork
}

// Nodes are the snapshot's nodes by name, including removed ones.
func (s *Snapshot) Nodes() []*cluster.Node { return s.view.Nodes }

// Node is one of Nodes, or nil.
func (s *Snapshot) Node(name string) *cluster.Node {
	if node := s.nodeNamed(name); node != nil {
		return node.Node
	}
	return nil
}

// RemoveNodes takes some of Nodes out of scheduling, as a cordon does. They remain
// topology domains, and their pods count for affinity and spread until RemovePods.
func (s *Snapshot) RemoveNodes(nodes ...*cluster.Node) {
	for _, node := range nodes {
		s.removedNodes.add(s.nodeNamed(node.Name))
	}
}

// RemovePods evicts pods of the snapshot's nodes.
func (s *Snapshot) RemovePods(pods ...*cluster.Pod) {
	for _, pod := range pods {
		if s.removedPods.Has(pod) {
			continue
		}
		s.removedPods.Insert(pod)
		// Room on a removed node is of no use, so it isn't tracked.
		if node := s.nodeNamed(pod.Node); node != nil && !s.isRemoved(node) && !pod.Finished() {
			change := s.editNode(node)
			change.removed = append(change.removed, pod)
		}
	}
}

// Receiver is a node on which pods were placed.
type Receiver struct {
	Node  *cluster.Node
	Pods  int
	Added allocation.Amounts
}

// Receivers lists the nodes on which pods have been placed, by name.
func (s *Snapshot) Receivers() []*Receiver {
	var receivers []*Receiver
	for position, change := range s.nodeChanges {
		if change != nil && len(change.placed) > 0 {
			receivers = append(receivers, &Receiver{Node: s.nodes[position].Node, Pods: len(change.placed), Added: change.placedRequests})
		}
	}
	slices.SortFunc(receivers, func(a, b *Receiver) int { return cmp.Compare(a.Node.Name, b.Node.Name) })
	return receivers
}

func (s *Snapshot) hasRemoved(name string) bool {
	node := s.nodeNamed(name)
	return node != nil && s.isRemoved(node)
}

func (s *Snapshot) isRemoved(node *nodeInfo) bool { return s.removedNodes.has(node) }

// changeOf is for reading only.
func (s *Snapshot) changeOf(node *nodeInfo) *nodeChange {
	if s.nodeChanges == nil || s.nodeChanges[node.position] == nil {
		return noChange
	}
	return s.nodeChanges[node.position]
}

func (s *Snapshot) editNode(node *nodeInfo) *nodeChange {
	if s.nodeChanges == nil {
		s.nodeChanges = make([]*nodeChange, len(s.nodes))
	}
	if s.nodeChanges[node.position] == nil {
		s.nodeChanges[node.position] = &nodeChange{}
	}
	return s.nodeChanges[node.position]
}

// free is how much of a resource is left on a node.
func (s *Snapshot) free(node *nodeInfo, name corev1.ResourceName, assume assumption) int64 {
	free := node.freeInModel(name, assume)
	change := s.changeOf(node)
	if change == noChange {
		return free
	}
	for _, pod := range change.removed {
		if assume.isPresent(pod) {
			free += amountOf(name, pod.Spec.Requests, 1)
		}
	}
	return free - amountOf(name, change.placedRequests, len(change.placed))
}

// amountOf is what some pods with these total requests take of a resource. Pod slots are one too.
func amountOf(name corev1.ResourceName, requests allocation.Amounts, pods int) int64 {
	if name == corev1.ResourcePods {
		return int64(pods)
	}
	return requests.Get(name)
}

// copiesThatFit goes by resources alone.
func (s *Snapshot) copiesThatFit(pod *podInfo, node *nodeInfo, assume assumption) int {
	const plenty = 1 << 20
	copies := int64(plenty)
	for _, request := range pod.resources {
		copies = min(copies, s.free(node, request.name, assume)/request.amount)
	}
	return int(max(copies, 0))
}
