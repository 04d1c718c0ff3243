package hosts

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/store"
)

// Config holds the settings of hosts.
type Config struct {
	Timeout time.Duration      `name:"host-timeout" group:"Hosts" default:"60s" help:"The silence after which a host is unknown."`
	Clock   clock.PassiveClock `kong:"-"`
}

// Check refuses bad settings.
func (c Config) Check() error {
	if c.Timeout < time.Second {
		return fault.BadFlag("--host-timeout must be at least 1s.")
	}
	return nil
}

// Service keeps the hosts.
type Service struct {
	config     Config
	conn       *cluster.Connection
	model      *cluster.Model
	nodes      *nodes.Service
	disruption *disruption.Service
	drains     *drain.Service
	operations operation.Executor
	changes    background.Signal

	store   *store.Scope
	records store.Collection[record]
	mirror  *store.Mirror[record, *record]
	latest  atomic.Pointer[snapshot]
	// writing spares this replica's changes from conflicting with each other.
	writing sync.Mutex

	reports      store.Collection[Report]
	reportMirror *store.Mirror[Report, *Report]
	unstored     unstoredMessages
	leases       *store.Leases

	addressIndex          atomic.Pointer[addressIndex]
	nodeAddressGeneration atomic.Uint64
	nodeAddressChanges    background.Signal
}

// Deps are what the service is built on.
type Deps struct {
	Store       *store.Scope
	Conn        *cluster.Connection
	Model       *cluster.Model
	Nodes       *nodes.Service
	Disruptions *disruption.Service
	Drains      *drain.Service
	Operations  operation.Executor
}

// New loads the hosts. Run follows them, and the controllers act on them.
func New(ctx context.Context, config Config, deps Deps) (_ *Service, err error) {
	s := &Service{
		config: config, conn: deps.Conn, model: deps.Model, nodes: deps.Nodes, disruption: deps.Disruptions, drains: deps.Drains, operations: deps.Operations, store: deps.Store,
		records: recordsIn(deps.Store),
		reports: store.NewCollection[Report](deps.Store, "host-reports", 1),
	}
	deps.Model.OnChange(s.observeCluster)
	if s.mirror, err = store.NewMirror(ctx, s.records, func(r record) *record { return &r }); err != nil {
		return nil, err
	}
	if s.reportMirror, err = store.NewMirror(ctx, s.reports, func(r Report) *Report { return &r }); err != nil {
		return nil, err
	}
	s.leases, err = store.NewLeases(ctx, deps.Store, "host-pulses")
	return s, err
}

// Changes signals each change to a host or to what its agent reports.
func (s *Service) Changes() *background.Signal { return &s.changes }

// Run follows the store until ctx ends.
func (s *Service) Run(ctx context.Context) {
	background.All(ctx, s.mirror.Run, s.reportMirror.Run, s.leases.Run, s.changes.Relay(s.mirror.Changes()), s.changes.Relay(s.reportMirror.Changes()))
}

// Target is how the audit log names a host.
func Target(name string) string { return "host/" + name }

func hostChange(action, name, detail string) audit.Change {
	return audit.Change{Action: action, Target: Target(name), Detail: detail}
}
