package harness

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/nodes"
)

func TaintsOf(node *corev1.Node) string {
	return nodes.Edit{AddTaints: node.Spec.Taints}.String()
}

func Preferring(node string) func(*corev1.PodSpec) {
	hostname := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	term := corev1.PreferredSchedulingTerm{Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{hostname}}}
	return func(spec *corev1.PodSpec) {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{term}}}
	}
}
