package maintenances

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/window"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/ui"
	"github.com/nodeyard/nodeyard/views/viewtest"
)

func TestAMaintenanceIsGreenOnlyIfItLeftNothingAmiss(t *testing.T) {
	done, skipped := []maintenance.Node{{Name: "a", Phase: maintenance.Done}}, []maintenance.Node{{Name: "a", Phase: maintenance.Skipped}}
	failed := []maintenance.Node{{Name: "a", Phase: maintenance.Done, Failures: []maintenance.PastFailure{{Step: maintenance.StepWork}}}}
	for _, c := range []struct {
		ended      maintenance.Maintenance
		tone, text string
	}{
		{maintenance.Maintenance{Nodes: done}, "good", "Succeeded"},
		{maintenance.Maintenance{Nodes: skipped}, "warn", "Ended, with problems Left out: a."},
		{maintenance.Maintenance{Nodes: done, StillOut: []string{"a"}}, "warn", "Ended, with problems"},
		{maintenance.Maintenance{Nodes: done, Left: maintenance.Left{Cordoned: []string{"a"}}}, "warn", "Still cordoned: a."},
		{maintenance.Maintenance{Nodes: failed}, "bad", "Ended, with failures The work failed on a."},
		{maintenance.Maintenance{Nodes: done, StillOut: []string{"a"}, HarmedOn: []string{"a"}}, "warn", "Ended, with workloads harmed"},
	} {
		c.ended.State = maintenance.Succeeded
		viewtest.ExpectText(t, Maintenance(MaintenancePage{MaintenanceReport: query.MaintenanceReport{Maintenance: &c.ended}}), "#maintenance-status."+c.tone, c.text)
	}
}

func TestAMaintenancesNodeShowsWhatItsDrainHarmedOrWaitsFor(t *testing.T) {
	running := &maintenance.Maintenance{State: maintenance.Running, Nodes: []maintenance.Node{{Name: "a", Phase: maintenance.Waiting}}}
	report := query.MaintenanceReport{Maintenance: running, Drains: map[string]*drain.Summary{"a": viewtest.FailedAJob}}
	viewtest.ExpectText(t, Maintenance(MaintenancePage{MaintenanceReport: report}), "#turn-a .warn", viewtest.FailedAJob.Headline.String())
	report.Drains["a"] = &drain.Summary{State: drain.Running, Message: phrase.StoredText("Waiting since noon for 1 protected pod: ml/train.")}
	viewtest.ExpectText(t, Maintenance(MaintenancePage{MaintenanceReport: report}), "#turn-a", "for 1 protected pod: ml/train.")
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
	viewtest.ExpectText(t, settings(MaintenancePage{MaintenanceReport: query.MaintenanceReport{Maintenance: m}}), "dd", "runs the action reboot", "2 nodes")
	_, err := rules.Options{MaxParallel: -1}.Check()
	viewtest.ExpectText(t, ui.ProblemNotice(err.Error()), ".notice", "“Pods at a time” must be")
}

func TestTheBoardOfAThousandNodesOpensWhereAPersonIsNeeded(t *testing.T) {
	m := &maintenance.Maintenance{State: maintenance.Paused, Reason: "January's kernel"}
	for i := range 1000 {
		m.Nodes = append(m.Nodes, maintenance.Node{Name: fmt.Sprint("n", i), Phase: lo.Ternary(i < 620, maintenance.Done, maintenance.Queued)})
	}
	m.Nodes[620] = maintenance.Node{Name: "n620", Phase: maintenance.Waiting, Failure: &maintenance.Failure{}, Message: phrase.StoredText("The script has failed.")}
	page := Maintenance(MaintenancePage{MaintenanceReport: query.MaintenanceReport{Maintenance: m}})
	viewtest.ExpectText(t, page, "h1", "January's kernel")
	viewtest.ExpectText(t, page, "#maintenance-present", "n620", "The script has failed.")
	viewtest.ExpectText(t, page, "#board footer", "601–650 of 1000")
	viewtest.ExpectText(t, page, "#turn-n620 .stages li:has(.bad)", "Work", "failed")
}

func TestThePictureHasEachTurnInsideItsWindow(t *testing.T) {
	monday := time.Date(2027, 1, 4, 22, 0, 0, 0, time.UTC)
	preview := &maintenance.Preview{
		Maintenance: &maintenance.Maintenance{Window: window.Window{Start: "22:00", End: "02:00", TimeZone: "UTC"}},
		Forecast:    maintenance.Forecast{Starts: map[string]time.Time{}, Finishes: map[string]time.Time{}},
	}
	c := clustertest.New("a", "b", "c")
	for i, name := range []string{"a", "b", "c"} {
		start := monday.Add([]time.Duration{0, 2 * time.Hour, 24 * time.Hour}[i])
		preview.Steps = append(preview.Steps, &plan.Plan{Nodes: []*cluster.Node{c.Node(name)}})
		preview.Forecast.Starts[name], preview.Forecast.Finishes[name] = start, start.Add(time.Hour)
	}
	nights, _ := nightsOf(preview)
	var got []string
	for _, n := range nights {
		for _, turn := range n.Turns {
			got = append(got, fmt.Sprint(n.To.Format("Mon 15:04 "), turn.Node, " ", n.x(turn), " ", n.width(turn)))
		}
	}
	if want := []string{"Tue 02:00 a 0.0% 25.0%", "Tue 02:00 b 50.0% 25.0%", "Wed 02:00 c 0.0% 25.0%"}; !slices.Equal(got, want) {
		t.Errorf("the turns are drawn as %q", got)
	}
}
