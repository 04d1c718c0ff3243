package drain

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/notify"
	"github.com/nodeyard/nodeyard/services/store"
)

// cancelWait is how long Cancel waits to answer with the ended drain.
const cancelWait = 4 * time.Second

// Config holds the settings of drains.
type Config struct {
	Keep       time.Duration `name:"keep-drains" group:"Store" default:"2160h" help:"How long finished drains and maintenances are kept (90 days)."`
	VolumeWait time.Duration `group:"Drains" default:"30s" help:"How long a drain waits for volumes to detach."`
	ClaimFor   time.Duration `name:"drain-claim" group:"Drains" default:"45s" help:"How long a stopped Nodeyard's drain keeps others off its node."`

	// Self is Nodeyard's own pod, if it runs in the cluster.
	Self  types.NamespacedName `kong:"-"`
	Chat  *notify.Chat         `kong:"-"`
	Clock clock.PassiveClock   `kong:"-"`
	// KnowsNoOtherWork is set for one command, whose store has no reservation of any server.
	KnowsNoOtherWork bool `kong:"-"`
}

// Check refuses bad settings.
func (c Config) Check() error {
	if c.Keep <= 0 {
		return fault.BadFlag("--keep-drains must be at least a second.")
	}
	if c.ClaimFor < 3*time.Second {
		return fault.BadFlag("--drain-claim must be at least 3s.")
	}
	return nil
}

// Service starts, runs and reports drains.
type Service struct {
	config     Config
	conn       *cluster.Connection
	model      *cluster.Model
	nodes      *nodes.Service
	disruption *disruption.Service
	freezes    *freeze.Service
	operations operation.Executor
	pairings   pairings

	store             *store.Scope
	drains            *store.Journal[Drain, Pod, *Summary]
	events            store.Collection[[]Event]
	archivedSummaries store.Collection[*Summary]
	archivedMoves     *store.Mirror[movedNames, Moves]
}

// Deps are what the service is built on.
type Deps struct {
	Store       *store.Scope
	Conn        *cluster.Connection
	Model       *cluster.Model
	Nodes       *nodes.Service
	Disruptions *disruption.Service
	Freezes     *freeze.Service
	Operations  operation.Executor
}

// New loads the stored drains. Run follows them, and Controller advances them.
func New(ctx context.Context, config Config, deps Deps) (*Service, error) {
	s := &Service{
		config: config, conn: deps.Conn, model: deps.Model, nodes: deps.Nodes, disruption: deps.Disruptions, freezes: deps.Freezes,
		operations: deps.Operations, store: deps.Store,
	}
	deps.Model.SetOwnPod(config.Self)
	return s, s.openRecords(ctx)
}

// Run follows the stored drains until ctx ends.
func (s *Service) Run(ctx context.Context) { background.All(ctx, s.drains.Run, s.archivedMoves.Run) }

// Changes signals each change to any drain.
func (s *Service) Changes() *background.Signal { return s.drains.Changes() }

func (s *Service) known(id string) (known, running bool) {
	heading, known := s.drains.Heading(id)
	return known, State(heading.State) == Running
}

// HasSucceeded reports whether the store has a drain that did. It makes no request.
func (s *Service) HasSucceeded(id string) bool {
	heading, _ := s.drains.Heading(id)
	return State(heading.State) == Succeeded
}

// SawPodsStop reports whether a drain has had a kubelet's word for each pod that it removed.
func (s *Service) SawPodsStop(ctx context.Context, id string) (bool, error) {
	found, err := s.Summaries(ctx, []string{id})
	return len(found) > 0 && !found[0].Unconfirmed, err
}

// RunningID returns the ID of the drain that runs on a node, or empty.
func (s *Service) RunningID(node string) string {
	if running := s.RunningOn(node); running != nil {
		return running.ID
	}
	return ""
}

// RunningOn returns the drain that runs on a node, or nil.
func (s *Service) RunningOn(node string) *Summary {
	if lock, locked := s.disruption.LockOf(node); locked {
		if summary := s.RecentSummary(lock.DrainID); summary != nil && summary.State == Running {
			return summary
		}
	}
	return nil
}

// Get reads a drain. The replacements of an ended one are shown as they are now.
func (s *Service) Get(ctx context.Context, id string) (*Drain, error) {
	record, err := s.read(ctx, id)
	if err != nil {
		return nil, err
	}
	d := &record.Value
	if d.Following && s.model.Freshness().Current() {
		*d = followUp(*d, s.model, &s.pairings, s.config.Clock.Now())
	}
	if d.State != Running && s.model.Freshness().Synced {
		finder := newReplacementFinder(s.model, &s.pairings, d, s.config.Clock.Since(d.Ended) < followFor)
		for i := range d.Pods {
			d.Pods[i].Replacement = finder.replacementOf(&d.Pods[i])
		}
	}
	return d, nil
}

// StillDrained reads the node afresh, and returns it if what a successful drain said of it still holds.
func (s *Service) StillDrained(ctx context.Context, id string) (*cluster.Node, error) {
	record, err := s.read(ctx, id)
	if err != nil {
		return nil, err
	}
	d := &record.Value
	policy, err := d.checkedPolicy()
	if err != nil {
		return nil, err
	}
	node, err := s.readFresh(ctx, d.Node)
	if err != nil {
		return nil, err
	}
	if !d.claimOnNode(s.known).IsOn(node.NodeState) {
		return nil, fault.New(fault.Conflict, "uncordoned", "%s has been uncordoned or replaced since its drain.", d.Node)
	}
	for _, pod := range node.Pods {
		if policy.Awaits(s.model, pod) {
			return nil, fault.New(fault.Conflict, "not-empty", "Pod %s has come to %s since its drain.", pod.Key(), d.Node)
		}
	}
	return node, nil
}

// readFresh reads past the model, which must still be fit to judge the pods by.
func (s *Service) readFresh(ctx context.Context, name string) (*cluster.Node, error) {
	if err := s.model.Freshness().Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return s.conn.ReadNode(ctx, s.model, name)
}

// Cancel stops a drain's evictions. The node stays cordoned.
func (s *Service) Cancel(ctx context.Context, caller access.Caller, id string) (*Drain, error) {
	heading, _ := s.drains.Heading(id)
	change := audit.Change{Action: "cancel-drain", Target: heading.Subject, Detail: "Drain " + id + "."}
	if err := s.operations.Do(ctx, caller, access.Operate, change, func(ctx context.Context) error { return s.Stop(ctx, caller.Name, id) }); err != nil {
		return nil, err
	}
	s.await(ctx, id, cancelWait, func(d *Summary) bool { return d.State != Running })
	return s.Get(ctx, id)
}

// Stop asks a drain to end. It checks no role: that is its caller's job.
func (s *Service) Stop(ctx context.Context, by, id string) error {
	return store.Retry(ctx, func() error {
		record, err := s.read(ctx, id)
		if err != nil {
			return err
		}
		d := record.Value
		if d.State != Running {
			return fault.New(fault.Conflict, "drain-ended", "The drain of %s has already ended as %s, so there is nothing to cancel.", d.Node, d.State)
		}
		return s.disruption.RequestCancel(ctx, d.Node, id, by)
	})
}

func (s *Service) await(ctx context.Context, id string, limit time.Duration, done func(*Summary) bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	s.drains.Changes().Await(ctx, func() bool {
		summary := s.RecentSummary(id)
		return summary != nil && done(summary)
	})
}
