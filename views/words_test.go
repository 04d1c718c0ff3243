package views

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/services/timeline"
)

func TestRedIsForWhatNoTickCanLift(t *testing.T) {
	c := clustertest.New("a")
	c.SetPod("bare", clustertest.On("a"))
	c.Run("web", "a")
	p, err := plan.Make(c.Model, []string{"a"}, rules.Options{})
	if err != nil {
		t.Fatal(err)
	}
	expectText(t, verdict(p), "#verdict.bad", "Blocked")
	expectText(t, planDetails(p), ".mark.warn", "Needs consent")
	expectText(t, planDetails(p), ".small.warn", "No controller owns it")
}

func TestNoFieldNameStandsInAPagesWords(t *testing.T) {
	options := rules.Options{
		Force: true, MaxParallel: 2, TimeoutSeconds: new(int64(90)), IgnoreDaemonSets: new(false), ProtectedPods: rules.EvictProtected, ReplaceFirst: true,
	}
	got := strings.Join(options.InWords(), "; ")
	want := "Remove pods that nothing will start again; Jobs and other protected pods: evict them with the rest; DaemonSet pods: refuse to drain if there are any; " +
		"Replace single replicas first; Drain timeout: 90 s; Pods at a time: 2"
	if got != want {
		t.Errorf("the options read %q", got)
	}
	m := &maintenance.Maintenance{Limit: 2, AfterDrain: maintenance.RunAction, Action: "reboot"}
	if got := (MaintenancePage{MaintenanceReport: query.MaintenanceReport{Maintenance: m}}).settings(); got != "2 nodes out at a time · runs the action reboot" {
		t.Errorf("the settings read %q", got)
	}
	_, err := rules.Options{MaxParallel: -1}.Check()
	expectText(t, problem(err.Error()), ".notice", "“Pods at a time” must be")
}

func TestAStateIsNotSaidTwice(t *testing.T) {
	for message, want := range map[string]string{"Cancelled by ana. Two are left.": "by ana. Two are left.", "It was ended.": "It was ended."} {
		if got := afterState("Cancelled", message); got != want {
			t.Errorf("%q becomes %q", message, got)
		}
	}
}

func TestTheAdviceToCordonEndsWithTheCordon(t *testing.T) {
	for _, status := range []autocordon.CordonStatus{autocordon.Advised, autocordon.Pending, autocordon.AtLimit} {
		expectText(t, adviceNotices([]autocordon.Advice{{Node: "a", Reason: "Its disk fails", Status: status, NodeCordoned: true}}), "#advice", "Its disk fails. It is cordoned.")
	}
}

func TestTheListShowsEveryHold(t *testing.T) {
	c := clustertest.New()
	c.SetNode("a", clustertest.Holds(
		cluster.Hold{Kind: cluster.ByPerson, By: "ana", Reason: "new disk"},
		cluster.Hold{Kind: cluster.ByMaintenance, By: "omar", Reason: "patch"},
	))
	row := query.Row{Node: c.Node("a")}
	expectText(t, nodeTable(NodeList{Summary: &query.NodeSummary{}, Rows: []query.Row{row}}), "#node-a [data-label=Status]", "by ana: new disk", "by omar (maintenance): patch")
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
	expectText(t, nodePods(page), "[data-label=Status]", "Running", "2d old", "7 restarts, the last 5m ago (OOMKilled)")
	expectText(t, nodeHealth(page), "#health", "1 ready", "7 restarts")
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
