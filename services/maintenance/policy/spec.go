// Package policy starts a maintenance in each window, of the nodes that are due then. It takes no node by any other way.
package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/textfile"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

const (
	defaultMinInterval = 24 * 60 * 60
	maxMinInterval     = 366 * 24 * 60 * 60
	maxPolicies        = 100
)

// When says which of the picked nodes are due.
type When string

// The values of When.
const (
	// ByCheck asks the action's check.
	ByCheck When = "check"
	// Outdated nodes lack what is expected.
	Outdated When = "outdated"
	Always   When = "always"
)

// Spec is a policy as a file or a request gives it.
type Spec struct {
	Name string `json:"name"`
	When When   `json:"when,omitzero"`
	// Clusters is only for a file. None is the home cluster.
	Clusters []string `json:"clusters,omitzero"`
	// MinIntervalSeconds is the least time between two turns of one node.
	MinIntervalSeconds *int64              `json:"minIntervalSeconds,omitzero"`
	Enabled            *bool               `json:"enabled,omitzero"`
	Maintenance        maintenance.Request `json:"maintenance"`
}

// WithDefaults fills in what was left out. Every stored Spec has been through it.
func (s Spec) WithDefaults() Spec {
	s.When = cmp.Or(s.When, ByCheck)
	s.MinIntervalSeconds = cmp.Or(s.MinIntervalSeconds, new(int64(defaultMinInterval)))
	s.Enabled = cmp.Or(s.Enabled, new(true))
	return s
}

// MinInterval is for a Spec that has its defaults.
func (s Spec) MinInterval() time.Duration { return time.Duration(*s.MinIntervalSeconds) * time.Second }

// YAML is the text of a file that gives the policy.
func (s Spec) YAML() string {
	defaults := Spec{}.WithDefaults()
	defaults.When = ""
	// Options with any field set have all of theirs in JSON.
	defaults.Maintenance.Options = rules.Options{KeepNode: new(true), IgnoreDaemonSets: new(true)}
	return textfile.FormatBody(s, defaults)
}

// weekly is zero for a Spec whose window can't be used.
func (s Spec) weekly() (weekly window.Weekly, usable bool) {
	weekly, err := lo.FromPtr(s.Maintenance.Window).Check()
	return weekly, err == nil
}

func invalidAt(field, format string, args ...any) error {
	return fault.At(field, fault.New(fault.Invalid, "bad-policy", format, args...))
}

// check is for a Spec that has its defaults. An error says in which field it lies.
func (s Spec) check(maintenances *maintenance.Service) error {
	switch {
	case len(validation.IsDNS1123Label(s.Name)) > 0:
		return invalidAt("name", "A policy needs a name of up to 63 lower-case letters, digits and '-', not %q.", phrase.Clip(s.Name, 64))
	case !slices.Contains([]When{ByCheck, Outdated, Always}, s.When):
		return invalidAt("when", "when must be check, outdated or always, not %q.", phrase.Clip(string(s.When), 64))
	case *s.MinIntervalSeconds < 0 || *s.MinIntervalSeconds > maxMinInterval:
		return invalidAt("minIntervalSeconds", "minIntervalSeconds must be from 0 to %d (a year).", maxMinInterval)
	}
	if err := maintenances.CheckForPolicy(s.Maintenance); err != nil {
		return fault.At("maintenance", err)
	}
	switch work, _ := maintenances.Actions().Find(s.Maintenance.Action); {
	case s.When == ByCheck && work.Check == "":
		return invalidAt("when", "To go by a check, a policy needs an action that has one, such as reboot. Else set when to outdated or always.")
	case s.When == Outdated && s.Maintenance.Expect.IsZero():
		return invalidAt("when", "To tell which nodes are outdated, a policy needs expect.")
	case s.When == Always && s.Maintenance.AfterDrain == maintenance.Replace:
		return invalidAt("when", "A policy that always replaces would replace each new node again. Set when to outdated, and give expect.")
	}
	return nil
}
