package readiness_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func accepting(code, reason string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) { d.Annotations = map[string]string{cluster.AcceptPrefix + code: reason} }
}

func TestATeamAcceptsOneFindingWithAReasonAndNeverABlocker(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*fixture)
		want    string
	}{
		"with a reason": {func(f *fixture) { f.deploy(web(), "a1", accepting("lastReadyReplica", "It is\na cache")) }, "It is a cache"},
		"without one":   {func(f *fixture) { f.deploy(web(), "a1", accepting("lastReadyReplica", " ")) }, ""},
		"another code":  {func(f *fixture) { f.deploy(web(), "a1", accepting("emptyDir", "scratch")) }, ""},
		"a bare pod": {func(f *fixture) {
			clustertest.PutPod(f.Model, web().Annotated(cluster.AcceptPrefix+"unmanaged", "a shell").Pod(), "a1")
		}, "a shell"},
		"a blocker": {func(f *fixture) {
			f.deploy(web(), "a1 b1", accepting("budgetBlocks", "we know"))
			f.budget("web", 2, 2, 2)
		}, ""},
	} {
		f := newFixture()
		c.arrange(f)
		rows := f.check().Rows
		counted := readiness.Group{Rows: rows}.Count(rows[0].Severity)
		if got := rows[0].Acceptance(); got != c.want || (counted == 0) != (c.want != "") {
			t.Errorf("%s: it is accepted for %q, and %d count", name, got, counted)
		}
	}
}

func TestAcceptingAFindingGivesNoConsent(t *testing.T) {
	f := newFixture()
	f.deploy(web().With(lab.EmptyDir).Annotated(cluster.AcceptPrefix+"emptyDir", "scratch"), "a1 b1", accepting("emptyDir", "scratch"))
	defaults, _ := rules.Options{}.Check()
	if planned := plan.NewPlanner(f.Model).Check(f.Node("a1"), defaults); planned.Verdict != plan.Blocked || f.check().Rows[0].Acceptance() != "scratch" {
		t.Errorf("the plan is %s, and the report %s", planned.Verdict, summary(f.last))
	}
}

func TestASnippetRemovesEveryProtectionAndKnowsOnDelete(t *testing.T) {
	f := newFixture()
	app := web().Annotated(cluster.KarpenterDoNotDisrupt, "true").Annotated(cluster.AutoscalerSafeToEvict, "false")
	set := app.StatefulSet(2)
	set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
	f.runSet(set, app, "a1 b1")
	fix := f.check().Rows[0].Fix
	if strings.Count(fix.Snippet, ": null") != 2 || !strings.Contains(fix.Advice, "only once you delete it") {
		t.Errorf("the fix is %+v", fix)
	}
}

func TestTheSheetKeepsTheWarnings(t *testing.T) {
	report := readiness.Report{Warnings: []string{"Nodeyard may not list budgets."}}
	if sheet := string(report.Sheet()); !strings.Contains(sheet, ",warning,") || !strings.Contains(sheet, report.Warnings[0]) {
		t.Errorf("the sheet is %s", sheet)
	}
}
