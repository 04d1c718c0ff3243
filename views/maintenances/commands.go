package maintenances

import (
	"context"
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/views/form"
	"github.com/nodeyard/nodeyard/views/ui"
)

func (p MaintenancePage) cancelWarning() string {
	text := "Running drains stop, and it lifts its own cordon from their nodes. It lifts none from a node that waits for the work, or that the work has left unfit for pods."
	if p.AfterDrain == maintenance.RunAction {
		text += " A script that is running is stopped midway. Pause would let it finish."
	}
	if p.Policy.Name != "" && p.HasFailures() {
		text += " Its policy then waits for an admin to resume it."
	} else if p.Policy.Name != "" {
		text += " Its policy starts another in its next window, unless you disable that or freeze the cluster."
	}
	if p.AfterDrain == maintenance.Replace {
		text += " A Node that is already being deleted still goes."
	}
	return text
}

func proceedText(n *maintenance.Node) string {
	if n.FailedIn() == maintenance.StepAbility {
		return "Uncordon and go on checking"
	}
	return "Go ahead anyway"
}

// replacementWarnings take the place of the usual ones if the nodes are being replaced.
var replacementWarnings = map[maintenance.TurnStep]string{
	maintenance.StepDrain:       "Its Node is deleted, though pods are left on it. Karpenter then evicts them, and may stop them past their PodDisruptionBudgets.",
	maintenance.StepMove:        "Its Node is deleted, though its workloads are not Ready, or a new node is not as expected. That can't be undone.",
	maintenance.StepReplacement: "It counts as done, though a new node is not as expected. The next node is then replaced too.",
}

// proceedWarning says what going past the failed step means.
func (p MaintenancePage) proceedWarning(n *maintenance.Node) string {
	if p.AfterDrain == maintenance.Replace && replacementWarnings[n.FailedIn()] != "" {
		return replacementWarnings[n.FailedIn()]
	}
	switch n.FailedIn() {
	case maintenance.StepWindow:
		return "It is drained while the window is open, though it is not likely to be finished before that closes."
	case maintenance.StepAlertsAfterDrain:
		return "It is drained again, and the work is then done whatever Prometheus says."
	case maintenance.StepGate:
		return "It is drained though the gate has not agreed."
	case maintenance.StepDrain:
		return "It counts as drained, though pods are left on it. The work may stop them past their PodDisruptionBudgets."
	case maintenance.StepSystem:
		return "It is drained, though the action is not expected to run on it."
	case maintenance.StepVolumes:
		return "The work begins though volumes are attached. Their pods may not start elsewhere until the node is back."
	case maintenance.StepLoadBalancers:
		return "The work begins though load balancers may still send traffic to it."
	case maintenance.StepAbility:
		return "It is uncordoned, though pods that come to it may fail. It is done only once it has all that it had before."
	case maintenance.StepReplacement:
		return "It counts as deleted, with no replacement. The next node gets the same work."
	case maintenance.StepWork:
		return "The work is reported as failed, and the node is checked and uncordoned as after a success. The next node then gets the same work."
	case maintenance.StepRecheck:
		return "It counts as done, though its check has not said so. The next node then gets the same work."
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

func (p MaintenancePage) skipWarning(n *maintenance.Node) string {
	passesOn, _ := p.Warning(maintenance.Skip, n)
	text := strings.TrimSpace(passesOn.String() + " The maintenance goes on without it, and no longer counts it as unavailable, even if it is down.")
	if p.StaysCordonedIfSkipped(n) || n.FailedIn() == maintenance.StepAbility {
		text += " It stays cordoned."
	}
	if n.Is(maintenance.Waiting) && n.Work.Run.Step == action.Script {
		text += " Its script is stopped midway."
	}
	return text
}

func (p MaintenancePage) commands(ctx context.Context, n *maintenance.Node) []form.Command {
	commands := []form.Command{
		{Command: maintenance.ConfirmWork, Text: "The work is done"},
		{Command: maintenance.Retry, Text: "Retry", Warning: retryWarning(n)},
		{Command: maintenance.Proceed, Text: proceedText(n), Warning: p.proceedWarning(n)},
		{Command: maintenance.Skip, Text: "Skip", Warning: p.skipWarning(n)},
	}
	return slices.DeleteFunc(commands, func(c form.Command) bool {
		needless := c.Command == maintenance.ConfirmWork && n.Failure != nil || c.Command == maintenance.Skip && n.Is(maintenance.Done, maintenance.Deleted) && !p.Down.Has(n.Name)
		return p.Over() || needless || !p.Takes(c.Command, n) || !ui.May(ctx, p.Needs(c.Command, n))
	})
}
