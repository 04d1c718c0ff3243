package capacity

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
)

// Group is the nodes that share a label's value.
type Group struct {
	// Name is the value, or says that the nodes lack the label.
	Name string
	// Selector selects the group's nodes.
	Selector string
	Nodes    []*cluster.Node
	Totals   *Totals
}

const noGroup = "(none)"

// Short names for the labels that people group by most.
var groupLabels = map[string]string{
	"zone": corev1.LabelTopologyZone, "instanceType": corev1.LabelInstanceTypeStable, "architecture": corev1.LabelArchStable,
}

// GroupBy splits nodes by "zone" (the default), "instanceType", "architecture", "pool" or any label key.
func GroupBy(nodes []*cluster.Node, by string, readings *usage.Readings) ([]Group, error) {
	by = cmp.Or(strings.TrimSpace(by), "zone")
	if by == "pool" {
		return groupByPool(nodes, readings), nil
	}
	key := cmp.Or(groupLabels[by], by)
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		return nil, fault.New(fault.Invalid, "bad-parameter", "Nodes can't be grouped by %q. Use zone, pool, instanceType, architecture or a label's key.", phrase.Clip(by, 64))
	}
	labelled := map[string][]*cluster.Node{}
	var without []*cluster.Node
	for _, node := range nodes {
		if value, has := node.Labels[key]; has {
			labelled[value] = append(labelled[value], node)
		} else {
			without = append(without, node)
		}
	}
	var groups []Group
	for _, value := range slices.Sorted(maps.Keys(labelled)) {
		groups = append(groups, Group{Name: cmp.Or(value, "(set)"), Selector: key + "=" + value, Nodes: labelled[value], Totals: Sum(labelled[value], readings)})
	}
	if len(without) > 0 {
		groups = append(groups, Group{Name: noGroup, Selector: "!" + key, Nodes: without, Totals: Sum(without, readings)})
	}
	return groups, nil
}
