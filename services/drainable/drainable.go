// Package drainable keeps the verdict of every node's drain plan current, so that listing nodes plans nothing.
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
)

const (
	minPause = time.Second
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
	changes change.Signal
}

// NewCache returns an empty cache. Run fills it.
func NewCache(model *cluster.Model) *Cache {
	c := &Cache{model: model}
	c.byNode.Store(&map[string]Drainability{})
	return c
}

// ByNode returns the last refresh's result. Don't change it.
func (c *Cache) ByNode() map[string]Drainability { return *c.byNode.Load() }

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
		case <-ctx.Done():
			return
		}
	}
}

func (c *Cache) refresh(ctx context.Context) {
	planner := plan.NewPlanner(c.model)
	defaults, _ := drainability.Options{}.Check() // They are valid.
	byNode := make(map[string]Drainability, len(planner.Nodes()))
	for _, node := range planner.Nodes() {
		if ctx.Err() != nil {
			return
		}
		byNode[node.Name] = drainabilityOf(planner.Check(node, defaults))
	}
	previous := c.byNode.Swap(&byNode)
	if !maps.Equal(*previous, byNode) {
		c.changes.Notify()
	}
}
