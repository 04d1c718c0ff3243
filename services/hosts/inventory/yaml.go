package inventory

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const (
	maxYAMLMarks = 200_000
	maxYAMLDepth = 50
)

// countYAMLMarks counts the marks that can start a key, an item or a document. The library builds the whole tree
// before it returns, and takes no limit; it makes at most three nodes for each mark.
func countYAMLMarks(text string) (marks int) {
	for i := range len(text) {
		switch text[i] {
		case ',', '[', '{', '?':
			marks++
		case ':', '-':
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] > '~' {
				marks++
			}
		}
	}
	return marks
}

// anchorName is hidden in errors: a password that starts with '*' reads as an alias.
var anchorName = regexp.MustCompile(`anchor '.*'`)

func (f *File) readYAML(text string) error {
	if countYAMLMarks(text) > maxYAMLMarks {
		return tooLarge("A YAML file has at most 200,000 keys and list items. Split it, or import CSV.")
	}
	a := newAnsible(f)
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for found := false; ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return a.finish()
		case err != nil:
			return badFile("The YAML is not valid: %s.", phrase.Clip(anchorName.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "anchor"), 200))
		case len(document.Content) == 0 || isNull(document.Content[0]):
			continue
		case found:
			return badFile("line %d: A second YAML document starts here. Ansible reads only files of one: join them, or import each by itself.", document.Line)
		}
		found = true
		if err := a.readGroups("", document.Content[0], 0); err != nil {
			return err
		}
	}
}

func (a *ansible) readGroups(parent string, node *yaml.Node, depth int) error {
	groups, err := a.members(node, "groups")
	if err != nil {
		return err
	}
	for _, group := range groups {
		if depth > maxYAMLDepth {
			return errNested(group.line)
		}
		if !isNull(group.value) && group.value.Kind != yaml.MappingNode {
			a.ignore(Key, group.key, group.line, "A group holds the keys hosts, children and vars.")
			continue
		}
		if err := a.addGroup(parent, group.key, group.line); err != nil {
			return err
		}
		if err := a.readGroup(group, depth); err != nil {
			return err
		}
	}
	return nil
}

func (a *ansible) readGroup(group pair, depth int) error {
	sections, err := a.members(group.value, "sections")
	if err != nil {
		return err
	}
	for _, section := range sections {
		switch section.key {
		case "children":
			err = a.readGroups(group.key, section.value, depth+1)
		case "hosts":
			err = a.readHosts(group.key, section.value)
		case "vars":
			err = a.readGroupVariables(group.key, section)
		default:
			a.ignore(Key, section.key, section.line, "A group holds the keys hosts, children and vars.")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *ansible) readGroupVariables(group string, section pair) error {
	if !isNull(section.value) && section.value.Kind != yaml.MappingNode {
		a.ignore(Key, section.key, section.line, `Variables are lines of "key: value".`)
	}
	variables, err := a.variables(section.value)
	for _, v := range variables {
		err = cmp.Or(err, a.addGroupVariable(group, v))
	}
	return err
}

func (a *ansible) readHosts(group string, node *yaml.Node) error {
	hosts, err := a.members(node, "hosts")
	if err != nil {
		return err
	}
	for _, host := range hosts {
		if err := a.readHost(group, host); err != nil {
			return err
		}
	}
	return nil
}

func (a *ansible) readHost(group string, host pair) error {
	if host.value.Kind != yaml.MappingNode && !isEmpty(host.value) {
		return a.addBadLine(host.value.Line, `A host's variables are lines of "key: value".`)
	}
	variables, err := a.variables(host.value)
	if err != nil {
		return err
	}
	return a.addHosts(group, host.key, host.line, variables)
}

func (a *ansible) variables(mapping *yaml.Node) ([]variable, error) {
	pairs, err := a.pairs(mapping, 0)
	variables := make([]variable, len(pairs))
	for i, p := range pairs {
		variables[i] = variable{name: p.key, line: p.line}
		if p.value.Kind != yaml.ScalarNode {
			variables[i].value = "a list or a mapping"
		} else if !isNull(p.value) {
			variables[i].value = p.value.Value
		}
	}
	return variables, err
}
