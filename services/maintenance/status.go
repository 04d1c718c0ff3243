package maintenance

import (
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// Status says where the maintenance stands.
func (m *Maintenance) Status() phrase.Message {
	switch failed := m.firstFailed(); {
	case m.Over():
		return m.Headline()
	case m.CancelledBy != "":
		return phrase.Join(msgCancelling, m.WaitingFor().Message)
	case m.Restored:
		return msgRestored
	case m.Interrupted:
		return msgInterrupted
	case failed != nil:
		return aboutNode(failed, failed.Message)
	case !m.PausedFor.IsZero():
		return m.PausedFor
	case m.PausedBy != "":
		return m.describePause()
	}
	return phrase.Join(m.progress(), m.WaitingFor().Message)
}

func (m *Maintenance) describePause() phrase.Message {
	paused := msgPaused.With(phrase.Person(m.PausedBy))
	if m.PauseReason == "" {
		return paused
	}
	return phrase.Join(paused, msgPauseReason.With(phrase.Reason(m.PauseReason)))
}

// Stalled reports whether the maintenance runs, but has told a person that it is held up.
func (m *Maintenance) Stalled() bool {
	wait := m.WaitingFor()
	return wait.Told && wait.Code != WaitConfirmation
}

// NeedsPerson reports whether the maintenance is paused, waits for a person, or has a wait that has outlasted its limit.
func (m *Maintenance) NeedsPerson() bool {
	wait := m.WaitingFor()
	return m.State == Paused || wait.NeedsPerson() || wait.Told
}

// Progress leaves out the nodes that needed nothing.
func (m *Maintenance) Progress() (done, total int) {
	return m.Count(Done), len(m.Nodes) - m.Count(Complied)
}

func (m *Maintenance) progress() phrase.Message {
	done, total := m.Progress()
	return msgProgress.With(phrase.Number(done), phrase.Number(total))
}

func (m *Maintenance) firstFailed() *Node {
	for i := range m.Nodes {
		if m.Nodes[i].Failure != nil {
			return &m.Nodes[i]
		}
	}
	return nil
}

// deriveState goes by the nodes and by what people have said.
func (m *Maintenance) deriveState() {
	m.State = Running
	awaitsPerson := m.Restored || m.Interrupted || m.PausedBy != "" || !m.PausedFor.IsZero() || m.firstFailed() != nil
	if awaitsPerson && m.CancelledBy == "" {
		m.State, m.Wait = Paused, Wait{}
	}
}

// suspend makes a maintenance from a backup wait for a person. One that was being cancelled only finishes that.
func (m *Maintenance) suspend() {
	m.Restored = true
	m.interrupt()
}

// interrupt takes back "drained", since nothing watches the nodes until a person resumes the maintenance.
func (m *Maintenance) interrupt() {
	m.Interrupted = true
	for i := range m.Nodes {
		if n := &m.Nodes[i]; n.Is(Waiting) {
			n.Message = msgNotWatched
		}
	}
	m.deriveState()
}
