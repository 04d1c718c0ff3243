package plan_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func large() *lab.App { return lab.NewApp("shop", "large", "4", "") }

func (s fixture) runLargeJob(spec batchv1.JobSpec, failed int32) {
	app := large().With(func(spec *corev1.PodSpec) { spec.RestartPolicy = corev1.RestartPolicyNever })
	spec.Template = app.Template
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "large"}, Spec: spec, Status: batchv1.JobStatus{Failed: failed}}
	s.put(job)
	clustertest.PutPod(s.Model, app.Pod(), "a", clustertest.ControlledBy("batch/v1", "Job", job))
}

// In each case a large pod needs all of node b or c, and two small ones could take a part of both.
func TestAPodGoesFirstOnlyIfTheDrainCanKeepThatOrder(t *testing.T) {
	const first, unordered = "yes in wave 1", "unknown in wave 0"
	plain := func(s fixture) { s.run(large(), "a") }
	budgeted := func(spare int32) func(fixture) {
		return func(s fixture) {
			plain(s)
			s.budget(large(), 3, spare)
		}
	}
	job := func(failed int32) func(fixture) { return func(s fixture) { s.runLargeJob(batchv1.JobSpec{}, failed) } }
	for name, c := range map[string]struct {
		setUp   func(fixture)
		options rules.Options
		also    []string
		want    string
	}{
		"a ReplicaSet's pod": {setUp: plain, want: first},
		"nothing is tight": {want: "yes in wave 0", setUp: func(s fixture) {
			plain(s)
			s.node(lab.Machine{Name: "d"})
		}},
		"an open budget":            {setUp: budgeted(1), want: first},
		"a closed budget":           {setUp: budgeted(0), want: unordered},
		"a closed budget, bypassed": {setUp: budgeted(0), options: rules.Options{DisableEviction: true}, want: first},
		"unreadable budgets": {want: unordered, setUp: func(s fixture) {
			plain(s)
			s.MarkForbidden(cluster.Budgets)
		}},
		"a protected pod that is waited for": {
			setUp:   func(s fixture) { s.run(large().Annotated(cluster.KarpenterDoNotDisrupt, "30m"), "a") },
			options: rules.Options{ProtectedPods: rules.WaitProtected}, want: unordered,
		},
		"a Job that retries after 20 s": {setUp: job(1), options: evictingJobs, want: first},
		"a Job that retries after 40 s": {setUp: job(2), options: evictingJobs, want: unordered},
		"a Job that doesn't count every failure": {want: unordered, options: evictingJobs, setUp: func(s fixture) {
			s.runLargeJob(batchv1.JobSpec{PodFailurePolicy: onDisruption(batchv1.PodFailurePolicyActionIgnore)}, 0)
		}},
		"an owner that can't be followed": {want: unordered, setUp: func(s fixture) {
			clustertest.PutPod(s.Model, large().Pod(), "a", clustertest.ControlledBy("example.com/v1", "Cluster", &metav1.ObjectMeta{Name: "large"}))
		}},
		"an ordered set's first pod": {want: first, setUp: func(s fixture) {
			set := large().StatefulSet(1)
			set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
			s.put(set)
			clustertest.PutPod(s.Model, large().Pod(), "a", clustertest.ControlledBy("apps/v1", "StatefulSet", set), func(pod *corev1.Pod) { pod.Name = "large-0" })
		}},
		"Nodeyard's own": {want: unordered, setUp: func(s fixture) {
			plain(s)
			s.SetOwnPod(types.NamespacedName{Namespace: "shop", Name: "large-0"})
		}},
		"a node that is not Ready": {want: unordered, setUp: func(s fixture) {
			plain(s)
			dead := lab.Machine{Name: "a"}.Node()
			dead.Status.Conditions = nil
			s.put(dead)
		}},
		"several nodes": {also: []string{"d"}, want: unordered, setUp: func(s fixture) {
			plain(s)
			s.node(lab.Machine{Name: "d"})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			s.node(lab.Machine{Name: "b", CPU: "4"})
			s.node(lab.Machine{Name: "c", CPU: "4"})
			s.run(small(), "a", "a")
			c.setUp(s)
			p, err := plan.Make(s.Model, append(c.also, "a"), c.options)
			labtest.Must(t, err)
			for _, pod := range p.Pods {
				want := "yes in wave 0"
				if strings.HasPrefix(pod.Name, "large") {
					want = c.want
				}
				if got := fmt.Sprint(pod.Fit, " in wave ", pod.Wave); got != want || pod.Has(rules.EvictedFirst) != (want == first) {
					t.Errorf("%s is %s, want %s: %s", pod.Name, got, want, pod.Explanation())
				}
			}
		})
	}
}

func onDisruption(action batchv1.PodFailurePolicyAction) *batchv1.PodFailurePolicy {
	return &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
		Action: action, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
	}}}
}
