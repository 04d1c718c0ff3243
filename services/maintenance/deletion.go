package maintenance

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance/ability"
)

// Deletion is what is known of a node that was deleted before its turn had ended. It is replaced, and never edited.
type Deletion struct {
	// InTurn is set if the node had been taken, and DuringWork if the work on it may have begun.
	InTurn     bool `json:"inTurn,omitempty"`
	DuringWork bool `json:"duringWork,omitempty"`
	// AfterUncordon is set if the node had come through its work, and was taking pods again.
	AfterUncordon bool `json:"afterUncordon,omitempty"`
	// Replacement is the node that has joined in its place.
	Replacement    string    `json:"replacement,omitempty"`
	ReplacementUID types.UID `json:"replacementUID,omitempty"`
}

// Peers are the nodes of the same pool and roles as one that is taken. A peer that joins later can be its replacement.
type Peers struct {
	Pool  string                    `json:"pool,omitempty"`
	Roles cluster.ControlPlaneRoles `json:"roles,omitzero"`
	// Newest is the latest of their creation times, in Unix seconds by the cluster's clock. NewestUIDs are those made in that second.
	Newest     int64       `json:"newest,omitempty"`
	NewestUIDs []types.UID `json:"newestUIDs,omitempty"`
}

func (p Peers) include(node *cluster.Node) bool {
	return node.Pool() == p.Pool && node.ControlPlaneRoles() == p.Roles
}

func (p Peers) precede(node *cluster.Node) bool {
	created := node.CreationTimestamp.Unix()
	return created > p.Newest || created == p.Newest && !slices.Contains(p.NewestUIDs, node.UID)
}

// peersOf leaves out the maintenance's own nodes, of which none replaces another.
func (s *step) peersOf(node *cluster.Node) Peers {
	peers, own := Peers{Pool: node.Pool(), Roles: node.ControlPlaneRoles()}, s.state.nodeNames()
	for _, other := range s.observed.model.Nodes() {
		switch created := other.CreationTimestamp.Unix(); {
		case !peers.include(other) || own.Has(other.Name):
		case created > peers.Newest:
			peers.Newest, peers.NewestUIDs = created, []types.UID{other.UID}
		case created == peers.Newest:
			peers.NewestUIDs = append(peers.NewestUIDs, other.UID)
		}
	}
	return peers
}

// noteDeleted still waits for the workloads that the node ran. A failure of its work stays, since the deletion doesn't make that good.
func (s *step) noteDeleted(n *Node) {
	n.Deletion = &Deletion{InTurn: n.takenOut() && n.Recovery.GivenBack.IsZero(), DuringWork: s.state.workMayHaveBegun(n)}
	n.Deletion.AfterUncordon = n.Deletion.InTurn && n.Is(Recovering) && !n.Holding
	n.Recovery.GivenBack = phrase.Message{}
	// The hold has gone with the Node. A new node may rightly be of another size, so nothing is compared.
	if s.state.AfterDrain == Replace {
		n.Holding, n.Recovery.Ability = false, ability.Record{}
	}
	if n.Work.Stage == DeletionAsked {
		n.Work.Stage = WorkEnded
	}
	switch {
	case n.Failure != nil && n.Deletion.DuringWork:
		n.keepFailure()
		n.noteBeginning(Recovering, s.now)
		n.Phase, n.Message = Recovering, phrase.Join(n.Message, msgNodeDeleted)
	case n.takenOut() || len(n.Recovery.Expected) > 0:
		s.enter(n, Recovering, n.describeDeletion())
	default:
		s.enter(n, Deleted, n.describeDeletion())
	}
}

// describeDeletion says nothing of a node that still exists.
func (n *Node) describeDeletion() phrase.Message {
	switch {
	case n.Deletion == nil:
		return phrase.Message{}
	case n.Deletion.Replacement == "" && n.wasScaledAway():
		return msgRemovedBy.With(phrase.Text(n.Remover))
	case n.Deletion.Replacement == "":
		return msgNodeDeleted
	case n.Deletion.Replacement == n.Name:
		return msgRegisteredAnew
	}
	return msgReplacedBy.With(phrase.Text(n.Deletion.Replacement))
}

// needsReplacement holds if there is a result to check, or if the maintenance's own action may have killed the machine.
// Where others do the work, the deletion may be that work.
func (m *Maintenance) needsReplacement(n *Node) bool {
	if n.Deletion == nil || !n.Deletion.InTurn || n.hasWaived(StepReplacement) || n.Deletion.AfterUncordon && n.wasScaledAway() {
		return false
	}
	return !m.Expect.IsZero() || m.AfterDrain == RunAction && n.Deletion.DuringWork
}

// machine is the node itself, or its replacement. It is nil if there is neither.
func (s *step) machine(n *Node) *cluster.Node {
	if n.Deletion == nil {
		return s.current(n)
	}
	if node := s.observed.model.Node(n.Deletion.Replacement); node != nil && node.UID == n.Deletion.ReplacementUID {
		return node
	}
	return nil
}

// awaitReplacement passes only in the reconcile after the one that has found it, so that the recovery gets its whole time.
func (s *step) awaitReplacement(n *Node, _ *cluster.Node) (passed bool) {
	if s.state.AfterDrain == Replace && n.Deletion != nil && n.Deletion.InTurn {
		return s.awaitNewNodes(n)
	}
	if !s.state.needsReplacement(n) || s.machine(n) != nil {
		return true
	}
	what := msgAwaitsRegistration
	if !s.state.Expect.IsZero() {
		what = msgAwaitsReplacement.With(phrase.Text(s.state.Expect.String()))
	}
	var lacking phrase.Message
	for _, candidate := range s.candidatesFor(n) {
		if mismatches := s.state.Expect.Mismatches(factsOf(candidate)); len(mismatches) > 0 {
			lacking = msgReplacementLacks.With(phrase.Text(candidate.Name), phrase.Text(strings.Join(mismatches, ", and ")))
			continue
		}
		n.setReplacement(candidate)
		s.enter(n, Recovering, n.describeDeletion())
		return false
	}
	s.awaitOrFail(n, phrase.Join(msgNodeDeleted, what, lacking))
	return false
}

func (n *Node) setReplacement(node *cluster.Node) {
	replaced := *n.Deletion
	replaced.Replacement, replaced.ReplacementUID = node.Name, node.UID
	n.Deletion = &replaced
}

// candidatesFor lists the nodes that could replace one. Without expect, nothing shows that another machine has had the work, so only its own name counts.
func (s *step) candidatesFor(n *Node) (candidates []*cluster.Node) {
	if same := s.observed.model.Node(n.Name); same != nil {
		candidates = append(candidates, same)
	}
	if s.state.Expect.IsZero() {
		return candidates
	}
	return append(candidates, s.withoutReplacements(s.joinedPeers(n))...)
}

// joinedPeers are the peers that have joined since the node was taken, other than the maintenance's own nodes.
func (s *step) joinedPeers(n *Node) []*cluster.Node {
	own := s.state.nodeNames()
	return lo.Filter(s.observed.model.Nodes(), func(node *cluster.Node, _ int) bool {
		return n.Recovery.Peers.include(node) && n.Recovery.Peers.precede(node) && !own.Has(node.Name)
	})
}

// withoutReplacements leaves out the nodes that already stand for a deleted one.
func (s *step) withoutReplacements(nodes []*cluster.Node) []*cluster.Node {
	return lo.Reject(nodes, func(node *cluster.Node, _ int) bool { return s.state.isReplacement(node.UID) })
}

func (m *Maintenance) isReplacement(uid types.UID) bool {
	return slices.ContainsFunc(m.Nodes, func(n Node) bool { return n.Deletion != nil && n.Deletion.ReplacementUID == uid })
}
