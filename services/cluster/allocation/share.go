package allocation

import (
	"math"
	"strconv"
)

// Share is a part of a whole. With no whole, its percentage is unknown.
type Share struct {
	Part  int64
	Whole int64
}

// Known reports whether the share has a percentage.
func (s Share) Known() bool { return s.Whole > 0 }

// Percent is the unrounded percentage, or 0 if it is not Known.
func (s Share) Percent() float64 {
	if !s.Known() {
		return 0
	}
	// Multiplying first keeps 290 of 1000 at exactly 29.
	return 100 * float64(s.Part) / float64(s.Whole)
}

// String rounds for display, but never to "0%" or "100%" from the wrong side.
func (s Share) String() string {
	percent := s.Percent()
	switch {
	case !s.Known():
		return "unknown"
	case percent > 0 && percent < 1:
		return "<1%"
	case percent > 99 && percent < 100:
		return "99%"
	}
	return strconv.FormatFloat(math.Round(percent), 'f', 0, 64) + "%"
}
