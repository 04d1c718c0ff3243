package query

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

const (
	maxColumns     = 20
	labelPrefix    = "label:"
	resourcePrefix = "resource:"
)

// Column is one that a user can add to the list of nodes.
type Column struct {
	Key, Title string
	// Resource is set for the column of a resource's requests. Any other column has Text.
	Resource corev1.ResourceName
}

// namedColumns are the columns beside label:KEY and resource:NAME.
var namedColumns = []struct {
	key, title string
	text       func(*cluster.Node) string
}{
	{"internalIP", "Internal IP", func(n *cluster.Node) string { return n.Address(corev1.NodeInternalIP) }},
	{"externalIP", "External IP", func(n *cluster.Node) string { return n.Address(corev1.NodeExternalIP) }},
	{"os", "OS", func(n *cluster.Node) string { return n.Status.NodeInfo.OSImage }},
	{"kernel", "Kernel", func(n *cluster.Node) string { return n.Status.NodeInfo.KernelVersion }},
	{"runtime", "Runtime", func(n *cluster.Node) string { return n.Status.NodeInfo.ContainerRuntimeVersion }},
	{"architecture", "Architecture", func(n *cluster.Node) string { return n.Architecture() }},
	{"instanceType", "Instance type", func(n *cluster.Node) string { return n.Labels[corev1.LabelInstanceTypeStable] }},
	{"pool", "Pool", func(n *cluster.Node) string { return n.Pool() }},
}

// NamedColumns lists the columns that are neither a label's nor a resource's.
func NamedColumns() []Column {
	columns := make([]Column, len(namedColumns))
	for i, named := range namedColumns {
		columns[i] = Column{Key: named.key, Title: named.title}
	}
	return columns
}

// ResourceColumn is the column of a resource's requests.
func ResourceColumn(name corev1.ResourceName) Column {
	return Column{Key: resourcePrefix + string(name), Title: string(name), Resource: name}
}

// IsResource reports whether the column shows a resource's requests.
func (c Column) IsResource() bool { return c.Resource != "" }

// Text is a node's cell, or empty if it has no value.
func (c Column) Text(node *cluster.Node) string {
	if label, isLabel := strings.CutPrefix(c.Key, labelPrefix); isLabel {
		if value, has := node.Labels[label]; has {
			return cmp.Or(value, "(set)")
		}
		return ""
	}
	for _, named := range namedColumns {
		if named.key == c.Key {
			return named.text(node)
		}
	}
	return ""
}

// parseColumns reads a list of columns' keys. An unknown key is taken for a label's.
func parseColumns(text string) ([]Column, error) {
	keys := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(keys) > maxColumns {
		return nil, fault.New(fault.Invalid, "bad-parameter", "At most %d columns can be added, not %d.", maxColumns, len(keys))
	}
	var columns []Column
	for _, key := range keys {
		column, valid := parseColumn(key)
		if !valid {
			return nil, fault.New(fault.Invalid, "bad-parameter", "There is no column %q. Use a column's name, label:KEY or resource:NAME.", phrase.Clip(key, 100))
		}
		if !slices.Contains(columns, column) {
			columns = append(columns, column)
		}
	}
	return columns, nil
}

func parseColumn(key string) (column Column, valid bool) {
	for _, named := range NamedColumns() {
		if named.Key == key {
			return named, true
		}
	}
	if name, isResource := strings.CutPrefix(key, resourcePrefix); isResource {
		return ResourceColumn(corev1.ResourceName(name)), len(validation.IsQualifiedName(name)) == 0
	}
	label := strings.TrimPrefix(key, labelPrefix)
	return Column{Key: labelPrefix + label, Title: label}, len(validation.IsQualifiedName(label)) == 0
}

func (c Column) sortKey(r lazyRow) sortKey {
	if c.IsResource() {
		return byShare(r.Requests.Get(c.Resource), r.Allocatable.Get(c.Resource))
	}
	text := c.Text(r.Node)
	if address, err := netip.ParseAddr(text); err == nil {
		return sortKey{text: string(address.AsSlice())}
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(number) && !math.IsInf(number, 0) {
		return sortKey{number: number}
	}
	// Texts come after all numbers.
	return sortKey{unknown: text == "", number: math.Inf(1), text: text}
}
