package cache

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

const (
	minPause = time.Second
	// While the cluster is being read, it is asked so often whether that has ended.
	syncPause = 20 * time.Millisecond
	// Deadlines and annotations expire without any change in the cluster.
	maxPause = time.Minute
	// Pausing this many times as long as a refresh took keeps the work to a third of a core.
	pauseFactor = 2
)

// Cache holds the Drainability of every node.
type Cache struct {
	model   *cluster.Model
	byNode  atomic.Pointer[map[string]Drainability]
	report  atomic.Pointer[readiness.Report]
	changes background.Signal
	viewed  viewedNodes

	// mu guards checked, and orders the writers of byNode.
	mu      sync.Mutex
	checked map[string]check
}

// check is the version of a node that was planned, and when the cluster was read for that.
type check struct {
	node *cluster.Node
	asOf time.Time
}

// NewCache returns an empty cache. Run fills it.
func NewCache(model *cluster.Model) *Cache {
	c := &Cache{model: model, checked: map[string]check{}}
	c.byNode.Store(&map[string]Drainability{})
	c.report.Store(&readiness.Report{})
	return c
}

// ByNode returns each node's latest result. Don't change it.
func (c *Cache) ByNode() map[string]Drainability { return *c.byNode.Load() }

// Report returns the readiness report of the last refresh.
func (c *Cache) Report() *readiness.Report { return c.report.Load() }

// Changes signals each result that differs from the one before.
func (c *Cache) Changes() *background.Signal { return &c.changes }

// Run keeps the cache current until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	background.All(ctx, c.refreshAfterChanges, c.recheckViewedAfterChanges)
}

func (c *Cache) refreshAfterChanges(ctx context.Context) {
	for {
		changed := c.model.Changes().Changed()
		started := time.Now()
		if c.model.Freshness().Synced {
			c.refresh(ctx)
			background.Sleep(ctx, max(minPause, pauseFactor*time.Since(started)))
		} else {
			background.Sleep(ctx, syncPause)
		}
		select {
		case <-changed:
		case <-time.After(maxPause):
		case <-ctx.Done():
			return
		}
	}
}

func (c *Cache) refresh(ctx context.Context) {
	asOf := time.Now()
	planner := plan.NewPlanner(c.model)
	defaults, _ := rules.Options{}.Check() // They are valid.
	byNode, checked := make(map[string]Drainability, len(planner.Nodes())), make(map[string]check, len(planner.Nodes()))
	builder := readiness.NewBuilder(c.model, planner, c.Report(), defaults.Now)
	for _, node := range planner.Nodes() {
		if ctx.Err() != nil {
			return
		}
		planned := planner.Check(node, defaults)
		byNode[node.Name], checked[node.Name] = drainabilityOf(planned), check{node, asOf}
		builder.Add(planned)
	}
	report := builder.Report()
	previousReport := c.report.Swap(report)
	if differs := c.replaceAll(byNode, checked, asOf); differs || !report.SaysTheSame(previousReport) {
		c.changes.Notify()
	}
}

// replaceAll keeps the results of viewed nodes that were planned again while the refresh ran.
func (c *Cache) replaceAll(byNode map[string]Drainability, checked map[string]check, asOf time.Time) (differs bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous := c.ByNode()
	for name, held := range c.checked {
		if held.asOf.After(asOf) {
			byNode[name], checked[name] = previous[name], held
		}
	}
	c.checked = checked
	c.byNode.Store(&byNode)
	return !maps.Equal(previous, byNode)
}
