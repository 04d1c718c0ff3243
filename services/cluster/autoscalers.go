package cluster

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
)

// Autoscaler names what creates and terminates the machine, for the start of a sentence, or is "".
func (n *NodeState) Autoscaler() string {
	if n.IsKarpenters() {
		return neighbours.Karpenter.Title
	}
	for _, known := range managedPools {
		if n.Labels[known.key] != "" || n.Annotations[known.key] != "" {
			return known.manager
		}
	}
	switch taint := neighbours.FindRemovalTaint(n.Spec.Taints...); {
	case n.Labels["eks.amazonaws.com/compute-type"] == "fargate":
		return "Fargate"
	case n.Labels["type"] == "virtual-kubelet":
		return "A virtual kubelet"
	case n.hasLabelOf(neighbours.ClusterAutoscaler) || taint != nil && taint.Program == neighbours.ClusterAutoscaler:
		return neighbours.ClusterAutoscaler.Title
	}
	return ""
}

func (n *NodeState) hasLabelOf(program *neighbours.Program) bool {
	return slices.ContainsFunc(program.NodeLabels, func(key string) bool { return n.Labels[key] != "" })
}

// IsKarpenters reports whether Karpenter has made the node.
func (n *NodeState) IsKarpenters() bool {
	return n.hasLabelOf(neighbours.Karpenter) || n.IsTerminatedOnDeletion()
}

// IsTerminatedOnDeletion reports whether Karpenter terminates the machine if the Node is deleted.
func (n *NodeState) IsTerminatedOnDeletion() bool {
	return slices.Contains(n.Finalizers, neighbours.Karpenter.Finalizer)
}

// AsksToStay reports whether the node has the annotation that its own autoscaler reads. Each reads only its own.
func (n *NodeState) AsksToStay() bool {
	if n.IsKarpenters() {
		return n.Annotations[neighbours.Karpenter.KeepAnnotation] == "true"
	}
	return n.Annotations[neighbours.ClusterAutoscaler.KeepAnnotation] == "true"
}

// BeingRemoved reports whether the Node is being deleted, or a program has said by its taint that it is taking the node away.
func (n *NodeState) BeingRemoved() bool { return n.remover != nil || n.DeletionTimestamp != nil }

// Remover is the program whose taint says so, or nil.
func (n *NodeState) Remover() *neighbours.Program { return n.remover }

func removerOf(n *NodeState) *neighbours.Program {
	if taint := neighbours.FindRemovalTaint(n.Spec.Taints...); taint != nil && !taint.Tentative {
		return taint.Program
	}
	return nil
}

// nodeClaim is Karpenter's record of a node.
type nodeClaim struct{ expires time.Time }

// ExpiryOf is when Karpenter replaces a node for its age, or zero for never. It is not known without the node's NodeClaim.
func (r *relatedObjects) ExpiryOf(node string) (expires time.Time, known bool) {
	if claim := r.nodeClaims.get(node); claim != nil {
		return claim.expires, true
	}
	return time.Time{}, false
}

// HorizontalAutoscaler is a HorizontalPodAutoscaler.
type HorizontalAutoscaler struct {
	Name                     string
	MinReplicas, MaxReplicas int
	// Controlled is true if it has a controller of its own, such as KEDA, which would undo an edit.
	Controlled bool
}

// HorizontalAutoscalerOf returns the one that scales a pod's workload, or nil.
func (r *relatedObjects) HorizontalAutoscalerOf(pod *PodMeta) *HorizontalAutoscaler {
	return r.horizontalAutoscalers.get(workloadKey(pod.Namespace, pod.Workload()))
}

// Recommendation is what a VerticalPodAutoscaler makes the containers of the next pod request. Each has only a name and requests.
type Recommendation struct{ Containers []corev1.Container }

// RequestsOf is what a pod would request in all with the recommendation applied.
func (r *Recommendation) RequestsOf(spec *Spec) allocation.Amounts {
	sizes := spec.Sizes()
	for i, container := range sizes.Containers {
		for _, recommended := range r.Containers {
			if recommended.Name == container.Name {
				sizes.Containers[i].Resources.Requests = lo.Assign(container.Resources.Requests, recommended.Resources.Requests)
			}
		}
	}
	return allocation.RequestsOf(sizes)
}

// RecommendationFor returns the one for a pod's workload, or nil.
func (r *relatedObjects) RecommendationFor(pod *PodMeta) *Recommendation {
	return r.recommendations.get(workloadKey(pod.Namespace, pod.Workload()))
}

// workloadKey takes the workload as Kind/name.
func workloadKey(namespace string, workload ...string) string {
	return namespace + "/" + strings.Join(workload, "/")
}

func (r *relatedObjects) putHorizontalAutoscaler(hpa *autoscalingv2.HorizontalPodAutoscaler) (changed bool) {
	target := hpa.Spec.ScaleTargetRef
	return r.horizontalAutoscalers.put(hpa, workloadKey(hpa.Namespace, target.Kind, target.Name), &HorizontalAutoscaler{
		Name: hpa.Name, MinReplicas: int(ptr.Deref(hpa.Spec.MinReplicas, 1)), MaxReplicas: int(hpa.Spec.MaxReplicas), Controlled: ownerOf(hpa) != nil,
	})
}

func (r *relatedObjects) putNodeClaim(object *unstructured.Unstructured) (changed bool) {
	node, _, _ := unstructured.NestedString(object.Object, "status", "nodeName")
	expireAfter, _, _ := unstructured.NestedString(object.Object, "spec", "expireAfter")
	claim := &nodeClaim{}
	// "Never" is the one other value.
	if lifetime, err := time.ParseDuration(expireAfter); err == nil {
		claim.expires = object.GetCreationTimestamp().Add(lifetime).UTC()
	}
	return r.nodeClaims.put(object, node, claim)
}

// verticalAutoscaler is the part of a VerticalPodAutoscaler that says what the next pod requests.
type verticalAutoscaler struct {
	Spec struct {
		TargetRef    autoscalingv2.CrossVersionObjectReference `json:"targetRef"`
		UpdatePolicy struct {
			UpdateMode string `json:"updateMode"`
		} `json:"updatePolicy"`
	} `json:"spec"`
	Status struct {
		Recommendation struct {
			Containers []struct {
				Name   string              `json:"containerName"`
				Target corev1.ResourceList `json:"target"`
			} `json:"containerRecommendations"`
		} `json:"recommendation"`
	} `json:"status"`
}

func (r *relatedObjects) putVerticalAutoscaler(object *unstructured.Unstructured) (changed bool) {
	var vpa verticalAutoscaler
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &vpa)
	recommended := vpa.Status.Recommendation.Containers
	if err != nil || len(recommended) == 0 || vpa.Spec.UpdatePolicy.UpdateMode == "Off" {
		return r.recommendations.remove(object)
	}
	recommendation := &Recommendation{}
	for _, container := range recommended {
		recommendation.Containers = append(recommendation.Containers, corev1.Container{Name: container.Name, Resources: corev1.ResourceRequirements{Requests: container.Target}})
	}
	return r.recommendations.put(object, workloadKey(object.GetNamespace(), vpa.Spec.TargetRef.Kind, vpa.Spec.TargetRef.Name), recommendation)
}
