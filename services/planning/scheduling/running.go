package scheduling

import (
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// podGroup is pods that label selectors can't tell apart.
type podGroup struct {
	meta *cluster.PodMeta
	pods []*cluster.Pod
	// bound caches membersOf.
	bound []boundPod
}

type boundPod struct {
	pod  *cluster.Pod
	node *nodeInfo
}

// membersOf returns the group's unfinished pods that are on one of the snapshot's nodes.
func (x *index) membersOf(group *podGroup) []boundPod {
	if group.bound == nil {
		group.bound = make([]boundPod, 0, len(group.pods))
		for _, pod := range group.pods {
			if node := x.nodeNamed(pod.Node); node != nil && !pod.Finished() {
				group.bound = append(group.bound, boundPod{pod, node})
			}
		}
	}
	return group.bound
}

// podsMatching yields the unfinished pods that a term selects, including removed ones.
func (x *index) podsMatching(t term) iter.Seq[boundPod] {
	return func(yield func(boundPod) bool) {
		for _, namespace := range t.namespacesIn(x.view) {
			if x.podsByNamespace[namespace] == nil {
				x.podsByNamespace[namespace] = newNamespacePods(x.view.Namespace(namespace).Pods)
			}
			for _, group := range x.podsByNamespace[namespace].candidates(t.required) {
				if !t.selector.Matches(group.meta.Labels) {
					continue
				}
				for _, member := range x.membersOf(group) {
					if !yield(member) {
						return
					}
				}
			}
		}
	}
}

// existingAntiAffinity is running pods that keep other pods out of their domains of a topology key.
type existingAntiAffinity struct {
	pods     *podGroup
	declared *corev1.PodAffinityTerm
	// parsed is nil until a pod may match. Parsing the selectors of all would be most of the cost of one plan.
	parsed *term
}

func (x *index) antiAffinityAgainst(pod *cluster.PodMeta) []*existingAntiAffinity {
	if x.antiAffinity == nil {
		x.indexAntiAffinity()
	}
	return slices.DeleteFunc(slices.Clone(x.antiAffinity.candidates(pod.Labels)), func(existing *existingAntiAffinity) bool {
		if existing.parsed == nil {
			existing.parsed = new(x.newTerm(existing.pods.meta, existing.declared))
		}
		return !existing.parsed.matches(pod)
	})
}

func (x *index) indexAntiAffinity() {
	type key struct {
		meta     *cluster.PodMeta
		affinity *corev1.Affinity
	}
	x.antiAffinity = &selectorIndex[*existingAntiAffinity]{}
	groups := map[key]*podGroup{}
	for _, node := range x.nodes {
		for _, pod := range node.PodsWithRequiredAntiAffinity {
			group := groups[key{pod.PodMeta, pod.Spec.Affinity}]
			if group == nil {
				group = &podGroup{meta: pod.PodMeta}
				groups[key{pod.PodMeta, pod.Spec.Affinity}] = group
				terms := pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
				for i := range terms {
					x.antiAffinity.add(requiredLabels(terms[i].LabelSelector), &existingAntiAffinity{pods: group, declared: &terms[i]})
				}
			}
			group.bound = append(group.bound, boundPod{pod, node})
		}
	}
}
