// Package maintenances draws a maintenance's form, board and report, and the pages of policies, patching and freezes.
package maintenances

import (
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/query"
	drainviews "github.com/nodeyard/nodeyard/views/drains"
	"github.com/nodeyard/nodeyard/views/ui"
)

// MaintenancePage is one maintenance.
type MaintenancePage struct {
	query.MaintenanceReport
	// Logs has the action's output on the nodes for which ShowsOutput holds.
	Logs map[string]string
	// Page is the page of nodes, or 0 for the one on which something is happening.
	Page int
}

// Title is the reason that was given, or else says what there is to do.
func Title(m *maintenance.Maintenance) string {
	if m.Reason != "" {
		return phrase.Clip(m.Reason, 120)
	}
	subject := phrase.Count(len(m.Nodes), "node")
	if len(m.Nodes) == 1 {
		subject = m.Nodes[0].Name
	}
	switch m.AfterDrain {
	case maintenance.RunAction:
		return "Run " + m.Action + " on " + subject
	case maintenance.Replace:
		return "Replace " + subject
	case maintenance.Reboot:
		return "Reboot " + subject
	case maintenance.None:
		return "Drain " + subject
	default:
		return "Work on " + subject
	}
}

// ShowsOutput reports whether the board shows a node's output. The report links to that of the others.
func ShowsOutput(n *maintenance.Node) bool {
	return n.Is(maintenance.Waiting) || n.Failure != nil
}

var workInWords = map[maintenance.AfterDrain]string{
	maintenance.Confirm: "a person confirms the work", maintenance.Reboot: "waits for each node's reboot", maintenance.Webhook: "calls the webhook",
	maintenance.RunAction: "runs the action", maintenance.Replace: "replaces each node", maintenance.None: "no work after the drain",
}

// settings lists what was asked for. A fact without a value is not shown.
func (p MaintenancePage) settings() []ui.Fact {
	facts := []ui.Fact{
		{Name: "Work", Value: strings.TrimSpace(workInWords[p.AfterDrain] + " " + p.Action)},
		{Name: "At a time", Value: phrase.Count(p.Limit, "node")},
		{Name: "Expects", Value: p.Expect.String()},
		{Name: "Ignores", Value: phrase.List(p.IgnoreAlerts, ", ")},
	}
	if p.HasWindow() {
		facts = append(facts, ui.Fact{Name: "Window", Value: p.Window.String()})
	}
	var options []string
	if p.ExcludeSeconds != nil {
		options = append(options, "Off load balancers for "+ui.FormatDuration(time.Duration(*p.ExcludeSeconds)*time.Second)+" first")
	}
	if p.AlertGate {
		options = append(options, "Only while no alert fires")
	}
	if len(p.DespiteFreezes) > 0 {
		options = append(options, "Despite a freeze")
	}
	if p.OnBlocked == maintenance.Defer {
		options = append(options, "Blocked nodes go last")
	}
	return append(facts, ui.Fact{Name: "Options", Value: strings.Join(append(options, p.OptionsWithConsent().InWords()...), "\n")})
}

// MaintenanceNotices are what can hold up a maintenance that has yet to start.
type MaintenanceNotices struct {
	Members []disruption.MemberStatus
	Marks   []maintenance.Marks
}

// DescribeMaintenance is green only for one that has ended with no problem in its headline.
func DescribeMaintenance(m *maintenance.Maintenance) (tone, text string) {
	switch wait := m.WaitingFor(); {
	case m.State == maintenance.Paused:
		return "warn", "Paused"
	case m.Stalled():
		return "warn", "Held up"
	case wait.Code == maintenance.WaitConfirmation:
		return "warn", "Waiting for you"
	case wait.Code == maintenance.WaitFreeze:
		return "warn", "Frozen"
	case wait.Code == maintenance.WaitAlerts:
		return "warn", "Waiting"
	case wait.IsForSchedule() && m.Count(maintenance.Draining, maintenance.Waiting, maintenance.Recovering) == 0:
		return "muted", "Scheduled"
	case m.State == maintenance.Succeeded && m.HasFailures():
		return "bad", "Ended, with failures"
	case m.State == maintenance.Succeeded && m.Harmed():
		return "warn", "Ended, with workloads harmed"
	case m.State == maintenance.Succeeded && m.Troubled():
		return "warn", "Ended, with problems"
	}
	return drainviews.DescribeState(drain.State(m.State))
}

// DescribePresent is what the headline doesn't say of a maintenance that is under way.
func DescribePresent(m *maintenance.Maintenance) string {
	switch {
	case m.Over():
		return ""
	case m.State == maintenance.Running && m.CancelledBy == "":
		return m.WaitingFor().Message.String()
	}
	return m.Status().String()
}

// describeLimit says since when a running maintenance waits, and what ends that.
func describeLimit(m *maintenance.Maintenance) string {
	wait := m.WaitingFor()
	switch since := m.DescribeStart(wait); {
	case wait.Due().IsZero():
		return ""
	case wait.Told:
		return since
	case wait.Limit.IsZero():
		return since + " At " + m.FormatTime(wait.Due()) + " it calls for a person."
	default:
		return since + " It waits until " + m.FormatTime(wait.Limit) + " at most."
	}
}

func maintenanceProgress(m *maintenance.Maintenance) allocation.Share {
	done, total := m.Progress()
	return allocation.Share{Part: int64(done), Whole: int64(total)}
}
