package disruption

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// MaintenanceTaintKey marks the nodes that a maintenance has yet to take.
const MaintenanceTaintKey = "nodeyard.io/maintenance"

// MaintenanceTaint steers pods away from a node that is still to come, so that they don't move twice.
func MaintenanceTaint(maintenanceID string) corev1.Taint {
	return corev1.Taint{Key: MaintenanceTaintKey, Value: maintenanceID, Effect: corev1.TaintEffectPreferNoSchedule}
}

// ForeignMaintenances names those that have their taint or their hold on a node, and that this Nodeyard's store lacks.
func ForeignMaintenances(node *cluster.NodeState, known func(maintenanceID string) bool) (ids []string) {
	for _, taint := range node.Spec.Taints {
		if taint.Key == MaintenanceTaintKey {
			ids = append(ids, taint.Value)
		}
	}
	for _, hold := range node.Holds {
		if hold.Kind == cluster.ByMaintenance && !slices.Contains(ids, hold.Holder.ID) {
			ids = append(ids, hold.Holder.ID)
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" || known(id) })
}

// CheckNoForeignMaintenance fails if the node has the marks of one.
func CheckNoForeignMaintenance(node *cluster.NodeState, known func(maintenanceID string) bool) error {
	ids := ForeignMaintenances(node, known)
	if len(ids) == 0 {
		return nil
	}
	return fault.New(fault.Conflict, "node-reserved",
		"%s belongs to maintenance %s of another Nodeyard, or of a store that was lost. If that one is gone, clear its marks under Maintenance.",
		node.Name, phrase.Clip(ids[0], 64))
}

// CheckNoWorkHolds is for whoever can't see the reservations. It takes the hold of a maintenance or a down as a sign that its work is under way.
func CheckNoWorkHolds(node *cluster.NodeState) error {
	for _, hold := range node.Holds {
		if hold.Kind == cluster.ByMaintenance || hold.Kind == cluster.ByShutdown {
			return fault.New(fault.Conflict, "node-reserved",
				"%s is held by %s of a Nodeyard server. Drain it through that server, or uncordon it if that work has ended.", node.Name, hold.Holder)
		}
	}
	return nil
}
