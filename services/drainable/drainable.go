// Package drainable keeps every node's drain plan current, as a verdict and in the readiness report, so that a list plans nothing.
package drainable

import (
	"context"
	"maps"
	"sync/atomic"
	"time"

	"github.com/nodeyard/nodeyard/services/change"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drainability"
	"github.com/nodeyard/nodeyard/services/loop"
	"github.com/nodeyard/nodeyard/services/plan"
	"github.com/nodeyard/nodeyard/services/readiness"
)

const (
	minPause = time.Second
	// Deadlines and annotations expire without any change in the cluster.
	maxPause = time.Minute
	// Pausing this many times as long as a refresh took keeps the work to a third of a core.
	pauseFactor = 2
)

// Drainability is how a drain of a node would go with the default options. It is zero until computed.
type Drainability struct {
	Verdict plan.Verdict
	// Reason describes the first finding, if there is one.
	Reason
	// namespace is that finding's. own is the reason for those who see that namespace, and anonymous for those who don't.
	namespace      string
	own, anonymous Reason
}

// Reason is a finding in a few words, and in full.
type Reason struct{ Short, Message string }

func reasonOf(finding drainability.Finding) Reason {
	return Reason{Short: finding.Short(), Message: drainability.Headline{Finding: finding}.Message()}
}

func drainabilityOf(p *plan.Plan) Drainability {
	first := p.FirstFinding()
	if first == nil {
		return Drainability{Verdict: p.Verdict}
	}
	namespace := first.Object.Namespace
	return Drainability{
		Verdict: p.Verdict, Reason: reasonOf(first.Finding), namespace: namespace,
		own:       reasonOf(first.Narrow(func(name string) bool { return name == namespace })),
		anonymous: reasonOf(first.Narrow(func(string) bool { return false })),
	}
}

// Narrow returns it as it is told to someone who sees only some namespaces.
func (d Drainability) Narrow(sees func(namespace string) bool) Drainability {
	if sees(d.namespace) {
		return Drainability{Verdict: d.Verdict, Reason: d.own}
	}
	return Drainability{Verdict: d.Verdict, Reason: d.anonymous}
}

// Cache holds the Drainability of every node.
type Cache struct {
	model   *cluster.Model
	byNode  atomic.Pointer[map[string]Drainability]
	report  atomic.Pointer[readiness.Report]
	changes change.Signal
}

// NewCache returns an empty cache. Run fills it.
func NewCache(model *cluster.Model) *Cache {
	c := &Cache{model: model}
	c.byNode.Store(&map[string]Drainability{})
	c.report.Store(&readiness.Report{})
	return c
}

// ByNode returns the last refresh's result. Don't change it.
func (c *Cache) ByNode() map[string]Drainability { return *c.byNode.Load() }

// Report returns the last refresh's.
func (c *Cache) Report() *readiness.Report { return c.report.Load() }

// Changes signals each refresh whose result differs from the one before.
func (c *Cache) Changes() *change.Signal { return &c.changes }

// Run refreshes the cache after the cluster changes, until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	for {
		changed := c.model.Changes().Changed()
		started := time.Now()
		if c.model.Freshness().Synced {
			c.refresh(ctx)
		}
		loop.Sleep(ctx, max(minPause, pauseFactor*time.Since(started)))
		select {
		case <-changed:
		case <-time.After(maxPause):
		case <-ctx.Done():
			return
		}
	}
}

func (c *Cache) refresh(ctx context.Context) {
	planner := plan.NewPlanner(c.model)
	defaults, _ := drainability.Options{}.Check() // They are valid.
	byNode := make(map[string]Drainability, len(planner.Nodes()))
	builder := readiness.NewBuilder(c.model, planner, c.Report(), defaults.Now)
	for _, node := range planner.Nodes() {
		if ctx.Err() != nil {
			return
		}
		planned := planner.Check(node, defaults)
		byNode[node.Name] = drainabilityOf(planned)
		builder.Add(planned)
	}
	report := builder.Report()
	previousReport, previous := c.report.Swap(report), c.byNode.Swap(&byNode)
	if !maps.Equal(*previous, byNode) || !report.SaysTheSame(previousReport) {
		c.changes.Notify()
	}
}
