package cluster

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// Labels are a pod's labels, in a fraction of a map's memory. They are immutable, and nil has none.
type Labels struct {
	// keys is shared by all pods that have the same keys, and values of the same lengths.
	keys *[]labelKey
	// values has each different value once, with nothing between them.
	values string
}

// labelKey is a key, and where in Labels.values its value is.
type labelKey struct {
	name       string
	start, end int
}

// NewLabels returns labels that share nothing with those of a model.
func NewLabels(set labels.Set) *Labels {
	keys, values := splitLabels(set)
	return &Labels{keys: &keys, values: values}
}

func (m *Model) internLabels(set labels.Set) *Labels {
	keys, values := splitLabels(set)
	var content []byte
	for _, key := range keys {
		content = append(content, key.name...)
		content = append(content, 0)
		content = binary.AppendVarint(content, int64(key.start))
		content = binary.AppendVarint(content, int64(key.end))
	}
	return &Labels{keys: m.labelKeys.keep(content, keys), values: values}
}

func splitLabels(set labels.Set) (keys []labelKey, values string) {
	keys = make([]labelKey, 0, len(set))
	starts := map[string]int{}
	var different []string
	length := 0
	for _, name := range slices.Sorted(maps.Keys(set)) {
		value := set[name]
		if _, seen := starts[value]; !seen {
			starts[value] = length
			different = append(different, value)
			length += len(value)
		}
		keys = append(keys, labelKey{name: name, start: starts[value], end: starts[value] + len(value)})
	}
	return keys, strings.Join(different, "")
}

// Lookup returns a label's value, and whether there is such a label.
func (l *Labels) Lookup(name string) (value string, exists bool) {
	if l == nil {
		return "", false
	}
	for _, key := range *l.keys {
		if key.name == name {
			return l.values[key.start:key.end], true
		}
	}
	return "", false
}

// Get returns a label's value, or "".
func (l *Labels) Get(name string) string {
	value, _ := l.Lookup(name)
	return value
}

// Has reports whether there is such a label.
func (l *Labels) Has(name string) bool {
	_, exists := l.Lookup(name)
	return exists
}

// All yields each key and its value.
func (l *Labels) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if l == nil {
			return
		}
		for _, key := range *l.keys {
			if !yield(key.name, l.values[key.start:key.end]) {
				return
			}
		}
	}
}

// Set returns the labels as a new map.
func (l *Labels) Set() labels.Set { return maps.Collect(l.All()) }
