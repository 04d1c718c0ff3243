package cluster_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
)

func TestMarksComeAndGoWithTheirHoldsAndLeaveOthersAlone(t *testing.T) {
	const karpenters, autoscalers = "karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	const both = autoscalers + "=true," + karpenters + "=true"
	plain, keeping := cluster.Hold{Kind: cluster.ByPerson}, cluster.Hold{Kind: cluster.ByPerson, KeepNode: true}
	rebooting := cluster.Hold{Kind: cluster.ByMaintenance, ExcludeFromLoadBalancers: true}
	type edit = func(*corev1.Node)
	// holds writes as Nodeyard does.
	holds := func(wanted ...cluster.Hold) edit {
		return func(node *corev1.Node) {
			recorded, edits := cluster.NewNodeState(node).WithMarks(wanted)
			annotations := cluster.Patched(node.Annotations, edits.Annotations)
			clustertest.Holds(recorded...)(node)
			node.Labels, node.Annotations = cluster.Patched(node.Labels, edits.Labels), labels.Merge(annotations, node.Annotations)
		}
	}
	annotates := func(value string) edit {
		return func(node *corev1.Node) { metav1.SetMetaDataAnnotation(&node.ObjectMeta, karpenters, value) }
	}
	appliesToo := func(node *corev1.Node) {
		fields := metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:` + karpenters + `":{}}}}`)
		node.ManagedFields = append(node.ManagedFields, metav1.ManagedFieldsEntry{Manager: "argocd", FieldsV1: fields})
	}
	byKubeadm := func(node *corev1.Node) { node.Labels = labels.Set{corev1.LabelNodeExcludeBalancers: ""} }
	uncordonedByTool := func(node *corev1.Node) { node.Spec.Unschedulable = false }
	for name, c := range map[string]struct {
		edits    []edit
		want     string
		outdated bool
	}{
		"a plain hold":                     {[]edit{holds(plain)}, "", false},
		"one that keeps the node":          {[]edit{holds(keeping)}, both, false},
		"a host's down":                    {[]edit{holds(cluster.Hold{Kind: cluster.ByShutdown})}, both, false},
		"a maintenance":                    {[]edit{holds(rebooting)}, both + "," + corev1.LabelNodeExcludeBalancers + "=true", false},
		"which has ended":                  {[]edit{holds(rebooting), holds()}, "", false},
		"beside a plain hold":              {[]edit{holds(plain, rebooting), holds(plain)}, "", false},
		"beside one that keeps the node":   {[]edit{holds(rebooting), holds(rebooting, keeping), holds(keeping)}, both, false},
		"until that has ended too":         {[]edit{holds(rebooting), holds(rebooting, keeping), holds(keeping), holds()}, "", false},
		"somebody else's annotation":       {[]edit{annotates("true"), holds(keeping), holds()}, karpenters + "=true", false},
		"one that said false":              {[]edit{annotates("false"), holds(keeping), holds()}, karpenters + "=false", false},
		"one that they apply meanwhile":    {[]edit{holds(keeping), appliesToo, holds()}, karpenters + "=true", false},
		"kubeadm's label":                  {[]edit{byKubeadm, holds(rebooting), holds()}, corev1.LabelNodeExcludeBalancers + "=", false},
		"another tool's uncordon":          {[]edit{holds(keeping), uncordonedByTool}, both, true},
		"after which they are removed":     {[]edit{holds(keeping), uncordonedByTool, holds()}, "", false},
		"a mark that somebody has changed": {[]edit{holds(keeping), annotates("false")}, autoscalers + "=true," + karpenters + "=false", true},
	} {
		node := &corev1.Node{}
		for _, edit := range c.edits {
			edit(node)
		}
		marks := labels.Merge(node.Labels, node.Annotations)
		delete(marks, cluster.HoldsAnnotation)
		if outdated := cluster.NewNodeState(node).HasOutdatedMarks(); marks.String() != c.want || outdated != c.outdated {
			t.Errorf("%s: the node has %q, and outdated is %t", name, marks, outdated)
		}
	}
}
