package plan_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func (s fixture) plan(nodes string, options rules.Options) *plan.Plan {
	s.t.Helper()
	p, err := plan.Make(s.Model, strings.Fields(nodes), options)
	labtest.Must(s.t, err)
	return p
}

// answers gives each pod's fit, or "not-made".
func answers(p *plan.Plan) string {
	words := make([]string, len(p.Pods))
	for i, pod := range p.Pods {
		words[i] = string(pod.Fit)
		if !pod.Replaced {
			words[i] = "not-made"
		}
	}
	return strings.Join(words, " ")
}

func (s fixture) runJob(app *lab.App, retries int32, nodes ...string) {
	app.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: app.Name}, Spec: batchv1.JobSpec{BackoffLimit: &retries, Template: app.Template}}
	s.put(job)
	for _, node := range nodes {
		clustertest.PutPod(s.Model, app.Pod(), node, clustertest.ControlledBy("batch/v1", "Job", job), func(pod *corev1.Pod) { pod.Name += node })
	}
}

// runOrdered puts a Ready pod of an ordered StatefulSet on each of the nodes.
func (s fixture) runOrdered(app *lab.App, nodes ...string) *appsv1.StatefulSet {
	set := app.StatefulSet(0)
	set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
	s.put(set)
	for i, node := range nodes {
		*set.Spec.Replicas++
		clustertest.PutPod(s.Model, app.Pod(), node, clustertest.ControlledBy("apps/v1", "StatefulSet", set), func(pod *corev1.Pod) {
			pod.Name = fmt.Sprint(app.Name, "-", i)
			pod.Labels[appsv1.StatefulSetPodNameLabel] = pod.Name
		})
	}
	s.put(set)
	return set
}

var evictingJobs = rules.Options{ProtectedPods: rules.EvictProtected}

func (s fixture) plannedPod(nodes, name string) *plan.Pod {
	s.t.Helper()
	for _, pod := range s.plan(nodes, evictingJobs).Pods {
		if pod.Name == name {
			return pod
		}
	}
	s.t.Fatalf("the plan lacks %s", name)
	return nil
}

func TestAJobThatFailsFreesItsRoomOnOtherNodes(t *testing.T) {
	for retries, want := range map[int32]plan.Fit{0: plan.Yes, 6: plan.No} {
		s := newFixture(t)
		s.node(lab.Machine{Name: "b", CPU: "4"})
		s.runJob(lab.NewApp("shop", "batch", "3", ""), retries, "a", "b")
		s.run(large(), "a")
		if got := s.plannedPod("a", "large-0").Fit; got != want {
			t.Errorf("with %d retries, got %s, want %s", retries, got, want)
		}
	}
}

func TestAnOrdinalIsHeldBackOnlyIfTheEarlierOneIsSureToBeDown(t *testing.T) {
	for name, c := range map[string]struct {
		firstOn, drained, cpu string
		firstUnready          bool
		want                  rules.Code
	}{
		"the first leaves with it, and fits nowhere":  {firstOn: "a", drained: "a", cpu: "64", want: rules.WaitsForOrdinal},
		"the first may leave later, by another drain": {firstOn: "c", drained: "a c", cpu: "64", want: rules.MayNotBeReplaced},
		"the first is unready, and stays":             {firstOn: "c", drained: "a", cpu: "1", firstUnready: true, want: rules.WaitsForOrdinal},
		"the first is unready, and is made again too": {firstOn: "a", drained: "a", cpu: "1", firstUnready: true, want: rules.MayNotBeReplaced},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			s.node(lab.Machine{Name: "c"})
			app := lab.NewApp("shop", "db", c.cpu, "")
			set := app.StatefulSet(2)
			set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
			s.put(set)
			for i, node := range []string{c.firstOn, "a"} {
				clustertest.PutPod(s.Model, app.Pod(), node, clustertest.ControlledBy("apps/v1", "StatefulSet", set), func(pod *corev1.Pod) {
					pod.Name = fmt.Sprint("db-", i)
					if i == 0 && c.firstUnready {
						pod.Status.Conditions = nil
					}
				})
			}
			if pod := s.plannedPod(c.drained, "db-1"); !pod.Has(c.want) || pod.Fit == plan.Yes || pod.Replaced != (c.want == rules.MayNotBeReplaced) {
				t.Errorf("got replaced %t and fit %s: %s", pod.Replaced, pod.Fit, pod.Explanation())
			}
		})
	}
}

// Nodes a and c are drained together, so no pod gets a wave.
func TestALaterOrdinalNeverTakesTheRoomOfAnEarlierOneOnItsNode(t *testing.T) {
	db := func() *lab.App { return lab.NewApp("shop", "db", "3", "") }
	following := db()
	withAffinity(&following.Template.Spec, following, hostKey)
	for name, c := range map[string]struct {
		app     *lab.App
		nodes   []string
		cpus    string
		options rules.Options
		want    string
	}{
		"room for one of two":     {app: db(), nodes: []string{"a", "a"}, cpus: "4", want: "yes no"},
		"room for two of four":    {app: db(), nodes: []string{"a", "a", "a", "a"}, cpus: "7", want: "yes yes no not-made"},
		"with affinity to itself": {app: following, nodes: []string{"a", "a"}, cpus: "4", want: "yes no"},
		"on two nodes":            {app: db(), nodes: []string{"a", "c"}, cpus: "4", want: "unknown unknown"},
		"db-10 goes before db-9":  {app: db(), nodes: strings.Fields("d d d d d d d d d a a"), cpus: "4", want: "unknown unknown"},
		"each leaves when its protection ends": {
			app: db().Annotated(cluster.KarpenterDoNotDisrupt, "30m"), nodes: []string{"a", "a"}, cpus: "4",
			options: rules.Options{ProtectedPods: rules.WaitProtected}, want: "unknown unknown",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			s.node(lab.Machine{Name: "b", CPU: c.cpus})
			s.node(lab.Machine{Name: "c"})
			s.node(lab.Machine{Name: "d", CPU: "1"})
			s.runOrdered(c.app, c.nodes...)
			if got := answers(s.plan("a c", c.options)); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestABudgetBlocksPodsThatCanOnlyMoveTogether(t *testing.T) {
	s := newFixture(t)
	app := small()
	withAffinity(&app.Template.Spec, app, hostKey)
	s.run(app, "a", "a")
	s.budget(app, 2, 1)
	s.expect("a", rules.Options{}, plan.Blocked, plan.Yes, rules.BudgetBlocks, "can't open far enough")
	s.budget(app, 2, 2)
	s.expect("a", rules.Options{}, plan.Ready, plan.Yes, rules.LastReplica, "")
}
