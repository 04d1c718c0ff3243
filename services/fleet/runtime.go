package fleet

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/access/sentforms"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
	"github.com/nodeyard/nodeyard/services/maintenance/patching"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/nodes/marks"
	"github.com/nodeyard/nodeyard/services/notify"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
	"github.com/nodeyard/nodeyard/services/timeline"
)

// Services are those that the pages and the API call: Query for every read, and the others for changes alone.
type Services struct {
	Query *query.Service

	Nodes        *nodes.Service
	Disruptions  *disruption.Service
	Drains       *drain.Service
	Maintenances *maintenance.Service
	Policies     *policy.Service
	Freezes      *freeze.Service
	Hosts        *hosts.Service
	Onboard      *onboard.Service
	Embeds       *embeds.Service
	Forms        *sentforms.Service
}

// Runtime is all that runs for one cluster.
type Runtime struct {
	// ClusterID is the UID of its kube-system.
	ClusterID   string
	ClusterName string
	Policy      access.Policy
	Store       *store.Scope
	Model       *cluster.Model
	Audit       *audit.Log
	Operations  operation.Executor
	ReviewToken access.ReviewToken

	Services
	AutoCordon *autocordon.Service
	Patching   *patching.Service
	Timeline   *timeline.Service
	// Metrics collect the cluster's figures for Prometheus.
	Metrics []prometheus.Collector

	// loops run on every replica.
	loops []func(context.Context)
	// local controllers run on every replica, and elected ones only on the one that leads.
	local, elected []controller.Controller
	clock          clock.WithTicker
}

func (r *Runtime) run(ctx context.Context) {
	background.All(ctx, append(r.loops, r.runLocal, r.runElected)...)
}

func (r *Runtime) runLocal(ctx context.Context) {
	controller.Run(ctx, r.clock, controller.Unelected, r.local...)
}

// runElected keeps a read-only server out of the election.
func (r *Runtime) runElected(ctx context.Context) {
	if r.Policy.ReadOnly {
		controller.Run(ctx, r.clock, controller.Unelected, r.Hosts.SilenceController())
		return
	}
	reachesCluster := func() bool { return r.Model.Freshness().Current() }
	r.Store.Lead(ctx, reachesCluster, func(ctx context.Context, term *store.Term) {
		// The silence controller is made for each term, since it first listens for a whole timeout.
		controller.Run(ctx, r.clock, term, append(r.elected, r.Hosts.SilenceController())...)
	})
}

// Foundation is what a runtime's services stand on.
type Foundation struct {
	Conn  *cluster.Connection
	Model *cluster.Model
	Store *store.Scope
	Key   access.Key
}

// NewRuntime makes the services, and starts nothing.
func NewRuntime(ctx context.Context, config Config, on Foundation) (*Runtime, error) {
	r := &Runtime{
		ClusterID: on.Conn.ID, ClusterName: on.Conn.Name, Policy: access.Policy{ReadOnly: on.Conn.ReadOnly},
		Store: on.Store, Model: on.Model, clock: config.Clock,
	}
	b := &builder{Runtime: r, config: config, conn: on.Conn, key: on.Key}
	for _, build := range []func(context.Context) error{
		b.migrate, b.suspendRestored, b.base, b.notifications, b.nodes, b.drains, b.maintenances, b.policies, b.marks, b.hosts, b.reads,
	} {
		if err := build(ctx); err != nil {
			return nil, err
		}
	}
	if config.Command != "" {
		r.local, r.elected = nil, []controller.Controller{r.Drains.Controller()}
	}
	return r, nil
}

// builder makes a runtime's services, lowest first.
type builder struct {
	*Runtime
	config Config
	conn   *cluster.Connection
	key    access.Key
	chat   *notify.Chat
}

func (b *builder) start(loops ...func(context.Context)) { b.loops = append(b.loops, loops...) }

func (b *builder) base(ctx context.Context) (err error) {
	b.Model.SetOwnerLabel(b.config.OwnerLabel)
	auditConfig := b.config.Audit
	auditConfig.Cluster, auditConfig.Clock = b.conn.Name, b.clock
	if !b.conn.ReadOnly {
		events := nodes.NewAuditEvents(b.conn, b.Model)
		auditConfig.Publish = events.Post
		b.start(events.Run)
	}
	b.Audit = audit.New(auditConfig, b.Store)
	b.Operations = operation.Executor{Policy: b.Policy, Audit: b.Audit}
	if b.Operations.RBAC, err = b.reviewer(ctx); err != nil {
		return err
	}
	b.ReviewToken = b.conn.ReviewToken
	b.Forms = sentforms.New(b.Store, b.clock)
	if b.Embeds, err = embeds.New(ctx, b.Store, b.key, b.config.Portals, b.Operations); err != nil {
		return err
	}
	b.start(b.Audit.Run, b.Embeds.Run)
	return nil
}

// reviewer tries one review, so that a missing permission is reported at the start.
func (b *builder) reviewer(ctx context.Context) (*rbac.Reviewer, error) {
	if b.config.RBAC.Mode != rbac.ByKubernetes && b.config.RBAC.TokenAudience == "" {
		return nil, nil
	}
	reviewer := rbac.New(b.config.RBAC, rbac.Cluster{Review: b.conn.Review, Namespaces: b.Model.NamespaceNames}, b.clock)
	if err := reviewer.Require(ctx, access.Caller{}, rbac.ListPods("")); fault.Is(err, fault.Unavailable) {
		return nil, fault.From(err).Cause
	}
	return reviewer, nil
}

func (b *builder) notifications(ctx context.Context) (err error) {
	config := b.config.Chat
	config.Cluster = b.conn.Name
	b.chat, err = notify.NewChat(ctx, config, b.Store)
	if b.chat != nil {
		b.start(b.chat.Run)
		b.elected = append(b.elected, b.chat.Controller())
	}
	return err
}

func (b *builder) nodes(ctx context.Context) (err error) {
	b.Freezes, err = freeze.New(ctx, freeze.Deps{Store: b.Store, Model: b.Model, Operations: b.Operations, Chat: b.chat, Clock: b.clock})
	if err != nil {
		return err
	}
	b.Nodes = nodes.New(b.conn, b.Model, b.Operations, b.Freezes)
	b.start(b.Freezes.Run)
	b.elected = append(b.elected, b.Freezes.Controller())
	return nil
}

func (b *builder) drains(ctx context.Context) (err error) {
	if b.Disruptions, err = disruption.New(ctx, b.Store, b.Model, b.conn, b.Operations, b.clock); err != nil {
		return err
	}
	config := b.config.Drains
	config.Chat, config.Clock = b.chat, b.clock
	b.Drains, err = drain.New(ctx, config, drain.Deps{
		Store: b.Store, Conn: b.conn, Model: b.Model, Nodes: b.Nodes, Disruptions: b.Disruptions, Freezes: b.Freezes, Operations: b.Operations,
	})
	if err != nil {
		return err
	}
	b.start(b.Disruptions.Run, b.Drains.Run)
	b.local = append(b.local, b.Drains.Retention())
	b.elected = append(b.elected, b.Drains.Packing(), b.Disruptions.MemberController(), b.Drains.Controller(), b.Drains.FollowUpController())
	return nil
}

func (b *builder) maintenances(ctx context.Context) (err error) {
	config := b.config.Maintenance
	config.Cluster, config.Chat, config.Clock = b.conn.Name, b.chat, b.clock
	config.Keep = b.config.Drains.Keep
	if config.Alerts, err = alerts.NewSource(b.config.PrometheusURL, b.config.PrometheusTokenFile, config.AlertQuery); err != nil {
		return err
	}
	actions, err := action.NewRunner(ctx, config.Actions, b.conn, b.config.Drains.Self)
	if err != nil {
		return err
	}
	b.Maintenances, err = maintenance.New(ctx, config, maintenance.Deps{
		Store: b.Store, Model: b.Model, Nodes: b.Nodes, Disruptions: b.Disruptions, Freezes: b.Freezes, Drains: b.Drains, Actions: actions, Operations: b.Operations,
	})
	if err != nil {
		return err
	}
	b.start(b.Maintenances.Run)
	b.local = append(b.local, b.Maintenances.Retention())
	b.elected = append(b.elected, b.Maintenances.Packing(), b.Maintenances.Controller(), b.Maintenances.PodCleaner())
	return nil
}

func (b *builder) policies(ctx context.Context) (err error) {
	if b.Patching, err = patching.New(ctx, b.Store, b.Model, b.Maintenances); err != nil {
		return err
	}
	b.Policies, err = policy.New(ctx, b.config.Policies, policy.Deps{
		Store: b.Store, Model: b.Model, Maintenances: b.Maintenances, Patching: b.Patching, Disruptions: b.Disruptions, Freezes: b.Freezes,
		Operations: b.Operations, Chat: b.chat, Clock: b.clock,
	})
	if err != nil {
		return err
	}
	b.start(b.Patching.Run, b.Policies.Run)
	b.local = append(b.local, b.Patching.Retention())
	b.elected = append(b.elected, b.Patching.Controller(), b.Policies.Controller(), b.Policies.FileController())
	return nil
}

func (b *builder) marks(ctx context.Context) error {
	if b.conn.ReadOnly {
		return nil
	}
	publisher, err := marks.New(ctx, b.config.NodeConditions, marks.Deps{
		Conn: b.conn, Model: b.Model, Nodes: b.Nodes, Drains: b.Drains, Maintenances: b.Maintenances,
	})
	b.elected = append(b.elected, publisher.Controller())
	return err
}

func (b *builder) hosts(ctx context.Context) (err error) {
	config := b.config.Hosts
	config.Clock = b.clock
	b.Hosts, err = hosts.New(ctx, config, hosts.Deps{
		Store: b.Store, Conn: b.conn, Model: b.Model, Nodes: b.Nodes, Disruptions: b.Disruptions, Drains: b.Drains, Operations: b.Operations,
	})
	if err != nil {
		return err
	}
	autoCordon := b.config.AutoCordon
	autoCordon.Clock = b.clock
	b.AutoCordon, err = autocordon.New(ctx, autoCordon, autocordon.Deps{
		Store: b.Store, Model: b.Model, Nodes: b.Nodes, Disruptions: b.Disruptions, Freezes: b.Freezes, Hosts: b.Hosts, Audit: b.Audit, Chat: b.chat,
	})
	if err != nil {
		return err
	}
	onboarding := b.config.Onboard
	onboarding.Clock = b.clock
	b.Onboard, err = onboard.New(ctx, onboarding, onboard.Deps{
		Store: b.Store, Conn: b.conn, Model: b.Model, Hosts: b.Hosts, Operations: b.Operations,
	})
	if err != nil {
		return err
	}
	b.start(b.Hosts.Run, b.AutoCordon.Run, b.Onboard.Run)
	b.local = append(b.local, b.Onboard.RunController())
	b.elected = append(b.elected, b.Onboard.Packing())
	b.elected = append(b.elected, b.Hosts.TransitionController(), b.Hosts.LabelSyncController(), b.AutoCordon.Controller(), b.Onboard.OrphanController())
	return nil
}
