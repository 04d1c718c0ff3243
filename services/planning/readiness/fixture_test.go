package readiness_test

import (
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

var start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// fixture has the nodes a1 and a2 in zone a, and b1 in zone b.
type fixture struct {
	*cluster.Model
	now  time.Time
	last *readiness.Report
}

func newFixture() *fixture {
	f := &fixture{Model: cluster.NewModel(), now: start, last: &readiness.Report{}}
	f.SetOwnerLabel("team")
	for _, name := range []string{"a1", "a2", "b1"} {
		f.put(lab.Machine{Name: name, CPU: "4", Labels: labels.Set{corev1.LabelTopologyZone: name[:1]}}.Node())
	}
	return f
}

func (f *fixture) put(objects ...clustertest.Object) { clustertest.PutObjects(f.Model, objects...) }

func web() *lab.App { return lab.NewApp("shop", "web", "100m", "") }

func (f *fixture) created(pod *corev1.Pod) { pod.CreationTimestamp = metav1.NewTime(f.now) }

// deploy puts a Deployment with one ReplicaSet, and a Ready pod on each of the nodes. One with a ! after it is not Ready.
func (f *fixture) deploy(app *lab.App, nodes string, edits ...func(*appsv1.Deployment)) {
	replicas := int32(len(strings.Fields(nodes)))
	deployment := app.Deployment(replicas)
	for _, edit := range edits {
		edit(deployment)
	}
	f.put(deployment)
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name + "-v1"}, Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, Template: app.Template}}
	set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	f.put(set)
	f.runPods(app, "ReplicaSet", set, nodes, func(pod *corev1.Pod) { pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "v1" })
}

func (f *fixture) runPods(app *lab.App, kind string, owner metav1.Object, nodes string, edit func(*corev1.Pod)) {
	version := map[bool]string{true: "batch/v1", false: "apps/v1"}[kind == "Job"]
	for i, entry := range strings.Fields(nodes) {
		node, unready := strings.CutSuffix(entry, "!")
		clustertest.PutPod(f.Model, app.Pod(), node, clustertest.ControlledBy(version, kind, owner), f.created, edit, func(pod *corev1.Pod) {
			pod.Name = fmt.Sprint(app.Name, "-", i)
			if unready {
				clustertest.Unready(pod)
			}
		})
	}
}

func (f *fixture) runSet(set *appsv1.StatefulSet, app *lab.App, nodes string) {
	f.put(set)
	f.runPods(app, "StatefulSet", set, nodes, func(*corev1.Pod) {})
}

func (f *fixture) runJob(retries int32, node string) {
	job := web().Job(retries)
	f.put(job)
	f.runPods(web(), "Job", job, node, func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever })
}

func (f *fixture) budget(name string, healthy, expected, needed int32) {
	budget := web().Budget(expected - needed)
	budget.Name = name
	budget.Status = policyv1.PodDisruptionBudgetStatus{CurrentHealthy: healthy, ExpectedPods: expected, DesiredHealthy: needed, DisruptionsAllowed: max(healthy-needed, 0)}
	f.put(budget)
}

func progressing(status corev1.ConditionStatus, reason string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) {
		d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: status, Reason: reason}}
	}
}

var rollingOut = progressing(corev1.ConditionTrue, "ReplicaSetUpdated")

func (f *fixture) check() *readiness.Report {
	planner := plan.NewPlanner(f.Model)
	builder := readiness.NewBuilder(f.Model, planner, f.last, f.now)
	defaults, _ := rules.Options{}.Check()
	for _, node := range planner.Nodes() {
		builder.Add(planner.Check(node, defaults))
	}
	f.last = builder.Report()
	return f.last
}

// summary has each row's severity, code and nodes, and a * if it has a snippet.
func summary(report *readiness.Report) string {
	var rows []string
	for _, row := range report.Rows {
		text := fmt.Sprint(row.Severity, " ", row.Code, " ", strings.Join(row.Nodes, ","))
		if row.Fix.Snippet != "" {
			text += " *"
		}
		rows = append(rows, text)
	}
	return strings.Join(rows, "; ")
}
