package readiness

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// spreadOf is OneNode or OneZone if one failure would take all of the pod's replicas, and else empty.
// Where a drain would take them too, the plan's own Finding says so.
func (b *Builder) spreadOf(pod *plan.Pod) rules.Code {
	if !rules.IsReplaced(pod.Pod) || rules.RunsToEnd(pod.Pod) || pod.Has(rules.LastReplica) {
		return ""
	}
	if code, cached := b.concentrated[pod.Owner.UID]; cached {
		return code
	}
	zone := b.planner.Node(pod.Node).Zone
	replicas, code := 0, OneNode
	spreads := b.model.AnyPodOwnedBy(pod.Owner.UID, func(sibling *cluster.Pod) bool {
		node := b.planner.Node(sibling.Node)
		if node == nil || !sibling.Active() {
			return false
		}
		replicas++
		if node.Name == pod.Node {
			return false
		}
		code = OneZone
		return !b.manyZones || zone == "" || node.Zone != zone
	})
	if spreads || replicas < 2 || !b.subjectOf(pod).hasAllReplicas() {
		return ""
	}
	b.concentrated[pod.Owner.UID] = code
	return code
}

func (s subject) spreadMessage(code rules.Code) string {
	if code == OneNode {
		return fmt.Sprintf("All of its replicas run on %s. It is down if that node fails.", s.Node)
	}
	return fmt.Sprintf("All of its replicas run in zone %s. It is down if that zone fails, or is upgraded at once.", s.builder.planner.Node(s.Node).Zone)
}

func (s subject) spreadCause(code rules.Code) cause {
	if code == OneNode {
		return cause{code: code, severity: Outage, title: "All replicas on one node", fix: s.spreadOverNodes}
	}
	return cause{code: code, severity: Outage, title: "All replicas in one zone", fix: s.spreadOverZones}
}

func (s subject) spreadOverNodes() Fix {
	switch {
	case s.confined:
		return Fix{Advice: "Let its pods run on other nodes. Its other rows say what keeps them from that."}
	case len(s.Claims) > 0:
		return Fix{Advice: "Spread its pods over nodes with a topology spread constraint, once each has a volume that another node can attach."}
	}
	return s.patchSpread("Spread its pods over nodes with a topology spread constraint.", "", corev1.LabelHostname)
}

func (s subject) spreadOverZones() Fix {
	switch {
	case len(s.builder.planner.ZonesOpenTo(s.Pod)) < 2:
		return Fix{Advice: "Its node selector, affinity or tolerations allow only this zone. Widen them, or add such nodes in another zone."}
	case len(s.Claims) > 0:
		return Fix{Advice: "Spread its pods over zones with a topology spread constraint. A pod stays in its volume's zone, so some volumes have to be made anew."}
	}
	return s.patchSpread("Spread its pods over zones with a topology spread constraint.", "", corev1.LabelTopologyZone)
}
