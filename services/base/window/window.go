// Package window says when a weekly window is open, by the clocks of a named time zone.
package window

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"k8s.io/utils/lru"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
)

// Days are the names of the days, from Monday.
var Days = []string{"mon", "tue", "wed", "thu", "fri", "sat", "sun"}

// Window is a weekly window as it is asked for and stored.
type Window struct {
	// Days are those on which it opens. None means all.
	Days []string `json:"days,omitzero"`
	// Start and End are HH:MM. An End that is not after Start is on the next day.
	Start    string `json:"start"`
	End      string `json:"end"`
	TimeZone string `json:"timeZone"`
}

func (w Window) String() string {
	days := "daily"
	if len(w.Days) > 0 {
		days = strings.Join(w.Days, ", ")
	}
	return fmt.Sprintf("%s %s–%s %s", days, w.Start, w.End, w.TimeZone)
}

// Weekly is a window that has been checked.
type Weekly struct {
	Zone    *time.Location
	opensOn [7]bool
	// start and end are readings of the clock, counted from midnight of the day on which it opens.
	start, end time.Duration
}

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad-window", format, args...)
}

// Check refuses a window that can't be read, or that never closes.
func (w Window) Check() (weekly Weekly, err error) {
	if weekly.start, err = parseClock("start", w.Start); err != nil {
		return weekly, fault.At("start", err)
	}
	if weekly.end, err = parseClock("end", w.End); err != nil {
		return weekly, fault.At("end", err)
	}
	if weekly.end <= weekly.start {
		weekly.end += day
	}
	if weekly.Zone, err = LoadZone(w.TimeZone); err != nil {
		return weekly, fault.At("timeZone", err)
	}
	if weekly.opensOn, err = parseDays(w.Days); err != nil {
		return weekly, fault.At("days", err)
	}
	if weekly.end-weekly.start == day && !slices.Contains(weekly.opensOn[:], false) {
		return weekly, invalid("The window would never close. Give it an end that differs from its start, name fewer days, or leave it out.")
	}
	return weekly, nil
}

// zones saves reading a file for each time that a page shows.
var zones = lru.New(64)

var wordOfZone = regexp.MustCompile(`[a-z]+`)

// LoadZone finds a time zone by its name, which may be in lower case.
func LoadZone(name string) (*time.Location, error) {
	if zone, cached := zones.Get(name); cached {
		return zone.(*time.Location), nil
	}
	capitalized := wordOfZone.ReplaceAllStringFunc(strings.ToLower(name), lo.Capitalize)
	for _, spelling := range []string{name, capitalized, strings.ToUpper(name)} {
		// Go reads "" as UTC and "Local" as the server's zone, and neither was asked for by name.
		if zone, err := time.LoadLocation(spelling); err == nil && spelling != "" && spelling != "Local" {
			zones.Add(name, zone)
			return zone, nil
		}
	}
	return nil, invalid("The time zone must be a name such as Europe/Berlin or UTC, not %q.", phrase.Clip(name, 64))
}

func parseClock(what, text string) (time.Duration, error) {
	if what == "end" && text == "24:00" {
		return day, nil
	}
	clock, err := time.Parse("15:04", text)
	if err != nil {
		return 0, invalid("The window's %s must be a time of day such as 22:00, not %q.", what, phrase.Clip(text, 32))
	}
	return time.Duration(clock.Hour())*time.Hour + time.Duration(clock.Minute())*time.Minute, nil
}

func parseDays(names []string) (opensOn [7]bool, err error) {
	if len(names) == 0 {
		names = Days
	}
	for _, name := range names {
		fromMonday := slices.Index(Days, name)
		if fromMonday < 0 {
			return opensOn, invalid("The window's days must be among %s, not %q.", strings.Join(Days, ", "), phrase.Clip(name, 32))
		}
		weekday := (fromMonday + 1) % 7
		if opensOn[weekday] {
			return opensOn, invalid("The window names the day %s twice.", name)
		}
		opensOn[weekday] = true
	}
	return opensOn, nil
}

// Opening is one stretch in which the window is open: from Opens up to, but without, Closes.
type Opening struct{ Opens, Closes time.Time }

// Next returns the rest of the opening that holds the time, or else the next opening.
func (w Weekly) Next(from time.Time) Opening {
	year, month, date := from.In(w.Zone).Date()
	for midnight := time.Date(year, month, date-1, 0, 0, 0, 0, time.UTC); ; midnight = midnight.Add(day) {
		if !w.opensOn[midnight.Weekday()] {
			continue
		}
		opening := Opening{Opens: w.whenClocksReach(midnight.Add(w.start)), Closes: w.whenClocksReach(w.lastDay(midnight).Add(w.end))}
		if opening.Opens.Before(from) {
			opening.Opens = from.UTC()
		}
		if opening.Opens.Before(opening.Closes) {
			return opening
		}
	}
}

// lastDay joins whole days that follow each other into one opening.
func (w Weekly) lastDay(midnight time.Time) time.Time {
	for w.end-w.start == day && w.opensOn[midnight.Add(day).Weekday()] {
		midnight = midnight.Add(day)
	}
	return midnight
}

// whenClocksReach returns the first instant at which the zone's clocks show a reading, or jump past it.
// The reading is given as if it were in UTC. time.Date leaves open which instant it takes in both cases.
func (w Weekly) whenClocksReach(reading time.Time) time.Time {
	for instant := reading.Add(-day).In(w.Zone); ; {
		_, offset := instant.Zone()
		_, nextChange := instant.ZoneBounds()
		// For the last day of a leap year, Go gives a bound that has passed. No zone changes its clocks on that day.
		if !nextChange.IsZero() && !nextChange.After(instant) {
			nextChange = instant.Add(day)
		}
		shown := reading.Add(-time.Duration(offset) * time.Second)
		if shown.Before(instant) {
			return instant.UTC()
		}
		if nextChange.IsZero() || shown.Before(nextChange) {
			return shown
		}
		instant = nextChange
	}
}

// LastDailyStart is the latest time, up to a given one, at which the clocks reached the window's start. Every day counts.
func (w Weekly) LastDailyStart(until time.Time) time.Time {
	year, month, date := until.In(w.Zone).Date()
	for midnight := time.Date(year, month, date, 0, 0, 0, 0, time.UTC); ; midnight = midnight.Add(-day) {
		if start := w.whenClocksReach(midnight.Add(w.start)); !start.After(until) {
			return start
		}
	}
}

// IsOpen reports whether the window is open at a time.
func (w Weekly) IsOpen(at time.Time) bool { return !w.Next(at).Opens.After(at) }

// NextFitting is Next for work of some length. It reports false if no opening is long enough.
func (w Weekly) NextFitting(from time.Time, length time.Duration) (Opening, bool) {
	// A change of the clocks can shorten or skip one week's opening.
	for opening := w.Next(from); opening.Opens.Sub(from) < 2*week+day; opening = w.Next(opening.Closes) {
		if opening.Closes.Sub(opening.Opens) >= length {
			return opening, true
		}
	}
	return Opening{}, false
}
