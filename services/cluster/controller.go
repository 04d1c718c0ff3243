package cluster

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// Controller is what a report says of the object that people edit to change a pod: its Deployment, or else its own controller.
type Controller struct {
	// OwnerName is the value of its owner label, or empty.
	OwnerName string
	// Selector is its matchLabels. It is nil if they are not all of its selector, and for a Job, a DaemonSet or a Deployment's ReplicaSet.
	Selector *Labels
	// Controlled is true if it has a controller of its own, which may undo an edit.
	Controlled bool
	// RollingOut is true while its pods are being replaced by those of a new template. A Deployment past its progress deadline is not.
	RollingOut bool
	// OnDelete is true for a StatefulSet whose pods get a new template only once they are deleted.
	OnDelete bool
	Accepted Accepted
}

// SetOwnerLabel names the label that says who owns a workload or a namespace. Call it before the model is followed or filled.
func (m *Model) SetOwnerLabel(key string) { m.ownerLabel = key }

// OwnerLabel is that label's key.
func (m *Model) OwnerLabel() string { return m.ownerLabel }

// ControllerOf is zero for a pod whose controller the model doesn't have.
func (m *Model) ControllerOf(pod *PodMeta) Controller {
	if deployment := m.DeploymentOf(pod); deployment != nil {
		return deployment.Controller
	}
	if workload, _ := m.WorkloadOf(pod); workload != nil {
		return workload.Controller
	}
	return Controller{}
}

// OwnerNameOf reads the owner label of a pod's workload, else of the pod, else of its namespace.
func (m *Model) OwnerNameOf(pod *PodMeta) string {
	return cmp.Or(m.ControllerOf(pod).OwnerName, pod.Labels.Get(m.ownerLabel), m.NamespaceLabels(pod.Namespace)[m.ownerLabel])
}

func (m *Model) newController(object metav1.Object, selector *metav1.LabelSelector) Controller {
	c := Controller{OwnerName: allocation.Intern(object.GetLabels()[m.ownerLabel]), Controlled: metav1.GetControllerOfNoCopy(object) != nil}
	c.Accepted = acceptedBy(object.GetAnnotations())
	if selector != nil && len(selector.MatchExpressions) == 0 && !c.Controlled {
		c.Selector = m.internLabels(selector.MatchLabels)
	}
	return c
}

func deploymentRollsOut(d *appsv1.Deployment) bool {
	if d.Spec.Paused {
		return false
	}
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentProgressing {
			return d.Generation > d.Status.ObservedGeneration || c.Status == corev1.ConditionTrue && c.Reason != "NewReplicaSetAvailable"
		}
	}
	return false
}

func statefulSetRollsOut(set *appsv1.StatefulSet) bool {
	strategy := set.Spec.UpdateStrategy
	if strategy.Type == appsv1.OnDeleteStatefulSetStrategyType || set.Status.CurrentRevision == set.Status.UpdateRevision {
		return false
	}
	// With a partition, the two revisions differ for as long as it stays.
	partition := ptr.Deref(ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{}).Partition, 0)
	replicas := ptr.Deref(set.Spec.Replicas, 1)
	return set.Status.UpdatedReplicas < replicas-partition || set.Status.ReadyReplicas < replicas
}
