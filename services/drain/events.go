package drain

import (
	"cmp"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// maxMessageLength bounds what is kept of a text about one pod.
const maxMessageLength = 700

// Each visible change to a drain adds an event. Both are stored in one commit, so the history has no gaps.

func (s *step) setMessage(message phrase.Message) {
	if message != s.state.Message {
		s.state.Message = message
		s.addEvent(message)
	}
}

func (s *step) addPod(entry Pod) {
	s.state.Pods = append(s.state.Pods, entry)
	s.addPodEvent(&entry, entry.Message)
}

func (s *step) setPodStatus(entry *Pod, status podStatus) {
	if status != (podStatus{entry.State, entry.Message, entry.NextStep}) {
		entry.setStatus(status)
		s.addPodEvent(entry, entry.Message)
	}
}

// addPodEvent stores no message beside the pod if that is the pod's own.
func (s *step) addPodEvent(entry *Pod, message phrase.Message) {
	if message == entry.Message {
		message = phrase.Message{}
	}
	s.state.Seq++
	s.actions.events = append(s.actions.events, Event{Seq: s.state.Seq, Time: s.now, State: s.state.State, Message: message, Pod: new(*entry)})
}

// Text puts the event into words.
func (e Event) Text() string {
	if e.Pod == nil || e.Message.IsStoredText() {
		return e.Message.String()
	}
	return e.Pod.Key() + ": " + cmp.Or(e.Message, e.Pod.Message).String()
}

func (s *step) addEvent(message phrase.Message) {
	s.state.Seq++
	s.actions.events = append(s.actions.events, Event{Seq: s.state.Seq, Time: s.now, State: s.state.State, Message: message})
}

// podStatus is a pod's state, why it is in it, and what a person can do.
type podStatus struct {
	state             PodState
	message, nextStep phrase.Message
}

func (p *Pod) setStatus(status podStatus) {
	p.State, p.Message, p.NextStep = status.state, status.message, status.nextStep
}
