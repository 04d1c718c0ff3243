package scheduling

// StopWhen has every simulation on the snapshot and its forks end early once done is closed. What is left stays Unknown.
func (s *Snapshot) StopWhen(done <-chan struct{}) { s.done = done }

func (x *index) stopped() bool {
	select {
	case <-x.done:
		return true
	default:
		return false
	}
}
