package query

import (
	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
)

// Attention is what will not come right without a person. A freeze is in the Status.
type Attention struct {
	Runs []*maintenance.Maintenance
	// Policies have only their Policy and HeldBy.
	Policies []policy.Status
	// Unhealthy leaves out a node that is down while a maintenance or a host's down holds it, since that is expected.
	Unhealthy []*cluster.NodeState
	// Overdue has those first that have been due for longest.
	Overdue []policy.DueNode
}

// Attention makes no request.
func (s *Service) Attention(caller access.Caller) Attention {
	a := Attention{Runs: narrowEach(caller, s.waitingRuns()), Policies: narrowEach(caller, s.from.Policies.Held()), Overdue: s.from.Policies.Overdue()}
	for _, node := range s.from.Model.Nodes() {
		if node.Unhealthy() && !isTakenDown(node) {
			a.Unhealthy = append(a.Unhealthy, node.NodeState)
		}
	}
	return a
}

func isTakenDown(node *cluster.Node) bool {
	isHeldForWork := lo.SomeBy(node.Holds, func(hold cluster.Hold) bool {
		return hold.Kind == cluster.ByMaintenance || hold.Kind == cluster.ByShutdown
	})
	return !node.Ready() && (isHeldForWork || node.BeingRemoved())
}

func (s *Service) waitingRuns() []*maintenance.Maintenance {
	return lo.Filter(s.from.Maintenances.UnderWay(), func(m *maintenance.Maintenance, _ int) bool { return m.NeedsPerson() })
}

func (s *Service) waitingRunIDs() []string {
	return lo.Map(s.waitingRuns(), func(m *maintenance.Maintenance, _ int) string { return m.ID })
}
