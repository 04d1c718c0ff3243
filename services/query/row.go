package query

import (
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/planning/cache"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Row is a node with what the other services say of it.
type Row struct {
	*cluster.Node
	// Used is nil if the node's usage is unknown.
	Used *allocation.Amounts
	// Drain is the drain that runs on the node, or nil.
	Drain        *drain.Summary
	Drainability cache.Drainability
	Disks        usage.Disks
	// CordonWarnings are set only where a page offers the cordon.
	CordonWarnings []rules.Finding

	serverVersion *version.Version
}

// Totals is the sums of this one node.
func (r Row) Totals() *capacity.Totals { return capacity.Of(r.Node, r.Used) }

// Row returns one node.
func (s *Service) Row(caller access.Caller, name string) (Row, error) {
	node, err := s.findNode(name)
	if err != nil {
		return Row{}, err
	}
	return s.newJoin(caller.Scope).lazy(node).finish(), nil
}

// join reads the other services for one query. What they replace as a whole is read once, so that all rows agree.
type join struct {
	readings      *usage.Readings
	drainability  map[string]cache.Drainability
	serverVersion *version.Version
	drains        DrainReader
	diskMonitor   *usage.DiskMonitor
	// sees is nil for a caller who sees all namespaces.
	sees        func(namespace string) bool
	hidesPeople bool
}

func (s *Service) newJoin(scope access.Scope) *join {
	j := &join{
		readings: s.from.Usage.Readings(), drainability: s.from.Drainable.ByNode(), serverVersion: s.from.Model.ServerVersion(),
		drains: s.from.Drains, diskMonitor: s.from.Disks, hidesPeople: scope.HidesPeople,
	}
	if !scope.Namespaces.All() {
		j.sees = scope.Namespaces.Matcher()
	}
	return j
}

// lazyRow looks each value up on demand. Filters and sorts use it, since they visit every node and need one value of each.
type lazyRow struct {
	*cluster.Node
	join *join
}

func (j *join) lazy(node *cluster.Node) lazyRow { return lazyRow{node, j} }

func (r lazyRow) used() *allocation.Amounts { return r.join.readings.Node(r.NodeState) }
func (r lazyRow) drain() *drain.Summary     { return r.join.drains.RunningOn(r.Name) }
func (r lazyRow) disks() usage.Disks        { return r.join.diskMonitor.Of(r.Name) }

func (r lazyRow) drainability() cache.Drainability {
	if r.join.sees == nil {
		return r.join.drainability[r.Name]
	}
	return r.join.drainability[r.Name].Narrow(r.join.sees)
}

func (r lazyRow) flags() []Flag {
	return Row{Node: r.Node, serverVersion: r.join.serverVersion}.Flags()
}

func (r lazyRow) finish() Row {
	row := Row{Node: r.Node, Used: r.used(), Drain: r.drain(), Drainability: r.drainability(), Disks: r.disks(), serverVersion: r.join.serverVersion}
	if sees := r.join.sees; sees != nil {
		row.Node, row.Drain = row.WithPodsIn(sees), row.Drain.Narrow(sees)
	}
	if r.join.hidesPeople {
		row.Node, row.Drain = row.WithoutPeople(), row.Drain.WithoutPeople()
	}
	return row
}
