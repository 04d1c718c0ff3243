package maintenances

import (
	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/views/ui"
)

// versionTitles are in the order of maintenance.Versions.Parts.
var versionTitles = []string{"Kernel", "OS", "Kubelet"}

func outputPath(id, node string) string {
	return ui.MaintenancePath(id) + ui.NodePath(node) + "/output"
}

// reportedNodes are those that have been checked, or are finished.
func reportedNodes(turns []*maintenance.Node) []*maintenance.Node {
	return lo.Reject(turns, func(n *maintenance.Node, _ int) bool { return n.After.IsZero() && n.Finished().IsZero() })
}

func (p MaintenancePage) describeResult(n *maintenance.Node) (tone, text string) {
	switch met, checked := p.AsExpected(n); {
	case n.Is(maintenance.Complied):
		return "good", "Already as expected"
	case checked && !met:
		return "bad", "Not as expected"
	case len(n.AllFailures()) > 0 && !n.Taken.IsZero():
		return "bad", "Failed at " + n.AllFailures()[0].Step.Name()
	case n.Is(maintenance.Deleted):
		return "warn", "Deleted"
	case !n.Harm.IsZero() && n.Is(maintenance.Done):
		return "warn", "Done, with harm"
	case n.Is(maintenance.Skipped) && !n.After.IsZero():
		return "warn", "Worked on, not seen to recover"
	case checked && p.HadOutageOn(n.Name):
		return "warn", "As expected, with an outage"
	case n.Is(maintenance.Done) && p.HadOutageOn(n.Name):
		return "warn", "Done, with an outage"
	case checked:
		return "good", "As expected"
	case n.Is(maintenance.Done):
		return "muted", "Done, not checked"
	}
	return "muted", "Skipped"
}

func timeTaken(n *maintenance.Node) string {
	if n.Taken.IsZero() || !n.Is(maintenance.Done) {
		return ui.Dash
	}
	return ui.FormatDuration(n.Finished().Sub(n.Taken))
}

func yesOrNo(value, known bool) string {
	switch {
	case !known:
		return ui.Dash
	case value:
		return "Yes"
	}
	return "No"
}
