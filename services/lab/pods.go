package lab

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pod annotations that script a simulated kubelet. They may change while the pod runs.
const (
	// StartAfter and StopAfter are durations that replace the lab's own.
	StartAfter = "lab.nodeyard.io/start-after"
	StopAfter  = "lab.nodeyard.io/stop-after"
	// Behaviour is one of Unready, Completes and Untouched.
	Behaviour = "lab.nodeyard.io/behaviour"
)

// Values of the Behaviour annotation.
const (
	Unready   = "unready"
	Completes = "completes"
	// Untouched leaves the pod's status to whoever made the pod.
	Untouched = "untouched"
)

// syncPod moves a pod one step, and says when to look at it again.
func (k *kubelets) syncPod(ctx context.Context, pod *corev1.Pod) time.Duration {
	pods := k.client.CoreV1().Pods(pod.Namespace)
	var err error
	switch {
	case pod.DeletionTimestamp != nil && *pod.DeletionGracePeriodSeconds == 0 && ended(pod):
		// Stopped already; only a finalizer keeps it.
	case pod.DeletionTimestamp != nil:
		needs, grace := annotated(pod, StopAfter, k.stop), time.Duration(*pod.DeletionGracePeriodSeconds)*time.Second
		if left := k.remaining(transition{pod.UID, true}, min(needs, grace)); left > 0 {
			return left
		}
		// A real kubelet gives every pod a last phase before it deletes it, whatever its restart policy.
		if !ended(pod) {
			if _, err := pods.UpdateStatus(ctx, terminated(pod, exitCode(pod, needs > grace)), metav1.UpdateOptions{FieldManager: "kubelet"}); err != nil && !apierrors.IsNotFound(err) {
				return retryInterval
			}
		}
		err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
		})
	case !settled(pod):
		if left := k.remaining(transition{pod.UID, false}, annotated(pod, StartAfter, k.start)); left > 0 {
			return left
		}
		_, err = pods.UpdateStatus(ctx, started(pod), metav1.UpdateOptions{FieldManager: "kubelet"})
		if err == nil {
			k.startAction(ctx, pod)
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return retryInterval
	}
	return 0
}

func annotated(pod *corev1.Pod, key string, otherwise time.Duration) time.Duration {
	if d, err := time.ParseDuration(pod.Annotations[key]); err == nil {
		return d
	}
	return otherwise
}

func wanted(pod *corev1.Pod) (phase corev1.PodPhase, ready bool) {
	if pod.Annotations[Behaviour] == Completes {
		return corev1.PodSucceeded, false
	}
	return corev1.PodRunning, pod.Annotations[Behaviour] != Unready
}

func settled(pod *corev1.Pod) bool {
	if pod.Annotations[Behaviour] == Untouched || ended(pod) {
		return true
	}
	phase, ready := wanted(pod)
	return pod.Status.Phase == phase && IsReady(pod) == ready
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// exitCode lets a server stop cleanly on SIGTERM, and work that runs to an end die of it.
func exitCode(pod *corev1.Pod, outlastsGrace bool) int32 {
	const diedOfSIGKILL, diedOfSIGTERM = 137, 143
	switch {
	case outlastsGrace:
		return diedOfSIGKILL
	case pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
		return 0
	}
	return diedOfSIGTERM
}

// terminated is the pod once its containers have exited.
func terminated(pod *corev1.Pod, exitCode int32) *corev1.Pod {
	phase, reason := corev1.PodFailed, "Error"
	if exitCode == 0 {
		phase, reason = corev1.PodSucceeded, "Completed"
	}
	pod = pod.DeepCopy()
	pod.Status.Phase = phase
	for i, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady || condition.Type == corev1.ContainersReady {
			pod.Status.Conditions[i].Status = corev1.ConditionFalse
		}
	}
	for i := range pod.Status.ContainerStatuses {
		status := &pod.Status.ContainerStatuses[i]
		status.Ready = false
		status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: exitCode, Reason: reason, FinishedAt: metav1.Now()}}
	}
	return pod
}

// IsReady reports whether a pod is Ready and not on its way out.
func IsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func started(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	now := metav1.Now()
	phase, ready := wanted(pod)
	readiness := corev1.ConditionFalse
	if ready {
		readiness = corev1.ConditionTrue
	}
	pod.Status.Phase, pod.Status.StartTime = phase, &now
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: now},
		{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: now},
		{Type: corev1.ContainersReady, Status: readiness, LastTransitionTime: now},
		{Type: corev1.PodReady, Status: readiness, LastTransitionTime: now},
	}
	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
	if phase == corev1.PodSucceeded {
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: now}}
	}
	pod.Status.ContainerStatuses = nil
	for _, c := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: c.Name, Image: c.Image, Ready: ready, State: state})
	}
	return pod
}
