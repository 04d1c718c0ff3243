package capacity

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
)

// Pool is the nodes that one provider's label names as a pool.
type Pool struct {
	Name string
	// Selector selects its nodes and no others.
	Selector string
	Nodes    []*cluster.Node
}

// Pools lists the nodes' pools by name. Each node goes by its own provider's label, since a cluster can have several.
func Pools(nodes []*cluster.Node) []Pool {
	type poolLabel struct{ key, value string }
	members := map[poolLabel][]*cluster.Node{}
	keys := Names{}
	for _, node := range nodes {
		if node.Pool() != "" {
			label := poolLabel{node.PoolLabel(), node.Pool()}
			members[label] = append(members[label], node)
			keys.Add(label.key)
		}
	}
	// A node can also carry the label of another pool. That pool's selector must leave it out.
	excluded := map[poolLabel]Names{}
	for own, nodes := range members {
		for _, node := range nodes {
			for _, key := range keys {
				if other := (poolLabel{key, node.Labels[key]}); other != own && members[other] != nil {
					names := excluded[other]
					names.Add(own.key)
					excluded[other] = names
				}
			}
		}
	}
	var pools []Pool
	for _, label := range slices.SortedFunc(maps.Keys(members), func(a, b poolLabel) int { return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.key, b.key)) }) {
		terms := append([]string{label.key + "=" + label.value}, excluded[label]...)
		pools = append(pools, Pool{Name: label.value, Selector: strings.Join(terms, ",!"), Nodes: members[label]})
	}
	return pools
}

func groupByPool(nodes []*cluster.Node, readings *usage.Readings) (groups []Group) {
	var keys Names
	for _, pool := range Pools(nodes) {
		groups = append(groups, Group{Name: pool.Name, Selector: pool.Selector, Nodes: pool.Nodes, Totals: Sum(pool.Nodes, readings)})
		keys.Add(pool.Nodes[0].PoolLabel())
	}
	if without := lo.Filter(nodes, func(node *cluster.Node, _ int) bool { return node.Pool() == "" }); len(without) > 0 {
		selector := "!" + cmp.Or(strings.Join(keys, ",!"), cluster.PlainPoolLabel)
		groups = append(groups, Group{Name: noGroup, Selector: selector, Nodes: without, Totals: Sum(without, readings)})
	}
	return groups
}
