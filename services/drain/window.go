package drain

import (
	"slices"
	"time"
)

// HeldForWindow reports whether the drain stands still until its maintenance's window opens.
func (d *Drain) HeldForWindow() bool { return !d.WindowClosedSince.IsZero() }

// trackWindow holds a drain that still waits for protected pods, or for a freeze, when the window closes.
// Else a Job or a freeze that ends at noon would set off evictions, and then a reboot.
func (s *step) trackWindow() {
	switch {
	case s.observed.windowClosed && !s.state.HeldForWindow() && (len(s.state.WaitingFor()) > 0 || s.state.Standstill == Frozen):
		s.state.WindowClosedSince = s.now
		s.setMessage(msgWindowClosed)
	case !s.observed.windowClosed && s.state.HeldForWindow():
		s.state.WindowClosedSince = time.Time{}
		s.setMessage(msgWindowOpened)
	}
}

// windowHoldsBack lets a pod go that a person has said to evict now.
func (s *step) windowHoldsBack(entry *Pod) bool {
	return s.state.HeldForWindow() && !slices.Contains(s.observed.evictProtected, entry.UID)
}
