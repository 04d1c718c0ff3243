package form

import (
	"cmp"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
)

// ScheduleForm is when a maintenance may run, as it was typed.
type ScheduleForm struct {
	// NotBefore is by the clocks of TimeZone, as a browser's date field sends it.
	NotBefore   string   `schema:"notBefore"`
	TimeZone    string   `schema:"timeZone"`
	WindowStart string   `schema:"windowStart"`
	WindowEnd   string   `schema:"windowEnd"`
	Days        []string `schema:"day"`
}

func (f ScheduleForm) hasWindow() bool { return f.WindowStart+f.WindowEnd != "" || len(f.Days) > 0 }

// IsSet reports whether anything was typed or chosen.
func (f ScheduleForm) IsSet() bool { return f.hasWindow() || f.NotBefore != "" }

func (f ScheduleForm) zoneName() string { return cmp.Or(f.TimeZone, "UTC") }

func (f ScheduleForm) window() *window.Window {
	if !f.hasWindow() {
		return nil
	}
	return &window.Window{Days: f.Days, Start: f.WindowStart, End: f.WindowEnd, TimeZone: f.zoneName()}
}

// notBefore is in RFC 3339, or empty.
func (f ScheduleForm) notBefore() (string, error) {
	if f.NotBefore == "" {
		return "", nil
	}
	zone, err := window.LoadZone(f.zoneName())
	if err != nil {
		return "", err
	}
	start, err := time.ParseInLocation("2006-01-02T15:04", f.NotBefore, zone)
	if err != nil {
		return "", fault.New(fault.Invalid, "bad-maintenance", "The earliest start must be a date and a time, such as 2027-01-04T22:00, not %q.", phrase.Clip(f.NotBefore, 64))
	}
	return start.Format(time.RFC3339), nil
}
