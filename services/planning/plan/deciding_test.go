package plan_test

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
)

// relaxation takes one rule out of a cluster. A rule decides the outcome if that changes a verdict.
type relaxation struct {
	node func(*corev1.Node)
	pod  func(spec *corev1.PodSpec, leaving bool)
}

func plenty(name corev1.ResourceName) relaxation {
	return relaxation{node: func(n *corev1.Node) { n.Status.Allocatable[name] = resource.MustParse("1P") }}
}

func without(edit func(*corev1.PodSpec)) relaxation {
	return relaxation{pod: func(spec *corev1.PodSpec, _ bool) { edit(spec) }}
}

func untaint(n *corev1.Node, key string) {
	n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func withoutAntiAffinity(ofLeaving bool) relaxation {
	return relaxation{pod: func(spec *corev1.PodSpec, leaving bool) {
		if leaving == ofLeaving {
			affinityOf(spec).PodAntiAffinity = nil
		}
	}}
}

var relaxations = map[string]relaxation{
	"cpu": plenty("cpu"), "memory": plenty("memory"), "extended resource": plenty(gpu), "pod count": plenty("pods"),
	"readiness": {node: func(n *corev1.Node) {
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		untaint(n, corev1.TaintNodeUnreachable)
	}},
	"cordon": {node: func(n *corev1.Node) {
		n.Spec.Unschedulable = false
		untaint(n, corev1.TaintNodeUnschedulable)
	}},
	"taint":                 {node: func(n *corev1.Node) { untaint(n, "dedicated") }},
	"node selector":         without(func(s *corev1.PodSpec) { delete(s.NodeSelector, "disk") }),
	"node affinity":         without(func(s *corev1.PodSpec) { affinityOf(s).NodeAffinity = nil }),
	"host port":             without(func(s *corev1.PodSpec) { s.Containers[0].Ports = nil }),
	"pod affinity":          without(func(s *corev1.PodSpec) { affinityOf(s).PodAffinity = nil }),
	"topology spread":       without(func(s *corev1.PodSpec) { s.TopologySpreadConstraints = nil }),
	"volume":                without(func(s *corev1.PodSpec) { s.Volumes = nil }),
	"own anti-affinity":     withoutAntiAffinity(true),
	"others' anti-affinity": withoutAntiAffinity(false),
}

func (g *generator) decidingRules(leaving []string) (deciding []string) {
	nodes, err := g.Client.CoreV1().Nodes().List(g.T.Context(), metav1.ListOptions{LabelSelector: g.Selector()})
	labtest.Must(g.T, err)
	pods := g.Pods("")
	verdicts := func(l relaxation) (fits []plan.Fit) {
		model := cluster.NewModel()
		for _, object := range g.objects {
			if claim, ok := object.(*corev1.PersistentVolumeClaim); ok {
				claim.Status.Phase = corev1.ClaimBound
			}
			model.Put(object)
		}
		for _, node := range nodes.DeepCopy().Items {
			if l.node != nil {
				l.node(&node)
			}
			model.Put(&node)
		}
		for i := range pods {
			pod := pods[i].DeepCopy()
			// The rules are taken out of the pod, so no template may stand in for it.
			pod.OwnerReferences[0].APIVersion, pod.Spec.RestartPolicy = "example.com/v1", corev1.RestartPolicyAlways
			if l.pod != nil {
				l.pod(&pod.Spec, slices.Contains(leaving, pod.Spec.NodeName))
			}
			model.Put(pod)
		}
		p, err := plan.Make(model, leaving, evictingJobs)
		labtest.Must(g.T, err)
		for _, pod := range p.Pods {
			fits = append(fits, pod.Fit)
		}
		return fits
	}
	asIs := verdicts(relaxation{})
	for rule, l := range relaxations {
		for i, fit := range verdicts(l) {
			if asIs[i] == plan.No && fit == plan.Yes {
				deciding = append(deciding, rule)
				break
			}
		}
	}
	return deciding
}
