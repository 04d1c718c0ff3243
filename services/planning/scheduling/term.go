package scheduling

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// term is a pod affinity term: it selects pods, and names the node label whose values are its domains.
type term struct {
	topologyKey string
	selector    labels.Selector
	namespaces  []string
	// selectsNamespace is nil unless the term has a namespace selector.
	selectsNamespace func(string) bool
}

func (x *index) newTerms(owner *cluster.PodMeta, declared []corev1.PodAffinityTerm) []term {
	terms := make([]term, len(declared))
	for i, d := range declared {
		selector := withLabelKeys(selectorOf(d.LabelSelector), owner, d.MatchLabelKeys, selection.In)
		selector = withLabelKeys(selector, owner, d.MismatchLabelKeys, selection.NotIn)
		terms[i] = term{topologyKey: d.TopologyKey, namespaces: d.Namespaces, selector: selector}
		if d.NamespaceSelector != nil {
			namespaces := selectorOf(d.NamespaceSelector)
			terms[i].selectsNamespace = func(name string) bool { return namespaces.Matches(x.model.NamespaceLabels(name)) }
		} else if len(d.Namespaces) == 0 {
			terms[i].namespaces = []string{owner.Namespace}
		}
	}
	return terms
}

func selectorOf(declared *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(declared)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// withLabelKeys applies matchLabelKeys or mismatchLabelKeys. The API server may have done so already, which does no harm.
func withLabelKeys(selector labels.Selector, owner *cluster.PodMeta, keys []string, operator selection.Operator) labels.Selector {
	for _, key := range keys {
		value, has := owner.Labels.Lookup(key)
		if !has {
			continue
		}
		if requirement, err := labels.NewRequirement(key, operator, []string{value}); err == nil {
			selector = selector.Add(*requirement)
		}
	}
	return selector
}

func (t term) coversNamespace(namespace string) bool {
	return slices.Contains(t.namespaces, namespace) || t.selectsNamespace != nil && t.selectsNamespace(namespace)
}

func (t term) matches(pod *cluster.PodMeta) bool {
	return t.coversNamespace(pod.Namespace) && t.selector.Matches(pod.Labels)
}

// namespacesAmong yields the namespaces to search for the term's pods.
func (t term) namespacesAmong(podsByNamespace map[string]*namespacePods) iter.Seq[string] {
	if t.selectsNamespace == nil {
		return slices.Values(t.namespaces)
	}
	return func(yield func(string) bool) {
		for namespace := range podsByNamespace {
			if t.coversNamespace(namespace) && !yield(namespace) {
				return
			}
		}
	}
}

// domainSet is a set of topology domains: for each topology key, some of its values.
type domainSet map[string]map[string]bool

// add adds the node's domain, if the node has the label.
func (d domainSet) add(topologyKey string, node *nodeInfo) {
	value, labelled := node.Labels[topologyKey]
	if !labelled {
		return
	}
	if d[topologyKey] == nil {
		d[topologyKey] = map[string]bool{}
	}
	d[topologyKey][value] = true
}

func (d domainSet) clone() domainSet {
	cloned := make(domainSet, len(d))
	for topologyKey, values := range d {
		cloned[topologyKey] = maps.Clone(values)
	}
	return cloned
}

func (d domainSet) addForTerms(terms []term, node *nodeInfo) {
	for _, t := range terms {
		d.add(t.topologyKey, node)
	}
}

func (d domainSet) has(topologyKey string, node *nodeInfo) bool {
	value, labelled := node.Labels[topologyKey]
	return labelled && d[topologyKey][value]
}

// contains reports whether the node is in any of the domains.
func (d domainSet) contains(node *nodeInfo) bool {
	for topologyKey := range d {
		if d.has(topologyKey, node) {
			return true
		}
	}
	return false
}
