package rules

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

// forecastOf is the Finding for the first of the pods, when all are evicted at noon.
func (f fixture) forecastOf(t *testing.T, options Options, pods ...*cluster.Pod) (Finding, bool) {
	policy := policyOf(t, options)
	policy.Now = noon
	return policy.Forecast(f.Model, pods).Of(pods[0])
}

func checkForecast(t *testing.T, name string, finding Finding, code Code, severity Severity, words string) {
	t.Helper()
	if finding.Code != code || finding.Severity != severity || !strings.Contains(finding.Message(), words) {
		t.Errorf("%s: got %s, severity %d, %q; want %s, %d, %q", name, finding.Code, finding.Severity, finding.Message(), code, severity, words)
	}
}

func TestWhatAnEvictionDoesToAJob(t *testing.T) {
	type edit = func(*batchv1.Job)
	onExit := func(action batchv1.PodFailurePolicyAction, operator batchv1.PodFailurePolicyOnExitCodesOperator, codes ...int32) batchv1.PodFailurePolicyRule {
		return batchv1.PodFailurePolicyRule{Action: action, OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: operator, Values: codes}}
	}
	onDisruption := func(action batchv1.PodFailurePolicyAction) batchv1.PodFailurePolicyRule {
		return batchv1.PodFailurePolicyRule{Action: action, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}}}
	}
	rules := func(rules ...batchv1.PodFailurePolicyRule) edit {
		return func(job *batchv1.Job) { job.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: rules} }
	}
	deadlineIn := func(seconds int64) edit {
		return func(job *batchv1.Job) {
			job.Status.StartTime, job.Spec.ActiveDeadlineSeconds = new(metav1.NewTime(noon)), &seconds
		}
	}
	perIndex := func(job *batchv1.Job) { job.Spec.BackoffLimitPerIndex = new(int32(1)) }
	const ignore, failJob = batchv1.PodFailurePolicyActionIgnore, batchv1.PodFailurePolicyActionFailJob

	for name, c := range map[string]struct {
		limit         int32
		edit          edit
		twoPods       bool
		indexFailures string
		options       Options
		code          Code
		severity      Severity
		words         string
	}{
		"no retries":           {code: JobFails, severity: Obstacle, words: "This Job will fail: an eviction counts as a failure"},
		"no retries, by force": {options: Options{Force: true}, code: JobFails, severity: Warning},
		"no retries, accepted": {options: Options{AllowUnreplaced: true}, code: JobFails, severity: Warning},
		"a retry left":         {limit: 1, code: JobRestarts, severity: Warning, words: "uses 1 of the 1 retry"},
		"retries used up":      {limit: 2, edit: func(job *batchv1.Job) { job.Status.Failed = 2 }, code: JobFails, severity: Obstacle, words: "no retries left"},
		"a failure not yet counted": {limit: 1, edit: func(job *batchv1.Job) {
			job.Status.UncountedTerminatedPods = &batchv1.UncountedTerminatedPods{Failed: []types.UID{"earlier"}}
		}, code: JobFails, severity: Obstacle},
		"two pods, one retry":           {limit: 1, twoPods: true, code: JobFails, severity: Obstacle, words: "evicts 2 pods of Job/web, and it has 1 retry left"},
		"an index with a retry":         {limit: 99, edit: perIndex, twoPods: true, code: JobRestarts, severity: Warning, words: "uses 1 of the 1 retry"},
		"an index without":              {limit: 99, edit: perIndex, indexFailures: "1", code: JobFails, severity: Obstacle, words: "index 3 of Job/web has no retries left"},
		"disruptions are ignored":       {edit: rules(onDisruption(ignore)), code: JobRestarts, severity: Warning, words: "uses no retry"},
		"but a delete is none":          {edit: rules(onDisruption(ignore)), options: Options{DisableEviction: true}, code: JobFails, severity: Obstacle},
		"disruptions fail it":           {limit: 5, edit: rules(onDisruption(failJob)), code: JobFails, severity: Obstacle, words: "podFailurePolicy of Job/web ends it"},
		"disruptions fail the index":    {limit: 5, edit: rules(onDisruption(batchv1.PodFailurePolicyActionFailIndex)), code: JobFails, severity: Obstacle, words: "gives up index 3"},
		"a rule for another exit code":  {edit: rules(onExit(failJob, "In", 42), onDisruption(ignore)), code: JobRestarts, severity: Warning},
		"an earlier rule for any code":  {edit: rules(onExit(failJob, "NotIn", 0), onDisruption(ignore)), code: JobFails, severity: Obstacle},
		"a rule for SIGKILL alone":      {edit: rules(onExit(ignore, "In", 137)), code: MayNotBeReplaced, severity: Warning, words: "the code that the pod exits with"},
		"a deadline":                    {limit: 5, edit: deadlineIn(600), code: JobRestarts, severity: Warning, words: "within 10m0s, its deadline"},
		"a deadline within the backoff": {limit: 5, edit: deadlineIn(9), code: JobFails, severity: Obstacle, words: "reaches its deadline in 9s"},
		"another controller":            {edit: func(job *batchv1.Job) { job.Spec.ManagedBy = new("example.com/queue") }, code: MayNotBeReplaced, severity: Warning},
		"a work queue that is done":     {limit: 5, edit: func(job *batchv1.Job) { job.Status.Succeeded = 1 }, code: NotWanted, severity: Warning, words: "starts no more pods"},
		"resumed after a suspension": {limit: 5, edit: func(job *batchv1.Job) {
			job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobSuspended, Status: corev1.ConditionFalse}}
		}, code: JobRestarts, severity: Warning},
	} {
		f, job := newFixture(), web().Job(c.limit)
		if c.edit != nil {
			c.edit(job)
		}
		f.put(job)
		ofJob := func(pod *corev1.Pod) {
			clustertest.ControlledBy("batch/v1", "Job", job)(pod)
			pod.Spec.RestartPolicy = corev1.RestartPolicyNever
			pod.Labels[batchv1.JobCompletionIndexAnnotation] = "3"
			pod.Annotations = map[string]string{batchv1.JobIndexFailureCountAnnotation: c.indexFailures}
		}
		pods := []*cluster.Pod{f.bare(ofJob)}
		if c.twoPods {
			pods = append(pods, f.bare(ofJob, func(pod *corev1.Pod) { pod.Name = "second" }))
		}
		finding, _ := f.forecastOf(t, c.options, pods...)
		checkForecast(t, name, policyOf(t, c.options).Judge(f.Model, pods[0], finding), c.code, c.severity, c.words)
	}
}

func TestWhetherOtherOwnersMakeAPodAgain(t *testing.T) {
	runOnce := func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever }
	ofReplicaSet := func(edit func(*appsv1.ReplicaSet)) func(fixture) *cluster.Pod {
		return func(f fixture) *cluster.Pod {
			set, pods := clustertest.PutReplicaSet(f.Model, web().Pod(), "a")
			edit(set)
			f.put(set)
			return pods[0]
		}
	}
	failing := func(message string) func(fixture) *cluster.Pod {
		return ofReplicaSet(func(set *appsv1.ReplicaSet) {
			set.Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Reason: "FailedCreate", Message: message}}
		})
	}
	// third is web-2 of a set whose first pod is Ready, and whose second is as the edits make it. Without any it is missing.
	third := func(policy appsv1.PodManagementPolicyType, replicas int32, second ...func(*corev1.Pod)) func(fixture) *cluster.Pod {
		return func(f fixture) *cluster.Pod {
			set := web().StatefulSet(replicas)
			set.Spec.PodManagementPolicy = policy
			f.put(set)
			member := func(name string, edits ...func(*corev1.Pod)) *cluster.Pod {
				return f.bare(append(edits, clustertest.ControlledBy("apps/v1", "StatefulSet", set), func(pod *corev1.Pod) { pod.Name = name })...)
			}
			member("web-0")
			if len(second) > 0 {
				member("web-1", second...)
			}
			return member("web-2")
		}
	}
	const ordered = appsv1.OrderedReadyPodManagement
	ready := func(*corev1.Pod) {}

	for name, c := range map[string]struct {
		pod      func(fixture) *cluster.Pod
		code     Code
		severity Severity
		words    string
	}{
		"a ReplicaSet":      {pod: replicaOf(web(), "a")},
		"a run-once pod":    {barePod(runOnce, ownedBy("ci.example.com/v1", "Run")), RunLost, Obstacle, "It runs once, for Run/web."},
		"an unknown owner":  {barePod(ownedBy("db.example.com/v1", "Cluster")), OwnerUnknown, Note, "can't follow Cluster/web"},
		"a virtual machine": {barePod(runOnce, ownedBy("kubevirt.io/v1", "VirtualMachineInstance")), OwnerUnknown, Note, ""},
		"an owner that we may not read": {func(f fixture) *cluster.Pod {
			f.MarkForbidden(cluster.ReplicaSets)
			return f.replicas(web(), "a")
		}, MayNotBeReplaced, Warning, "may not list replicasets.apps"},
		"a deleted owner":               {barePod(ownedBy("apps/v1", "ReplicaSet")), NotWanted, Warning, "is deleted"},
		"an owner being deleted":        {ofReplicaSet(func(set *appsv1.ReplicaSet) { set.DeletionTimestamp = new(metav1.Now()) }), NotWanted, Warning, "being deleted"},
		"an owner that is refused":      {failing("a webhook denied the request"), NotAdmitted, Obstacle, "fails to create pods: a webhook denied the request."},
		"an owner at its quota":         {failing("exceeded quota: team"), MayNotBeReplaced, Warning, "exceeded quota"},
		"earlier pods are Ready":        {pod: third(ordered, 3, ready)},
		"an earlier pod is not Ready":   {third(ordered, 3, clustertest.Unready), WaitsForOrdinal, Obstacle, "not made again until web-1 is Ready"},
		"an earlier pod is terminating": {third(ordered, 3, clustertest.BeingDeleted), WaitsForOrdinal, Obstacle, "web-1"},
		"an earlier pod is missing":     {third(ordered, 3), WaitsForOrdinal, Obstacle, "web-1"},
		"a parallel set":                {pod: third(appsv1.ParallelPodManagement, 3)},
		"a set that is scaled down":     {third(ordered, 2, ready), NotWanted, Warning, "being scaled down"},
	} {
		f := newFixture()
		finding, _ := f.forecastOf(t, Options{}, c.pod(f))
		checkForecast(t, name, finding, c.code, c.severity, c.words)
	}
}
