package maintenance

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// schedule is when a maintenance may take nodes.
type schedule struct {
	notBefore time.Time
	// weekly is nil without a window.
	weekly *window.Weekly
}

func (m *Maintenance) schedule() schedule {
	s := schedule{notBefore: m.NotBefore}
	if weekly, err := m.Window.Check(); err == nil {
		s.weekly = &weekly
	}
	return s
}

// HasWindow reports whether it takes nodes only within a weekly window.
func (m *Maintenance) HasWindow() bool { return m.Window.Start != "" }

// WindowCloses is the end of the opening that holds a time. It is zero without a window.
func (m *Maintenance) WindowCloses(at time.Time) time.Time {
	if weekly := m.schedule().weekly; weekly != nil {
		return weekly.Next(at).Closes
	}
	return time.Time{}
}

// nextStart is the first time, from a given one, at which work of some length may start. It reports false if no opening is long enough.
func (s schedule) nextStart(from time.Time, length time.Duration) (start time.Time, fits bool) {
	from = later(from, s.notBefore)
	if s.weekly == nil {
		return from, true
	}
	opening, fits := s.weekly.NextFitting(from, length)
	return opening.Opens, fits
}

func (s schedule) isOpen(now time.Time) bool {
	start, _ := s.nextStart(now, 0)
	return !start.After(now)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// FormatTime gives a time by the clocks of the window's zone, or in UTC.
func (m *Maintenance) FormatTime(t time.Time) string { return phrase.FormatTime(m.InZone(t)) }

// InZone gives a time in the window's zone, or in UTC.
func (m *Maintenance) InZone(t time.Time) time.Time {
	if weekly := m.schedule().weekly; weekly != nil {
		return t.In(weekly.Zone)
	}
	return t.UTC()
}

// waitForSchedule says why nothing starts before a time.
func (m *Maintenance) waitForSchedule(now, start time.Time) Wait {
	if start.Equal(m.NotBefore) {
		return Wait{Code: WaitNotBefore, Message: msgScheduled.With(phrase.Time(m.InZone(start))), Until: start}
	}
	message := msgAwaitsWindow.With(phrase.Time(m.InZone(start)))
	if m.schedule().isOpen(now) {
		message = phrase.Join(msgNoTimeLeft, message)
	}
	return Wait{Code: WaitWindow, Message: message, Until: start}
}

// onlyAwaitsSchedule reports whether time without a reconcile has done no harm: no node is out, and the maintenance was not
// due yet or has a window. Without one, a start that was missed by far would come at an hour that nobody chose.
func (s *step) onlyAwaitsSchedule() bool {
	stillTimely := s.state.HasWindow() || s.now.Before(s.state.NotBefore.Add(s.observed.config.Interruption))
	return stillTimely && !slices.ContainsFunc(s.state.Nodes, func(n Node) bool { return n.takenOut() })
}

// awaitSchedule reports whether the schedule is open. If not, it says so, unless the last nodes are being finished.
func (s *step) awaitSchedule() (open bool) {
	if s.scheduleOpen {
		return true
	}
	if s.state.Count(Queued) > 0 || slices.ContainsFunc(s.state.Nodes, s.heldForWindow) {
		start, _ := s.state.schedule().nextStart(s.now, 0)
		s.waitUntil(start)
	}
	return false
}

func (s *step) heldForWindow(n Node) bool {
	d := s.observed.drain(n.Drain)
	return n.Is(Draining) && d != nil && d.HeldForWindow
}

// awaitTimeToFinish reports whether the node is likely to be finished before the window closes.
func (s *step) awaitTimeToFinish(n *Node, node *cluster.Node) (inTime bool) {
	if !s.state.HasWindow() || n.Waivers.Has(StepWindow) {
		return true
	}
	length := s.state.estimator(s.observed.config).likelyDuration(node)
	start, fits := s.state.schedule().nextStart(s.now, length)
	switch {
	case !fits:
		s.fail(n, windowTooShort(n.Name, length))
	case start.After(s.now) && s.state.isByPolicy() && !n.takenOut():
		s.passOver(n, msgNoTimeForNode)
	case start.After(s.now):
		s.waitUntil(start)
	default:
		return true
	}
	return false
}

func windowTooShort(node string, length time.Duration) phrase.Message {
	return msgWindowTooShort.With(phrase.Text(node), phrase.Duration(length.Round(time.Second)))
}

func (s *step) waitUntil(start time.Time) {
	s.found = finding{Wait: s.state.waitForSchedule(s.now, start)}
	s.forgetGateWaits()
	stillBusy := slices.ContainsFunc(s.state.Nodes, func(n Node) bool { return n.takenOut() && !s.heldForWindow(n) })
	switch {
	case s.state.Announced == "":
		s.announce(announcedScheduled, fmt.Sprintf("is scheduled, for %s. %s", s.describeWork(), phrase.Join(s.found.Message, phrase.Join(s.state.needsOfPerson(s.observed.guard)...))))
	case s.state.Announced == announcedStarted && !stillBusy:
		s.announce(announcedWindowClosed, fmt.Sprintf("has stopped until its next window. %s %s%s", s.state.Headline(), s.found.Message, s.describeHeld()))
	}
}

// forgetGateWaits keeps the time between two windows, in which the gate URL is not asked, from counting as its.
func (s *step) forgetGateWaits() {
	for i := range s.state.Nodes {
		if n := &s.state.Nodes[i]; n.Is(Queued) {
			n.Queueing.GateAsked = time.Time{}
		}
	}
}

func (s *step) describeHeld() (text string) {
	for _, n := range s.state.Nodes {
		if s.heldForWindow(n) {
			text += " " + n.Name + " stays cordoned, since its drain was waiting for protected pods."
		}
	}
	return text
}
