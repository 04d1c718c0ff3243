package drain

import "github.com/nodeyard/nodeyard/services/cluster"

// suspend touches nothing: since the backup, the drain may have been cancelled and the node put back to work.
func (s *step) suspend() {
	s.state.Restored = true
	if s.state.Holder == (cluster.Holder{}) {
		s.setMessage(msgRestored)
	} else {
		s.setMessage(msgRestoredWithHolder)
	}
}

// resume gives the drain its whole timeout again.
func (s *step) resume() {
	s.state.Restored = false
	if !s.state.Deadline.IsZero() && !s.state.TimeoutPaused() {
		timeout := s.state.Deadline.Sub(s.state.Started) - s.state.Waited
		s.state.Waited = s.now.Sub(s.state.Started)
		s.state.Deadline = s.now.Add(timeout)
	}
	s.setMessage(msgResumed)
}
