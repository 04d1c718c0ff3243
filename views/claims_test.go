package views

import (
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
	"github.com/a-h/templ"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/query"
)

// expectText renders a component, and checks that what the selector matches has all the words.
func expectText(t *testing.T, component templ.Component, selector string, words ...string) {
	t.Helper()
	var html strings.Builder
	if err := component.Render(WithFrame(t.Context(), Frame{}), &html); err != nil {
		t.Fatal(err)
	}
	document, err := goquery.NewDocumentFromReader(strings.NewReader(html.String()))
	if err != nil {
		t.Fatal(err)
	}
	text := strings.Join(strings.Fields(document.Find(selector).Text()), " ")
	for _, want := range words {
		if !strings.Contains(text, want) {
			t.Errorf("%s says %q, not %q, in %s", selector, text, want, html.String())
		}
	}
}

var failedAJob = &drain.Summary{State: drain.Succeeded, Harmed: true, Headline: "Drained. 1 Job failed."}

func TestAMaintenanceIsGreenOnlyIfItLeftNothingAmiss(t *testing.T) {
	done, skipped := []maintenance.Node{{Name: "a", State: maintenance.Done}}, []maintenance.Node{{Name: "a", State: maintenance.Skipped}}
	for _, c := range []struct {
		ended      maintenance.Maintenance
		tone, text string
	}{
		{maintenance.Maintenance{Nodes: done}, "good", "Succeeded"},
		{maintenance.Maintenance{Nodes: skipped}, "warn", "Ended, with no node done"},
		{maintenance.Maintenance{Nodes: done, StillOut: []string{"a"}}, "warn", "Ended, with 1 node still out"},
		{maintenance.Maintenance{Nodes: done, StillOut: []string{"a"}, HarmedOn: []string{"a"}}, "warn", "Ended, with workloads harmed"},
	} {
		c.ended.State = maintenance.Succeeded
		expectText(t, Maintenance(MaintenancePage{MaintenanceReport: query.MaintenanceReport{Maintenance: &c.ended}}), "#maintenance-status."+c.tone, c.text)
	}
}

func TestAMaintenancesNodeShowsWhatItsDrainHarmedOrWaitsFor(t *testing.T) {
	running := &maintenance.Maintenance{State: maintenance.Running, Nodes: []maintenance.Node{{Name: "a", State: maintenance.Waiting}}}
	report := query.MaintenanceReport{Maintenance: running, Drains: map[string]*drain.Summary{"a": failedAJob}}
	expectText(t, Maintenance(MaintenancePage{MaintenanceReport: report}), "#turn-a .warn", failedAJob.Headline)
	report.Drains["a"] = &drain.Summary{State: drain.Running, Message: "Waiting since noon for 1 protected pod: ml/train."}
	expectText(t, Maintenance(MaintenancePage{MaintenanceReport: report}), "#turn-a", "for 1 protected pod: ml/train.")
}

func TestWhatAHostsPageSaysOfItsDown(t *testing.T) {
	c := clustertest.New("deleted", "successor")
	host := &hosts.Host{Down: true, Transition: hosts.Transition{State: hosts.TransitionSucceeded, NodeUID: c.Node("deleted").UID}}
	notices := func(node string, d *drain.Summary) templ.Component {
		return hostNotices(HostPage{HostReport: query.HostReport{View: hosts.View{Host: host, Node: c.Node(node)}, Drain: d}})
	}
	expectText(t, notices("", nil), "#move.good", "Going down: succeeded")
	expectText(t, notices("", failedAJob), "#move.warn", failedAJob.Headline)
	expectText(t, notices("deleted", nil), "#node-remains", "not gone yet")
	expectText(t, notices("successor", nil), "#registered-again", "registered again")
}

// A person may have cordoned the node, which the status doesn't tell.
func TestAdviceSpeaksOnlyOfAutomaticCordons(t *testing.T) {
	for _, status := range []autocordon.CordonStatus{autocordon.AtLimit, autocordon.LastNode} {
		expectText(t, adviceNotices([]autocordon.Advice{{Node: "a", Status: status}}), "#advice", "It gets no automatic cordon")
	}
}

func TestVolumesThatCannotBeListedAreNotCountedAsNone(t *testing.T) {
	detail := &query.NodeDetail{Row: query.Row{Node: clustertest.New("a").Node("a")}, AttachedUnknown: true}
	page := NodePage{NodeReport: &query.NodeReport{NodeDetail: detail, Heartbeat: &nodes.Heartbeat{}}}
	expectText(t, deadNode(page), "#dead-node", "Attached volumes are unknown")
}

func TestLosingNoNodeIsNoGreenAnswer(t *testing.T) {
	expectText(t, lossCard(query.CapacityQuery{Lose: "zone=typo"}, &plan.Loss{}), "#loss .warn", "No node matches")
}

func TestAPlanIsGreenOnlyIfEveryPodMoves(t *testing.T) {
	for _, c := range []struct {
		options             rules.Options
		bare                bool
		tone, verdict, line string
	}{
		{rules.Options{}, false, "good", "Can drain", "1 pod to move."},
		{rules.Options{}, true, "warn", "Needs consent", "1 pod to move"},
		{rules.Options{Force: true}, true, "warn", "Can drain, but work is lost", "1 pod to move, 1 not made again."},
		{rules.Options{PodSelector: "app=none"}, false, "warn", "Can drain, but pods stay", "0 pods to move."},
	} {
		fake := clustertest.New("a", "b")
		fake.Run("web", "a")
		if c.bare {
			fake.SetPod("bare", clustertest.On("a"))
		}
		p, err := plan.Make(fake.Model, []string{"a"}, c.options)
		if err != nil {
			t.Fatal(err)
		}
		expectText(t, verdict(p), "#verdict."+c.tone, c.verdict)
		if line := stepLine(p); !strings.HasPrefix(line, c.line) {
			t.Errorf("with %s the step says %q, not %q", c.options, line, c.line)
		}
	}
}

func TestAPodOfANodeThatIsNotReadyIsNotGreen(t *testing.T) {
	c := clustertest.New("a")
	c.Run("web", "a")
	w := &query.Workload{Pods: c.Node("a").Pods}
	expectText(t, workload(w), ".good", "Running")
	w.DownNodes = sets.New("a")
	expectText(t, workload(w), ".warn", "Running")
}

func TestWhatWorkloadsSaysOfADrain(t *testing.T) {
	gone := func(cause drain.Cause, replacementOn string) drain.Pod {
		return drain.Pod{State: drain.Gone, Evicted: true, Result: drain.Result{Cause: cause, Message: "So it is."}, Replacement: &drain.Replacement{Node: replacementOn}}
	}
	removedByAnother := gone("ready", "b")
	removedByAnother.Evicted = false
	running, following, over := drain.Drain{State: drain.Running}, drain.Drain{State: drain.Succeeded, Following: true}, drain.Drain{State: drain.Succeeded}
	for _, c := range []struct {
		drain      drain.Drain
		pod        drain.Pod
		tone, says string
	}{
		{running, drain.Pod{State: drain.Pending}, "busy", "has yet to remove web-0"},
		{running, drain.Pod{State: drain.Blocked}, "warn", "can't remove web-0 now"},
		{running, drain.Pod{State: drain.Terminating}, "muted", "found web-0 terminating"},
		{over, gone("ready", "b"), "good", "A drain moved it off a"},
		{over, gone("ready", "a"), "good", "Back on its node"},
		{over, removedByAnother, "good", "which did not evict it"},
		{following, gone("starting", "b"), "muted", "Not Ready yet"},
		{following, gone("unschedulable", ""), "warn", "Pending"},
		{over, gone("unschedulable", ""), "muted", "When last seen: So it is."},
	} {
		c.pod.Namespace, c.pod.Name, c.pod.Workload, c.pod.Owner = "shop", "web-0", "Deployment/web", &cluster.Owner{}
		c.drain.Node, c.drain.Pods = "a", []drain.Pod{c.pod}
		w := &query.Workload{Namespace: "shop", Name: "Deployment/web", Drains: []*drain.Summary{c.drain.Summary()}}
		expectText(t, workload(w), "footer:has(."+c.tone+".mark)", c.says)
	}
}
