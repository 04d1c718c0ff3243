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
	case s.windowClosed && !s.HeldForWindow() && len(s.WaitingFor()) > 0:
		s.WindowClosedSince = s.now
		s.setMessage(msgWindowClosed)
	case !s.windowClosed && s.HeldForWindow():
		// trackWait puts the default timeout off.
		if s.Options.TimeoutSeconds != nil && !s.Deadline.IsZero() {
			s.putOffDeadline(s.now.Sub(s.WindowClosedSince))
		}
		s.WindowClosedSince = time.Time{}
		s.setMessage(msgWindowOpened)
	}
}

// windowHoldsBack lets a pod go that a person has said to evict now.
func (s *step) windowHoldsBack(entry *Pod) bool {
	return s.HeldForWindow() && !slices.Contains(s.evictProtected, entry.UID)
}
