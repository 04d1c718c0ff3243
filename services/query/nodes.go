package query

import (
	"slices"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/planning/cache"
)

// NodeSummary describes the nodes that a query matches.
type NodeSummary struct {
	Totals *capacity.Totals
	// InScope counts the nodes that the caller may see, matching or not. Roles, Zones and Pools are those that occur among them.
	InScope             int
	Roles, Zones, Pools capacity.Names
	UsageHint           string
	Columns             []Column
	HasDisks            bool
}

// Listing is the nodes that a query matches, in its order. A list may have 5,000 nodes and show 50,
// so rows are made only on request.
type Listing struct {
	Summary   NodeSummary
	Nodes     []*cluster.Node
	join      *join
	drainable *cache.Cache
}

// Nodes lists the nodes that match, in the order that is asked for.
func (s *Service) Nodes(caller access.Caller, q NodeQuery) (*Listing, error) {
	return s.listing(caller, s.from.Model.Nodes(), q)
}

// NodesBeforePods lists the nodes, by name, while the rest of the cluster is being read. It reports false until they have been.
// It has only what a Node object says, since no caller's rights to pods are known yet.
func (s *Service) NodesBeforePods(access.Caller) ([]*cluster.NodeState, bool) {
	if !s.from.Model.Watches(cluster.Nodes) {
		return nil, false
	}
	return lo.Map(s.from.Model.Nodes(), func(node *cluster.Node, _ int) *cluster.NodeState { return node.NodeState }), true
}

func (s *Service) listing(caller access.Caller, visible []*cluster.Node, q NodeQuery) (*Listing, error) {
	filters, err := q.filters(caller.Scope.Namespaces)
	if err != nil {
		return nil, err
	}
	columns, err := parseColumns(q.Columns)
	if err != nil {
		return nil, err
	}
	join := s.newJoin(caller.Scope)
	all := s.summaryOfAll(visible, join.readings)
	summary := NodeSummary{
		Totals: all.totals, InScope: len(visible), Roles: all.roles, Zones: all.zones, Pools: all.pools,
		UsageHint: join.readings.Hint, Columns: columns, HasDisks: s.from.Disks.Enabled(),
	}
	matching := lo.Filter(visible, func(node *cluster.Node, _ int) bool { return passesAll(filters, join.lazy(node)) })
	if len(matching) < len(visible) {
		summary.Totals = capacity.Sum(matching, join.readings)
	}
	if err := sortNodes(matching, join, q.Sort); err != nil {
		return nil, err
	}
	return &Listing{Summary: summary, Nodes: matching, join: join, drainable: s.from.Drainable}, nil
}

// unfiltered is what a list says of all the nodes in a scope. It is immutable.
type unfiltered struct {
	nodes               []*cluster.Node
	readings            *usage.Readings
	totals              *capacity.Totals
	roles, zones, pools capacity.Names
}

// summaryOfAll reuses the last answer until a node, a pod or the usage changes. Each of these gives a new pointer.
func (s *Service) summaryOfAll(nodes []*cluster.Node, readings *usage.Readings) *unfiltered {
	if last := s.lastUnfiltered.Load(); last != nil && last.readings == readings && slices.Equal(last.nodes, nodes) {
		return last
	}
	all := &unfiltered{nodes: nodes, readings: readings, totals: capacity.Sum(nodes, readings)}
	for _, node := range nodes {
		for _, role := range node.Roles {
			all.roles.Add(role)
		}
		all.zones.Add(node.Zone)
		all.pools.Add(node.Pool())
	}
	s.lastUnfiltered.Store(all)
	return all
}

// Rows finishes some of the listing's nodes.
func (l *Listing) Rows(shown []*cluster.Node) []Row {
	rows := make([]Row, len(shown))
	for i, node := range shown {
		rows[i] = l.join.lazy(node).finish()
	}
	return rows
}

// MarkViewed has the disks and the plans of some of the listing's nodes renewed before those of the others.
func (l *Listing) MarkViewed(shown []*cluster.Node) {
	for _, node := range shown {
		l.join.diskMonitor.Viewed(node.Name)
		l.drainable.Viewed(node.Name)
	}
}

// GroupBy splits the listing as capacity.GroupBy does.
func (l *Listing) GroupBy(by string) ([]capacity.Group, error) {
	return capacity.GroupBy(l.Nodes, by, l.join.readings)
}
