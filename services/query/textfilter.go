package query

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
)

func textFilter(text string) (filter, error) {
	if cluster.LooksLikeSelector(text) {
		selector, err := cluster.ParseSelector("label selector", text)
		return func(r lazyRow) bool { return selector.Matches(labelsWithPool{r.NodeState}) }, err
	}
	if err := fault.CheckLength("search", text, cluster.MaxSelectorLength); err != nil {
		return nil, err
	}
	words := strings.Fields(strings.ToLower(text))
	return func(r lazyRow) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !describes(word, r.NodeState) })
	}, nil
}

// describes takes a version only from its start. Else the digits of a name or an address would find most nodes.
func describes(word string, node *cluster.NodeState) bool {
	const shortestStart = 3
	if strings.Contains(node.SearchText, word) || word == "spot" && node.Spot() {
		return true
	}
	return len(word) >= shortestStart && strings.Contains(node.SearchFacts, "\n"+word)
}

// labelsWithPool lets a search say pool=burst, whichever label the provider has for that.
type labelsWithPool struct{ node *cluster.NodeState }

var _ labels.Labels = labelsWithPool{}

func (l labelsWithPool) Lookup(key string) (value string, exists bool) {
	if key == cluster.PlainPoolLabel && l.node.Pool() != "" {
		return l.node.Pool(), true
	}
	value, exists = l.node.Labels[key]
	return value, exists
}

func (l labelsWithPool) Has(key string) bool {
	_, exists := l.Lookup(key)
	return exists
}

func (l labelsWithPool) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
