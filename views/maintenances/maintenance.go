// Package maintenances draws a maintenance's form, board and report, and the pages of policies, patching and freezes.
package maintenances

import (
	"slices"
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
}

// ShowsOutput reports whether the board shows a node's output. The report links to that of the others.
func ShowsOutput(n *maintenance.Node) bool {
	return n.Is(maintenance.Waiting) || n.Failure != nil
}

var workInWords = map[maintenance.AfterDrain]string{
	maintenance.Confirm: "a person confirms the work", maintenance.Reboot: "waits for each node's reboot", maintenance.Webhook: "calls the webhook",
	maintenance.RunAction: "runs the action", maintenance.Replace: "replaces each node", maintenance.None: "no work after the drain",
}

// settings lists what was asked for.
func (p MaintenancePage) settings() string {
	parts := []string{p.Reason, phrase.Count(p.Limit, "node") + " out at a time", strings.TrimSpace(workInWords[p.AfterDrain] + " " + p.Action)}
	if p.HasWindow() {
		parts = append(parts, "window "+p.Window.String())
	}
	if !p.Expect.IsZero() {
		parts = append(parts, "expects "+p.Expect.String())
	}
	if p.ExcludeSeconds != nil {
		parts = append(parts, "off load balancers for "+ui.FormatDuration(time.Duration(*p.ExcludeSeconds)*time.Second)+" first")
	}
	if p.AlertGate {
		parts = append(parts, "only while no alert fires")
	}
	if len(p.IgnoreAlerts) > 0 {
		parts = append(parts, "ignores "+phrase.List(p.IgnoreAlerts, ", "))
	}
	if len(p.DespiteFreezes) > 0 {
		parts = append(parts, "despite a freeze")
	}
	if p.OnBlocked == maintenance.Defer {
		parts = append(parts, "blocked nodes go last")
	}
	return ui.JoinWithDots(append(parts, p.OptionsWithConsent().InWords()...)...)
}

// MaintenanceNotices are what can hold up a maintenance that has yet to start.
type MaintenanceNotices struct {
	Members []disruption.MemberStatus
	Marks   []maintenance.Marks
}

type boardColumn struct {
	Title string
	Nodes []*maintenance.Node
}

// boardColumns shows a failed node where it failed, and a skipped one with those that are done.
func (p MaintenancePage) boardColumns() []boardColumn {
	phases := []maintenance.Phase{maintenance.Queued, maintenance.Draining, maintenance.Waiting, maintenance.Recovering}
	boardColumns := []boardColumn{{Title: "Queued"}, {Title: "Draining"}, {Title: "Waiting for the work"}, {Title: "Recovering"}, {Title: "Done"}}
	for _, n := range p.Queue() {
		at := slices.Index(phases, n.Phase)
		if at < 0 {
			at = len(phases)
		}
		boardColumns[at].Nodes = append(boardColumns[at].Nodes, n)
	}
	if p.AfterDrain == maintenance.RunAction {
		boardColumns[2].Title = "Running the action"
	}
	if p.AfterDrain == maintenance.Replace {
		boardColumns[2].Title = "Being deleted"
	}
	if p.Count(maintenance.Skipped, maintenance.Complied, maintenance.Deleted) > 0 {
		boardColumns[len(phases)].Title = "Done or left out"
	}
	return boardColumns
}

// describeMaintenance is green only for one that has ended with no problem in its headline.
func describeMaintenance(m *maintenance.Maintenance) (tone, text string) {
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

// describePresent is what the headline doesn't say of a maintenance that is under way.
func describePresent(m *maintenance.Maintenance) string {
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

func describeNodeState(n *maintenance.Node) string {
	if n.PassedOver {
		return "passed over"
	}
	return string(n.State())
}

func nodeTone(n *maintenance.Node) string {
	switch {
	case n.Failure != nil || n.Is(maintenance.Done, maintenance.Skipped, maintenance.Deleted) && len(n.Failures) > 0:
		return "bad"
	case n.PassedOver || n.Is(maintenance.Deleted) || n.Is(maintenance.Done) && len(n.Waivers) > 0:
		return "warn"
	case n.Is(maintenance.Done):
		return "good"
	case n.Is(maintenance.Queued, maintenance.Skipped, maintenance.Complied):
		return "muted"
	}
	return "busy"
}

func maintenanceProgress(m *maintenance.Maintenance) allocation.Share {
	done, total := m.Progress()
	return allocation.Share{Part: int64(done), Whole: int64(total)}
}
