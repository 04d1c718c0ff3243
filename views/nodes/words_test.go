package nodes

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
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
	viewtest.ExpectText(t, historyChart(charts[0], nil), ".axis.time", "03:0003:1503:3003:4504:00")
	readouts := charts[0].readouts([]timeline.Mark{{Time: from.Add(630 * time.Second), Kind: timeline.Rebooted}})
	texts := lo.Map(readouts, func(r readout, _ int) string { return r.Time.Format("15:04: ") + r.Text })
	if readouts[0].Text != "" || !strings.HasPrefix(texts[1], "03:01: used 900m, allocatable ") || texts[10] != "03:10: Rebooted" || !strings.HasPrefix(texts[59], "04:00: used 250m") {
		t.Errorf("the columns read %q", texts)
	}
}

func reporting(condition corev1.NodeConditionType, status corev1.ConditionStatus) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: condition, Status: status, Message: "task docker blocked"})
	}
}

func TestABadConditionIsNeverShownUnderAGreenReady(t *testing.T) {
	for want, report := range map[string]func(*corev1.Node){
		"KernelDeadlock":  reporting("KernelDeadlock", corev1.ConditionTrue),
		"Not KernelReady": reporting("KernelReady", corev1.ConditionFalse),
		"Disk pressure":   reporting(corev1.NodeDiskPressure, corev1.ConditionTrue),
		"Ready":           reporting("SysctlChanged", corev1.ConditionTrue),
	} {
		c := clustertest.New()
		c.SetNode("a", report)
		viewtest.ExpectText(t, nodeMarks(query.Row{Node: c.Node("a")}), ".mark:only-child", want)
	}
}

func TestAnOutageTakesOneLineOfTheHomePage(t *testing.T) {
	c := clustertest.New("a", "b", "c", "d")
	var attention query.Attention
	for _, node := range c.Nodes() {
		attention.Unhealthy = append(attention.Unhealthy, node.NodeState)
	}
	attention.Overdue = []policy.DueNode{{Name: "a", Since: time.Now().Add(-9 * 24 * time.Hour)}}
	want := []attentionLine{
		{"bad", "Unhealthy", "/?status=unhealthy", "4 nodes", "a, b, c, d"},
		{"warn", "Overdue", "/patching", "1 node", "Due for a reboot or a patch for up to 9d: a."},
	}
	if got := attentionLines(attention); !slices.Equal(got, want) {
		t.Errorf("the lines are %q", got)
	}
}
