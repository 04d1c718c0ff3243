package plan_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// trial is one plan, and what happened when it was carried out.
type trial struct {
	*generator
	plan   *plan.Plan
	before sets.Set[types.UID]
	ids    []string
	// refused is set if an eviction was refused, and stuck if the drains ended only once the budgets were deleted.
	refused, stuck bool
	// awaitsRecovery is set if each budget that held them would open once the pods that were unready before are Ready.
	awaitsRecovery bool
	wrong          map[string]int
}

// carryOut drains the plan's nodes together, with the product's own service.
func (g *generator) carryOut(p *plan.Plan) *trial {
	t := &trial{generator: g, plan: p, before: sets.New[types.UID](), wrong: map[string]int{}}
	for _, pod := range g.podsMatching(nil) {
		t.before.Insert(pod.UID)
	}
	// A plan takes its nodes out at once, so no pod may land on one whose drain starts a moment later.
	for _, node := range p.Nodes {
		g.cordon(node.Name)
	}
	// The trial is also of the plans that are blocked.
	options := p.Policy.Options
	options.Force, options.AllowUnreplaced = true, true
	for _, node := range p.Nodes {
		request := drain.Request{Node: node.Name, TypedName: node.Name, Options: options}
		d, err := g.drains.Start(g.T.Context(), access.Caller{Name: "ana", Role: access.Admin, SignedIn: true}, request)
		labtest.Must(g.T, err)
		t.ids = append(t.ids, d.ID)
	}
	g.awaitRest("the drains have ended or are stuck", func() bool { return t.ended() || t.heldByBudgets() })
	if t.stuck = !t.ended(); t.stuck {
		t.awaitsRecovery = !slices.ContainsFunc(t.workloads, t.staysHeldAfterRecovery)
		// The fits are about a drain that goes through.
		for _, w := range g.workloads {
			if w.budget != nil {
				g.DeleteBudget(w.Name)
			}
		}
		g.awaitRest("the drains have ended", t.ended)
	}
	t.noteRefusals()
	return t
}

func (t *trial) ended() bool {
	return !slices.ContainsFunc(t.ids, func(id string) bool {
		summary := t.drains.RecentSummary(id)
		return summary == nil || summary.State == drain.Running
	}) && !slices.ContainsFunc(t.plan.Nodes, func(node *cluster.Node) bool { return len(t.podsOn(node.Name)) > 0 })
}

func (t *trial) drainedPods() (pods []drain.Pod) {
	for _, id := range t.ids {
		d, err := t.drains.Get(t.T.Context(), id)
		labtest.Must(t.T, err)
		pods = append(pods, d.Pods...)
	}
	return pods
}

// heldByBudgets reports whether all the pods that remain are refused by budgets that are closed, and up to date.
func (t *trial) heldByBudgets() bool {
	remaining := slices.DeleteFunc(t.drainedPods(), func(pod drain.Pod) bool { return !pod.Remains() })
	for _, entry := range remaining {
		pod := t.model.Pod(entry.UID)
		if entry.State != drain.Blocked || pod == nil {
			return false
		}
		for _, budget := range t.model.BudgetsOf(pod.PodMeta) {
			if budget.CurrentHealthy > budget.DesiredHealthy || len(budget.DisruptedPods) > 0 || int(budget.CurrentHealthy) != countReady(t.podsMatching(labels.Set{"app": budget.Name})) {
				return false
			}
		}
	}
	return len(remaining) > 0
}

func (t *trial) staysHeldAfterRecovery(w *workload) bool {
	pods := t.pods(w)
	remains := slices.ContainsFunc(t.plan.Pods, func(pod *plan.Pod) bool { return pod.Labels.Get("app") == w.Name && t.model.Pod(pod.UID) != nil })
	if !remains {
		return false
	}
	scheduled := len(slices.DeleteFunc(slices.Clone(pods), isPending))
	return scheduled <= int(w.replicas-w.budget.Spec.MaxUnavailable.IntVal)
}

func (t *trial) noteRefusals() {
	for _, id := range t.ids {
		events, err := t.drains.Events(t.T.Context(), id, 0)
		labtest.Must(t.T, err)
		t.refused = t.refused || slices.ContainsFunc(events, func(e drain.Event) bool { return e.Pod != nil && e.Pod.State == drain.Blocked })
	}
}

func (t *trial) fail(answer, format string, arguments ...any) {
	t.wrong[answer]++
	t.T.Errorf("wrong %s: %s", answer, fmt.Sprintf(format, arguments...))
}

// judge goes by workload, since the replacements of one are interchangeable.
func (t *trial) judge() {
	harmed := false
	for _, w := range t.workloads {
		count := func(test func(*plan.Pod) bool) int {
			return t.plan.Count(func(pod *plan.Pod) bool { return pod.Labels.Get("app") == w.Name && test(pod) })
		}
		got := t.fatesOf(w, count((*plan.Pod).Evicted), t.before)

		notMade := count(func(pod *plan.Pod) bool { return !pod.Replaced })
		doubtful := count(func(pod *plan.Pod) bool {
			// Of an ordered set that returns with the node, the later pods are made only then.
			return pod.Replaced && (pod.Has(rules.MayNotBeReplaced) || w.kind == orderedSet && pod.ReturnsWithNode)
		})
		if got.notMade < notMade || got.notMade > notMade+doubtful {
			t.fail("replaced", "%s %s: planned %d not made again and %d in doubt, but got %+v", w.kind, w.Name, notMade, doubtful, got)
		}
		yes := count(func(pod *plan.Pod) bool { return pod.Fit == plan.Yes })
		unknown := count(func(pod *plan.Pod) bool { return pod.Replaced && pod.Fit == plan.Unknown })
		if got.scheduled < yes || got.scheduled > yes+unknown {
			t.fail("fit", "%s %s: planned %d yes and %d unknown, but got %+v", w.kind, w.Name, yes, unknown, got)
		}
		t.judgeOutcomes(w, got)

		accepted := count(func(pod *plan.Pod) bool {
			return pod.Has(rules.ReturnsWithNode) || slices.ContainsFunc(pod.Findings, func(f rules.Finding) bool { return f.Accepted && f.LosesWork() })
		})
		harmed = harmed || got.pending+got.notMade > accepted
	}
	t.judgeVerdict(harmed)
}

func (t *trial) judgeOutcomes(w *workload, truth fates) {
	notMade := drain.OutcomeNotReplaced
	if w.kind == runOnce || w.kind == batchJob && t.wantedPods(w) < int(w.replicas) {
		notMade = drain.OutcomeLost
	}
	want := map[drain.Outcome]int{drain.OutcomeReplaced: truth.scheduled, drain.OutcomePending: truth.pending, notMade: truth.notMade}
	maps.DeleteFunc(want, func(_ drain.Outcome, count int) bool { return count == 0 })
	var got map[drain.Outcome]int
	// The drain's model may be a moment behind the informers, and it gives a Job time to retry.
	agrees := wait.PollUntilContextTimeout(t.T.Context(), 200*time.Millisecond, rules.PlacementWait, true, func(context.Context) (bool, error) {
		got = map[drain.Outcome]int{}
		for _, pod := range t.drainedPods() {
			if pod.Name != w.Name && !strings.HasPrefix(pod.Name, w.Name+"-") {
				continue
			}
			outcome := pod.Outcome()
			if outcome == drain.OutcomeReturnsWithNode {
				outcome = drain.OutcomePending
			}
			got[outcome]++
		}
		return maps.Equal(got, want), nil
	})
	if agrees != nil {
		t.fail("outcome", "%s %s: the drain says %v, want %v", w.kind, w.Name, got, want)
	}
}

// judgeVerdict lets a plan that names an unknown pod turn out either way, except that a ready one never waits for a budget.
func (t *trial) judgeVerdict(harmed bool) {
	certain := t.plan.Count(isUnknown) == 0
	stuck := t.stuck && (!t.awaitsRecovery || t.plan.Verdict != plan.Waits)
	blockedByBudget := t.plan.Count(func(pod *plan.Pod) bool { return pod.Has(rules.BudgetBlocks) }) > 0
	switch verdict := t.plan.Verdict; {
	case !certain && t.plan.FirstFinding() == nil:
		t.fail("verdict", "a fit is unknown, and no finding says so")
	case verdict == plan.Ready && t.refused:
		t.fail("verdict", "it is ready, but an eviction was refused")
	case blockedByBudget && !t.stuck:
		t.fail("verdict", "a budget blocks it, but the drain went through")
	case certain && (verdict == plan.Blocked) != (harmed || stuck):
		t.fail("verdict", "it is %s, but harmed is %t and stuck is %t", verdict, harmed, t.stuck)
	}
}

func isUnknown(pod *plan.Pod) bool { return pod.Replaced && pod.Fit == plan.Unknown }

func (g *generator) logFailure(p *plan.Plan) {
	if !g.T.Failed() {
		return
	}
	g.T.Log("options:", p.Policy.Options)
	for _, pod := range p.Pods {
		g.T.Log(pod.Name, pod.Node, pod.Replaced, pod.Fit, pod.Wave, pod.Destination, pod.Explanation())
	}
	for _, w := range g.workloads {
		spec, _ := json.Marshal(w.Template.Spec)
		g.T.Logf("%s %s, %d: %s", w.kind, w.Name, w.replicas, spec)
	}
	g.T.Log("\n" + g.Kubectl("get", "nodes", "-l", g.Selector(), "-L", zoneKey) + g.Kubectl("get", "pods", "-n", g.Name, "-o", "wide"))
}
