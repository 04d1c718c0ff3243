package maintenance

import (
	"fmt"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// announcement is the last turn of events that the chat was told of. It is stored, so that a restart repeats none.
type announcement string

const (
	announcedScheduled    announcement = "scheduled"
	announcedStarted      announcement = "started"
	announcedWindowClosed announcement = "windowClosed"
)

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
		text = fmt.Sprintf("has started again. %s It drains %s next.", s.state.Headline(), n.Name)
	}
	s.announce(announcedStarted, text)
}

func (s *step) describeWork() string {
	text := phrase.Count(s.state.Count(Queued, Draining), "node")
	if s.state.AfterDrain == RunAction {
		text = "the action " + s.state.Action + " on " + text
	}
	if s.state.AfterDrain == Replace {
		text = "the replacement of " + text
	}
	return text
}
