package capacity_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
)

func TestEachNodeIsGroupedByItsOwnProvidersPool(t *testing.T) {
	const karpenter, eks = "karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup"
	c := clustertest.New()
	for name, set := range map[string]labels.Set{"a": {karpenter: "burst"}, "b": {eks: "system"}, "c": {karpenter: "burst", eks: "system"}, "d": {"pool": "metal"}, "e": nil} {
		c.SetNode(name, func(node *corev1.Node) { node.Labels = set })
	}
	groups, err := capacity.GroupBy(c.Nodes(), "pool", &usage.Readings{})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, group := range groups {
		got = append(got, fmt.Sprint(group.Name, " ", group.Totals.Nodes))
		selector, err := labels.Parse(group.Selector)
		if err != nil {
			t.Fatal(err)
		}
		selected := lo.Filter(c.Nodes(), func(node *cluster.Node, _ int) bool { return selector.Matches(labels.Set(node.Labels)) })
		if !slices.Equal(selected, group.Nodes) {
			t.Errorf("%s selects other nodes than those of %s", group.Selector, group.Name)
		}
	}
	if !slices.Equal(got, []string{"burst 2", "metal 1", "system 1", "(none) 1"}) {
		t.Errorf("the groups are %q", got)
	}
}
