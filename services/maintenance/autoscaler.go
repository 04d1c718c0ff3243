package maintenance

import (
	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// This file has what a maintenance does about its nodes that another program takes away.

// observeRemover leaves out a node that is down, which an autoscaler also removes when a patch has killed its machine.
func (s *step) observeRemover(n *Node, node *cluster.Node) {
	switch {
	case node == nil || n.Work.Stage == DeletionAsked:
	case !node.BeingRemoved():
		n.Remover = ""
	case node.Ready() && node.Remover() != nil:
		n.Remover = node.Remover().Title
	}
}

// wasScaledAway reports whether a program has removed the node in good health, and outside the work on it.
func (n *Node) wasScaledAway() bool {
	return n.Remover != "" && n.Deletion != nil && (!n.Deletion.DuringWork || n.Deletion.AfterUncordon)
}

// awaitNoRemoval keeps work from beginning on a machine that may be terminated in the middle of it.
func (s *step) awaitNoRemoval(n *Node, node *cluster.Node) (passed bool) {
	hasBegun := n.Work.Stage != WorkPending || n.Work.Run.Step != ""
	if !node.BeingRemoved() || hasBegun || s.state.AfterDrain == None {
		return true
	}
	n.Message, n.Delayed = msgBeingRemoved, true
	return false
}

// leavingNodes picks the nodes that are being removed.
func (s *step) leavingNodes(names []string) []string {
	return lo.Filter(names, func(name string, _ int) bool { return isLeaving(s.observed.model, name) })
}

func isLeaving(model *cluster.Model, name string) bool {
	node := model.Node(name)
	return node != nil && node.BeingRemoved()
}
