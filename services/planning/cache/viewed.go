package cache

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

const (
	// viewedFor outlasts the time between two refreshes of an open page.
	viewedFor = 2 * time.Minute
	// maxViewed bounds the work. Past it, the nodes that were viewed longest ago wait for the refresh of all.
	maxViewed       = 200
	minRecheckPause = 200 * time.Millisecond
	// Pausing this many times as long as a recheck took keeps the work to a tenth of a core.
	recheckPauseFactor = 9
)

// viewedNodes are those on somebody's page.
type viewedNodes struct {
	mu    sync.Mutex
	last  map[string]time.Time
	added background.Signal
}

// Viewed has a node planned again right after each change on it, for a while. A refresh of all nodes can take many seconds.
func (c *Cache) Viewed(name string) {
	v := &c.viewed
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.last == nil {
		v.last = map[string]time.Time{}
	}
	if _, known := v.last[name]; !known {
		v.added.Notify()
	}
	v.last[name] = time.Now()
}

// latest forgets the nodes that it doesn't return.
func (v *viewedNodes) latest(now time.Time) []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	maps.DeleteFunc(v.last, func(_ string, at time.Time) bool { return now.Sub(at) > viewedFor })
	names := slices.SortedFunc(maps.Keys(v.last), func(a, b string) int { return v.last[b].Compare(v.last[a]) })
	kept := min(len(names), maxViewed)
	for _, name := range names[kept:] {
		delete(v.last, name)
	}
	return names[:kept]
}

func (c *Cache) recheckViewedAfterChanges(ctx context.Context) {
	for {
		changed, added := c.model.Changes().Changed(), c.viewed.added.Changed()
		started := time.Now()
		c.recheckViewed(ctx)
		background.Sleep(ctx, max(minRecheckPause, recheckPauseFactor*time.Since(started)))
		select {
		case <-changed:
		case <-added:
		case <-ctx.Done():
			return
		}
	}
}

func (c *Cache) recheckViewed(ctx context.Context) {
	outdated := c.changedSinceChecked(c.viewed.latest(time.Now()))
	if len(outdated) == 0 {
		return
	}
	asOf := time.Now()
	planner := plan.NewPlanner(c.model)
	defaults, _ := rules.Options{}.Check() // They are valid.
	for _, name := range outdated {
		if node := planner.Node(name); node != nil && ctx.Err() == nil {
			c.replaceOne(drainabilityOf(planner.Check(node, defaults)), check{node, asOf})
		}
	}
}

// changedSinceChecked leaves a new node to the refresh of all, which also knows when the cluster has been read.
func (c *Cache) changedSinceChecked(names []string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(names, func(name string) bool {
		planned, node := c.checked[name].node, c.model.Node(name)
		return planned == nil || node == nil || planned == node
	})
}

func (c *Cache) replaceOne(result Drainability, made check) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := made.node.Name
	if c.checked[name].asOf.After(made.asOf) {
		return
	}
	c.checked[name] = made
	if c.ByNode()[name] != result {
		byNode := maps.Clone(c.ByNode())
		byNode[name] = result
		c.byNode.Store(&byNode)
		c.changes.Notify()
	}
}
