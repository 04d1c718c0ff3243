package maintenances

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/query"
)

func describeFirstWait(preview *maintenance.Preview) string {
	if preview.AlertGate && preview.Wait.Code == "" {
		return "It starts at once, since no alert holds it."
	}
	return cmp.Or(preview.Wait.Message.String(), "It starts at once.")
}

// alertsToAccept are those that would hold the maintenance, and those that are ticked.
func (p MaintenancePreviewPage) alertsToAccept() []string {
	names := slices.Concat(p.Form.IgnoreAlerts, lo.FromPtr(p.Preview).Alerts)
	slices.Sort(names)
	return slices.Compact(names)
}

// describeEnd is empty if there is no forecast.
func describeEnd(m *maintenance.Maintenance, forecast maintenance.Forecast) string {
	if forecast.Ends.IsZero() {
		return ""
	}
	if forecast.Measured {
		return "Going by the nodes so far, it should end about " + m.FormatTime(forecast.Ends) + "."
	}
	return "By a first guess, it should end about " + m.FormatTime(forecast.Ends) + "."
}

func describeTurn(m *maintenance.Maintenance, forecast maintenance.Forecast, node string) string {
	if start, known := forecast.Starts[node]; known && len(forecast.NeedsPerson) == 0 {
		return "about " + m.FormatTime(start)
	}
	return ""
}

func describeTurns(m *maintenance.Maintenance) string {
	text := "Each is planned again when its turn comes, and a blocked plan pauses the maintenance."
	if m.OnBlocked == maintenance.Defer {
		text = "Each is planned again when its turn comes, and a blocked or busy one goes to the back of the queue."
	}
	if m.Limit > 1 {
		text += " The first goes alone, to show that a node comes through the work whole."
	}
	return text
}

func describeReboot(a action.Action) string {
	if a.Reboot {
		return ", and reboots each"
	}
	return ""
}

// DescribeNextMaintenance tells a developer when a workload is next affected.
func DescribeNextMaintenance(next *query.PlannedDisruption) string {
	when := "once a person lets it go on"
	if !next.Starts.IsZero() {
		when = "about " + next.Maintenance.FormatTime(next.Starts)
	}
	text := fmt.Sprintf("A maintenance takes %s, with %s of it, %s.", next.Node, phrase.Count(next.Pods, "pod"), when)
	if next.Taken {
		text = "A maintenance has taken " + next.Node + ", on which it ran."
	}
	if next.Taken && next.Maintenance.State == maintenance.Paused {
		text += " That is paused until a person decides."
	}
	if next.LaterPods > 0 {
		text += " Later it affects " + phrase.Count(next.LaterPods, "more pod") + "."
	}
	return text
}
