package maintenance

import (
	"slices"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

func (s *step) finish() {
	s.state.State, s.state.Ended = Succeeded, s.now
	var cancelled phrase.Message
	if s.state.CancelledBy != "" {
		s.state.State, cancelled = Cancelled, msgCancelledBy.With(phrase.Person(s.state.CancelledBy))
	}
	harm, stillOut := s.noteHarm(), s.noteStillOut()
	s.state.Outcome = phrase.Join(harm, cancelled, s.state.counts(), naming(msgUnmet, s.state.Unmet()), naming(msgActionsWaived, s.state.actionsWaived()), stillOut)
	s.audit("maintenance-ended", "", audit.Outcome(s.state.State), s.state.Outcome.String())
	s.actions.entries[len(s.actions.entries)-1].Harmed = len(s.state.HarmedOn) > 0
	s.actions.messages = append(s.actions.messages, "ended as "+string(s.state.State)+". "+s.state.Outcome.String())
}

// naming says nothing if there are no nodes to name.
func naming(wording phrase.Wording, nodes []string) phrase.Message {
	if len(nodes) == 0 {
		return phrase.Message{}
	}
	return wording.With(nodeNames(nodes))
}

func (m *Maintenance) counts() phrase.Message {
	done, complied, skipped := phrase.Number(m.Count(Done)), m.Count(Complied), m.Count(Skipped)
	switch {
	case complied > 0 && skipped > 0:
		return msgDoneComplyingSkipped.With(done, phrase.Number(complied), phrase.Number(skipped))
	case complied > 0:
		return msgDoneAndComplying.With(done, phrase.Number(complied))
	case skipped > 0:
		return msgDoneAndSkipped.With(done, phrase.Number(skipped))
	}
	return msgNodesDone.With(done)
}

// actionsWaived names the nodes whose action was not seen to succeed.
func (m *Maintenance) actionsWaived() (names []string) {
	for _, n := range m.Queue() {
		if _, waived := m.actionWaiver(n); waived {
			names = append(names, n.Name)
		}
	}
	return names
}

func (m *Maintenance) actionWaiver(n *Node) (Waiver, bool) {
	waiver, found := n.Waivers.Of(StepWork)
	return waiver, found && m.AfterDrain == RunAction
}

// noteHarm records the nodes whose drains harmed a workload, and returns their headlines. Those have only counts.
func (s *step) noteHarm() phrase.Message {
	var headlines []string
	for _, n := range s.state.Nodes {
		if d := s.observed.drain(n.Drain); d != nil && d.Harmed {
			s.state.HarmedOn = append(s.state.HarmedOn, n.Name)
			headlines = append(headlines, n.Name+": "+d.Headline)
		}
	}
	if len(headlines) == 0 {
		return phrase.Message{}
	}
	return msgHarmed.With(phrase.Text(phrase.List(headlines, " ")))
}

// noteStillOut records and names the nodes that are still out, whoever has cordoned them.
func (s *step) noteStillOut() phrase.Message {
	var cordoned, notReady []string
	for _, n := range s.state.Nodes {
		if node := s.observed.model.Node(n.Name); node != nil && node.Cordoned() {
			cordoned = append(cordoned, n.Name)
		} else if node != nil && !node.Ready() {
			notReady = append(notReady, n.Name)
		}
	}
	s.state.StillOut = slices.Concat(cordoned, notReady)
	return phrase.Join(naming(msgStillCordoned, cordoned), naming(msgStillNotReady, notReady))
}
