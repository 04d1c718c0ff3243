package textfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	strictjson "sigs.k8s.io/json"
	kubeyaml "sigs.k8s.io/yaml"
)

// This file has YAML whose fields are those of an API's body, and so go by the json tags.

// Document is a YAML text that knows the line of each field.
type Document struct{ root yaml.Node }

// ParseBody is as strict as ParseYAML. Each error names its line.
func ParseBody[T any](text string, value *T) (d Document, err error) {
	// The parser leaves the line out if it is the first.
	if err := ParseYAML(text, &d.root); err != nil {
		if !strings.HasPrefix(err.Error(), "line ") {
			err = fmt.Errorf("line 1: %w", err)
		}
		return d, err
	}
	body, err := kubeyaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		return d, errors.New(oneLine.Replace(err.Error()))
	}
	unknown, err := strictjson.UnmarshalStrict(body, value)
	if mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err); isMistyped {
		return d, d.Locate(mistyped.Field, fmt.Errorf("%s must be %s, not %s", cmp.Or(mistyped.Field, "the file"), DescribeType(mistyped.Type), mistyped.Value))
	}
	if err != nil || len(unknown) == 0 {
		return d, d.Locate("", err)
	}
	field, _ := errors.AsType[strictjson.FieldError](unknown[0])
	return d, d.Locate(field.FieldPath(), fmt.Errorf("field %s is not known", field.FieldPath()))
}

// Locate gives an error the line of a field such as a.b, or of the nearest around it that the text has. It takes nil.
func (d Document) Locate(path string, err error) error {
	if err == nil {
		return nil
	}
	line := 1
	if len(d.root.Content) > 0 {
		node := d.root.Content[0]
		for name := range strings.SplitSeq(path, ".") {
			if key, value := memberOf(node, name); key != nil {
				line, node = key.Line, value
			}
		}
	}
	return fmt.Errorf("line %d: %w", line, err)
}

func memberOf(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return nil, nil
}

// DescribeType says what a body must have for a field of a type.
func DescribeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "text"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	default:
		return "a whole number"
	}
}

// FormatBody writes what ParseBody reads. It leaves out the fields that are null, or as in defaults.
func FormatBody[T any](value, defaults T) string {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	root := treeOf(value)
	prune(root, treeOf(defaults))
	_ = encoder.Encode(root) // What has been read as YAML can be written.
	return text.String()
}

// treeOf reads a value's JSON as YAML, which keeps the order of the fields.
func treeOf[T any](value T) *yaml.Node {
	var document yaml.Node
	body, _ := json.Marshal(value) // A body always encodes.
	_ = yaml.Unmarshal(body, &document)
	return document.Content[0]
}

// prune also takes JSON's braces and needless quotes away.
func prune(mapping, defaults *yaml.Node) {
	var kept []*yaml.Node
	for member := range slices.Chunk(mapping.Content, 2) {
		key, value := member[0], member[1]
		_, usual := memberOf(defaults, key.Value)
		if value.Kind == yaml.MappingNode {
			prune(value, cmp.Or(usual, &yaml.Node{}))
		}
		isUsual := value.Kind == yaml.ScalarNode && usual != nil && value.Value == usual.Value
		if isUsual || value.Tag == "!!null" || value.Kind == yaml.MappingNode && len(value.Content) == 0 {
			continue
		}
		key.Style = 0
		for _, scalar := range append([]*yaml.Node{value}, value.Content...) {
			if scalar.Tag == "!!str" {
				_ = scalar.Encode(scalar.Value) // The encoder knows which texts need quotes.
			}
		}
		kept = append(kept, key, value)
	}
	mapping.Content, mapping.Style = kept, 0
}
