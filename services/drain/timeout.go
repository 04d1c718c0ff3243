package drain

import "time"

// TimeoutPaused reports whether the drain is at a standstill, or waits for its window, or for protected pods with no timeout that was asked for.
func (d *Drain) TimeoutPaused() bool {
	return d.Standstill != "" || d.HeldForWindow() || !d.WaitingSince.IsZero() && d.Options.TimeoutSeconds == nil
}

// trackTimeout has one clock for all causes, so that two at once put the deadline off only once.
func (s *step) trackTimeout() {
	switch since := s.state.TimeoutPausedSince; {
	case s.state.TimeoutPaused() && since.IsZero():
		s.state.TimeoutPausedSince = s.now
	case !s.state.TimeoutPaused() && !since.IsZero():
		s.state.TimeoutPausedSince = time.Time{}
		s.putOffDeadline(s.now.Sub(since))
	}
}

func (s *step) putOffDeadline(by time.Duration) {
	if !s.state.Deadline.IsZero() {
		s.state.Deadline = s.state.Deadline.Add(by)
		s.state.Waited += by
	}
}

func (s *step) overdue() bool {
	return !s.state.Deadline.IsZero() && !s.state.TimeoutPaused() && s.now.After(s.state.Deadline)
}
