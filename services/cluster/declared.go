package cluster

import (
	"iter"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// DeclaredIn yields a namespace's workloads whether or not they have pods, each with its Controller.Selector.
// It leaves out completed Jobs. The loop's body must not use the model.
func (m *Model) DeclaredIn(namespace string) iter.Seq2[WorkloadName, *Labels] {
	return func(yield func(WorkloadName, *Labels) bool) {
		for name, deployment := range m.deployments.each(namespace) {
			if !yield(WorkloadName{"Deployment", name}, deployment.Selector) {
				return
			}
		}
		for kind, resource := range resourcesByKind {
			for name, w := range m.workloads(resource).each(namespace) {
				isLeftOut := w.Parent.Is(appsv1.GroupName, "Deployment") || w.Job != nil && w.Job.Complete
				if !isLeftOut && !yield(WorkloadName{kind, name}, w.Selector) {
					return
				}
			}
		}
	}
}

var resourcesByKind = map[string]Resource{"ReplicaSet": ReplicaSets, "StatefulSet": StatefulSets, "DaemonSet": DaemonSets, "Job": Jobs}

// WhyNoPods is for a workload that has none. It is empty if the model can't tell whether the workload exists.
func (m *Model) WhyNoPods(namespace string, name WorkloadName) string {
	if name.Kind == "Deployment" && m.Readable(Deployments) {
		return m.whyDeploymentHasNoPods(namespace, name.Name)
	}
	resource, isBuiltIn := resourcesByKind[name.Kind]
	if !isBuiltIn || !m.Readable(resource) {
		return ""
	}
	switch w := m.workloads(resource).get(namespace, name.Name); {
	case w == nil || w.Deleting:
		return deletedWorkload
	case resource == DaemonSets:
		return "No node matches its node selector and tolerations, or its pods are not admitted. " + eventsSayWhy
	case w.Job != nil && w.Job.Complete:
		return "It has completed."
	case w.Job != nil && w.Job.Suspended:
		return "It is suspended."
	case w.Job != nil && w.Job.Failure != "":
		return "It has failed: " + phrase.Sentence(w.Job.Failure)
	default:
		return whyNoReplicas(w.Replicas, w.ReplicaFailure)
	}
}

const (
	deletedWorkload = "It has been deleted."
	eventsSayWhy    = "Its Events, in kubectl describe, may say more."
)

func (m *Model) whyDeploymentHasNoPods(namespace, name string) string {
	deployment := m.deployments.get(namespace, name)
	if deployment == nil {
		return deletedWorkload
	}
	for _, set := range m.replicaSets.each(namespace) {
		if set.Parent != nil && set.Parent.UID == deployment.UID && set.ReplicaFailure != "" {
			return whyNoReplicas(deployment.Replicas, set.ReplicaFailure)
		}
	}
	return whyNoReplicas(deployment.Replicas, "")
}

func whyNoReplicas(wanted int, failure string) string {
	switch {
	case wanted == 0:
		return "It is scaled to 0."
	case failure != "":
		return "Its pods can't be made: " + phrase.Sentence(failure)
	}
	return "It wants " + phrase.Count(wanted, "pod") + ", and its controller has made none. " + eventsSayWhy
}
