package scheduling

import (
	"maps"
	"slices"

	"github.com/samber/lo"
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
	// required has labels without which the selector matches no pod.
	required   []label
	namespaces []string
	// selectsNamespace is nil unless the term has a namespace selector.
	selectsNamespace func(string) bool
}

func (x *index) newTerms(owner *cluster.PodMeta, declared []corev1.PodAffinityTerm) []term {
	terms := make([]term, len(declared))
	for i := range declared {
		terms[i] = x.newTerm(owner, &declared[i])
	}
	return terms
}

func (x *index) newTerm(owner *cluster.PodMeta, declared *corev1.PodAffinityTerm) term {
	selector := withLabelKeys(selectorOf(declared.LabelSelector), owner, declared.MatchLabelKeys, selection.In)
	selector = withLabelKeys(selector, owner, declared.MismatchLabelKeys, selection.NotIn)
	t := term{topologyKey: declared.TopologyKey, namespaces: declared.Namespaces, selector: selector, required: requiredLabels(declared.LabelSelector)}
	if declared.NamespaceSelector != nil {
		namespaces := selectorOf(declared.NamespaceSelector)
		t.selectsNamespace = func(name string) bool { return namespaces.Matches(x.model.NamespaceLabels(name)) }
	} else if len(declared.Namespaces) == 0 {
		t.namespaces = []string{owner.Namespace}
	}
	return t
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

// namespacesIn lists the namespaces to search for the term's pods.
func (t term) namespacesIn(view cluster.View) []string {
	if t.selectsNamespace == nil {
		return t.namespaces
	}
	return lo.FilterMap(view.Namespaces, func(n cluster.NamespacePods, _ int) (string, bool) { return n.Name, t.coversNamespace(n.Name) })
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
	if len(d) == 0 {
		return false
	}
	for topologyKey := range d {
		if d.has(topologyKey, node) {
			return true
		}
	}
	return false
}
