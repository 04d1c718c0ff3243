package rules

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// JobEffect is what the failure of an evicted pod does to its Job.
type JobEffect int

// The effects. From OutOfRetries on, the pod is not made again.
const (
	// NotCounted means that podFailurePolicy ignores the failure.
	NotCounted JobEffect = iota
	UsesRetry
	// DependsOnExitCode means that podFailurePolicy ends the Job for some of the likely exit codes.
	DependsOnExitCode
	OtherController
	OutOfRetries
	IndexOutOfRetries
	PolicyFailsJob
	PolicyFailsIndex
	PastDeadline
)

func (e JobEffect) fails() bool { return e >= OutOfRetries }

// EndsJob reports whether the Finding says that the whole Job fails, upon which its controller deletes its other pods.
func (f Finding) EndsJob() bool {
	forecast, ofJob := f.Arguments.(JobForecast)
	return ofJob && (forecast.Effect == OutOfRetries || forecast.Effect == PolicyFailsJob || forecast.Effect == PastDeadline)
}

// An evicted container is likely to exit on SIGTERM, on SIGKILL, or with a general error of its own.
var likelyExitCodes = []int32{143, 137, 1}

// The Job controller waits this long before it replaces a first failed pod.
const jobBackoff = 10 * time.Second

func inactiveJobRule(_ *Forecast, pod evicted) (Finding, bool) {
	if pod.workload.Job == nil || pod.workload.Job.Active() {
		return Finding{}, false
	}
	return AboutPod(pod.Pod, NotWanted, Warning, NoLongerWanted{WorkloadOf(pod.Pod), JobInactive}), true
}

// failingJobRule puts lost work ahead of whether another pod would be admitted.
func failingJobRule(f *Forecast, pod evicted) (Finding, bool) {
	finding, found := jobRule(f, pod)
	return finding, found && finding.LosesWork()
}

func jobRule(f *Forecast, pod evicted) (Finding, bool) {
	job := pod.workload.Job
	if job == nil {
		return Finding{}, false
	}
	forecast := JobForecast{Job: WorkloadOf(pod.Pod), Index: pod.JobIndex(), Evictions: f.evictions[pod.Owner.UID], RetriesLeft: max(job.BackoffLimit-job.FailedPods, 0)}
	if job.BackoffLimitPerIndex != nil {
		forecast.Evictions, forecast.RetriesLeft = 1, max(int(*job.BackoffLimitPerIndex-pod.IndexFailures), 0)
	}
	if !job.Deadline.IsZero() {
		forecast.TimeLeft = max(job.Deadline.Sub(f.policy.Now).Round(time.Second), time.Second)
	}
	forecast.Effect = f.jobEffect(job, pod.Pod)
	switch {
	case forecast.Effect.fails():
		return AboutPod(pod.Pod, JobFails, Obstacle, forecast), true
	case forecast.Effect == DependsOnExitCode || forecast.Effect == OtherController:
		return AboutPod(pod.Pod, MayNotBeReplaced, Warning, forecast), true
	}
	return AboutPod(pod.Pod, JobRestarts, Warning, forecast), true
}

// jobEffect is the effect on which all likely exit codes agree, as to whether the Job survives.
func (f *Forecast) jobEffect(job *cluster.Job, pod *cluster.Pod) JobEffect {
	if job.ManagedBy != "" {
		return OtherController
	}
	effect := f.effectOfExit(job, pod, likelyExitCodes[0])
	for _, code := range likelyExitCodes[1:] {
		if f.effectOfExit(job, pod, code).fails() != effect.fails() {
			return DependsOnExitCode
		}
	}
	if !effect.fails() && !job.Deadline.IsZero() && job.Deadline.Sub(f.policy.Now) < jobBackoff {
		return PastDeadline
	}
	return effect
}

func (f *Forecast) effectOfExit(job *cluster.Job, pod *cluster.Pod, exitCode int32) JobEffect {
	// Only the Eviction API marks a pod as a DisruptionTarget; a plain delete doesn't.
	switch action := failurePolicyAction(job.PodFailurePolicy, exitCode, !f.policy.DisableEviction); {
	case action == batchv1.PodFailurePolicyActionIgnore:
		return NotCounted
	case action == batchv1.PodFailurePolicyActionFailJob:
		return PolicyFailsJob
	case action == batchv1.PodFailurePolicyActionFailIndex:
		return PolicyFailsIndex
	case job.FailedPods+f.evictions[pod.Owner.UID] > job.BackoffLimit:
		return OutOfRetries
	case job.BackoffLimitPerIndex != nil && pod.IndexFailures >= *job.BackoffLimitPerIndex:
		return IndexOutOfRetries
	}
	return UsesRetry
}

// failurePolicyAction is the action of the first rule that matches.
func failurePolicyAction(policy *batchv1.PodFailurePolicy, exitCode int32, disruptionTarget bool) batchv1.PodFailurePolicyAction {
	if policy == nil {
		return batchv1.PodFailurePolicyActionCount
	}
	for _, rule := range policy.Rules {
		if codes := rule.OnExitCodes; codes != nil && slices.Contains(codes.Values, exitCode) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn) {
			return rule.Action
		}
		if disruptionTarget && slices.ContainsFunc(rule.OnPodConditions, matchesDisruption) {
			return rule.Action
		}
	}
	return batchv1.PodFailurePolicyActionCount
}

func matchesDisruption(pattern batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
	return pattern.Type == corev1.DisruptionTarget && (pattern.Status == corev1.ConditionTrue || pattern.Status == "")
}
