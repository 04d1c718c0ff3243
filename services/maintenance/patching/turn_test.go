package patching

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

var (
	night     = time.Date(2027, 1, 4, 22, 0, 0, 0, time.UTC)
	msgWhy    = phrase.Fixed("test.why", "Why.")
	msgFailed = phrase.Fixed("test.failed", "It failed.")
)

func taken(name string, phase maintenance.Phase) maintenance.Node {
	return maintenance.Node{Name: name, Phase: phase, Taken: night, Since: night.Add(time.Minute), Message: msgWhy}
}

func TestOnlyWorkThatWentAsAskedCountsAsPatched(t *testing.T) {
	type node = maintenance.Node
	failedIn := func(step maintenance.TurnStep) []maintenance.PastFailure {
		return []maintenance.PastFailure{{Step: step, Message: msgFailed}}
	}
	for name, c := range map[string]struct {
		phase maintenance.Phase
		edit  func(*maintenance.Maintenance, *node)
		want  string
	}{
		"done":         {maintenance.Done, func(*maintenance.Maintenance, *node) {}, "patched "},
		"with no work": {maintenance.Done, func(m *maintenance.Maintenance, _ *node) { m.AfterDrain = maintenance.None }, "drained "},
		"replaced":     {maintenance.Done, func(_ *maintenance.Maintenance, n *node) { n.Deletion = &maintenance.Deletion{Replacement: "b"} }, "replaced "},
		"vanished":     {maintenance.Deleted, func(_ *maintenance.Maintenance, n *node) { n.Deletion = &maintenance.Deletion{InTurn: true} }, "deleted Why."},
		"passed over":  {maintenance.Skipped, func(_ *maintenance.Maintenance, n *node) { n.Taken, n.PassedOver = time.Time{}, true }, "passedOver Why."},
		"skipped when its plan had failed": {
			maintenance.Skipped, func(_ *maintenance.Maintenance, n *node) { n.Failures = failedIn(maintenance.StepPlan) }, "passedOver It failed. Why.",
		},
		"done past a failed script": {
			maintenance.Done, func(_ *maintenance.Maintenance, n *node) { n.Failures = failedIn(maintenance.StepWork) }, "failed It failed.",
		},
		"stopped midway": {maintenance.Skipped, func(_ *maintenance.Maintenance, n *node) { n.Work.Stage = maintenance.WebhookCalled }, "failed Why."},
		"under way":      {maintenance.Waiting, func(*maintenance.Maintenance, *node) {}, " "},
		"not needed":     {maintenance.Complied, func(_ *maintenance.Maintenance, n *node) { n.Taken = time.Time{} }, " "},
		"cancelled before its turn": {
			maintenance.Skipped, func(m *maintenance.Maintenance, n *node) { m.State, n.Taken = maintenance.Cancelled, time.Time{} }, " ",
		},
	} {
		m := &maintenance.Maintenance{State: maintenance.Succeeded, AfterDrain: maintenance.Webhook, Nodes: []node{taken("a", c.phase)}}
		c.edit(m, &m.Nodes[0])
		if outcome, why := outcomeOf(m, &m.Nodes[0]); string(outcome)+" "+why.String() != c.want {
			t.Errorf("%s: %s %s, want %s", name, outcome, why, c.want)
		}
	}
}

func TestEachEvictionAndEachSecondOfAnOutageIsCountedOnce(t *testing.T) {
	first, second := taken("a", maintenance.Done), taken("b", maintenance.Done)
	first.Drains, second.Drains = []string{"given back", "first"}, []string{"second", "expired"}
	web, db := drain.MovedPod{Workload: "shop/Deployment/web", Team: "sales", Evicted: true}, drain.MovedPod{Workload: "bank/StatefulSet/db", Team: "data", Evicted: true}
	drains := map[string]*drain.Summary{
		"given back": {Moved: []drain.MovedPod{web}},
		"first":      {Moved: []drain.MovedPod{web, db, {Workload: "shop/Job/ended-by-itself", Team: "sales"}}},
		"second":     {Moved: []drain.MovedPod{web, db}},
	}
	outage := maintenance.Outage{Nodes: []string{"a", "b"}, Past: 20 * time.Second, Since: night.Add(time.Hour - 500*time.Millisecond)}
	outage.Namespace, outage.Team = "bank", "data"
	m := &maintenance.Maintenance{State: maintenance.Succeeded, Ended: night.Add(time.Hour), Nodes: []maintenance.Node{first, second}}
	m.Outages.List = []maintenance.Outage{outage}

	turns := turnsOf(m, drains, cluster.NewModel())
	if costs := CostsByTeam(turns); fmt.Sprint(costs) != "[{data 2 20.5s} {sales 3 0s}]" || costs[0].OutageSeconds() != 21 {
		t.Errorf("it has cost %v", costs)
	}
	ofShop := lo.Map(turns, func(turn Turn, _ int) Turn {
		return turn.Narrow(func(namespace string) bool { return namespace == "shop" })
	})
	if costs := CostsByTeam(ofShop); fmt.Sprint(costs) != "[{sales 3 0s}]" {
		t.Errorf("a tenant is told %v", costs)
	}
}

func TestTurnsOutlastTheirMaintenanceAndAreFoundByTime(t *testing.T) {
	scope, model := storetest.Scope(t), cluster.NewModel()
	maintenances, err := maintenance.New(t.Context(), maintenance.Config{Clock: clock.RealClock{}}, maintenance.Deps{Store: scope, Model: model})
	if err != nil {
		t.Fatal(err)
	}
	s, err := New(t.Context(), scope, model, maintenances)
	if err != nil {
		t.Fatal(err)
	}
	for _, month := range []int{-30, -12, -1, -1, 0} {
		if _, err := scope.Commit(t.Context(), s.Put(Turn{At: night.AddDate(0, month, 0), Node: fmt.Sprint(month), Maintenance: "gone"})); err != nil {
			t.Fatal(err)
		}
	}
	want := func(since, until time.Time, want string) {
		t.Helper()
		turns, err := s.Between(t.Context(), since, until)
		if got := fmt.Sprint(lo.Map(turns, func(turn Turn, _ int) string { return turn.Node })); err != nil || got != want {
			t.Errorf("from %s to %s it has %s, want %s: %v", since, until, got, want, err)
		}
	}
	want(time.Time{}, time.Time{}, "[0 -1 -12 -30]")
	want(night.AddDate(-1, 0, 0), night, "[-1 -12]")
	if err := (history{s}).RemoveBefore(t.Context(), night.Add(-Keep)); err != nil {
		t.Fatal(err)
	}
	want(time.Time{}, time.Time{}, "[0 -1 -12]")
}
