package maintenance

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/memo"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/planning/rules"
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
}

// Deps are what the service is built on.
type Deps struct {
	Store       *store.Scope
	Model       *cluster.Model
	Nodes       *nodes.Service
	Disruptions *disruption.Service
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
		surveys: memo.New[struct{}, poll[alerts.Survey]](time.Second),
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
		if m.Nodes[i].downForOtherReasons(guard) {
			names = append(names, m.Nodes[i].Name)
		}
	}
	return names
}

func (s *Service) observe(drains drainSummaries) observation {
	summaryOf := func(id string) *drain.Summary { return drains[id] }
	return observation{config: s.config, model: s.model, guard: s.disruption.Guard(), outage: s.model.Freshness().Err(), drain: summaryOf, known: s.known}
}

// Start stores a maintenance. If it returns a refusal, no node is touched.
func (s *Service) Start(ctx context.Context, caller access.Caller, request Request) (*Maintenance, error) {
	now := s.config.Clock.Now().UTC()
	id := store.NewID(now)
	needs, change := needsToStart(request.AfterDrain, request.Options), request.change(id)
	// Planning a thousand nodes can outlast the time that a change has, so it comes before the change.
	if err := s.operations.Authorize(ctx, caller, needs, change); err != nil {
		return nil, err
	}
	m, selected, badRequest := s.resolve(request, now)
	var losses rules.Losses
	if badRequest == nil {
		badRequest = refusalOf(s.surveyFor(ctx, m))
	}
	if badRequest == nil {
		losses = s.lossesAtStart(ctx, request, selected)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	err := s.operations.Do(ctx, caller, needs, change, func(ctx context.Context) (err error) {
		if badRequest != nil {
			return badRequest
		}
		m.ID, m.By, m.ByGroups = id, caller.Name, caller.Groups
		if err := s.checkRightsAtStart(ctx, caller, m, selected); err != nil {
			return err
		}
		if err := s.checkAction(ctx, m); err != nil {
			return err
		}
		if err := s.checkMayReplace(ctx, m); err != nil {
			return err
		}
		return store.Retry(ctx, func() error {
			reserve, err := s.reserve(m, selected)
			if err != nil {
				return err
			}
			if m.Consent, err = s.drains.BindConsent(ctx, caller, "This maintenance", request.Options, losses); err != nil {
				return err
			}
			return s.commit(ctx, append(reserve, s.records.Create(id, *m)...)...)
		})
	})
	return m, err
}

// change describes the request for the audit log.
func (r Request) change(id string) audit.Change {
	change := drain.Request{Node: target(id), Reason: r.Reason, Options: r.Options}.Change("maintenance")
	change.Detail = strings.TrimSpace("Of " + r.describeSelection() + ". " + change.Detail)
	if len(r.IgnoreAlerts) > 0 {
		change.Detail += " It ignores the alerts " + phrase.Clip(phrase.List(r.IgnoreAlerts, ", "), 300) + "."
	}
	if r.AfterDrain == RunAction {
		change.Detail += " It runs the action " + phrase.Clip(r.Action, 64) + " as root."
	}
	if r.AfterDrain == Replace {
		change.Detail += " It deletes the Nodes."
	}
	return change
}

// reserve returns the operations that keep the nodes for the maintenance. It refuses a node that other work has, or that no drain could take.
func (s *Service) reserve(m *Maintenance, selected []*cluster.Node) ([]store.TxnOp, error) {
	if err := s.model.Freshness().Err(); err != nil {
		return nil, err
	}
	ops, err := s.disruption.Reserve(m.reservation(s.config.Interruption))
	if err != nil {
		return nil, err
	}
	for _, node := range selected {
		if err := disruption.CheckNoForeignMaintenance(node.NodeState, s.known); err != nil {
			return nil, err
		}
		if err := drain.CheckSize(node); err != nil {
			return nil, err
		}
	}
	return ops, nil
}

// Do carries out a command.
func (s *Service) Do(ctx context.Context, caller access.Caller, id string, order Order) (*Maintenance, error) {
	given := instruction{Order: order, by: caller.Name, granted: access.Operate}
	change := audit.Change{Action: "maintenance-" + string(order.Command), Target: cmp.Or(order.Node, target(id)), Detail: "Maintenance " + id + "."}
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
	m, entries, err := applyCommand(record.Value, given, s.observe(drains), s.config.Clock.Now())
	if err != nil {
		return err
	}
	return s.commitWithEntries(ctx, s.put(record, &m), entries)
}

func (s *Service) awaitEnd(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, cancelWait)
	defer cancel()
	s.Changes().Await(ctx, func() bool {
		m, found := s.records.Digest(id)
		return !found || m.Over()
	})
}
