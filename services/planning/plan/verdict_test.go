package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// fixture is a model filled by hand, for what the plan says beside fit. Node a is the one to drain.
type fixture struct {
	*cluster.Model
	t *testing.T
}

func newFixture(t *testing.T) fixture {
	s := fixture{cluster.NewModel(), t}
	s.node(lab.Machine{Name: "a"})
	s.node(lab.Machine{Name: "b"})
	return s
}

func (s fixture) put(objects ...clustertest.Object) { clustertest.PutObjects(s.Model, objects...) }

// run puts a Ready pod of the app on each of the nodes, under a ReplicaSet.
func (s fixture) run(app *lab.App, nodes ...string) *appsv1.ReplicaSet {
	set, _ := clustertest.PutReplicaSet(s.Model, app.Pod(), nodes...)
	return set
}

func (s fixture) node(machine lab.Machine) { s.put(machine.Node()) }

func (s fixture) budget(app *lab.App, pods, spare int32) {
	budget := app.Budget(spare)
	budget.Status = policyv1.PodDisruptionBudgetStatus{ExpectedPods: pods, CurrentHealthy: pods, DesiredHealthy: pods - spare, DisruptionsAllowed: spare}
	s.put(budget)
}

// expect checks the verdict, the first pod's fit, and that some Finding has the code and the words.
func (s fixture) expect(nodes string, options rules.Options, verdict plan.Verdict, fit plan.Fit, code rules.Code, words string) {
	s.t.Helper()
	p, err := plan.Make(s.Model, strings.Fields(nodes), options)
	labtest.Must(s.t, err)
	findings := slices.Concat(p.Warnings, p.Pods[0].Findings)
	said := slices.ContainsFunc(findings, func(r rules.Finding) bool { return r.Code == code && strings.Contains(r.Message(), words) })
	if p.Verdict != verdict || p.Pods[0].Fit != fit || !said && (code != "" || len(findings) > 0) {
		s.t.Errorf("got %s and fit %s with %+v\nwant %s and fit %s with %s %q", p.Verdict, p.Pods[0].Fit, findings, verdict, fit, code, words)
	}
}

func small() *lab.App { return lab.NewApp("shop", "web", "100m", "64Mi") }

func TestBudgetsAreCountedAcrossThePlan(t *testing.T) {
	s := newFixture(t)
	s.node(lab.Machine{Name: "c"})
	s.run(small(), "a", "b", "c")
	s.budget(small(), 3, 1)
	s.expect("a", rules.Options{}, plan.Ready, plan.Yes, "", "")
	s.expect("a b", rules.Options{}, plan.Waits, plan.Yes, rules.BudgetWaits, "2 pods go 1 at a time")
	s.expect("a b c", rules.Options{}, plan.Blocked, plan.No, rules.BudgetBlocks, "would not come back")
	s.budget(small(), 3, 0)
	s.expect("a", rules.Options{}, plan.Blocked, plan.Yes, rules.BudgetBlocks, "can't open")
	s.expect("a", rules.Options{DisableEviction: true}, plan.Ready, plan.Yes, rules.BudgetBypassed, "breaks PodDisruptionBudget web")
}

func TestPodsThatFollowEachOtherNeedRoomForTheFirst(t *testing.T) {
	s := newFixture(t)
	s.node(lab.Machine{Name: "b", CPU: "50m"})
	app := small()
	withAffinity(&app.Template.Spec, app, hostKey)
	s.run(app, "a", "a", "a")
	s.expect("a", rules.Options{}, plan.Blocked, plan.No, rules.FitsNowhere, "1 too little CPU")
}

func TestADeadNodeIsNeverReady(t *testing.T) {
	s := newFixture(t)
	dead := lab.Machine{Name: "a"}.Node()
	dead.Status.Conditions = nil
	s.put(dead)
	s.run(small(), "a", "b")
	s.expect("a", rules.Options{}, plan.Waits, plan.Yes, rules.NodeNotReady, "never confirmed stopped")
}

func TestWarningsBlockNothing(t *testing.T) {
	for code, app := range map[rules.Code]*lab.App{
		rules.LastReplica: small(),
		rules.EmptyDir:    small().With(lab.EmptyDir),
		rules.ComesBack:   small().With(lab.TolerateAll),
		rules.LongGrace:   small().With(func(spec *corev1.PodSpec) { spec.TerminationGracePeriodSeconds = new(int64(600)) }),
		rules.DoNotEvict:  small().Annotated(cluster.KarpenterDoNotDisrupt, "true"),
		rules.Autoscaled:  small(),
	} {
		s := newFixture(t)
		s.node(lab.Machine{Name: "a", Labels: labels.Set{"karpenter.sh/nodepool": "default"}})
		s.run(app, "a")
		s.expect("a", rules.Options{DeleteEmptyDirData: true, ProtectedPods: rules.EvictProtected, TimeoutSeconds: new(int64(60))}, plan.Ready, plan.Yes, code, "")
	}
}

func TestNoFitIsExplainedInTheSchedulersManner(t *testing.T) {
	s := newFixture(t)
	s.node(lab.Machine{Name: "b", Memory: "1Gi"})
	s.node(lab.Machine{Name: "c", Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}})
	s.run(lab.NewApp("shop", "web", "1", "2Gi"), "a")
	for _, words := range []string{"0/2 nodes", "1 too little memory", "1 taint gpu"} {
		s.expect("a", rules.Options{}, plan.Blocked, plan.No, rules.FitsNowhere, words)
	}
}

func TestALocalVolumeReturnsWithTheNode(t *testing.T) {
	s := newFixture(t)
	disk := lab.NewDisk("shop", "data", corev1.LabelHostname, "a")
	disk.Claim.Status.Phase = corev1.ClaimBound
	s.put(disk.Volume, disk.Claim)
	s.run(small().With(lab.Claiming("data")), "a")
	s.expect("a", rules.Options{}, plan.Ready, plan.No, rules.ReturnsWithNode, "returns with the node")
}

func TestTheReplacementIsPlannedFromTheTemplate(t *testing.T) {
	s := newFixture(t)
	s.run(small().With(lab.BoundTo("a")), "a")
	s.expect("a", rules.Options{}, plan.Blocked, plan.No, rules.ComesBack, "template names a")

	set := s.run(small(), "a")
	set.Generation = 2
	set.Spec.Template.Spec.Containers[0].Resources.Requests = lab.Resources("64", "")
	s.put(set)
	s.expect("a", rules.Options{}, plan.Blocked, plan.No, rules.FitsNowhere, "too little CPU")
}

func TestWhatIsNotModelledIsUnknown(t *testing.T) {
	for words, edit := range map[string]func(*corev1.PodSpec){
		"scheduler volcano": func(spec *corev1.PodSpec) { spec.SchedulerName = "volcano" },
		"resource claims":   func(spec *corev1.PodSpec) { spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} },
	} {
		s := newFixture(t)
		s.run(small().With(edit), "a")
		s.expect("a", rules.Options{}, plan.Ready, plan.Unknown, rules.NotModelled, words)
	}

	s := newFixture(t)
	s.run(lab.NewApp("shop", "filler", "8", ""), "b")
	s.run(small().With(func(spec *corev1.PodSpec) { spec.Priority = new(int32(1000)) }), "a")
	s.expect("a", rules.Options{}, plan.Ready, plan.Unknown, rules.Preemption, "preempting")
}

func TestARestartedPodNeedsRoomBesideTheOldOne(t *testing.T) {
	s := newFixture(t)
	for _, name := range []string{"a", "b"} {
		s.node(lab.Machine{Name: name, Labels: labels.Set{zoneKey: "z"}})
	}
	app := small()
	withAntiAffinity(&app.Template.Spec, app, zoneKey)
	deployment, set := app.Deployment(1), s.run(app, "a")
	s.put(deployment)
	set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	s.put(set)
	s.expect("a", rules.Options{}, plan.Ready, plan.Yes, rules.LastReplica, "")
	s.expect("a", rules.Options{ReplaceFirst: true}, plan.Blocked, plan.No, rules.NoRoomBeside, "while this one runs")
}

func TestTheFirstFindingIsOneThatConsentCannotLift(t *testing.T) {
	s := newFixture(t)
	clustertest.PutPod(s.Model, lab.NewApp("shop", "bare", "", "").Pod(), "a")
	s.run(lab.NewApp("shop", "web", "64", ""), "a")
	p, err := plan.Make(s.Model, []string{"a"}, rules.Options{})
	labtest.Must(t, err)
	if got, want := p.FirstFinding().Message(), "shop/web-0: It fits nowhere. 0/1 nodes: 1 too little CPU."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// atTheLimit has 5,000 nodes in three zones with 150,000 pods, a fifth of them with spread or anti-affinity.
func atTheLimit() fixture {
	const nodes, apps, replicas = 5000, 3000, 50
	s := fixture{Model: cluster.NewModel()}
	for i := range nodes {
		s.node(lab.Machine{Name: fmt.Sprint("n", i), Labels: labels.Set{corev1.LabelTopologyZone: fmt.Sprint("z", i%3)}})
	}
	for i := range apps {
		app := lab.NewApp(fmt.Sprint("team", i%100), fmt.Sprint("app", i), "200m", "512Mi")
		switch spec := &app.Template.Spec; i / 100 % 10 {
		case 0:
			spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: app.Selector()}}
		case 1:
			spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: app.Selector()}},
			}}
		}
		hosts := make([]string, replicas)
		for r := range hosts {
			hosts[r] = fmt.Sprint("n", (i*replicas+r)%nodes)
		}
		s.run(app, hosts...)
		s.budget(app, replicas, 1)
	}
	return s
}

func BenchmarkOneNodeAtTheLimit(b *testing.B) {
	s := atTheLimit()
	for b.Loop() {
		if p, err := plan.Make(s.Model, []string{"n7"}, rules.Options{}); err != nil || len(p.Pods) != 30 {
			b.Fatal(p, err)
		}
	}
}
