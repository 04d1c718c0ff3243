package cluster

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Restarts counts the restarts of all of a pod's containers.
type Restarts struct {
	Count int
	// Last is when the latest of them ended its container, and Reason why, such as OOMKilled. Both are zero if the kubelet no longer knows.
	Last   time.Time
	Reason string
}

// Plus adds another pod's, which may be nil.
func (r Restarts) Plus(other *Restarts) Restarts {
	if other == nil {
		return r
	}
	r.Count += other.Count
	if other.Last.After(r.Last) {
		r.Last, r.Reason = other.Last, other.Reason
	}
	return r
}

func restartsOf(pod *corev1.Pod) *Restarts {
	var total Restarts
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		own := Restarts{Count: int(status.RestartCount)}
		if ended := status.LastTerminationState.Terminated; ended != nil && own.Count > 0 {
			own.Last, own.Reason = ended.FinishedAt.UTC(), ended.Reason
		}
		total = total.Plus(&own)
	}
	if total.Count == 0 {
		return nil
	}
	return new(total)
}
