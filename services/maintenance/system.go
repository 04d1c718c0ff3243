package maintenance

import (
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
)

// whyWorkFails says, for each of some nodes on which the work is known to fail or to do harm, why.
func (m *Maintenance) whyWorkFails(model *cluster.Model, nodes ...*cluster.Node) (causes []string) {
	if m.AfterDrain == Replace {
		return whyIrreplaceable(model, nodes...)
	}
	for _, node := range nodes {
		if err := action.CheckSystem(node.Node); err != nil && m.AfterDrain == RunAction {
			causes = append(causes, err.Error())
		}
	}
	return causes
}

// checkSystems refuses a request for such nodes.
func (m *Maintenance) checkSystems(model *cluster.Model, nodes []*cluster.Node) error {
	switch causes := m.whyWorkFails(model, nodes...); {
	case len(causes) == 0:
		return nil
	case m.AfterDrain == Replace:
		return invalid("Not every node can be replaced: %s. Leave those nodes out.", phrase.List(causes, "; "))
	default:
		return invalid("The action can't run everywhere: %s. Leave those nodes out, or have a webhook do the work.", phrase.List(causes, "; "))
	}
}

// checkSystem looks again before the cordon, since the work would fail only after the drain.
func (s *step) checkSystem(n *Node, node *cluster.Node) (passed bool) {
	causes := s.state.whyWorkFails(s.observed.model, node)
	if len(causes) == 0 || n.Waivers.Has(StepSystem) {
		return true
	}
	s.deferOrFail(n, msgObjection.With(phrase.Text(phrase.Sentence(causes[0]))))
	return false
}
