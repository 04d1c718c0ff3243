package cluster_test

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
	"github.com/nodeyard/nodeyard/services/lab"
)

func TestAFloodOfEventsDisplacesOnlyItsOwn(t *testing.T) {
	c := clustertest.New("quiet", "noisy")
	evicted := lab.Report{Reason: "EvictedByVPA"}
	c.Put(lab.Report{Reason: "Rebooted"}.OfNode("quiet"))
	c.Put(evicted.OfPod("shop", "web", "web"))
	for i := range 5000 {
		name := fmt.Sprint("made-up-", i)
		c.Put(lab.Report{Reason: "Flood"}.OfNode("noisy"))
		c.Put(lab.Report{Reason: "Flood"}.OfNode(name))
		c.Put(evicted.OfPod("bank", name, types.UID(name)))
	}
	for node, want := range map[string]int{"quiet": 1, "noisy": 100} {
		if events, err := c.NodeEvents(node); err != nil || len(events) != want {
			t.Errorf("%s has %d Events, want %d: %v", node, len(events), want, err)
		}
	}
	if _, found := c.LatestPodEvent("shop", "web", neighbours.RemovesPod); !found {
		t.Error("another tenant's flood has displaced a pod's Event")
	}
	if _, found := c.LatestPodEvent("bank", "web", neighbours.RemovesPod); found {
		t.Error("one namespace has another's Event")
	}
}

func TestEventsStayWithinTwentyMiB(t *testing.T) {
	heapInUse := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const nodes = 400
	c := clustertest.New(lo.Times(nodes, strconv.Itoa)...)
	long := lab.Report{Reason: "EvictedByVPA", Message: strings.Repeat("x", 1500)}
	before := heapInUse()
	for i := range 100 * nodes {
		c.Put(long.OfNode(strconv.Itoa(i % nodes)))
		c.Put(long.OfPod(strconv.Itoa(i%nodes), "web", "web"))
	}
	if grown := heapInUse() - before; grown > 20<<20 {
		t.Errorf("they take %d MiB", grown>>20)
	}
	if events, _ := c.NodeEvents(strconv.Itoa(nodes - 1)); len(events) == 0 {
		t.Error("the latest Event is gone")
	}
}
