package form

import (
	"cmp"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/window"
)

// ScheduleForm is when a maintenance may run, as it was typed.
type ScheduleForm struct {
	// NotBefore is by the clocks of TimeZone, unless it has an offset.
	NotBefore   string   `schema:"notBefore"`
	TimeZone    string   `schema:"timeZone"`
	WindowStart string   `schema:"windowStart"`
	WindowEnd   string   `schema:"windowEnd"`
	Days        []string `schema:"day"`
}

func (f ScheduleForm) hasWindow() bool { return f.WindowStart+f.WindowEnd != "" || len(f.Days) > 0 }

// IsSet reports whether anything was typed or chosen.
func (f ScheduleForm) IsSet() bool { return f.hasWindow() || f.NotBefore != "" }

func (f ScheduleForm) window() *window.Window {
	if !f.hasWindow() {
		return nil
	}
	return &window.Window{Days: f.Days, Start: f.WindowStart, End: f.WindowEnd, TimeZone: cmp.Or(f.TimeZone, defaultZone)}
}

// notBefore is in RFC 3339, or empty.
func (f ScheduleForm) notBefore() (string, error) {
	start, err := readLocalTime("The earliest start", f.NotBefore, f.TimeZone)
	return forRequest(start.First), err
}

// scheduleFormOf takes nil for no window.
func scheduleFormOf(weekly *window.Window) ScheduleForm {
	w := lo.FromPtr(weekly)
	// A browser's field has no 24:00.
	return ScheduleForm{WindowStart: w.Start, WindowEnd: strings.Replace(w.End, "24:00", "00:00", 1), Days: w.Days, TimeZone: w.TimeZone}
}
