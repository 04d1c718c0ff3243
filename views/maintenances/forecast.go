package maintenances

import (
	"cmp"
	"fmt"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/query"
)

func describeFirstWait(preview *maintenance.Preview) string {
	if preview.AlertGate && preview.WaitingFor.Code == "" {
		return "It starts as soon as no alert fires."
	}
	return cmp.Or(preview.WaitingFor.Message.String(), "It starts at once.")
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
	if start, known := forecast.Starts[node]; known {
		return "about " + m.FormatTime(start)
	}
	return ""
}

func describeTurns(m *maintenance.Maintenance) string {
	text := "Each is planned again when its turn comes, and a blocked plan pauses the maintenance."
	if m.OnBlocked == maintenance.Defer {
		text = "Each is planned again when its turn comes, and a blocked or busy one goes to the back of the queue."
	}
	if !m.Expect.IsZero() && m.Limit > 1 {
		text += " The first goes alone, to show that the work gives what is expected."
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
	if next.LaterPods > 0 {
		text += " Later it affects " + phrase.Count(next.LaterPods, "more pod") + "."
	}
	return text
}
