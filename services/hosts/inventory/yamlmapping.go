package inventory

import (
	"cmp"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// pair is a key of a mapping, and its value with any alias followed.
//
// Mappings are walked as nodes. Decoding one into a map would lose the lines and the order, and compares every key with every other.
type pair struct {
	key   string
	line  int
	value *yaml.Node
}

func followAlias(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func isEmpty(node *yaml.Node) bool { return isNull(node) || node.Value == "" && len(node.Content) == 0 }

func errNested(line int) error {
	return badFile("line %d: The groups are nested or repeated too often.", line)
}

// members lists the hosts, the groups, or the sections of a group. As in Ansible, a single one may stand without a colon.
func (a *ansible) members(node *yaml.Node, what string) ([]pair, error) {
	switch {
	case isEmpty(node):
		return nil, nil
	case node.Kind == yaml.SequenceNode:
		return nil, a.addBadLine(node.Line, `Ansible's %s are keys, such as "name:", and no list.`, what)
	case node.Kind == yaml.ScalarNode:
		return []pair{{node.Value, node.Line, &yaml.Node{}}}, nil
	}
	pairs, err := a.pairs(node, 0)
	if err != nil {
		return nil, err
	}
	earlier := make(map[string]pair, len(pairs))
	for _, p := range pairs {
		if first, twice := earlier[p.key]; twice && !isEmpty(first.value) {
			return nil, a.addBadLine(p.line, "The key %q is on line %d too, which Ansible would drop. Join the two.", phrase.Clip(p.key, 64), first.line)
		}
		earlier[p.key] = p
	}
	return pairs, nil
}

// pairs lists a mapping's own keys, then those that it merges with "<<" and doesn't have yet. Any other node has none.
func (a *ansible) pairs(mapping *yaml.Node, depth int) (pairs []pair, err error) {
	if mapping.Kind != yaml.MappingNode {
		return nil, nil
	}
	if depth > maxYAMLDepth {
		return nil, errNested(mapping.Line)
	}
	var merged []*yaml.Node
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], followAlias(mapping.Content[i+1])
		switch {
		case key.ShortTag() != "!!merge":
			pairs = append(pairs, pair{followAlias(key).Value, key.Line, value})
		case value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		default:
			merged = append(merged, mapping.Content[i+1])
		}
	}
	if err := a.mention(len(pairs) + len(merged)); err != nil || len(merged) == 0 {
		return pairs, err
	}
	return a.merge(pairs, merged, depth)
}

func (a *ansible) merge(pairs []pair, sources []*yaml.Node, depth int) ([]pair, error) {
	taken := sets.New[string]()
	for _, p := range pairs {
		taken.Insert(p.key)
	}
	for _, source := range sources {
		if followAlias(source).Kind != yaml.MappingNode {
			return nil, badFile(`line %d: "<<" merges a mapping, or a list of mappings.`, source.Line)
		}
		offered, err := a.pairs(followAlias(source), depth+1)
		if err != nil {
			return nil, err
		}
		known := len(pairs)
		for _, p := range offered {
			if !taken.Has(p.key) {
				pairs = append(pairs, p)
			}
		}
		for _, p := range pairs[known:] {
			taken.Insert(p.key)
		}
	}
	return pairs, nil
}
