package maintenance

import (
	"fmt"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/drain"
)

// announcement is the last turn of events that the chat was told of. It is stored, so that a restart repeats none.
type announcement string

const (
	announcedScheduled    announcement = "scheduled"
	announcedStarted      announcement = "started"
	announcedWindowClosed announcement = "windowClosed"
)

const needsPersonUnlessItEnds = "needs a person, unless this ends by itself. "

func (s *step) announce(what announcement, text string) {
	s.state.Announced = what
	s.actions.messages = append(s.actions.messages, text)
}

// announceStart is called for each node that is taken, and speaks of the first in each window.
func (s *step) announceStart(n *Node) {
	if s.state.Announced == announcedStarted {
		return
	}
	text := fmt.Sprintf("has started, for %s. It drains %s first.", s.describeWork(), n.Name)
	if s.state.Announced == announcedWindowClosed {
		text = fmt.Sprintf("has started again, with %s. It drains %s next.", s.state.describeProgress(), n.Name)
	}
	s.announce(announcedStarted, text)
}

// announceBusy is for a drain that waits for protected pods. With defer, that is begun only when no other node is left to try.
func (s *step) announceBusy(n *Node) {
	if s.state.OnBlocked == Defer && !n.Queueing.BusyAnnounced {
		n.Queueing.BusyAnnounced = true
		s.actions.messages = append(s.actions.messages, needsPersonUnlessItEnds+s.wait.Message.String())
	}
}

func (s *step) describeWork() string {
	text := phrase.Count(s.state.Count(Queued, Draining), "node")
	if s.state.AfterDrain == RunAction {
		text = "the action " + s.state.Action + " on " + text
	}
	return text
}

func (m *Maintenance) describeProgress() string {
	done, total := m.Progress()
	return fmt.Sprintf("%d of %s done", done, phrase.Count(total, "node"))
}

func (s *step) announceDrained(n *Node, d *drain.Summary) {
	drained := n.Name + " is drained."
	if d.Unconfirmed {
		drained = n.Name + ": " + d.Headline
	}
	s.actions.messages = append(s.actions.messages, "needs a person: "+drained+" Do the work, then confirm.")
}
