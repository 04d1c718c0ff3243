package form

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/views/ui"
)

// ActionPrefix begins the form's afterDrain for an action, so that one field chooses the work.
const ActionPrefix = "action:"

// MaintenanceForm is the maintenance's form as it was typed.
type MaintenanceForm struct {
	DrainForm `schema:"-"`
	ScheduleForm

	Nodes          []string `schema:"node"`
	LabelSelector  string   `schema:"labelSelector"`
	Pool           string   `schema:"pool"`
	KernelVersion  string   `schema:"kernelVersion"`
	OSImage        string   `schema:"osImage"`
	KubeletVersion string   `schema:"kubeletVersion"`

	MaxUnavailable string `schema:"maxUnavailable"`
	AfterDrain     string `schema:"afterDrain"`
	Soak           string `schema:"soakSeconds"`
	ReturnTimeout  string `schema:"returnTimeoutSeconds"`
	Exclude        string `schema:"excludeFromLoadBalancersSeconds"`

	ExpectKernelVersion  string `schema:"expectKernelVersion"`
	ExpectOSImage        string `schema:"expectOSImage"`
	ExpectKubeletVersion string `schema:"expectKubeletVersion"`

	// DeferBlocked is set unless empty. AlertGate is "true", "false", or empty for the default.
	DeferBlocked string   `schema:"deferBlocked"`
	AlertGate    string   `schema:"alertGate"`
	IgnoreAlerts []string `schema:"ignoreAlert"`
}

// ReadMaintenanceForm reads the form from an address or a request's body.
func ReadMaintenanceForm(values url.Values) MaintenanceForm {
	f := Decode[MaintenanceForm](Trimmed(values))
	f.DrainForm = ReadDrainForm(values)
	return f
}

// MaintenanceFormOf fills the form from a request, without its consent and its start.
func MaintenanceFormOf(r maintenance.Request) MaintenanceForm {
	f := MaintenanceForm{
		DrainForm: DrainFormOf(r.Reason, r.Options), ScheduleForm: scheduleFormOf(r.Window), Nodes: r.Nodes, LabelSelector: r.LabelSelector,
		Pool: r.Match.Pool, KernelVersion: r.Match.KernelVersion, OSImage: r.Match.OSImage, KubeletVersion: r.Match.KubeletVersion,
		ExpectKernelVersion: r.Expect.KernelVersion, ExpectOSImage: r.Expect.OSImage, ExpectKubeletVersion: r.Expect.KubeletVersion,
		AfterDrain: string(cmp.Or(r.AfterDrain, maintenance.Confirm)), DeferBlocked: tickText(r.OnBlocked == maintenance.Defer),
	}
	if r.AfterDrain == maintenance.RunAction {
		f.AfterDrain = ActionPrefix + r.Action
	}
	if r.MaxUnavailable != nil {
		f.MaxUnavailable = r.MaxUnavailable.String()
	}
	if r.AlertGate != nil {
		f.AlertGate = strconv.FormatBool(*r.AlertGate)
	}
	if r.SoakSeconds > 0 {
		f.Soak = secondsText(r.SoakSeconds)
	}
	if r.ReturnTimeoutSeconds > 0 {
		f.ReturnTimeout = secondsText(r.ReturnTimeoutSeconds)
	}
	if r.ExcludeFromLoadBalancersSeconds != nil {
		f.Exclude = secondsText(*r.ExcludeFromLoadBalancersSeconds)
	}
	return f
}

var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

// secondsText is a time as a person would type it.
func secondsText(seconds int64) string {
	return zeroUnits.Replace((time.Duration(seconds) * time.Second).String())
}

func tickText(ticked bool) string { return lo.Ternary(ticked, "true", "") }

// Path is the preview with the form filled in.
func (f MaintenanceForm) Path() string {
	values := f.values()
	maps.Copy(values, ui.Encode(f))
	return ui.WithQuery(ui.NewMaintenancePath, values)
}

// Match is the pool and the versions by which nodes are picked.
func (f MaintenanceForm) Match() maintenance.Match {
	return maintenance.Match{Pool: f.Pool, Versions: maintenance.Versions{KernelVersion: f.KernelVersion, OSImage: f.OSImage, KubeletVersion: f.KubeletVersion}}
}

// Expect is the versions that the work should give.
func (f MaintenanceForm) Expect() maintenance.Versions {
	return maintenance.Versions{KernelVersion: f.ExpectKernelVersion, OSImage: f.ExpectOSImage, KubeletVersion: f.ExpectKubeletVersion}
}

// SelectsNodes reports whether any way of picking nodes is filled in.
func (f MaintenanceForm) SelectsNodes() bool {
	return len(f.Nodes) > 0 || f.LabelSelector != "" || !f.Match().IsZero()
}

// SetsPace reports whether the form departs from one node at a time, with the default care for pods and alerts.
func (f MaintenanceForm) SetsPace() bool {
	isSet := func(option rules.Option) bool { return f.DrainForm.IsSet(option.Name) }
	return f.MaxUnavailable+f.DeferBlocked != "" || f.AlertGate == "false" || slices.ContainsFunc(OptionsIn(rules.MainSection, rules.Flag, rules.OneOf), isSet) ||
		f.DrainForm.IsSet(rules.OptionWaitForNewNodes)
}

// Request turns the form into a request.
func (f MaintenanceForm) Request() (r maintenance.Request, err error) {
	r = maintenance.Request{
		Nodes: f.Nodes, LabelSelector: f.LabelSelector, Match: f.Match(), Reason: f.Reason, AfterDrain: maintenance.AfterDrain(f.AfterDrain),
		Window: f.window(), IgnoreAlerts: f.IgnoreAlerts, Expect: f.Expect(),
	}
	if name, isAction := strings.CutPrefix(f.AfterDrain, ActionPrefix); isAction {
		r.AfterDrain, r.Action = maintenance.RunAction, name
	}
	if f.AlertGate != "" {
		r.AlertGate = new(f.AlertGate != "false")
	}
	if f.DeferBlocked != "" {
		r.OnBlocked = maintenance.Defer
	}
	if f.MaxUnavailable != "" {
		r.MaxUnavailable = new(intstr.Parse(f.MaxUnavailable))
	}
	var soakErr, returnErr, excludeErr, startErr error
	r.NotBefore, startErr = f.notBefore()
	r.Options, err = f.Options()
	r.SoakSeconds, soakErr = f.soakSeconds()
	r.ReturnTimeoutSeconds, returnErr = f.returnSeconds()
	r.ExcludeFromLoadBalancersSeconds, excludeErr = f.excludeSeconds()
	return r, cmp.Or(startErr, returnErr, soakErr, excludeErr, err)
}

func (f MaintenanceForm) soakSeconds() (int64, error) {
	return rules.ParseSeconds("The soak time", f.Soak)
}

func (f MaintenanceForm) returnSeconds() (int64, error) {
	return rules.ParseSeconds("The time to return", f.ReturnTimeout)
}

func (f MaintenanceForm) excludeSeconds() (*int64, error) {
	if f.Exclude == "" {
		return nil, nil
	}
	seconds, err := rules.ParseSeconds("The time off load balancers", f.Exclude)
	return &seconds, err
}

// ExcludeField is the field for excludeFromLoadBalancersSeconds.
func (f MaintenanceForm) ExcludeField() Field {
	_, err := f.excludeSeconds()
	return Field{Title: "Off load balancers first, for", Name: "excludeFromLoadBalancersSeconds", Value: f.Exclude, Placeholder: "never", Problem: problemText(err)}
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
