package maintenance

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// taintEdit adds the maintenance's taint to a node, or removes it.
type taintEdit struct {
	node string
	add  bool
}

// taintEdits lists what it takes for the taints to match the queue. An edit can have taken a tainted node out of it.
func (s *step) taintEdits() (edits []taintEdit) {
	// Between two windows and in a freeze, the taint would crowd the day's pods onto the other nodes.
	isTakingNodes := s.scheduleOpen && !s.isFrozen()
	wanted := sets.New[string]()
	for i := range s.state.Nodes {
		n := &s.state.Nodes[i]
		// It stays until the drain's cordon has taken over.
		if node := s.observed.model.Node(n.Name); node != nil && (n.Phase == Queued && isTakingNodes || n.Is(Draining) && !node.Cordoned()) {
			wanted.Insert(n.Name)
		}
	}
	own := disruption.MaintenanceTaint(s.state.ID)
	for _, node := range s.observed.model.Nodes() {
		switch {
		case !wanted.Has(node.Name) && slices.Contains(node.Spec.Taints, own):
			edits = append(edits, taintEdit{node.Name, false})
		case wanted.Has(node.Name) && s.lacksTaint(node):
			edits = append(edits, taintEdit{node.Name, true})
		}
	}
	return edits
}

// lacksTaint is false for a node that another maintenance has marked, since a node can have only one such taint.
func (s *step) lacksTaint(node *cluster.Node) bool {
	isTainted := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == disruption.MaintenanceTaintKey && t.Value != "" })
	return !isTainted && disruption.CheckNoForeignMaintenance(node.NodeState, s.observed.known) == nil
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
