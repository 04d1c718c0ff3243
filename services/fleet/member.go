package fleet

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const maxJoinDelay = 5 * time.Second

// Member is one of the server's clusters, which has a runtime once it has answered.
type Member struct {
	fleet *Fleet
	conn  *cluster.Connection
	began time.Time
	// checked is closed once the first check has ended, with firstErr.
	checked  chan struct{}
	firstErr error
	// problem is why it has not joined, or nil while that isn't known.
	problem atomic.Pointer[fault.Error]
	runtime atomic.Pointer[Runtime]
}

func newMember(f *Fleet, conn *cluster.Connection) *Member {
	return &Member{fleet: f, conn: conn, began: time.Now(), checked: make(chan struct{})}
}

// Runtime is nil until the cluster has joined.
func (m *Member) Runtime() *Runtime { return m.runtime.Load() }

// Describe names the cluster.
func (m *Member) Describe() query.Cluster {
	return query.Cluster{Context: m.conn.Context, Name: m.conn.Name, ReadOnly: m.conn.ReadOnly}
}

// Username is whom the cluster takes Nodeyard for.
func (m *Member) Username(ctx context.Context) (string, error) { return m.conn.Username(ctx) }

// Queries is nil until the cluster has joined.
func (m *Member) Queries() *query.Service {
	if runtime := m.Runtime(); runtime != nil {
		return runtime.Query
	}
	return nil
}

// Status calls a cluster that has failed to join stale since the server's start.
func (m *Member) Status() query.Status {
	if queries := m.Queries(); queries != nil {
		return queries.Status(access.Caller{})
	}
	status := query.Status{Cluster: m.conn.Name, Store: m.fleet.Server.Health()}
	if problem := m.problem.Load(); problem != nil {
		status.Freshness = cluster.Freshness{Stale: true, Since: m.began, Problem: problem.Message}
	}
	return status
}

func (m *Member) checkFirst(ctx context.Context) {
	m.firstErr = m.conn.Check(ctx)
	close(m.checked)
}

func (m *Member) hasBeenChecked() bool {
	select {
	case <-m.checked:
		return true
	default:
		return false
	}
}

func (m *Member) awaitFirstCheck(ctx context.Context) error {
	select {
	case <-m.checked:
	case <-ctx.Done():
	}
	if !m.hasBeenChecked() {
		return ctx.Err()
	}
	return m.firstErr
}

func (m *Member) run(ctx context.Context) {
	err := m.awaitFirstCheck(ctx)
	for failures := 1; m.Runtime() == nil; failures++ {
		if err == nil && ctx.Err() == nil {
			if err = m.join(ctx); err == nil {
				slog.Info("a cluster has joined", "cluster", m.conn.Name)
				break
			}
		}
		if ctx.Err() != nil {
			return
		}
		m.noteProblem(fault.From(err))
		background.Sleep(ctx, controller.Backoff(failures, maxJoinDelay))
		err = m.conn.Check(ctx)
	}
	m.Runtime().run(ctx)
}

func (m *Member) noteProblem(problem *fault.Error) {
	if before := m.problem.Swap(problem); before == nil || before.Code != problem.Code {
		slog.Warn("a cluster can't be served yet, and is tried again", "cluster", m.conn.Name, "message", problem.Message)
	}
}

// join builds the runtime of a cluster that has answered.
func (m *Member) join(ctx context.Context) error {
	f := m.fleet
	if err := f.claim(m, m.conn.ID); err != nil {
		return err
	}
	scope, err := f.Store.Cluster(ctx, m.conn.ID)
	if err != nil {
		return err
	}
	// Each cluster's own key signs its embed links, so they last whichever cluster is the home.
	key, err := access.LoadKey(ctx, store.ServerScope{Scope: scope})
	if err != nil {
		return err
	}
	model, follow := cluster.Follow(m.conn)
	runtime, err := NewRuntime(ctx, m.runtimeConfig(), Foundation{Conn: m.conn, Model: model, Store: scope, Key: key})
	if err != nil {
		return err
	}
	runtime.loops = append(runtime.loops, follow)
	if f.config.Prepare != nil {
		beside, err := f.config.Prepare(ctx, runtime)
		if err != nil {
			return err
		}
		runtime.loops = append(runtime.loops, beside)
	}
	m.runtime.Store(runtime)
	return nil
}

// runtimeConfig fills in the settings that differ between clusters.
func (m *Member) runtimeConfig() Config {
	f := m.fleet
	config := f.config
	site := config.SiteURL(m.conn.Context, f.HasSeveral())
	config.Chat.Site, config.Onboard.Server = site, site
	config.Portals.Context, config.Portals.Home = m.conn.Context, m == f.Home()
	config.Policies.OwnNames, config.Policies.IsHome = m.names(), m == f.Home()
	config.Policies.AllNames = lo.FlatMap(f.Members, func(member *Member, _ int) []string { return member.names() })
	// A pod of that name in another cluster is not Nodeyard's own.
	if m == f.hostingMember() {
		config.Drains.Self = config.OwnPod.Find()
	}
	// The timelines must leave room for the records of drains.
	if quota := config.Store.EmbeddedQuota(); quota > 0 {
		config.Timeline.MaxBytes = min(config.Timeline.MaxBytes, store.Size(quota/4/int64(len(f.Members))))
	}
	return config
}

// names are those by which a file can mean the cluster.
func (m *Member) names() []string { return lo.Compact(lo.Uniq([]string{m.conn.Context, m.conn.Name})) }

// hostingMember is the cluster in which Nodeyard's pod runs, if it runs in one.
func (f *Fleet) hostingMember() *Member {
	i := slices.IndexFunc(f.targets, func(target cluster.Target) bool { return target.InCluster })
	return f.Members[max(i, 0)]
}
