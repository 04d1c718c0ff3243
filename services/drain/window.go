package drain

import (
	"slices"
	"time"
)

// HeldForWindow reports whether the drain stands still until its maintenance's window opens.
func (d *Drain) HeldForWindow() bool { return !d.WindowClosedSince.IsZero() }

// trackWindow holds a drain that still waits for protected pods when the window closes.
// Else a Job that ends at noon would set off evictions, and then a reboot.
func (s *step) trackWindow() {
	switch {
	case s.observed.windowClosed && !s.state.HeldForWindow() && len(s.state.WaitingFor()) > 0:
		s.state.WindowClosedSince = s.now
		s.setMessage(msgWindowClosed)
	case !s.observed.windowClosed && s.state.HeldForWindow():
		// trackWait puts the default timeout off.
		if s.state.Options.TimeoutSeconds != nil && !s.state.Deadline.IsZero() {
			s.putOffDeadline(s.now.Sub(s.state.WindowClosedSince))
		}
		s.state.WindowClosedSince = time.Time{}
		s.setMessage(msgWindowOpened)
	}
}

// windowHoldsBack lets a pod go that a person has said to evict now.
func (s *step) windowHoldsBack(entry *Pod) bool {
	return s.state.HeldForWindow() && !slices.Contains(s.observed.evictProtected, entry.UID)
}
