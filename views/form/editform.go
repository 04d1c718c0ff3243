package form

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// EditForm is the form that changes a maintenance, as it was typed.
type EditForm struct {
	ScheduleForm
	Reason         string `schema:"reason"`
	MaxUnavailable string `schema:"maxUnavailable"`
	// Kept are the ticked nodes, and Added has names with spaces or commas between them.
	Kept   []string      `schema:"node"`
	Added  string        `schema:"added"`
	Ticked rules.Consent `schema:"-"`
}

// ReadEditForm reads the form from a request's body.
func ReadEditForm(values url.Values) EditForm {
	f := Decode[EditForm](Trimmed(values))
	f.Ticked = ReadTicks(values, tickedLosses...)
	return f
}

// EditFormOf leaves out a start that has passed, which would be refused and holds nothing back.
func EditFormOf(m *maintenance.Maintenance, now time.Time) EditForm {
	f := EditForm{ScheduleForm: scheduleFormOf(m.Request().Window), Reason: m.Reason, MaxUnavailable: strconv.Itoa(m.Limit), Kept: m.Planned()}
	if m.NotBefore.After(now) {
		f.NotBefore = m.FormatTime(m.NotBefore)
	}
	return f
}

// Edit turns the form into an edit of every field.
func (f EditForm) Edit() (maintenance.Edit, error) {
	notBefore, err := f.notBefore()
	return maintenance.Edit{
		Window: maintenance.Clearable[window.Window]{Given: true, Value: f.window()}, NotBefore: maintenance.Clearable[string]{Given: true, Value: &notBefore},
		MaxUnavailable: new(intstr.FromString(cmp.Or(f.MaxUnavailable, "1"))), Reason: &f.Reason,
		Nodes: append(splitNames(f.Added), f.Kept...), Options: rules.Options{}.Accepting(f.Ticked),
	}, err
}

// splitNames is never nil.
func splitNames(text string) []string {
	return append([]string{}, strings.Fields(strings.ReplaceAll(text, ",", " "))...)
}
