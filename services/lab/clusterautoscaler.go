package lab

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	clusterAutoscalerName  = "cluster-autoscaler"
	clusterAutoscalerTaint = "ToBeDeletedByClusterAutoscaler"
)

// ClusterAutoscaler plays that program for one of EKS's node groups. It does nothing by itself until it is Run.
type ClusterAutoscaler struct{ *autoscaler }

// NewClusterAutoscaler makes no request.
func (l *Lab) NewClusterAutoscaler(pool AutoscaledPool) *ClusterAutoscaler {
	c := &ClusterAutoscaler{}
	pool.Machine.Labels = labels.Merge(pool.Machine.Labels, labels.Set{"eks.amazonaws.com/nodegroup": pool.Name})
	c.autoscaler = newAutoscaler(l, pool, c)
	return c
}

func (*ClusterAutoscaler) prepare(context.Context, *corev1.Node) error { return nil }

func (*ClusterAutoscaler) keepAnnotation() string {
	return "cluster-autoscaler.kubernetes.io/scale-down-disabled"
}

func (c *ClusterAutoscaler) remove(ctx context.Context, node *corev1.Node) error {
	if err := c.BeginScaleDown(ctx, node.Name); err != nil {
		return err
	}
	return c.lab.RemoveNode(ctx, node.Name)
}

// terminate has nothing to do, since the program sets no finalizer.
func (*ClusterAutoscaler) terminate(context.Context, *corev1.Node) error { return nil }

// BeginScaleDown taints and cordons a node, and says that it will go.
func (c *ClusterAutoscaler) BeginScaleDown(ctx context.Context, name string) error {
	err := c.lab.editNode(ctx, clusterAutoscalerName, name, func(node *corev1.Node) {
		withTaint(clusterAutoscalerTaint)(node)
		node.Spec.Unschedulable = true
	})
	if err != nil {
		return err
	}
	return c.lab.Create(ctx, Report{By: clusterAutoscalerName, Reason: "ScaleDown", Message: "marked the node as toBeDeleted/unschedulable"}.OfNode(name))
}

// FailScaleDown gives up after BeginScaleDown. Its one write also lifts a cordon that somebody else had placed.
func (c *ClusterAutoscaler) FailScaleDown(ctx context.Context, name string) error {
	if err := c.lab.Create(ctx, Report{By: clusterAutoscalerName, Reason: "ScaleDownFailed", Message: "failed to delete empty node"}.OfNode(name)); err != nil {
		return err
	}
	return c.lab.editNode(ctx, clusterAutoscalerName, name, func(node *corev1.Node) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == clusterAutoscalerTaint })
		node.Spec.Unschedulable = false
	})
}

func (c *ClusterAutoscaler) answer(ctx context.Context, pod *corev1.Pod, comes bool) error {
	report := Report{By: clusterAutoscalerName, Reason: "TriggeredScaleUp", Message: "pod triggered scale-up"}
	if !comes {
		report.Reason, report.Message = "NotTriggerScaleUp", "pod didn't trigger scale-up: 1 max node group size reached"
	}
	return c.lab.Create(ctx, report.OfPod(pod.Namespace, pod.Name, pod.UID))
}
