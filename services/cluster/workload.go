package cluster

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// Workload is a built-in controller of pods.
type Workload struct {
	Controller
	UID      types.UID
	Deleting bool
	// Parent is a ReplicaSet's controller, or nil.
	Parent *Owner
	// Replicas is how many pods it wants running.
	Replicas int
	// NodeAffinity selects the nodes on which a DaemonSet keeps a pod.
	NodeAffinity *nodeaffinity.RequiredNodeAffinity
	// Template makes its next pod. It is nil when it wants none.
	Template *Spec
	// Labels are the labels of the pod template. They are kept only if TemplateMayHaveChanged.
	Labels *Labels
	// Revision is the StatefulSet revision of its next pod.
	Revision string
	// TemplateMayHaveChanged is true if its next pod can differ from those that it has made.
	TemplateMayHaveChanged bool
	// ReplicaFailure is why a ReplicaSet last failed to create a pod, or empty.
	ReplicaFailure string
	// Ordered is true for a StatefulSet that makes a pod only once all earlier ones, from FirstOrdinal on, are Ready.
	Ordered      bool
	FirstOrdinal int
	// Job is set for a Job.
	Job *Job
}

// TemplateMayDifferFrom reports whether the template may have been edited since one of its pods was made.
func (w *Workload) TemplateMayDifferFrom(pod *PodMeta) bool {
	return w.TemplateMayHaveChanged && (w.Revision == "" || w.Revision != pod.Labels.Get(appsv1.StatefulSetRevisionLabel))
}

// Resource is the owner's, if it is of a kind that the model follows.
func (o *Owner) Resource() (resource Resource, builtIn bool) {
	switch {
	case o.Is(appsv1.GroupName, "ReplicaSet"):
		return ReplicaSets, true
	case o.Is(appsv1.GroupName, "StatefulSet"):
		return StatefulSets, true
	case o.Is(appsv1.GroupName, "DaemonSet"):
		return DaemonSets, true
	case o.Is(batchv1.GroupName, "Job"):
		return Jobs, true
	}
	return "", false
}

// WorkloadOf looks up a pod's controller. Known is false if it is of a kind
// that the model doesn't follow; else a nil workload means that it is gone.
func (m *Model) WorkloadOf(pod *PodMeta) (workload *Workload, known bool) {
	resource, builtIn := pod.Owner.Resource()
	if !builtIn || !m.Readable(resource) {
		return nil, false
	}
	if w := m.workloads(resource).get(pod.Namespace, pod.Owner.Name); w != nil && w.UID == pod.Owner.UID && !w.Deleting {
		return w, true
	}
	return nil, true
}

// WorkloadsIn lists a namespace's ReplicaSets, StatefulSets and Jobs.
func (m *Model) WorkloadsIn(namespace string) []*Workload {
	return slices.Concat(m.replicaSets.group(namespace), m.statefulSets.group(namespace), m.jobs.group(namespace))
}

func (m *Model) fromReplicaSet(set *appsv1.ReplicaSet) *Workload {
	w := &Workload{UID: set.UID, Deleting: set.DeletionTimestamp != nil, Parent: ownerOf(set), Controller: m.newController(set, set.Spec.Selector)}
	w.TemplateMayHaveChanged = w.Parent == nil && set.Generation > 1
	for _, c := range set.Status.Conditions {
		if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == "FailedCreate" {
			w.ReplicaFailure = phrase.Clip(c.Message, 500)
		}
	}
	return m.withTemplate(w, set.Spec.Replicas, &set.Spec.Template)
}

func (m *Model) fromStatefulSet(set *appsv1.StatefulSet) *Workload {
	w := &Workload{UID: set.UID, Deleting: set.DeletionTimestamp != nil, TemplateMayHaveChanged: set.Generation > 1, Revision: set.Status.UpdateRevision}
	w.Controller = m.newController(set, set.Spec.Selector)
	w.RollingOut, w.OnDelete = statefulSetRollsOut(set), set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	w.Ordered = set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	if set.Spec.Ordinals != nil {
		w.FirstOrdinal = int(set.Spec.Ordinals.Start)
	}
	if rolling := set.Spec.UpdateStrategy.RollingUpdate; rolling != nil && rolling.Partition != nil && *rolling.Partition > 0 {
		w.TemplateMayHaveChanged = false // Each pod comes back at the revision that it has.
	}
	return m.withTemplate(w, set.Spec.Replicas, &set.Spec.Template)
}

func (m *Model) fromDaemonSet(set *appsv1.DaemonSet) *Workload {
	affinity := nodeaffinity.NewRequiredNodeAffinity(set.Spec.Template.Spec.NodeSelector, set.Spec.Template.Spec.Affinity)
	return &Workload{UID: set.UID, Deleting: set.DeletionTimestamp != nil, NodeAffinity: &affinity, Controller: m.newController(set, nil)}
}

func (m *Model) fromJob(job *batchv1.Job) *Workload {
	w := &Workload{UID: job.UID, Deleting: job.DeletionTimestamp != nil, Job: m.jobStates.share(*newJob(job)), Controller: m.newController(job, nil)}
	if !w.Job.Active() {
		return w
	}
	return m.withTemplate(w, job.Spec.Parallelism, &job.Spec.Template)
}

func (m *Model) withTemplate(w *Workload, replicas *int32, template *corev1.PodTemplateSpec) *Workload {
	w.Replicas = int(ptr.Deref(replicas, 1))
	if w.Replicas == 0 {
		return w
	}
	next := &corev1.Pod{Spec: trimSpec(&template.Spec)}
	next.Spec.NodeName = template.Spec.NodeName
	own := settingsOf(&next.Spec)
	own.RequiredFeatures = requiredFeaturesOf(&template.Spec)
	w.Template = m.parts.newSpec(next, own, securityExtrasOf(template.Annotations, template.Spec.Volumes))
	if w.TemplateMayHaveChanged {
		w.Labels = m.internLabels(template.Labels)
	}
	return w
}

func (m *Model) workloads(resource Resource) *table[Workload] {
	switch resource {
	case StatefulSets:
		return &m.statefulSets
	case DaemonSets:
		return &m.daemonSets
	case Jobs:
		return &m.jobs
	default:
		return &m.replicaSets
	}
}
