package maintenance

import (
	"cmp"
	"slices"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// taintEdit adds the maintenance's taint to a node, or removes it.
type taintEdit struct {
	node string
	add  bool
}

// taintEdits lists what it takes for the taints to match the queue.
func (s *step) taintEdits() (edits []taintEdit) {
	taint := disruption.MaintenanceTaint(s.state.ID)
	for i := range s.state.Nodes {
		n := &s.state.Nodes[i]
		node := s.observed.model.Node(n.Name)
		if node == nil {
			continue
		}
		// It stays until the drain's cordon has taken over. Between two windows it would crowd the day's pods onto the other nodes.
		wanted := n.Phase == Queued && s.scheduleOpen || n.Is(Draining) && !node.Cordoned()
		if wanted == slices.Contains(node.Spec.Taints, taint) || wanted && disruption.CheckNoForeignMaintenance(node.NodeState, s.observed.known) != nil {
			continue
		}
		edits = append(edits, taintEdit{n.Name, wanted})
	}
	return edits
}

// awaitTaints pauses the maintenance if the edits fail, or are undone, for too long. A cancel goes on trying.
func (s *step) awaitTaints() {
	if err := s.observed.taintErr; err != nil {
		s.await(WaitCluster, msgTaintRefused, quoteError(err))
		s.found.tellAtOnce = !fault.Is(err, fault.Unavailable)
	} else {
		s.await(WaitCluster, msgAwaitsTaints)
		s.found.unanswered = s.state.Wait.Code == WaitCluster
	}
	if s.state.CancelledBy == "" && s.hasOutlasted(s.state.Wait) {
		s.state.PausedFor = phrase.Join(msgWaitedFor.With(phrase.Duration(s.state.returnTimeout())), cmp.Or(s.state.Wait.Message, s.found.Message))
		s.announcePause("", s.state.PausedFor.String())
	}
}
