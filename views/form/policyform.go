package form

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// PolicyForm is the maintenance's form, with what makes a policy of it.
type PolicyForm struct {
	MaintenanceForm `schema:"-"`

	Name        string `schema:"name"`
	When        string `schema:"when"`
	MinInterval string `schema:"minIntervalSeconds"`
	// IgnoredAlerts has names with commas between them.
	IgnoredAlerts string `schema:"ignoreAlerts"`
	// These two are set unless empty.
	Disabled         string `schema:"disabled"`
	StandingEmptyDir string `schema:"standingEmptyDir"`
}

// ReadPolicyForm also takes what the maintenance's form sends, and leaves out what is only for one night.
func ReadPolicyForm(values url.Values) PolicyForm {
	f := Decode[PolicyForm](Trimmed(values))
	f.MaintenanceForm = ReadMaintenanceForm(values)
	f.IgnoredAlerts = cmp.Or(f.IgnoredAlerts, strings.Join(f.IgnoreAlerts, ", "))
	f.Nodes, f.NotBefore, f.DeferBlocked, f.Ticked = nil, "", "", nil
	f.AfterDrain = cmp.Or(f.AfterDrain, ActionPrefix+action.BuiltInReboot)
	return f
}

// PolicyFormOf fills the form from a stored policy.
func PolicyFormOf(spec policy.Spec) PolicyForm {
	return PolicyForm{
		MaintenanceForm: MaintenanceFormOf(spec.Maintenance), Name: spec.Name, When: string(spec.When), MinInterval: secondsText(*spec.MinIntervalSeconds),
		IgnoredAlerts: strings.Join(spec.Maintenance.IgnoreAlerts, ", "), Disabled: tickText(!*spec.Enabled), StandingEmptyDir: tickText(spec.Maintenance.Options.DeleteEmptyDirData),
	}
}

// RefusesProtectedPods is a choice that a request can make, and that the form only keeps.
func (f PolicyForm) RefusesProtectedPods() bool {
	return f.text("protectedPods") == string(rules.RefuseProtected)
}

// IsComplete reports whether the form has all that has no default, so that an error would be about a mistake.
func (f PolicyForm) IsComplete() bool {
	return f.Name != "" && f.SelectsNodes() && f.WindowStart != "" && f.WindowEnd != ""
}

// Spec turns the form into a policy.
func (f PolicyForm) Spec() (spec policy.Spec, err error) {
	spec = policy.Spec{Name: f.Name, When: policy.When(f.When), Enabled: new(f.Disabled == "")}
	if spec.Maintenance, err = f.Request(); err != nil {
		return spec, err
	}
	spec.Maintenance.Options.DeleteEmptyDirData = f.StandingEmptyDir != ""
	spec.Maintenance.IgnoreAlerts = nil
	for name := range strings.SplitSeq(f.IgnoredAlerts, ",") {
		if name = strings.TrimSpace(name); name != "" {
			spec.Maintenance.IgnoreAlerts = append(spec.Maintenance.IgnoreAlerts, name)
		}
	}
	if f.MinInterval == "" {
		return spec, nil
	}
	seconds, err := rules.ParseSeconds("The least time between two turns", f.MinInterval)
	spec.MinIntervalSeconds = &seconds
	return spec, err
}
