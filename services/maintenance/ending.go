package maintenance

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access/audit"
)

// Left is how a maintenance has left the cluster at its end.
type Left struct {
	// Cordoned and NotReady name its nodes that were out, whoever had taken them out.
	Cordoned []string `json:"cordoned,omitempty"`
	NotReady []string `json:"notReady,omitempty"`
	// Leaving names those that were still being removed, and were not done.
	Leaving []string `json:"leaving,omitempty"`
	// DeletedSince names the nodes that were done, and were deleted afterwards.
	DeletedSince []string `json:"deletedSince,omitempty"`
	// Newcomers name the nodes that its selection picked by then, and that have not had the work.
	Newcomers []string    `json:"newcomers,omitempty"`
	Short     []Shortfall `json:"short,omitempty"`
}

func (s *step) finish() {
	m := &s.state.Maintenance
	m.State, m.Ended, m.Wait = Succeeded, s.now, Wait{}
	if m.CancelledBy != "" {
		m.State = Cancelled
	}
	m.Left = s.observeLeft()
	outcome, told := audit.Outcome(m.State), "ended as "+string(m.State)+". "
	switch {
	case m.State == Cancelled:
	case m.HasFailures():
		outcome, told = audit.Failed, "has ended with failures. "
	case m.Troubled():
		told = "ended as succeeded, with problems. "
	}
	s.audit("maintenance-ended", "", outcome, m.Headline().String())
	s.actions.entries[len(s.actions.entries)-1].Harmed = m.Harmed()
	s.actions.messages = append(s.actions.messages, told+m.Headline().String())
}

func (s *step) observeLeft() (left Left) {
	for i := range s.state.Nodes {
		n := &s.state.Nodes[i]
		switch node := s.machine(n); {
		case node == nil && n.Is(Done) && n.Remover == "" && s.state.AfterDrain != Replace:
			left.DeletedSince = append(left.DeletedSince, n.Name)
		// A node that a policy never took is named as passed over.
		case n.PassedOver && n.Taken.IsZero():
		case node != nil && node.BeingRemoved() && n.Is(Done):
		case node != nil && node.BeingRemoved():
			left.Leaving = append(left.Leaving, node.Name)
		case node != nil && node.Cordoned():
			left.Cordoned = append(left.Cordoned, node.Name)
		case node != nil && !node.Ready():
			left.NotReady = append(left.NotReady, node.Name)
		}
		for _, e := range n.Recovery.Expected {
			isListed := slices.ContainsFunc(left.Short, func(short Shortfall) bool { return short.WorkloadName == e.WorkloadName })
			if !isListed && len(left.Short) < maxShortfalls {
				left.Short = append(left.Short, e.shortfall(s.observed.model))
			}
		}
		n.Recovery.Expected = nil
	}
	// To have new nodes join is what a replacement is for, and a policy finds them by itself.
	if s.state.AfterDrain != Replace && !s.state.isByPolicy() {
		left.Newcomers = s.newcomers()
	}
	return left
}

func (s *step) newcomers() (names []string) {
	ownNames, known := s.state.nodeNames(), sets.New[types.UID]()
	for _, n := range s.state.Nodes {
		known.Insert(n.UID)
		if n.Deletion != nil {
			known.Insert(n.Deletion.ReplacementUID)
		}
	}
	selector, _ := labels.Parse(s.state.LabelSelector) // It was valid at the start.
	for _, node := range s.observed.model.Nodes() {
		isSelected := ownNames.Has(node.Name) || picks(selector, s.state.Match, node)
		if isSelected && !known.Has(node.UID) && !s.state.complies(node) && len(names) < maxNodes {
			names = append(names, node.Name)
		}
	}
	return names
}
