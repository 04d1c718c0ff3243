package rules

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
)

type removalCases map[string]removalCase

// removalCase drains node a, and applies a rule to one of its pods.
type removalCase struct {
	pod     func(fixture) *cluster.Pod
	options Options
	// edit changes every removal.
	edit func(*Removal)
	want outcome
}

func (f fixture) review(policy Policy, edit func(*Removal)) *Review {
	node := f.Node("a")
	var removals []Removal
	for _, pod := range node.Pods {
		removal := Removal{Pod: pod, Decision: policy.Decide(f.Model, pod)}
		if edit != nil {
			edit(&removal)
		}
		if removal.Decision.Action != Skip {
			removals = append(removals, removal)
		}
	}
	return policy.Review(f.Model, []*cluster.Node{node}, removals)
}

func (cases removalCases) run(t *testing.T, rule func(*Review, Removal) (Finding, bool)) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			pod := c.pod(f)
			review := f.review(policyOf(t, c.options), c.edit)
			i := slices.IndexFunc(review.removals, func(removal Removal) bool { return removal.UID == pod.UID })
			finding, found := rule(review, review.removals[i])
			c.want.check(t, finding, found)
		})
	}
}

// healthyBudget covers four healthy pods.
func healthyBudget(name string, allowed int32) *cluster.Budget {
	return &cluster.Budget{Namespace: "shop", Name: name, Processed: true, ExpectedPods: 4, CurrentHealthy: 4, DesiredHealthy: 4 - allowed, DisruptionsAllowed: allowed}
}

func coveredBy(budgets ...*cluster.Budget) func(*Removal) {
	return func(removal *Removal) { removal.Budgets = budgets }
}

const overlapMessage = "More than one PodDisruptionBudget covers it (team, web), and Kubernetes evicts no such pod. Waiting won't help."

func TestBudgetOverlapRule(t *testing.T) {
	two := coveredBy(healthyBudget("team", 1), healthyBudget("web", 1))
	removalCases{
		"one budget":   {pod: barePod(), edit: coveredBy(healthyBudget("web", 1))},
		"two budgets":  {pod: barePod(), edit: two, want: outcome{BudgetOverlap, Obstacle, overlapMessage}},
		"plain delete": {pod: barePod(), edit: two, options: Options{DisableEviction: true}},
		"pending":      {pod: barePod(inPhase(corev1.PodPending)), edit: two},
		"restarted":    {pod: onlyPodOfDeployment, edit: two, options: Options{ReplaceFirst: true}},
	}.run(t, budgetOverlapRule)
}

func TestBudgetRule(t *testing.T) {
	twoLeave := replicaOf(web(), "a", "a", "b", "b")
	closed := coveredBy(healthyBudget("web", 0))
	removalCases{
		"no budget":   {pod: twoLeave},
		"allows both": {pod: twoLeave, edit: coveredBy(healthyBudget("web", 2))},
		"allows one":  {pod: twoLeave, edit: coveredBy(healthyBudget("web", 1)), want: outcome{BudgetWaits, Delay, "PodDisruptionBudget web lets its 2 pods go 1 at a time."}},
		"allows one, and neither fits": {pod: twoLeave, edit: func(removal *Removal) {
			removal.Budgets = []*cluster.Budget{healthyBudget("web", 1)}
			removal.Unschedulable = true
		}, want: outcome{BudgetBlocks, Obstacle, "PodDisruptionBudget web can't open far enough: it spares 1, and 2 of its pods would not come back elsewhere."}},
		"plain delete": {twoLeave, Options{DisableEviction: true}, closed, outcome{BudgetBypassed, Warning, "Deleting it outright breaks PodDisruptionBudget web (4 of 4 pods healthy, 4 needed)."}},
		"plain delete, three budgets": {twoLeave, Options{DisableEviction: true}, coveredBy(healthyBudget("all", 2), healthyBudget("team", 1), healthyBudget("web", 0)), outcome{
			BudgetBypassed, Warning, "Deleting it outright breaks PodDisruptionBudget team (4 of 4 pods healthy, 3 needed) and PodDisruptionBudget web (4 of 4 pods healthy, 4 needed).",
		}},
		"unready pod": {pod: barePod(inPhase(corev1.PodRunning)), edit: closed},
		"restarted":   {pod: onlyPodOfDeployment, edit: closed, options: Options{ReplaceFirst: true}},
		"overlap":     {pod: twoLeave, edit: coveredBy(healthyBudget("team", 0), healthyBudget("web", 0))},
	}.run(t, budgetRule)
}

func TestLastReplicaRule(t *testing.T) {
	last := outcome{LastReplica, Warning, "It is the last ready replica of Deployment/web, which is down until its replacement is Ready."}
	all := outcome{LastReplica, Warning, "All 2 ready replicas of ReplicaSet/web leave, and no PodDisruptionBudget keeps one running. Evicting one pod at a time would."}
	bothLeave, budget := replicaOf(web(), "a", "a"), coveredBy(healthyBudget("web", 1))
	removalCases{
		"only replica":              {pod: onlyPodOfDeployment, want: last},
		"only replica, budget":      {pod: onlyPodOfDeployment, edit: budget, want: last},
		"only replica, restarted":   {pod: onlyPodOfDeployment, options: Options{ReplaceFirst: true}},
		"one stays":                 {pod: replicaOf(web(), "a", "b")},
		"all leave":                 {pod: bothLeave, want: all},
		"all leave, one by one":     {pod: bothLeave, options: Options{MaxParallel: 1}},
		"all leave, budget":         {pod: bothLeave, edit: budget},
		"all leave, budget ignored": {bothLeave, Options{DisableEviction: true}, budget, all},
		"job":                       {pod: barePod(ownedBy("batch/v1", "Job"))},
		"bare":                      {pod: barePod()},
	}.run(t, lastReplicaRule)
}

func TestToleratesCordonRule(t *testing.T) {
	removalCases{
		"ordinary": {pod: barePod()},
		"tolerant": {
			pod: barePod(), edit: func(removal *Removal) { removal.ToleratesCordon = true },
			want: outcome{ComesBack, Warning, "It tolerates the cordon, so it may come back to this node and fail the drain."},
		},
		"already known to come back": {pod: barePod(), edit: func(removal *Removal) {
			removal.ToleratesCordon = true
			removal.Decision.Findings = []Finding{{Code: ComesBack}}
		}},
	}.run(t, toleratesCordonRule)
}

func TestLongGraceRule(t *testing.T) {
	slow := barePod(func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(3600)) })
	minute := new(int64(60))
	removalCases{
		"default timeout": {pod: slow},
		"no timeout":      {pod: slow, options: Options{TimeoutSeconds: new(int64(0))}},
		"grace cut short": {pod: slow, options: Options{TimeoutSeconds: minute, GracePeriodSeconds: minute}},
		"short timeout":   {pod: slow, options: Options{TimeoutSeconds: minute}, want: outcome{LongGrace, Warning, "It may take 1h0m0s to stop, longer than the timeout of 1m0s."}},
	}.run(t, longGraceRule)
}

func TestDoNotEvictRule(t *testing.T) {
	removalCases{
		"ordinary": {pod: barePod()},
		"annotated": {
			pod: replicaOf(web().Annotated(cluster.KarpenterDoNotDisrupt, "true"), "a"), options: Options{ProtectedPods: EvictProtected},
			want: outcome{DoNotEvict, Warning, "It asks autoscalers not to evict it (karpenter.sh/do-not-disrupt=true). A drain does."},
		},
	}.run(t, doNotEvictRule)
}

func TestReviewGivesAPodEveryFindingThatApplies(t *testing.T) {
	f := newFixture()
	app := web().Annotated(cluster.KarpenterDoNotDisrupt, "true")
	clustertest.PutPod(f.Model, app.Pod(), "a", clustertest.BeingDeleted)
	f.replicas(app, "a")
	review := f.review(policyOf(t, Options{ProtectedPods: EvictProtected}), coveredBy(healthyBudget("web", 0)))
	for i, want := range [][]Code{nil, {BudgetBlocks, LastReplica, DoNotEvict}} {
		if got := codesOf(review.PodFindings(review.removals[i])); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", review.removals[i].Name, got, want)
		}
	}
	if len(review.Budgets) != 1 || len(review.Budgets[0].Pods) != 1 {
		t.Errorf("only the running pod should spend the budget: %+v", review.Budgets)
	}
}
