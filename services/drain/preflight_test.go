package drain

import (
	"slices"
	"testing"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func TestADrainRefusesANodeThatThePlanCallsTooLarge(t *testing.T) {
	s := newSimulation(t)
	s.Run("web", "a")
	for pods, refused := range map[int]bool{rules.MaxPods: false, rules.MaxPods + 1: true} {
		node := &cluster.Node{NodeState: s.Node("a").NodeState, Pods: slices.Repeat(s.Node("a").Pods, pods)}
		if err := CheckSize(node); fault.Is(err, fault.Conflict) != refused {
			t.Errorf("%d pods give %v", pods, err)
		}
	}
}
