package maintenance

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/memo"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/store"
)

// cancelWait is how long a cancel waits to answer with the ended maintenance.
const cancelWait = 8 * time.Second

// Service starts, runs and reports maintenances.
type Service struct {
	config     Config
	model      *cluster.Model
	nodes      *nodes.Service
	disruption *disruption.Service
	freezes    *freeze.Service
	drains     *drain.Service
	operations operation.Executor
	client     *http.Client
	// actions is nil while they are off.
	actions *action.Runner
	// surveys spares Prometheus the renderings of open previews.
	surveys *memo.Cache[struct{}, poll[alerts.Survey]]

	store   *store.Scope
	records *store.Journal[Maintenance, Node, *Maintenance]
	outputs store.Collection[string]
	// starts has one key, which each start writes. So of two starts at once, the later sees the earlier.
	starts store.Collection[string]
}

// Deps are what the service is built on.
type Deps struct {
	Store       *store.Scope
	Model       *cluster.Model
	Nodes       *nodes.Service
	Disruptions *disruption.Service
	Freezes     *freeze.Service
	Drains      *drain.Service
	Actions     *action.Runner
	Operations  operation.Executor
}

// New loads the stored maintenances. Run follows them, and Controller advances them.
func New(ctx context.Context, config Config, deps Deps) (*Service, error) {
	records, err := openRecords(ctx, deps.Store)
	deps.Store.TrimWhenFull(records)
	deps.Model.SetActionNamespace(config.Actions.Namespace)
	return &Service{
		config: config, model: deps.Model, nodes: deps.Nodes, disruption: deps.Disruptions, drains: deps.Drains, operations: deps.Operations,
		client: outbound.Client(config.TokenFile), actions: deps.Actions, store: deps.Store, records: records, outputs: outputsIn(deps.Store),
		surveys: memo.New[struct{}, poll[alerts.Survey]](time.Second), freezes: deps.Freezes, starts: store.NewCollection[string](deps.Store, "maintenance-starts", 1),
	}, err
}

// Run follows the stored maintenances until ctx ends.
func (s *Service) Run(ctx context.Context) { s.records.Run(ctx) }

// HasWebhook reports whether afterDrain may be webhook.
func (s *Service) HasWebhook() bool { return s.config.WebhookURL != "" }

// HasAlerts reports whether alertGate may be set.
func (s *Service) HasAlerts() bool { return s.config.Alerts != nil }

// Actions lists those that may be run. It is empty while they are off.
func (s *Service) Actions() action.Catalog {
	if s.actions == nil {
		return nil
	}
	return s.config.Actions.Catalog
}

// Changes signals each change to any maintenance.
func (s *Service) Changes() *background.Signal { return s.records.Changes() }

// Down names the nodes that count against the limit for a reason other than the maintenance's own work.
func (s *Service) Down(m *Maintenance) (names []string) {
	guard := s.disruption.Guard()
	for i := range m.Nodes {
		if m.downForOtherReasons(&m.Nodes[i], guard) {
			names = append(names, m.Nodes[i].Name)
		}
	}
	return names
}

func (s *Service) observe(drains drainSummaries) observation {
	summaryOf := func(id string) *drain.Summary { return drains[id] }
	return observation{
		config: s.config, model: s.model, guard: s.disruption.Guard(), freezes: s.freezes.All(), outage: s.model.Freshness().Err(), drain: summaryOf, known: s.known,
	}
}

// Do carries out a command.
func (s *Service) Do(ctx context.Context, caller access.Caller, id string, order Order) (*Maintenance, error) {
	given := instruction{Order: order, by: caller.Name, granted: access.Operate}
	change := audit.Change{Action: "maintenance-" + string(order.Command), Target: cmp.Or(order.Node, target(id)), Reason: order.Reason, Detail: "Maintenance " + id + "."}
	if m, found := s.records.Digest(id); found {
		n := m.node(order.Node)
		given.granted = m.Needs(order.Command, n)
		if order.Command == Proceed && n != nil && len(n.Obstacles()) > 0 {
			change.Detail += " Past " + n.describeObstacles() + "."
		}
	}
	err := s.operations.Do(ctx, caller, given.granted, change, func(ctx context.Context) error {
		if err := s.checkRightsToCommand(ctx, caller, id, order.Command); err != nil {
			return err
		}
		return store.Retry(ctx, func() error { return s.storeCommand(ctx, id, given) })
	})
	if err != nil {
		return nil, err
	}
	if order.Command == Cancel {
		s.awaitEnd(ctx, id)
	}
	return s.Get(ctx, id)
}

func (s *Service) storeCommand(ctx context.Context, id string, given instruction) error {
	record, err := s.read(ctx, id)
	if err != nil {
		return err
	}
	drains, err := s.summariesOf(ctx, &record.Value, nil)
	if err != nil {
		return err
	}
	m, asked, err := applyCommand(record.Value, given, s.observe(drains), s.config.Clock.Now())
	if err != nil {
		return err
	}
	return s.commitWithEntries(ctx, append(s.put(record, &m), s.postMessages(&m, asked.messages)...), asked.entries)
}

func (s *Service) awaitEnd(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, cancelWait)
	defer cancel()
	s.Changes().Await(ctx, func() bool {
		m, found := s.records.Digest(id)
		return !found || m.Over()
	})
}
