package cache

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
)

func TestOnlyAViewedNodeIsPlannedAgainBeforeTheRefreshOfAll(t *testing.T) {
	c := clustertest.New("viewed", "other")
	cache := NewCache(c.Model)
	cache.refresh(t.Context())
	cache.Viewed("viewed")
	c.SetPod("bare", clustertest.On("viewed"))
	c.SetPod("loose", clustertest.On("other"))
	changed := cache.Changes().Changed()

	cache.recheckViewed(t.Context())
	if got := cache.ByNode(); !got["viewed"].NeedsOnlyConsent || got["other"].Verdict != plan.Ready {
		t.Errorf("the cache has %+v", got)
	}
	select {
	case <-changed:
	default:
		t.Error("the pages are not told")
	}
	if again := cache.changedSinceChecked([]string{"viewed", "missing"}); len(again) > 0 {
		t.Errorf("%v would be planned again without a change", again)
	}
}

func TestAnOlderResultNeverReplacesANewerOne(t *testing.T) {
	c := clustertest.New("a")
	cache, node, start := NewCache(c.Model), c.Node("a"), time.Now()
	all := func(verdict plan.Verdict, after time.Duration) {
		cache.replaceAll(map[string]Drainability{"a": {Verdict: verdict}}, map[string]check{"a": {node, start.Add(after)}}, start.Add(after))
	}
	one := func(verdict plan.Verdict, after time.Duration) {
		cache.replaceOne(Drainability{Verdict: verdict}, check{node, start.Add(after)})
	}
	for i, step := range []struct {
		publish       func(plan.Verdict, time.Duration)
		readAfter     time.Duration
		verdict, want plan.Verdict
	}{{all, 0, plan.Ready, plan.Ready}, {one, 2, plan.Blocked, plan.Blocked}, {all, 1, plan.Ready, plan.Blocked}, {all, 4, plan.Waits, plan.Waits}, {one, 3, plan.Blocked, plan.Waits}} {
		step.publish(step.verdict, step.readAfter)
		if got := cache.ByNode()["a"].Verdict; got != step.want {
			t.Errorf("after step %d the verdict is %s", i, got)
		}
	}
}

func TestViewedNodesAreBoundedAndForgotten(t *testing.T) {
	now := time.Now()
	viewed := viewedNodes{last: map[string]time.Time{}}
	for i := range maxViewed + 1 {
		viewed.last[fmt.Sprint(i)] = now.Add(-time.Duration(i) * time.Millisecond)
	}
	if names := viewed.latest(now); len(names) != maxViewed || slices.Contains(names, fmt.Sprint(maxViewed)) {
		t.Errorf("it keeps %v", names)
	}
	if names := viewed.latest(now.Add(viewedFor + time.Second)); len(names) > 0 {
		t.Errorf("it still keeps %v", names)
	}
}
