// Package marks keeps what Nodeyard puts on a node in step with the work that holds it: the annotations and the label of its holds,
// and Kubernetes' lifecycle conditions. They are derived anew from the holds and the work's records, so they clear however the work ends.
package marks

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// A condition is Nodeyard's if its reason begins so.
const reasonPrefix = "Nodeyard"

// facts is the work on one node. Each field has the ID of a maintenance or a drain, or is empty.
type facts struct{ planned, maintained, draining, drained string }

func (f facts) wanted(kind corev1.NodeConditionType) (condition corev1.NodeCondition, wanted bool) {
	var id, work, message string
	switch kind {
	case corev1.NodeMaintenancePlanned:
		id, work, message = f.planned, "Maintenance", "has yet to take the node."
	case corev1.NodeMaintenanceInProgress:
		id, work, message = f.maintained, "Maintenance", "has taken the node."
	case corev1.NodeDrainInProgress:
		id, work, message = f.draining, "Drain", "is running."
	default:
		id, work, message = f.drained, "Drain", "has seen every pod stop, apart from those of DaemonSets and static ones."
	}
	if id == "" {
		return condition, false
	}
	return corev1.NodeCondition{Type: kind, Status: corev1.ConditionTrue, Reason: reasonPrefix + work, Message: work + " " + id + " " + message}, true
}

// edits are the changes to one node's conditions.
type edits struct {
	set    []corev1.NodeCondition
	remove []corev1.NodeConditionType
}

func (e edits) any() bool { return len(e.set)+len(e.remove) > 0 }

// editsFor never changes a condition that another tool holds true.
func editsFor(present []corev1.NodeCondition, work facts, now time.Time) (e edits) {
	for _, lifecycle := range cluster.LifecycleConditions {
		var current corev1.NodeCondition
		if at := slices.IndexFunc(present, func(c corev1.NodeCondition) bool { return c.Type == lifecycle.Type }); at >= 0 {
			current = present[at]
		}
		own, holds := strings.HasPrefix(current.Reason, reasonPrefix), current.Status == corev1.ConditionTrue
		condition, wanted := work.wanted(lifecycle.Type)
		switch {
		case wanted && (!holds || own && current.Message != condition.Message):
			condition.LastHeartbeatTime, condition.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
			e.set = append(e.set, condition)
		case !wanted && own:
			e.remove = append(e.remove, lifecycle.Type)
		}
	}
	return e
}
