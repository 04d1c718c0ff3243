package cluster

import (
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// relatedObjects holds the objects that say what happens to a pod when it is evicted.
type relatedObjects struct {
	namespaces   table[Namespace]
	budgets      table[Budget]
	deployments  table[Deployment]
	replicaSets  table[Workload]
	statefulSets table[Workload]
	daemonSets   table[Workload]
	jobs         table[Workload]
	claims       table[Claim]
	volumes      table[Volume]
	attachments  table[Attachment]
	csiNodes     table[VolumeLimits]

	deviceClasses    table[deviceClass]
	resourceSlices   table[ResourceSlice]
	resourceClaims   table[ResourceClaim]
	deviceTaintRules table[deviceTaintRule]

	priorityClasses table[struct{}]
	quotas          table[Quota]
	limitRanges     table[ContainerDefaults]

	horizontalAutoscalers targetTable[HorizontalAutoscaler]
	recommendations       targetTable[Recommendation]
	nodeClaims            targetTable[nodeClaim]
}

// tableOf returns the table of a resource other than nodes, pods and Events.
func (r *relatedObjects) tableOf(resource Resource) anyTable {
	return map[Resource]anyTable{
		Namespaces: &r.namespaces, Budgets: &r.budgets, ReplicaSets: &r.replicaSets, StatefulSets: &r.statefulSets,
		DaemonSets: &r.daemonSets, Jobs: &r.jobs, Claims: &r.claims, Volumes: &r.volumes,
		Attachments: &r.attachments, CSINodes: &r.csiNodes, Deployments: &r.deployments,
		PriorityClasses: &r.priorityClasses, Quotas: &r.quotas, LimitRanges: &r.limitRanges,
		DeviceClasses: &r.deviceClasses, ResourceSlices: &r.resourceSlices, ResourceClaims: &r.resourceClaims, DeviceTaintRules: &r.deviceTaintRules,
		HorizontalAutoscalers: &r.horizontalAutoscalers, VerticalAutoscalers: &r.recommendations, NodeClaims: &r.nodeClaims,
	}[resource]
}

var (
	eventsByKind    = map[string]Resource{"Node": NodeEvents, "Pod": PodEvents}
	customResources = map[string]Resource{"NodeClaim": NodeClaims, "VerticalPodAutoscaler": VerticalAutoscalers}
)

// resourceOf returns "" for an object that the model doesn't follow.
func resourceOf(object runtime.Object) Resource {
	switch o := object.(type) {
	case *corev1.Pod:
		return Pods
	case *corev1.Node:
		return Nodes
	case *corev1.Namespace:
		return Namespaces
	case *policyv1.PodDisruptionBudget:
		return Budgets
	case *appsv1.Deployment:
		return Deployments
	case *appsv1.ReplicaSet:
		return ReplicaSets
	case *appsv1.StatefulSet:
		return StatefulSets
	case *appsv1.DaemonSet:
		return DaemonSets
	case *batchv1.Job:
		return Jobs
	case *corev1.PersistentVolumeClaim:
		return Claims
	case *corev1.PersistentVolume:
		return Volumes
	case *storagev1.VolumeAttachment:
		return Attachments
	case *storagev1.CSINode:
		return CSINodes
	case *schedulingv1.PriorityClass:
		return PriorityClasses
	case *corev1.ResourceQuota:
		return Quotas
	case *corev1.LimitRange:
		return LimitRanges
	case *resourcev1.DeviceClass:
		return DeviceClasses
	case *resourcev1.ResourceSlice:
		return ResourceSlices
	case *resourcev1.ResourceClaim:
		return ResourceClaims
	case *resourcev1.DeviceTaintRule:
		return DeviceTaintRules
	case *autoscalingv2.HorizontalPodAutoscaler:
		return HorizontalAutoscalers
	case *corev1.Event:
		return eventsByKind[o.InvolvedObject.Kind]
	case *unstructured.Unstructured:
		return customResources[o.GetKind()]
	}
	return ""
}

// putRelated reports false if it knows that nothing has changed.
func (m *Model) putRelated(object runtime.Object) (changed bool) {
	switch o := object.(type) {
	case *corev1.Namespace:
		m.namespaces.put(o, newNamespace(o))
	case *policyv1.PodDisruptionBudget:
		m.budgets.put(o, newBudget(o))
	case *appsv1.Deployment:
		m.deployments.put(o, m.newDeployment(o))
	case *appsv1.ReplicaSet:
		m.replicaSets.put(o, m.fromReplicaSet(o))
	case *appsv1.StatefulSet:
		m.statefulSets.put(o, m.fromStatefulSet(o))
	case *appsv1.DaemonSet:
		m.daemonSets.put(o, m.fromDaemonSet(o))
	case *batchv1.Job:
		m.jobs.put(o, m.fromJob(o))
	case *corev1.PersistentVolumeClaim:
		m.claims.put(o, newClaim(o))
	case *corev1.PersistentVolume:
		m.volumes.put(o, m.newVolume(o))
	case *storagev1.VolumeAttachment:
		m.attachments.put(o, newAttachment(o))
	case *storagev1.CSINode:
		m.csiNodes.put(o, newVolumeLimits(o))
	case *schedulingv1.PriorityClass:
		m.priorityClasses.put(o, &struct{}{})
	case *corev1.ResourceQuota:
		m.quotas.put(o, newQuota(o))
	case *corev1.LimitRange:
		m.limitRanges.put(o, newContainerDefaults(o))
	case *resourcev1.DeviceClass:
		m.deviceClasses.put(o, newDeviceClass(o))
	case *resourcev1.ResourceSlice:
		m.resourceSlices.put(o, newResourceSlice(o))
	case *resourcev1.ResourceClaim:
		m.resourceClaims.put(o, newResourceClaim(o))
	case *resourcev1.DeviceTaintRule:
		m.deviceTaintRules.put(o, newDeviceTaintRule(o))
	case *autoscalingv2.HorizontalPodAutoscaler:
		return m.putHorizontalAutoscaler(o)
	case *unstructured.Unstructured:
		if resourceOf(o) == NodeClaims {
			return m.putNodeClaim(o)
		}
		return m.putVerticalAutoscaler(o)
	}
	return true
}

// HasPriorityClass reports whether the class exists.
func (r *relatedObjects) HasPriorityClass(name string) bool {
	return r.priorityClasses.get("", name) != nil
}
