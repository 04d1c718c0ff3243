package marks

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestWhichConditionsAreSetAndRemoved(t *testing.T) {
	own := func(work facts) []corev1.NodeCondition { return editsFor(nil, work, time.Time{}).set }
	foreign := func(status corev1.ConditionStatus) []corev1.NodeCondition {
		return []corev1.NodeCondition{{Type: corev1.NodeMaintenancePlanned, Status: status, Reason: "Firmware"}}
	}
	for name, c := range map[string]struct {
		present []corev1.NodeCondition
		work    facts
		want    string
	}{
		"no work":                    {nil, facts{}, "[] []"},
		"planned":                    {nil, facts{planned: "m"}, "[MaintenancePlanned] []"},
		"nothing new":                {own(facts{planned: "m"}), facts{planned: "m"}, "[] []"},
		"another maintenance":        {own(facts{planned: "m"}), facts{planned: "n"}, "[MaintenancePlanned] []"},
		"taken":                      {own(facts{planned: "m"}), facts{maintained: "m", draining: "d"}, "[MaintenanceInProgress DrainInProgress] [MaintenancePlanned]"},
		"drained":                    {own(facts{draining: "d"}), facts{drained: "d"}, "[Drained] [DrainInProgress]"},
		"ended":                      {own(facts{maintained: "m", drained: "d"}), facts{}, "[] [MaintenanceInProgress Drained]"},
		"another tool's stays":       {foreign(corev1.ConditionTrue), facts{}, "[] []"},
		"and is not taken over":      {foreign(corev1.ConditionTrue), facts{planned: "m"}, "[] []"},
		"unless it has been cleared": {foreign(corev1.ConditionFalse), facts{planned: "m"}, "[MaintenancePlanned] []"},
	} {
		e := editsFor(c.present, c.work, time.Time{})
		var set []corev1.NodeConditionType
		for _, condition := range e.set {
			set = append(set, condition.Type)
		}
		if got := fmt.Sprint(set, e.remove); got != c.want {
			t.Errorf("%s: it sets and removes %s, want %s", name, got, c.want)
		}
	}
}
