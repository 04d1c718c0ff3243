package maintenances

import (
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance"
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
	if got := (MaintenancePage{MaintenanceReport: query.MaintenanceReport{Maintenance: m}}).settings(); got != "2 nodes out at a time · runs the action reboot" {
		t.Errorf("the settings read %q", got)
	}
	_, err := rules.Options{MaxParallel: -1}.Check()
	viewtest.ExpectText(t, ui.ProblemNotice(err.Error()), ".notice", "“Pods at a time” must be")
}
