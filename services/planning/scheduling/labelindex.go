package scheduling

import (
	"cmp"
	"slices"
	"sort"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Where each pod has labels of its own, matching every selector against every pod of its namespace takes minutes.
// These indexes narrow both directions by the labels that a selector requires.

type label struct{ key, value string }

func requiredLabels(selector labels.Selector) (required []label) {
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if value, exact := selector.RequiresExactMatch(requirement.Key()); exact {
			required = append(required, label{requirement.Key(), value})
		}
	}
	return required
}

// namespacePods are the running pods of one namespace. Nil has none.
type namespacePods struct {
	groups []*podGroup
	// sortedBy has the groups in the order of a label's value, for each key that has been asked for.
	sortedBy map[string][]*podGroup
}

func (n *namespacePods) add(group *podGroup) { n.groups = append(n.groups, group) }

// candidates include all the groups that have the required labels.
func (n *namespacePods) candidates(required []label) []*podGroup {
	if n == nil {
		return nil
	}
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

// antiAffinityTerms holds each term under the first label that it requires, or else among the others.
type antiAffinityTerms struct {
	keys    []string
	byLabel map[label][]existingAntiAffinity
	others  []existingAntiAffinity
}

func (a *antiAffinityTerms) add(existing existingAntiAffinity) {
	required := requiredLabels(existing.selector)
	if len(required) == 0 {
		a.others = append(a.others, existing)
		return
	}
	first := required[0]
	a.byLabel[first] = append(a.byLabel[first], existing)
	if !slices.Contains(a.keys, first.key) {
		a.keys = append(a.keys, first.key)
	}
}

func (a *antiAffinityTerms) matching(podLabels *cluster.Labels) (found []existingAntiAffinity) {
	collect := func(candidates []existingAntiAffinity) {
		for _, existing := range candidates {
			if existing.selector.Matches(podLabels) {
				found = append(found, existing)
			}
		}
	}
	collect(a.others)
	for _, key := range a.keys {
		collect(a.byLabel[label{key, podLabels.Get(key)}])
	}
	return found
}
