// Package maintenances draws a maintenance's form, board and report.
package maintenances

import (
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
	return n.Is(maintenance.Waiting) || n.Failure != nil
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
	if p.Count(maintenance.Skipped, maintenance.Complied) > 0 {
		boardColumns[len(phases)].Title = "Done or skipped"
	}
	return boardColumns
}

func describeMaintenance(m *maintenance.Maintenance) (tone, text string) {
	switch {
	case m.State == maintenance.Paused:
		return "warn", "Paused"
	case m.State == maintenance.Running && m.Stalled():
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
	case m.State == maintenance.Succeeded && m.Count(maintenance.Done, maintenance.Complied) == 0:
		return "warn", "Ended, with no node done"
	}
	return drainviews.DescribeState(drain.State(m.State))
}

func nodeTone(n *maintenance.Node) string {
	switch {
	case n.Failure != nil:
		return "bad"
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

// proceedWarning says what going past the failed step means.
func proceedWarning(n *maintenance.Node) string {
	switch n.FailedIn() {
	case maintenance.StepWindow:
		return "It is drained while the window is open, though it is not likely to be finished before that closes."
	case maintenance.StepAlertsAfterDrain:
		return "It is drained again, and the work is then done whatever Prometheus says."
	case maintenance.StepGate:
		return "It is drained though the gate has not agreed."
	case maintenance.StepDrain:
		return "It counts as drained, though pods are left on it. The work may stop them past their PodDisruptionBudgets."
	case maintenance.StepWork:
		return "The work counts as done, and the node is uncordoned."
	case maintenance.StepResult:
		return "It is uncordoned though it lacks what is expected, and the next node gets the same work."
	case maintenance.StepUncordon, maintenance.StepRecovery:
		if !n.Recovery.GivenBack.IsZero() {
			return "It is queued again, though it or its workloads have not recovered."
		}
		return "It counts as done, though it or its workloads have not recovered. The next node may then be taken."
	default:
		return "You accept the losses that are listed here, and no others: for any other, the maintenance pauses again. PodDisruptionBudgets are still kept, so the drain may time out."
	}
}

func retryWarning(n *maintenance.Node) string {
	if n.Phase == maintenance.Waiting && n.Work.Run.Step != "" {
		return "Unless the node has come back as expected meanwhile, the action runs on it again."
	}
	return ""
}

func skipWarning(n *maintenance.Node) string {
	text := "The maintenance goes on without it, and no longer counts it as unavailable, even if it is down."
	if n.Is(maintenance.Waiting) && n.Work.Run.Step == action.Script {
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
		needless := c.Command == maintenance.ConfirmWork && n.Failure != nil || c.Command == maintenance.Skip && n.Is(maintenance.Done) && !p.Down.Has(n.Name)
		return p.Over() || needless || !p.Takes(c.Command, n) || !ui.May(ctx, p.Needs(c.Command, n))
	})
}
