package drain

import "github.com/nodeyard/nodeyard/services/base/phrase"

const maxMessageLength = 700

// Each visible change to a drain adds an event. Both are stored in one commit, so the history has no gaps.

// message is a text about the drain as a whole, and the same with no pod or volume named.
type message struct{ full, withoutNames string }

// nameless is for a text that names no pod and no volume.
func nameless(text string) message { return message{text, text} }

func (m message) plus(more message) message {
	return message{m.full + more.full, m.withoutNames + more.withoutNames}
}

func (s *step) setMessage(m message) {
	if m.full != s.Message {
		s.Message, s.WithoutNames = m.full, m.withoutNames
		s.addEvent(m)
	}
}

func (s *step) addPod(entry Pod) {
	s.Pods = append(s.Pods, entry)
	s.addPodEvent(&entry, entry.Message)
}

func (s *step) setPodStatus(entry *Pod, status podStatus) {
	status.message = phrase.Clip(status.message, maxMessageLength)
	if status != (podStatus{entry.State, entry.Message, entry.NextStep}) {
		entry.setStatus(status)
		s.addPodEvent(entry, entry.Message)
	}
}

func (s *step) addPodEvent(entry *Pod, text string) {
	s.Seq++
	s.events = append(s.events, Event{Seq: s.Seq, Time: s.now, State: s.State, Message: entry.Key() + ": " + text, Pod: new(*entry)})
}

func (s *step) addEvent(m message) {
	s.Seq++
	s.events = append(s.events, Event{Seq: s.Seq, Time: s.now, State: s.State, Message: m.full, WithoutNames: m.withoutNames})
}

// podStatus is a pod's state, why it is in it, and what a person can do.
type podStatus struct {
	state             PodState
	message, nextStep string
}

func (p *Pod) setStatus(status podStatus) {
	p.State, p.Message, p.NextStep = status.state, status.message, status.nextStep
}
