package maintenance

import (
	"slices"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

func (s *step) finish() {
	s.State, s.Ended = Succeeded, s.now
	var cancelled phrase.Message
	if s.CancelledBy != "" {
		s.State, cancelled = Cancelled, msgCancelledBy.With(phrase.Person(s.CancelledBy))
	}
	harm, stillOut := s.noteHarm(), s.noteStillOut()
	s.Outcome = phrase.Join(harm, cancelled, s.counts(), naming(msgUnmet, s.Unmet()), naming(msgActionsWaived, s.actionsWaived()), stillOut)
	s.audit("maintenance-ended", "", audit.Outcome(s.State), s.Outcome.String())
	s.entries[len(s.entries)-1].Harmed = len(s.HarmedOn) > 0
	s.messages = append(s.messages, "ended as "+string(s.State)+". "+s.Outcome.String())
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
	for _, n := range s.Nodes {
		if d := s.drain(n.Drain); d != nil && d.Harmed {
			s.HarmedOn = append(s.HarmedOn, n.Name)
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
	for _, n := range s.Nodes {
		if node := s.model.Node(n.Name); node != nil && node.Cordoned() {
			cordoned = append(cordoned, n.Name)
		} else if node != nil && !node.Ready() {
			notReady = append(notReady, n.Name)
		}
	}
	s.StillOut = slices.Concat(cordoned, notReady)
	return phrase.Join(naming(msgStillCordoned, cordoned), naming(msgStillNotReady, notReady))
}
