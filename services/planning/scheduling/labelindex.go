package scheduling

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Matching every selector against every pod takes minutes in a large cluster.
// These indexes narrow both directions by the labels that a selector requires.

type label struct{ key, value string }

func requiredLabels(selector *metav1.LabelSelector) (required []label) {
	if selector == nil {
		return nil
	}
	for key, value := range selector.MatchLabels {
		required = append(required, label{key, value})
	}
	for _, expression := range selector.MatchExpressions {
		if expression.Operator == metav1.LabelSelectorOpIn && len(expression.Values) == 1 {
			required = append(required, label{expression.Key, expression.Values[0]})
		}
	}
	return required
}

// namespacePods are the pods of one namespace.
type namespacePods struct {
	groups []*podGroup
	// sortedBy has the groups in the order of a label's value, for each key that has been asked for.
	sortedBy map[string][]*podGroup
}

func newNamespacePods(pods []*cluster.Pod) *namespacePods {
	n := &namespacePods{sortedBy: map[string][]*podGroup{}}
	for run := range cluster.RunsOfAlike(pods) {
		n.groups = append(n.groups, &podGroup{meta: run[0].PodMeta, pods: run})
	}
	return n
}

// candidates include all the groups that have the required labels.
func (n *namespacePods) candidates(required []label) []*podGroup {
	fewest := n.groups
	for _, wanted := range required {
		if having := n.having(wanted); len(having) < len(fewest) {
			fewest = having
		}
	}
	return fewest
}

func (n *namespacePods) having(wanted label) []*podGroup {
	valueOf := func(group *podGroup) string { return group.meta.Labels.Get(wanted.key) }
	sorted, cached := n.sortedBy[wanted.key]
	if !cached {
		sorted = lo.Filter(n.groups, func(group *podGroup, _ int) bool { return group.meta.Labels.Has(wanted.key) })
		slices.SortFunc(sorted, func(a, b *podGroup) int { return cmp.Compare(valueOf(a), valueOf(b)) })
		n.sortedBy[wanted.key] = sorted
	}
	first := sort.Search(len(sorted), func(i int) bool { return valueOf(sorted[i]) >= wanted.value })
	end := sort.Search(len(sorted), func(i int) bool { return valueOf(sorted[i]) > wanted.value })
	return sorted[first:end]
}

// selectorIndex holds each selector's item under one label that it requires, or else among the others.
type selectorIndex[T any] struct {
	byLabel map[label][]T
	others  []T
}

func (x *selectorIndex[T]) add(required []label, item T) {
	if len(required) == 0 {
		x.others = append(x.others, item)
		return
	}
	if x.byLabel == nil {
		x.byLabel = map[label][]T{}
	}
	rarest := slices.MinFunc(required, func(a, b label) int { return len(x.byLabel[a]) - len(x.byLabel[b]) })
	x.byLabel[rarest] = append(x.byLabel[rarest], item)
}

// candidates include the items of all the selectors that match the labels.
func (x *selectorIndex[T]) candidates(labels *cluster.Labels) []T {
	found := slices.Clip(x.others)
	if len(x.byLabel) > 0 {
		for key, value := range labels.All() {
			found = append(found, x.byLabel[label{key, value}]...)
		}
	}
	return found
}

// relationIndex finds, in a list of pods that only grows, those that may matter to another pod's filters beyond the room that they take.
type relationIndex struct {
	// count is how many of the list are indexed. The other fields hold places in it.
	count         int
	byLabel       map[label][]int
	repelling     selectorIndex[int]
	withHostPorts []int
}

// related yields, in order, at least each place whose pod conflicts with the given one or matches one of its terms.
func (x *relationIndex) related(pod *podInfo, count int, podAt func(int) *podInfo) iter.Seq[int] {
	terms := slices.Concat(pod.affinity, pod.antiAffinity)
	for _, spread := range pod.spread {
		terms = append(terms, spread.term)
	}
	if count <= manyGroups || slices.ContainsFunc(terms, func(t term) bool { return len(t.required) == 0 }) {
		return placesBelow(count)
	}
	for ; x.count < count; x.count++ {
		x.add(x.count, podAt(x.count))
	}
	places := slices.Clone(x.repelling.candidates(pod.meta.Labels))
	if len(pod.hostPorts) > 0 {
		places = append(places, x.withHostPorts...)
	}
	for _, t := range terms {
		rarest := slices.MinFunc(t.required, func(a, b label) int { return len(x.byLabel[a]) - len(x.byLabel[b]) })
		places = append(places, x.byLabel[rarest]...)
	}
	slices.Sort(places)
	return slices.Values(slices.Compact(places))
}

func placesBelow(count int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for place := range count {
			if !yield(place) {
				return
			}
		}
	}
}

func (x *relationIndex) add(place int, pod *podInfo) {
	if x.byLabel == nil {
		x.byLabel = map[label][]int{}
	}
	for key, value := range pod.meta.Labels.All() {
		x.byLabel[label{key, value}] = append(x.byLabel[label{key, value}], place)
	}
	for _, t := range pod.antiAffinity {
		x.repelling.add(t.required, place)
	}
	if len(pod.hostPorts) > 0 {
		x.withHostPorts = append(x.withHostPorts, place)
	}
}
