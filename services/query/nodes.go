package query

import (
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/capacity"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drainable"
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
	drainable *drainable.Cache
}

// Nodes lists the nodes that match, of those that the caller may see.
func (s *Service) Nodes(caller access.Caller, q NodeQuery) (*Listing, error) {
	filters, err := q.filters(caller.Scope.Namespaces)
	if err != nil {
		return nil, err
	}
	columns, err := parseColumns(q.Columns)
	if err != nil {
		return nil, err
	}
	join := s.newJoin(caller.Scope.Namespaces)
	visible := s.visibleNodes(caller)
	summary := NodeSummary{InScope: len(visible), UsageHint: join.readings.Hint, Columns: columns, HasDisks: s.from.Disks.Enabled()}
	matching := make([]*cluster.Node, 0, len(visible))
	for _, node := range visible {
		for _, role := range node.Roles {
			summary.Roles.Add(role)
		}
		summary.Zones.Add(node.Zone)
		summary.Pools.Add(node.Pool())
		if passesAll(filters, join.lazy(node)) {
			matching = append(matching, node)
		}
	}
	summary.Totals = capacity.Sum(matching, join.readings)
	if err := sortNodes(matching, join, q.Sort); err != nil {
		return nil, err
	}
	return &Listing{Summary: summary, Nodes: matching, join: join, drainable: s.from.Drainable}, nil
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
