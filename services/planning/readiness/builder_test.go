package readiness_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
)

func selecting(key, value string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) { spec.NodeSelector = labels.Set{key: value} }
}

func TestOneRowForEachWorkloadAndCause(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*fixture)
		want    string
	}{
		"a spread workload with a budget": {func(f *fixture) { f.deploy(web(), "a1 b1"); f.budget("web", 2, 2, 1) }, ""},
		"a budget that needs all":         {func(f *fixture) { f.deploy(web(), "a1 b1"); f.budget("web", 2, 2, 2) }, "blocks budgetBlocks a1,b1 *"},
		"overlapping budgets":             {func(f *fixture) { f.deploy(web(), "a1 b1"); f.budget("x", 2, 2, 1); f.budget("y", 2, 2, 1) }, "blocks budgetOverlap a1,b1"},
		"a budget that throttles":         {func(f *fixture) { f.deploy(web(), "a1 a1 b1"); f.budget("web", 3, 3, 2) }, "slows budgetWaits a1"},
		"a budget that holds an unready pod": {
			func(f *fixture) { f.deploy(web(), "a1! a2! b1"); f.budget("web", 1, 3, 2) }, "blocks budgetBlocks a1,a2 *; outage lastReadyReplica b1; slows budgetWaits b1",
		},
		"a single replica":            {func(f *fixture) { f.deploy(web(), "a1") }, "outage lastReadyReplica a1 *"},
		"one that must not run twice": {func(f *fixture) { f.deploy(web(), "a1", recreating) }, "outage lastReadyReplica a1"},
		"one of an operator":          {func(f *fixture) { f.deploy(web(), "a1", operated) }, "outage lastReadyReplica a1"},
		"one beside another ReplicaSet": {func(f *fixture) {
			f.deploy(web(), "a1", func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(3)) })
		}, ""},
		"all on one node":         {func(f *fixture) { f.deploy(web(), "a1 a1") }, "outage lastReadyReplica a1 *"},
		"the same under a budget": {func(f *fixture) { f.deploy(web(), "a1 a1"); f.budget("web", 2, 2, 1) }, "outage oneNode a1 *; slows budgetWaits a1"},
		"all in one zone":         {func(f *fixture) { f.deploy(web(), "a1 a2") }, "outage oneZone a1,a2 *"},
		"kept to that zone":       {func(f *fixture) { f.deploy(web().With(selecting(corev1.LabelTopologyZone, "a")), "a1 a2") }, "outage oneZone a1,a2"},
		"a cluster of one zone":   {func(f *fixture) { f.put(lab.Machine{Name: "b1"}.Node()); f.deploy(web(), "a1 a2") }, ""},
		"a bare pod":              {func(f *fixture) { clustertest.PutPod(f.Model, web().Pod(), "a1") }, "loss unmanaged a1"},
		"an emptyDir":             {func(f *fixture) { f.deploy(web().With(lab.EmptyDir), "a1 b1") }, "loss emptyDir a1,b1 *"},
		"a disposable one": {func(f *fixture) {
			f.deploy(web().With(lab.EmptyDir).Annotated(cluster.AutoscalerSafeToEvict, "true"), "a1 b1")
		}, ""},
		"a hostPath":            {func(f *fixture) { f.deploy(web().With(lab.HostPath(false)), "a1") }, "outage lastReadyReplica a1; loss hostPath a1 *"},
		"one that is only read": {func(f *fixture) { f.deploy(web().With(lab.HostPath(true)), "a1 b1") }, ""},
		"a disposable hostPath": {func(f *fixture) {
			f.deploy(web().With(lab.HostPath(false)).Annotated(cluster.AutoscalerDisposableVolumes, "host"), "a1 b1")
		}, ""},
		"two on one node with a claim": {func(f *fixture) { f.deploy(web().With(lab.Claiming("data")), "a1 a1") }, "outage lastReadyReplica a1"},
		"a local volume": {func(f *fixture) {
			disk := lab.NewDisk("shop", "data", corev1.LabelHostname, "a1")
			disk.Claim.Status.Phase = corev1.ClaimBound
			f.put(disk.Volume, disk.Claim)
			f.runSet(web().With(lab.Claiming("data")).StatefulSet(1), web().With(lab.Claiming("data")), "a1")
		}, "outage lastReadyReplica a1; outage returnsWithNode a1"},
		"an annotation":      {func(f *fixture) { f.deploy(web().Annotated(cluster.KarpenterDoNotDisrupt, "true"), "a1 b1") }, "blocks protected a1,b1 *"},
		"one that expires":   {func(f *fixture) { f.deploy(web().Annotated(cluster.KarpenterDoNotDisrupt, "1h"), "a1 b1") }, "slows protected a1,b1 *"},
		"a Job with retries": {func(f *fixture) { f.runJob(6, "a1") }, "slows protected a1"},
		"a Job without":      {func(f *fixture) { f.runJob(0, "a1") }, "loss jobFails a1 *; slows protected a1"},
		"no other node":      {func(f *fixture) { f.deploy(web().With(selecting(corev1.LabelTopologyZone, "b")), "b1") }, "blocks fitsNowhere b1; outage lastReadyReplica b1"},
		"a nodeName":         {func(f *fixture) { f.deploy(web().With(lab.BoundTo("a1")), "a1") }, "blocks comesBack a1 *; outage lastReadyReplica a1"},
		"a missing PriorityClass": {func(f *fixture) {
			f.deploy(web().With(func(spec *corev1.PodSpec) { spec.PriorityClassName = "gone" }), "a1 b1")
		}, "blocks notAdmitted a1,b1 *"},
		"an unready earlier ordinal": {func(f *fixture) { f.runSet(ordered(3), web(), "a1! a2 b1") }, "blocks waitsForOrdinal a2,b1"},
		"a dead node": {func(f *fixture) {
			node := lab.Machine{Name: "c1"}.Node()
			clustertest.Readiness(corev1.ConditionUnknown)(node)
			f.put(node)
			f.deploy(web(), "a1 b1 c1")
		}, "slows nodeNotReady c1"},
		"three causes on one node": {func(f *fixture) {
			f.deploy(web().With(lab.EmptyDir), "a1")
			f.budget("web", 1, 1, 1)
		}, "blocks budgetBlocks a1 *; outage lastReadyReplica a1 *; loss emptyDir a1 *"},
	} {
		f := newFixture()
		c.arrange(f)
		report := f.check()
		if got := summary(report); got != c.want {
			t.Errorf("%s gives %q, want %q", name, got, c.want)
		}
		for _, row := range report.Rows {
			if row.Title == "" || row.Message == "" || row.Fix.Advice == "" {
				t.Errorf("%s lacks words: %+v", name, row)
			}
		}
	}
}

func recreating(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }

func operated(d *appsv1.Deployment) {
	d.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Shop", Name: "shop", Controller: new(true)}}
}

func ordered(replicas int32) *appsv1.StatefulSet {
	set := web().StatefulSet(replicas)
	set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
	return set
}

func TestARolloutInProgressIsNotABlocker(t *testing.T) {
	const stuck = "blocks budgetBlocks a1,a2 *; outage lastReadyReplica b1; slows budgetWaits b1"
	for name, c := range map[string]struct {
		edit func(*appsv1.Deployment)
		want string
	}{
		"in progress":       {rollingOut, ""},
		"past its deadline": {progressing(corev1.ConditionFalse, "ProgressDeadlineExceeded"), stuck},
		"complete":          {progressing(corev1.ConditionTrue, "NewReplicaSetAvailable"), stuck},
		"paused":            {func(d *appsv1.Deployment) { rollingOut(d); d.Spec.Paused = true }, stuck},
		"just edited": {func(d *appsv1.Deployment) {
			progressing(corev1.ConditionTrue, "NewReplicaSetAvailable")(d)
			d.Generation++
		}, ""},
	} {
		f := newFixture()
		f.deploy(web(), "a1! a2! b1", c.edit)
		f.budget("web", 1, 3, 2)
		if got := summary(f.check()); got != c.want {
			t.Errorf("a rollout that is %s gives %q, want %q", name, got, c.want)
		}
	}
}

func TestAStatefulSetsRolloutCountsAsStuckAfterTenMinutesWithoutANewPod(t *testing.T) {
	f := newFixture()
	set := ordered(3)
	set.Status = appsv1.StatefulSetStatus{CurrentRevision: "1", UpdateRevision: "2", UpdatedReplicas: 3, ReadyReplicas: 2}
	f.runSet(set, web(), "a1! a2 b1")
	if got := summary(f.check()); got != "" {
		t.Errorf("at first it gives %q", got)
	}
	f.now = f.now.Add(10 * time.Minute)
	if got := summary(f.check()); got != "blocks waitsForOrdinal a2,b1" {
		t.Errorf("then it gives %q", got)
	}
}

func TestARowOutlastsARolloutAndKeepsItsSince(t *testing.T) {
	f := newFixture()
	f.deploy(web(), "a1")
	f.check()
	for _, edit := range []func(*appsv1.Deployment){rollingOut, progressing(corev1.ConditionTrue, "NewReplicaSetAvailable")} {
		f.now = f.now.Add(time.Hour)
		f.deploy(web(), "b1", edit)
		if report := f.check(); summary(report) != "outage lastReadyReplica b1 *" || !report.Rows[0].Since.Equal(start) {
			t.Errorf("got %+v", report.Rows)
		}
	}
	f.deploy(web(), "b1 a1")
	f.check()
	f.deploy(web(), "b1 b1")
	if since := f.check().Rows[0].Since; !since.Equal(f.now) {
		t.Errorf("a cause that has come back dates from %s", since)
	}
}

func TestSinceGoesBackToWhatKubernetesHasRecorded(t *testing.T) {
	f := newFixture()
	clustertest.PutPod(f.Model, web().Pod(), "a1", f.created)
	budget := web().Budget(0)
	budget.Status.ExpectedPods, budget.Status.DesiredHealthy = 1, 1
	budget.Status.Conditions = []metav1.Condition{{Type: "DisruptionAllowed", Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(start.Add(time.Hour))}}
	f.put(budget)
	f.now = start.AddDate(0, 0, 9)
	if rows := f.check().Rows; len(rows) != 2 || !rows[0].Since.Equal(start.Add(time.Hour)) || !rows[1].Since.Equal(start) {
		t.Errorf("got %+v", rows)
	}
}

func TestTheOwnerIsTheWorkloadsLabelElseThePodsElseTheNamespaces(t *testing.T) {
	for want, on := range map[string]string{"workload": "workload pod namespace", "pod": "pod namespace", "namespace": "namespace", "": ""} {
		f, app := newFixture(), web()
		label := func(where string) labels.Set {
			if !strings.Contains(on, where) {
				return nil
			}
			return labels.Set{"team": where}
		}
		f.put(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: label("namespace")}})
		app.Template.Labels = labels.Merge(app.Template.Labels, label("pod"))
		f.deploy(app, "a1", func(d *appsv1.Deployment) { d.Labels = label("workload") })
		if row := f.check().Rows[0]; row.Owner != want || row.Workload != "Deployment/web" {
			t.Errorf("with a label on %q the row is %+v", on, row)
		}
	}
}

func TestWhatCannotBeCheckedIsAWarning(t *testing.T) {
	f := newFixture()
	f.deploy(web(), "a1 b1")
	f.MarkForbidden(cluster.Budgets)
	f.MarkForbidden(cluster.ReplicaSets)
	if report := f.check(); len(report.Rows) > 0 || len(report.Warnings) != 2 || !report.Incomplete {
		t.Errorf("got %+v", report)
	}
}

func TestOneNamespaceCannotCrowdOutAnother(t *testing.T) {
	f := newFixture()
	for i := range 1100 {
		clustertest.PutPod(f.Model, lab.NewApp("ci", fmt.Sprint("run", i), "", "").Pod(), "a1")
	}
	clustertest.PutPod(f.Model, web().Pod(), "b1")
	report := f.check()
	if report.Incomplete || !slices.Equal(report.Truncated, []readiness.Severity{report.Rows[0].Severity}) {
		t.Errorf("it is incomplete: %t, and truncated for %v", report.Incomplete, report.Truncated)
	}
	if len(report.Rows) != 1001 || report.Rows[1000].Namespace != "shop" || !strings.Contains(report.Warnings[0], "left out") {
		t.Errorf("got %d rows and %q", len(report.Rows), report.Warnings)
	}
}
