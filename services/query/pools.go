package query

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
)

// Pool is a pool to pick.
type Pool struct {
	Name, Selector string
	Nodes          int
}

// Pools lists the pools of the nodes.
func (s *Service) Pools(_ access.Caller) []Pool {
	var pools []Pool
	for _, pool := range capacity.Pools(s.from.Model.Nodes()) {
		pools = append(pools, Pool{pool.Name, pool.Selector, len(pool.Nodes)})
	}
	return pools
}

// PoolOrSelector turns "burst" or "pool=burst" into that pool's label selector. Any other text stays as it is,
// and so does one that selects a node already.
func (s *Service) PoolOrSelector(caller access.Caller, text string) string {
	if selector, err := cluster.ParseSelector("label selector", text); err == nil {
		if slices.ContainsFunc(s.from.Model.Nodes(), func(node *cluster.Node) bool { return selector.Matches(labels.Set(node.Labels)) }) {
			return text
		}
	}
	name := strings.TrimPrefix(strings.TrimSpace(text), cluster.PlainPoolLabel+"=")
	// No one selector covers two providers' pools of the same name.
	if named := slices.DeleteFunc(s.Pools(caller), func(pool Pool) bool { return pool.Name != name }); len(named) == 1 {
		return named[0].Selector
	}
	return text
}

func (s *Service) nodeNamesIn(pool string) sets.Set[string] {
	names := sets.New[string]()
	for _, node := range s.from.Model.Nodes() {
		if node.Pool() == pool {
			names.Insert(node.Name)
		}
	}
	return names
}
