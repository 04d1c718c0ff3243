package maintenances

import (
	"cmp"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/form"
	"github.com/nodeyard/nodeyard/views/ui"
)

// PolicyPage is one policy.
type PolicyPage struct {
	policy.Status
	// Latest are its last few maintenances, and Problems those of all files.
	Latest   []*maintenance.Maintenance
	Problems []policy.FileProblem
}

// fileProblems are those that keep an edit of the policy's own file from being in force.
func (p PolicyPage) fileProblems() []policy.FileProblem {
	return lo.Filter(p.Problems, func(problem policy.FileProblem, _ int) bool {
		return p.File != "" && (problem.File == p.File || problem.File == "")
	})
}

// PolicyFormPage is a policy before it is saved.
type PolicyFormPage struct {
	Form form.PolicyForm
	query.MaintenanceSetup
	// Edited is the name of the policy that it replaces, or empty.
	Edited string
	// Preview is nil until the form is complete, or if Problem is set. Refusal is why it wasn't saved.
	Preview          *policy.Status
	Problem, Refusal string
}

// Path is the form's address.
func (p PolicyFormPage) Path() string {
	if p.Edited == "" {
		return ui.NewPolicyPath
	}
	return ui.PolicyPath(p.Edited) + "/edit"
}

// describePolicy is green only if no node is due, and none is unknown.
func describePolicy(status policy.Status) (tone, text string) {
	switch {
	case !status.HeldBy.IsZero():
		return "bad", "Needs a person"
	case !*status.Spec.Enabled:
		return "muted", "Disabled"
	case status.Running != "":
		return "busy", "Running"
	case len(status.Unknown) > 0:
		return "warn", phrase.Count(len(status.Unknown), "check") + " broken"
	case len(status.Due) > 0:
		return "warn", phrase.Count(len(status.Due), "node") + " due"
	case len(status.Unchecked) > 0:
		return "muted", "Not checked yet"
	case status.Picked == 0:
		return "muted", "No nodes"
	}
	return "good", "Nothing due"
}

var dueInWords = map[policy.When]string{
	policy.ByCheck: "when its check says so", policy.Outdated: "when it lacks what is expected", policy.Always: "every time",
}

// describeSpec says in one line what a policy does.
func describeSpec(spec policy.Spec) string {
	r := spec.Maintenance
	work := strings.TrimSpace(workInWords[cmp.Or(r.AfterDrain, maintenance.Confirm)] + " " + r.Action)
	return ui.JoinWithDots(r.Match.String(), r.LabelSelector, work, "a node is due "+dueInWords[spec.When], r.Window.String())
}

func describeNextWindow(status policy.Status) string {
	if status.Next.Opens.IsZero() {
		return "none while it is disabled"
	}
	zone, _ := window.LoadZone(status.Spec.Maintenance.Window.TimeZone) // It has given the window.
	if status.Next.Opens.Before(time.Now()) {
		return "open until " + phrase.FormatTime(status.Next.Closes.In(zone))
	}
	return phrase.FormatTime(status.Next.Opens.In(zone))
}

func describeSource(status policy.Status) string {
	if status.File != "" {
		return "the file " + status.File
	}
	return status.EditedBy
}
