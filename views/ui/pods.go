package ui

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// PodTone is never green on a node that is not Ready, whose pods' statuses are only the last that were reported.
func PodTone(pod *cluster.Pod, nodeReady bool) string {
	switch {
	case pod.Phase == corev1.PodFailed:
		return "bad"
	case pod.Finished():
		return "muted"
	case pod.Deletion != nil:
		return "busy"
	case pod.Ready && nodeReady:
		return "good"
	}
	return "warn"
}

// PendingReason says why a pod has no node.
func PendingReason(pod *cluster.Pod) string {
	switch {
	case pod.Problem != nil:
		return cmp.Or(pod.Problem.Message, pod.Problem.Reason)
	case pod.Node == "":
		return "No scheduler has reported on it yet."
	}
	return ""
}

// OwnPods words the pods that the caller may see.
func OwnPods(ctx context.Context) string {
	if IsTenant(ctx) {
		return "your pods"
	}
	return "their pods"
}

// PodKeys lists the first few pods by namespace and name.
func PodKeys(pods []*cluster.Pod) string { return phrase.List(cluster.PodKeys(pods), ", ") }
