package allocation

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Demand is what one pod takes from its node.
type Demand struct {
	Requests Amounts
	Limits   Amounts
	// Notes explain a request that is not the plain sum of the containers.
	Notes []string
}

// A pod that is being resized holds the larger of its old and new size. CPU and memory that are held through DRA count too.
var asScheduled = resourcehelper.PodResourcesOptions{
	UseStatusResources: true,
	InPlacePodLevelResourcesVerticalScalingEnabled: true,
	UseDRANodeAllocatableResourceClaimStatus:       true,
}

// OfPod computes a pod's demand with the scheduler's own code.
func OfPod(pod *corev1.Pod) Demand {
	requests := FromList(resourcehelper.PodRequests(pod, asScheduled))
	return Demand{
		Requests: requests,
		Limits:   FromList(resourcehelper.PodLimits(pod, asScheduled)),
		Notes:    notes(pod, requests),
	}
}

// RequestsOf is what a new pod of that spec would request.
func RequestsOf(spec *corev1.PodSpec) Amounts {
	return FromList(resourcehelper.PodRequests(&corev1.Pod{Spec: *spec}, asScheduled))
}

// TakesRoom reports whether a pod in this phase takes room on its node. Pending
// and terminating pods do; finished ones don't.
func TakesRoom(phase corev1.PodPhase) bool {
	return phase != corev1.PodSucceeded && phase != corev1.PodFailed
}

// IsSidecar reports whether an init container keeps running beside the others.
func IsSidecar(c *corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func notes(pod *corev1.Pod, requests Amounts) []string {
	var running Amounts
	for i := range pod.Spec.Containers {
		running = running.Plus(FromList(pod.Spec.Containers[i].Resources.Requests))
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; IsSidecar(c) {
			running = running.Plus(FromList(c.Resources.Requests))
		}
	}
	if running.Equal(requests) {
		return nil
	}

	var out []string
	declared := FromList(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	overhead := FromList(pod.Spec.Overhead)
	if len(pod.Status.NodeAllocatableResourceClaimStatuses) > 0 {
		return []string{"Includes what its resource claims hold of the node."}
	}
	for name, value := range declared.All() {
		switch {
		case setAtPodLevel(pod, name):
			out = append(out, fmt.Sprintf("The pod-level request sets the %s request.", Title(name)))
		case value-overhead.Get(name) > running.Get(name):
			out = append(out, fmt.Sprintf("Init container %s sets the %s request.", largestInit(pod, name), Title(name)))
		}
		if extra := overhead.Get(name); extra > 0 {
			out = append(out, fmt.Sprintf("Includes %s of %s overhead for the runtime.", Format(name, extra), Title(name)))
		}
		if held := requests.Get(name); held != value {
			out = append(out, fmt.Sprintf("Resizing %s to %s; the node still holds %s.", Title(name), Format(name, value), Format(name, held)))
		}
	}
	return out
}

func setAtPodLevel(pod *corev1.Pod, name corev1.ResourceName) bool {
	if pod.Spec.Resources == nil {
		return false
	}
	_, set := pod.Spec.Resources.Requests[name]
	return set
}

// largestInit names the init container at whose turn the pod needs the most,
// counting the sidecars that have started by then.
func largestInit(pod *corev1.Pod, name corev1.ResourceName) string {
	var largest string
	var peak, sidecars int64
	for i := range pod.Spec.InitContainers {
		c := &pod.Spec.InitContainers[i]
		need := add(sidecars, FromList(c.Resources.Requests).Get(name))
		if IsSidecar(c) {
			sidecars = need
		} else if need > peak {
			largest, peak = c.Name, need
		}
	}
	return largest
}
