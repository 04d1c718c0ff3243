package maintenance

import (
	"context"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// This file has afterDrain: replace. The pods move first, onto new nodes if need be. Only then is the Node deleted, and Karpenter terminates its machine.

// whyIrreplaceable says, for each of some nodes that must not be deleted, why not.
func whyIrreplaceable(model *cluster.Model, nodes ...*cluster.Node) (causes []string) {
	if !model.Readable(cluster.Volumes) {
		return []string{"Nodeyard may not list persistentvolumes, so it can't rule out a local volume"}
	}
	localVolumes := sets.New[string]()
	for node := range cluster.LocalVolumesOf(model.Nodes(), model.Volumes()) {
		localVolumes.Insert(node.Name)
	}
	for _, node := range nodes {
		switch {
		case !node.IsTerminatedOnDeletion():
			causes = append(causes, node.Name+" lacks Karpenter's finalizer, so nothing would terminate its machine")
		case localVolumes.Has(node.Name):
			causes = append(causes, node.Name+" has a local volume, whose data would go with it")
		}
	}
	return causes
}

// HasDeleted reports whether the maintenance has asked for a Node to be deleted.
func (m *Maintenance) HasDeleted(node string) bool {
	n := m.node(node)
	return n != nil && m.AfterDrain == Replace && n.Work.Stage != WorkPending
}

// StaysCordonedIfSkipped holds for a node that waits for the work, unless that work is a deletion that has not been asked for.
func (m *Maintenance) StaysCordonedIfSkipped(n *Node) bool {
	return n.Phase == Waiting && (m.AfterDrain != Replace || n.Work.Stage != WorkPending)
}

// awaitMove keeps the old node until its workloads run elsewhere, and the new nodes are as expected. Until then it can still be given back.
func (s *step) awaitMove(n *Node, _ *cluster.Node) (passed bool) {
	if s.state.AfterDrain != Replace || n.hasWaived(StepMove) {
		return true
	}
	if !s.checkNewNodes(n, s.awaitInDrainingPhase) {
		return false
	}
	short := s.describeShort(n)
	if !short.IsZero() {
		s.awaitInDrainingPhase(n, short)
	}
	return short.IsZero()
}

// newNodes are those that have joined the node's pool since it was taken. Karpenter may rightly have launched none.
func (s *step) newNodes(n *Node) []*cluster.Node {
	return lo.Reject(s.joinedPeers(n), func(node *cluster.Node, _ int) bool { return node.BeingRemoved() })
}

// uncheckedNodes has the new nodes of skipped turns too, since the pods may have moved onto one of those.
func (s *step) uncheckedNodes(n *Node) []*cluster.Node {
	nodes := s.newNodes(n)
	for i := range s.state.Nodes {
		if other := &s.state.Nodes[i]; other.Is(Skipped) && !other.Taken.IsZero() && other.Recovery.Peers.Pool == n.Recovery.Peers.Pool {
			nodes = append(nodes, s.withoutReplacements(s.newNodes(other))...)
		}
	}
	return nodes
}

// checkNewNodes fails the node at the first new one that lacks what is expected.
func (s *step) checkNewNodes(n *Node, await func(*Node, phrase.Message)) (passed bool) {
	for _, node := range s.uncheckedNodes(n) {
		if !s.state.Expect.IsZero() && !node.Ready() {
			await(n, msgAwaitsNewNode.With(phrase.Text(node.Name)))
			return false
		}
		n.After = Facts{Versions: factsOf(node).Versions}
		if mismatches := s.state.Expect.Mismatches(n.After); len(mismatches) > 0 {
			s.fail(n, msgReplacementLacks.With(phrase.Text(node.Name), phrase.Text(strings.Join(mismatches, ", and "))))
			return false
		}
	}
	return true
}

// awaitDeletion never passes. The turn goes on when the Node is gone.
func (s *step) awaitDeletion(n *Node, node *cluster.Node) {
	switch {
	case node.DeletionTimestamp != nil:
		s.awaitOrFail(n, msgAwaitsTermination)
	case !s.stillHeld(n, node):
	case s.state.State == Paused:
		s.holdForPause(n, phrase.Join(s.describeDrain(n), msgDeletionHeld))
	case n.Work.Stage == DeletionAsked:
		s.requestDeletion(n)
	case s.recheckSafety(n, node) && s.alertsAllowWork(n, n.Since):
		n.Work.Stage = DeletionAsked
		s.enter(n, Waiting, msgDeleting)
		s.audit("delete-node", n.Name, audit.Accepted, "It is drained, and is being replaced.")
	}
}

func (s *step) requestDeletion(n *Node) {
	switch r, _ := s.ask(deleteNode, n); {
	case fault.Is(r.err, fault.Unavailable):
		s.awaitOrFail(n, phrase.Join(msgDeleting, quoteError(r.err)))
	case r.err != nil:
		n.Work.Stage, n.Drain = WorkPending, "" // A retry has to drain the node again.
		s.fail(n, msgNotDeleted, quoteError(r.err))
	default:
		s.awaitOrFail(n, n.Message)
	}
}

// deleteNode looks once more at all that allows the deletion. The API server refuses it if the Node has changed since.
func (r *reconciler) deleteNode(ctx context.Context, m *Maintenance, n Node) error {
	node := r.model.Node(n.Name)
	if node == nil || node.UID != n.UID {
		return nil
	}
	if causes := whyIrreplaceable(r.model, node); len(causes) > 0 {
		return invalid("%s.", causes[0])
	}
	if err := r.checkRights(ctx, m.requester(), m, n.Name); err != nil {
		return err
	}
	if err := r.checkStillSafe(ctx, m, n); err != nil {
		return err
	}
	if r.isFrozen(m) {
		return errFrozen
	}
	if !r.work.Term.Valid() {
		return fault.New(fault.Unavailable, "stopping", "Another replica has taken over.")
	}
	return r.nodes.Delete(ctx, node.NodeState)
}

// awaitNewNodes checks them again after the deletion, and names the first as the replacement.
func (s *step) awaitNewNodes(n *Node) (passed bool) {
	isWaived := n.hasWaived(StepMove) || n.hasWaived(StepReplacement)
	if !isWaived && !s.checkNewNodes(n, s.awaitOrFail) {
		return false
	}
	first, found := lo.First(s.withoutReplacements(s.newNodes(n)))
	if found && n.Deletion.Replacement == "" {
		n.setReplacement(first)
	}
	return true
}
