package maintenances

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/views/ui"
)

const turnsPerPage = 50

// turns are the nodes on the page, in their order. Unless a page is asked for, it is that of the node that matters most.
func (p MaintenancePage) turns() ([]*maintenance.Node, ui.Paging) {
	queue := p.Queue()
	at := slices.IndexFunc(queue, waitsForPerson)
	if at < 0 {
		at = slices.IndexFunc(queue, func(n *maintenance.Node) bool { return n.Finished().IsZero() })
	}
	return ui.PageOf(queue, cmp.Or(p.Page, max(at, 0)/turnsPerPage+1), turnsPerPage)
}

func waitsForPerson(n *maintenance.Node) bool { return n.Failure != nil || n.Wait.NeedsPerson() }

// nodeToDecideOn is nil unless the maintenance waits for a command on one.
func (p MaintenancePage) nodeToDecideOn() *maintenance.Node {
	found, _ := lo.Find(p.Queue(), waitsForPerson)
	return lo.Ternary(p.Over(), nil, found)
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
	case n.PassedOver || n.Wait.NeedsPerson() || n.Is(maintenance.Deleted) || n.Is(maintenance.Done) && len(n.Waivers) > 0:
		return "warn"
	case n.Is(maintenance.Done):
		return "good"
	case n.Is(maintenance.Queued, maintenance.Skipped, maintenance.Complied):
		return "muted"
	}
	return "busy"
}

func (p MaintenancePage) stageTitle(phase maintenance.Phase) string {
	switch {
	case phase == maintenance.Draining:
		return "Drain"
	case phase == maintenance.Recovering:
		return "Recovery"
	case p.AfterDrain == maintenance.RunAction:
		return "Action"
	case p.AfterDrain == maintenance.Replace:
		return "Deletion"
	case p.AfterDrain == maintenance.Reboot:
		return "Reboot"
	}
	return "Work"
}

func describeStage(stage maintenance.Stage) (tone, text string) {
	var took string
	if !stage.Began.IsZero() {
		took = ui.FormatDuration(cmp.Or(stage.Ended, time.Now()).Sub(stage.Began))
	}
	switch stage.Outcome {
	case maintenance.StageRunning:
		return "busy", lo.Ternary(took == "", "under way", took+" so far")
	case maintenance.StagePassed:
		return "good", cmp.Or(took, "done")
	case maintenance.StageFailed:
		return "bad", "failed"
	case maintenance.StageLeft:
		return "muted", lo.Ternary(took == "", "not run", "left after "+took)
	default:
		return "muted", ""
	}
}
