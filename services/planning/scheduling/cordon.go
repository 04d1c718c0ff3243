package scheduling

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

var cordonTaint = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// IgnoresCordon reports whether a pod's replacement could land on a cordoned node, by toleration or by nodeName.
func IgnoresCordon(model *cluster.Model, pod *cluster.Pod) bool {
	ignores := func(spec *cluster.Spec) bool {
		return spec.NodeName == pod.Node || tolerates(spec.Tolerations, &cordonTaint)
	}
	if ignores(pod.Spec) {
		return true
	}
	workload, _ := model.WorkloadOf(pod.PodMeta)
	return workload != nil && workload.Template != nil && ignores(workload.Template)
}

// ToleratesCordon reports whether the scheduler may put a pod's replacement on a cordoned node.
func (s *Snapshot) ToleratesCordon(pod *cluster.Pod) bool {
	return s.replacementSpecOf(pod).toleratesCordon()
}

// LoseNodes removes nodes for good, so that not even a pod that tolerates a cordon returns to them.
func (s *Snapshot) LoseNodes(nodes ...*cluster.Node) {
	s.RemoveNodes(nodes...)
	s.nodesLost = true
}
