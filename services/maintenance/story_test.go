package maintenance

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/drain"
)

// An event is one thing that happens in a simulation. These make the rows of a table read as stories.
type event = func(*simulation)

func story(events ...event) event {
	return func(s *simulation) {
		for _, happens := range events {
			happens(s)
		}
	}
}

var starts = (*simulation).start

func works(how AfterDrain) event { return func(s *simulation) { s.state.AfterDrain = how } }

func passes(d time.Duration) event { return func(s *simulation) { s.pass(d) } }

func restartsAfter(away time.Duration) event { return func(s *simulation) { s.restart(away) } }

func drains(node string) event { return func(s *simulation) { s.endDrain(node, drain.Succeeded) } }

func told(command Command, node string) event { return func(s *simulation) { s.do(command, node) } }

// becomes edits a node, or adds one.
func becomes(node string, edits ...func(*corev1.Node)) event {
	return func(s *simulation) {
		s.SetNode(node, edits...)
		if len(s.state.Nodes) > 0 {
			s.after(time.Second)
		}
	}
}

func vanishes(node string) event {
	return func(s *simulation) {
		s.DeleteNode(node)
		s.after(time.Second)
	}
}

func hasSaid(words string, times int) event {
	return func(s *simulation) {
		s.t.Helper()
		if s.heard(words) != times {
			s.t.Errorf("it has not said %q %d times: %q", words, times, s.said)
		}
	}
}
