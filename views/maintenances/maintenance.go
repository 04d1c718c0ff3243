// Package maintenances draws a maintenance's form, board and report.
package maintenances

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/query"
	drainviews "github.com/nodeyard/nodeyard/views/drains"
	"github.com/nodeyard/nodeyard/views/form"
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
	return n.State == maintenance.Waiting || n.State == maintenance.Failed
}

var workInWords = map[maintenance.AfterDrain]string{
	maintenance.Confirm: "a person confirms the work", maintenance.Reboot: "waits for each node's reboot", maintenance.Webhook: "calls the webhook",
	maintenance.RunAction: "runs the action", maintenance.None: "no work after the drain",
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
	if p.AlertGate {
		parts = append(parts, "only while no alert fires")
	}
	if p.OnBlocked == maintenance.Defer {
		parts = append(parts, "blocked nodes go last")
	}
	return ui.JoinWithDots(append(parts, p.OptionsWithConsent().InWords()...)...)
}

func (p MaintenancePage) cancelWarning() string {
	text := "Running drains stop, and it lifts its own cordon from their nodes. It lifts none from a node that waits for the work."
	if p.AfterDrain == maintenance.RunAction {
		text += " A script that is running is stopped midway. Pause would let it finish."
	}
	return text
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
	states := []maintenance.NodeState{maintenance.Queued, maintenance.Draining, maintenance.Waiting, maintenance.Recovering}
	boardColumns := []boardColumn{{Title: "Queued"}, {Title: "Draining"}, {Title: "Waiting for the work"}, {Title: "Recovering"}, {Title: "Done"}}
	for _, n := range p.Queue() {
		at := slices.Index(states, cmp.Or(n.FailedIn, n.State))
		if at < 0 {
			at = len(states)
		}
		boardColumns[at].Nodes = append(boardColumns[at].Nodes, n)
	}
	if p.AfterDrain == maintenance.RunAction {
		boardColumns[2].Title = "Running the action"
	}
	if p.Count(maintenance.Skipped) > 0 {
		boardColumns[len(states)].Title = "Done or skipped"
	}
	return boardColumns
}

func describeMaintenance(m *maintenance.Maintenance) (tone, text string) {
	switch {
	case m.State == maintenance.Paused:
		return "warn", "Paused"
	case m.State == maintenance.Running && m.Stalled:
		return "warn", "Held up"
	case m.WaitingFor.Code == maintenance.WaitAlerts:
		return "warn", "Waiting"
	case !m.WaitingFor.Until.IsZero() && m.Count(maintenance.Draining, maintenance.Waiting, maintenance.Recovering) == 0:
		return "muted", "Scheduled"
	case m.State == maintenance.Succeeded && len(m.Unmet()) > 0:
		return "warn", "Ended, with " + phrase.Count(len(m.Unmet()), "node") + " not as expected"
	case m.State == maintenance.Succeeded && len(m.HarmedOn) > 0:
		return "warn", "Ended, with workloads harmed"
	case m.State == maintenance.Succeeded && len(m.StillOut) > 0:
		return "warn", "Ended, with " + phrase.Count(len(m.StillOut), "node") + " still out"
	case m.State == maintenance.Succeeded && m.Count(maintenance.Done)+m.CountComplying() == 0:
		return "warn", "Ended, with no node done"
	}
	return drainviews.DescribeState(drain.State(m.State))
}

func nodeTone(state maintenance.NodeState) string {
	switch state {
	case maintenance.Done:
		return "good"
	case maintenance.Failed:
		return "bad"
	case maintenance.Queued, maintenance.Skipped:
		return "muted"
	default:
		return "busy"
	}
}

func maintenanceProgress(m *maintenance.Maintenance) allocation.Share {
	return allocation.Share{Part: int64(m.Count(maintenance.Done)), Whole: int64(len(m.Nodes) - m.CountComplying())}
}

var proceedWarnings = map[maintenance.NodeState]string{
	maintenance.Queued:     "It is drained despite what is listed here, and asks again about anything else. PodDisruptionBudgets are still kept, so the drain may time out.",
	maintenance.Draining:   "It counts as drained, though pods are left on it. The work may stop them past their PodDisruptionBudgets.",
	maintenance.Waiting:    "The work counts as done, and the node is uncordoned.",
	maintenance.Recovering: "It counts as done, though it or its workloads have not recovered. The next node may then be taken.",
}

func proceedWarning(n *maintenance.Node) string {
	switch {
	case n.HeldByGateURL():
		return "It is drained though the gate has not agreed."
	case n.BlockedBy == maintenance.BlockedByWindow:
		return "It is drained while the window is open, though it is not likely to be finished before that closes."
	case n.BlockedBy == maintenance.BlockedByAlerts:
		return "It is drained again, and the work is then done whatever Prometheus says."
	case n.WorkEnded:
		return "It is uncordoned though it lacks what is expected, and the next node gets the same work."
	case n.GivenBack != "":
		return "It is queued again, though it or its workloads have not recovered."
	}
	return proceedWarnings[n.FailedIn]
}

func retryWarning(n *maintenance.Node) string {
	if n.FailedIn == maintenance.Waiting && n.Run.Step != "" {
		return "Unless the node has come back as expected meanwhile, the action runs on it again."
	}
	return ""
}

func skipWarning(n *maintenance.Node) string {
	text := "The maintenance goes on without it, and no longer counts it as unavailable, even if it is down."
	if n.State == maintenance.Waiting && n.Run.Step == action.Script {
		text += " Its script is stopped midway."
	}
	return text
}

func (p MaintenancePage) commands(ctx context.Context, n *maintenance.Node) []form.Command {
	commands := []form.Command{
		{Command: maintenance.ConfirmWork, Text: "The work is done"},
		{Command: maintenance.Retry, Text: "Retry", Warning: retryWarning(n)},
		{Command: maintenance.Proceed, Text: "Go ahead anyway", Warning: proceedWarning(n)},
		{Command: maintenance.Skip, Text: "Skip", Warning: skipWarning(n)},
	}
	return slices.DeleteFunc(commands, func(c form.Command) bool {
		needless := c.Command == maintenance.ConfirmWork && n.State == maintenance.Failed || c.Command == maintenance.Skip && n.State == maintenance.Done && !p.Down.Has(n.Name)
		return p.Over() || needless || !p.Takes(c.Command, n) || !ui.May(ctx, p.Needs(c.Command, n))
	})
}
