// Package query answers every read of the pages and the API, for one caller. It joins what the other
// services know, leaves out what the caller may not see, and returns finished values.
package query

import (
	"context"
	"sync/atomic"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/memo"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/patching"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/notify"
	"github.com/nodeyard/nodeyard/services/planning/cache"
	"github.com/nodeyard/nodeyard/services/query/live"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/timeline"
)

// NodeReader reads what the cluster model doesn't hold of a node.
type NodeReader interface {
	LastHeartbeat(ctx context.Context, node *cluster.NodeState) nodes.Heartbeat
	PodDeletions(names []string, edit nodes.Edit) ([]nodes.PodDeletion, error)
}

// DrainReader reads the stored drains.
type DrainReader interface {
	CheckFree(*cluster.Node) error
	Headings(keep func(store.Heading) bool) []store.Heading
	Summaries(ctx context.Context, ids []string) ([]*drain.Summary, error)
	Moves(ctx context.Context) ([]drain.Moves, error)
	RunningOn(node string) *drain.Summary
	Get(ctx context.Context, id string) (*drain.Drain, error)
	Events(ctx context.Context, id string, after int64) ([]drain.Event, error)
	CheckExists(ctx context.Context, id string) error
	Stream(ctx context.Context, id string, after int64, send func(drain.Event) error) error
}

// Sources are the services of one cluster that queries read from.
type Sources struct {
	ClusterName, ClusterID string
	Operations             operation.Executor
	Store                  *store.Scope
	Editions               *live.Publisher
	Chat                   *notify.Chat
	Links                  LinkConfig

	Model     *cluster.Model
	Usage     *usage.Monitor
	Averages  *usage.Averages
	Disks     *usage.DiskMonitor
	History   *usage.Recorder
	Drainable *cache.Cache
	Timeline  *timeline.Service

	Nodes        NodeReader
	Drains       DrainReader
	Guard        func() disruption.Guard
	Maintenances *maintenance.Service
	Policies     *policy.Service
	Patching     *patching.Service
	Freezes      *freeze.Service
	Hosts        *hosts.Service
	Health       *autocordon.Service
	Onboard      *onboard.Service
	Embeds       *embeds.Service
}

// Page asks for a part of a list that is read from the store.
type Page = store.Page

// Service answers queries. Every exported method takes the caller, or an embed link's spec.
type Service struct {
	from           Sources
	policy         access.Policy
	fingerprints   *memo.Cache[fingerprintKey, *fingerprint]
	lastUnfiltered atomic.Pointer[unfiltered]
}

// New returns the service. It runs nothing in the background.
func New(from Sources) *Service {
	return &Service{from: from, policy: from.Operations.Policy, fingerprints: memo.New[fingerprintKey, *fingerprint](live.Interval)}
}

// Status is the cluster's name, and how far the answers about it can be trusted.
type Status struct {
	Cluster string
	// Joined is false until the cluster has first answered.
	Joined    bool
	Freshness cluster.Freshness
	Store     store.Health
	Chat      notify.Backlog
	// WaitingRuns has the IDs of the maintenances that need a person.
	WaitingRuns []string
	// Freezes are those of the whole cluster that are in force.
	Freezes freeze.Set
}

// Status is the same for every caller.
func (s *Service) Status(access.Caller) Status {
	return Status{
		Cluster: s.from.ClusterName, Joined: true, Freshness: s.from.Model.Freshness(), Store: s.from.Store.Health(),
		Chat: s.from.Chat.Backlog(), WaitingRuns: s.waitingRunIDs(), Freezes: s.from.Freezes.InForce().OfCluster(),
	}
}
