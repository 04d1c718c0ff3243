package form

import (
	"cmp"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/views/ui"
)

// ActionPrefix begins the form's afterDrain for an action, so that one field chooses the work.
const ActionPrefix = "action:"

// MaintenanceForm is the maintenance's form as it was typed.
type MaintenanceForm struct {
	DrainForm
	ScheduleForm
	Nodes                                     []string
	LabelSelector, MaxUnavailable, AfterDrain string
	Soak, ReturnTimeout                       string
	Match                                     maintenance.Match
	Expect                                    maintenance.Versions
	// These are ticks, and are set unless empty.
	DeferBlocked, AlertGate string
}

func (f *MaintenanceForm) ownTexts() map[string]*string {
	return map[string]*string{
		"labelSelector": &f.LabelSelector, "maxUnavailable": &f.MaxUnavailable, "afterDrain": &f.AfterDrain,
		"soakSeconds": &f.Soak, "returnTimeoutSeconds": &f.ReturnTimeout,
		"pool": &f.Match.Pool, "kernelVersion": &f.Match.KernelVersion, "osImage": &f.Match.OSImage, "kubeletVersion": &f.Match.KubeletVersion,
		"expectKernelVersion": &f.Expect.KernelVersion, "expectOSImage": &f.Expect.OSImage, "expectKubeletVersion": &f.Expect.KubeletVersion,
		"notBefore": &f.NotBefore, "timeZone": &f.TimeZone, "windowStart": &f.WindowStart, "windowEnd": &f.WindowEnd,
		"deferBlocked": &f.DeferBlocked, "alertGate": &f.AlertGate,
	}
}

// ReadMaintenanceForm reads the form from an address or a request's body.
func ReadMaintenanceForm(values url.Values) MaintenanceForm {
	f := MaintenanceForm{DrainForm: ReadDrainForm(values), ScheduleForm: ScheduleForm{Days: values["day"]}, Nodes: values["node"]}
	for name, text := range f.ownTexts() {
		*text = strings.TrimSpace(values.Get(name))
	}
	return f
}

// Path is the preview with the form filled in.
func (f MaintenanceForm) Path() string {
	values := f.values()
	values["node"], values["day"] = f.Nodes, f.Days
	for name, text := range f.ownTexts() {
		values.Set(name, *text)
	}
	return ui.WithQuery(ui.NewMaintenancePath, values)
}

// SelectsNodes reports whether any way of picking nodes is filled in.
func (f MaintenanceForm) SelectsNodes() bool {
	return len(f.Nodes) > 0 || f.LabelSelector != "" || !f.Match.IsZero()
}

// Request turns the form into a request.
func (f MaintenanceForm) Request() (r maintenance.Request, err error) {
	r = maintenance.Request{
		Nodes: f.Nodes, LabelSelector: f.LabelSelector, Match: f.Match, Reason: f.Reason, AfterDrain: maintenance.AfterDrain(f.AfterDrain),
		Window: f.window(), AlertGate: f.AlertGate != "", Expect: f.Expect,
	}
	if name, isAction := strings.CutPrefix(f.AfterDrain, ActionPrefix); isAction {
		r.AfterDrain, r.Action = maintenance.RunAction, name
	}
	if f.DeferBlocked != "" {
		r.OnBlocked = maintenance.Defer
	}
	if f.MaxUnavailable != "" {
		r.MaxUnavailable = new(intstr.FromString(f.MaxUnavailable))
	}
	var soakErr, returnErr, startErr error
	r.NotBefore, startErr = f.notBefore()
	r.Options, err = f.Options()
	r.SoakSeconds, soakErr = f.soakSeconds()
	r.ReturnTimeoutSeconds, returnErr = f.returnSeconds()
	return r, cmp.Or(startErr, returnErr, soakErr, err)
}

func (f MaintenanceForm) soakSeconds() (int64, error) {
	return rules.ParseSeconds("The soak time", f.Soak)
}

func (f MaintenanceForm) returnSeconds() (int64, error) {
	return rules.ParseSeconds("The time to return", f.ReturnTimeout)
}

// SoakField is the field for soakSeconds.
func (f MaintenanceForm) SoakField() Field {
	_, err := f.soakSeconds()
	return Field{Title: "Soak time", Name: "soakSeconds", Value: f.Soak, Placeholder: "none", Problem: problemText(err)}
}

// ReturnField is the field for returnTimeoutSeconds.
func (f MaintenanceForm) ReturnField() Field {
	_, err := f.returnSeconds()
	return Field{Title: "Time to return", Name: "returnTimeoutSeconds", Value: f.ReturnTimeout, Placeholder: "30m", Problem: problemText(err)}
}
