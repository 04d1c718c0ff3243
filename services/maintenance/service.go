package maintenance

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/action"
	"github.com/nodeyard/nodeyard/services/alerts"
	"github.com/nodeyard/nodeyard/services/audit"
	"github.com/nodeyard/nodeyard/services/change"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/disruption"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/notify"
	"github.com/nodeyard/nodeyard/services/operation"
	"github.com/nodeyard/nodeyard/services/outbound"
	"github.com/nodeyard/nodeyard/services/phrase"
	"github.com/nodeyard/nodeyard/services/store"
)

// cancelWait is how long a cancel waits to answer with the ended maintenance.
const cancelWait = 8 * time.Second

// Config holds the service's settings.
type Config struct {
	WebhookURL, GateURL string
	// TokenFile holds the bearer token for both.
	TokenFile string
	// Interruption is how long a maintenance may go without a reconcile before it waits for a person.
	Interruption time.Duration
	// Keep is how long a finished one is kept.
	Keep    time.Duration
	Actions action.Config

	Cluster string
	// Alerts is nil without a Prometheus.
	Alerts *alerts.Source
	Chat   *notify.Chat
	Clock  clock.PassiveClock
}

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

	store   *store.Scope
	records *store.Journal[Maintenance, Node, *Maintenance]
	outputs store.Collection[string]
}

// New loads the stored maintenances. Run follows them, and Controller advances them.
func New(ctx context.Context, config Config, scope *store.Scope, model *cluster.Model,
	editor *nodes.Service, disruptions *disruption.Service, drains *drain.Service, actions *action.Runner, operations operation.Executor,
) (*Service, error) {
	records, err := openRecords(ctx, scope)
	scope.TrimWhenFull(records)
	model.SetActionNamespace(config.Actions.Namespace)
	return &Service{
		config: config, model: model, nodes: editor, disruption: disruptions, drains: drains, operations: operations,
		client: outbound.Client(config.TokenFile), actions: actions, store: scope, records: records, outputs: outputsIn(scope),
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
func (s *Service) Changes() *change.Signal { return s.records.Changes() }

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

// DeletedMembers lists the control-plane nodes that a maintenance of the first release still waits to see replaced.
func (s *Service) DeletedMembers() (members disruption.Members) {
	present := len(disruption.PresentMembers(s.model))
	for _, m := range s.UnderWay() {
		for _, n := range m.Nodes {
			if n.ControlPlaneSize > present && !n.Excused && s.model.Node(n.Name) == nil {
				members = append(members, disruption.Member{Name: n.Name, Roles: cluster.ControlPlaneRoles{ControlPlane: true}})
			}
		}
	}
	return members
}

func (s *Service) observe(drains drainSummaries) observation {
	summaryOf := func(id string) *drain.Summary { return drains[id] }
	return observation{config: s.config, model: s.model, guard: s.disruption.Guard(), outage: s.model.Freshness().Err(), drain: summaryOf, known: s.known}
}

// Start stores a maintenance. If it returns a refusal, no node is touched.
func (s *Service) Start(ctx context.Context, caller access.Caller, request Request) (m *Maintenance, err error) {
	now := s.config.Clock.Now().UTC()
	id := store.NewID(now)
	asDrain := drain.Request{Node: target(id), Reason: request.Reason, Options: request.Options}
	change := asDrain.Change("maintenance")
	change.Detail = strings.TrimSpace("Of " + request.describeSelection() + ". " + change.Detail)
	needs := asDrain.Needs()
	if request.AfterDrain == RunAction {
		needs = access.RunActions
		change.Detail += " It runs the action " + phrase.Clip(request.Action, 64) + " as root."
	}
	err = s.operations.Do(ctx, caller, needs, change, func(ctx context.Context) error {
		var selected []*cluster.Node
		if m, selected, err = s.resolve(request, now); err != nil {
			return err
		}
		m.ID, m.Started, m.LastReconciled = id, now, now
		m.By, m.ByGroups = caller.Name, caller.Groups
		m.Message = cmp.Or(m.WaitingFor.Message, "Starting.")
		if err := cmp.Or(s.checkAction(ctx, m), s.checkRightsAtStart(ctx, caller, m, selected)); err != nil {
			return err
		}
		return store.Retry(ctx, func() error {
			reserve, err := s.disruption.Reserve(m.reservation(s.config.Interruption))
			if err = cmp.Or(s.model.Freshness().Err(), err, s.checkNodes(caller, m, selected)); err != nil {
				return err
			}
			return s.commit(ctx, append(reserve, s.records.Create(id, *m)...)...)
		})
	})
	return m, err
}

// checkNodes refuses a node of another Nodeyard's maintenance, and then one whose drain would be refused.
func (s *Service) checkNodes(caller access.Caller, m *Maintenance, selected []*cluster.Node) error {
	policy, refusal := m.Options.Check()
	for _, node := range selected {
		if err := disruption.CheckNoForeignMaintenance(node.NodeState, s.known); err != nil {
			return err
		}
		if refusal == nil {
			refusal = s.drains.CheckConsent(caller, policy, node)
		}
	}
	return refusal
}

// Do carries out a command. Node is empty for one on the whole maintenance.
func (s *Service) Do(ctx context.Context, caller access.Caller, id string, command Command, node string) (*Maintenance, error) {
	given := instruction{command: command, node: node, by: caller.Name, granted: access.Operate}
	if m, found := s.records.Digest(id); found {
		given.granted = m.Needs(command, m.node(node))
	}
	change := audit.Change{Action: "maintenance-" + string(command), Target: cmp.Or(node, target(id)), Detail: "Maintenance " + id + "."}
	err := s.operations.Do(ctx, caller, given.granted, change, func(ctx context.Context) error {
		if err := s.checkRightsToCommand(ctx, caller, id, command); err != nil {
			return err
		}
		return store.Retry(ctx, func() error { return s.storeCommand(ctx, id, given) })
	})
	if err != nil {
		return nil, err
	}
	if command == Cancel {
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
	m, err := applyCommand(record.Value, given, s.observe(drains), s.config.Clock.Now())
	if err != nil {
		return err
	}
	return s.commit(ctx, s.put(record, &m)...)
}

func (s *Service) awaitEnd(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, cancelWait)
	defer cancel()
	s.Changes().Await(ctx, func() bool {
		m, found := s.records.Digest(id)
		return !found || m.Over()
	})
}
