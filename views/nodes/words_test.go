package nodes

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/services/timeline"
	"github.com/nodeyard/nodeyard/views/viewtest"
)

func TestVolumesThatCannotBeListedAreNotCountedAsNone(t *testing.T) {
	detail := &query.NodeDetail{Row: query.Row{Node: clustertest.New("a").Node("a")}, AttachedUnknown: true}
	page := NodePage{NodeReport: &query.NodeReport{NodeDetail: detail, Heartbeat: &nodes.Heartbeat{}}}
	viewtest.ExpectText(t, deadNode(page), "#dead-node", "Attached volumes are unknown")
}

func TestTheListShowsEveryHold(t *testing.T) {
	c := clustertest.New()
	c.SetNode("a", clustertest.Holds(
		cluster.Hold{Kind: cluster.ByPerson, By: "ana", Reason: "new disk"},
		cluster.Hold{Kind: cluster.ByMaintenance, By: "omar", Reason: "patch"},
	))
	row := query.Row{Node: c.Node("a")}
	viewtest.ExpectText(t, nodeTable(NodeList{Summary: &query.NodeSummary{}, Rows: []query.Row{row}}), "#node-a [data-label=Status]", "by ana: new disk", "by omar (maintenance): patch")
}

func TestAPodShowsItsAgeAndWhyItRestarted(t *testing.T) {
	c := clustertest.New("a")
	c.SetPod("web-0", clustertest.On("a"), func(pod *corev1.Pod) {
		pod.CreationTimestamp.Time = time.Now().Add(-50 * time.Hour)
		ended := &corev1.ContainerStateTerminated{Reason: "OOMKilled"}
		ended.FinishedAt.Time = time.Now().Add(-5 * time.Minute)
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", RestartCount: 7, LastTerminationState: corev1.ContainerState{Terminated: ended}}}
	})
	page := NodePage{NodeReport: &query.NodeReport{NodeDetail: &query.NodeDetail{Row: query.Row{Node: c.Node("a")}, Readings: &usage.Readings{}}}, Page: 1}
	viewtest.ExpectText(t, nodePods(page), "[data-label=Status]", "Running", "2d old", "7 restarts, the last 5m ago (OOMKilled)")
	viewtest.ExpectText(t, nodeHealth(page), "#health", "1 ready", "7 restarts")
}

func TestAChartHasRoundTicksAndAValueForEachColumn(t *testing.T) {
	from := time.Date(2027, 1, 4, 3, 0, 0, 0, time.UTC)
	point := func(after time.Duration, used, allocatable int64) usage.Point {
		return usage.Point{Time: from.Add(after), Usage: &used, Allocatable: &allocatable}
	}
	charts := chartsOf(usage.History{
		From: from, To: from.Add(time.Hour), Step: time.Minute,
		CPU:    []usage.Point{point(90*time.Second, 900, 7800), point(110*time.Second, 100, 7800), point(time.Hour, 250, 7800)},
		Memory: []usage.Point{point(0, 1<<30, 31<<30)},
	})
	if got := charts[0].ticks(); !slices.Equal(got, []int64{8000, 6000, 4000, 2000, 0}) {
		t.Errorf("the ticks of CPU are %v", got)
	}
	if got := charts[1].ticks(); !slices.Equal(got, []int64{32 << 30, 24 << 30, 16 << 30, 8 << 30, 0}) {
		t.Errorf("the ticks of memory are %v", got)
	}
	if got := charts[0].times(); !slices.Equal(got, []string{"03:00", "03:15", "03:30", "03:45", "04:00"}) {
		t.Errorf("the times are %v", got)
	}
	texts := charts[0].readouts([]timeline.Mark{{Time: from.Add(630 * time.Second), Kind: timeline.Rebooted}})
	if texts[0] != "" || !strings.HasPrefix(texts[1], "03:01: used 900m, allocatable ") || texts[10] != "03:10 · Rebooted" || !strings.HasPrefix(texts[59], "04:00: used 250m") {
		t.Errorf("the columns read %q", texts)
	}
}
