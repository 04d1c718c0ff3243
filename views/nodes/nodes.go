// Package nodes draws the list of nodes, the map, a node's page and its edits.
package nodes

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/hosts/autocordon"
	"github.com/nodeyard/nodeyard/services/planning/cache"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/query"
	drainviews "github.com/nodeyard/nodeyard/views/drains"
	"github.com/nodeyard/nodeyard/views/ui"
)

// NodeList is the nodes page, as a table or a map.
type NodeList struct {
	Query   query.NodeQuery
	Summary *query.NodeSummary
	// Rows and Paging are set for the table, and not for the map.
	Rows   []query.Row
	Paging ui.Paging
	// Map shows Groups instead.
	Map       bool
	GroupBy   string
	Groups    []capacity.Group
	Advice    []autocordon.Advice
	Attention query.Attention
	// Problem is what is wrong with the query. Summary is then nil.
	Problem string
}

func (l NodeList) choices() (pools, roles, zones []string) {
	if l.Summary != nil {
		return l.Summary.Pools, l.Summary.Roles, l.Summary.Zones
	}
	return nil, nil, nil
}

// unfilteredPath keeps the view, its order and its columns.
func (l NodeList) unfilteredPath() string {
	kept := url.Values{"columns": {l.Query.Columns}, "sort": {l.Query.Sort}}
	if l.Map {
		kept.Set("view", "map")
		kept.Set("groupBy", l.GroupBy)
	}
	return ui.WithQuery("/", kept)
}

// order is a value that the list can be sorted by.
type order struct {
	Title, Key   string
	LargestFirst bool
}

func sortStateOfAny(current string, orders []order) string {
	for _, o := range orders {
		if state, _ := sortState(current, o.Key, o.LargestFirst); state != "" {
			return state
		}
	}
	return ""
}

// sortState is a column's aria-sort, and the order that a click on it asks for.
func sortState(current, column string, largestFirst bool) (state, next string) {
	switch cmp.Or(current, "name") {
	case column:
		return "ascending", "-" + column
	case "-" + column:
		return "descending", column
	}
	if largestFirst {
		return "", "-" + column
	}
	return "", column
}

func describeDrainability(d cache.Drainability) (tone, text string) {
	if d.Verdict == "" {
		return "muted", "Checking"
	}
	tone, text = drainviews.NameVerdict(d.Verdict, d.NeedsOnlyConsent)
	if d.Verdict == plan.Ready && d.Short != "" {
		tone = "warn"
	}
	return tone, text
}

// reasonBelow says what needs the consent, since the mark above already has those words.
func reasonBelow(d cache.Drainability) string {
	if d.NeedsOnlyConsent {
		return d.Message
	}
	return d.Short
}

func drainLabel(ctx context.Context) string {
	if ui.May(ctx, access.Operate) {
		return "Drain…"
	}
	return "Plan"
}

// KindOf says in one line what kind of machine a node is.
func KindOf(m *cluster.NodeState) string {
	kind := ui.JoinWithDots(strings.Join(m.Roles, ", "), m.Pool())
	if m.Spot() {
		return ui.JoinWithDots(kind, "spot")
	}
	return kind
}

// nameClass lets a name that may not fit one line go on into that of the node's roles and pool.
func nameClass(name string) string {
	const shortName = 22
	if len(name) > shortName {
		return "long"
	}
	return ""
}

func flagTone(flag query.Flag) string {
	if flag.Severe {
		return "bad"
	}
	return "warn"
}

func describeCordon(row query.Row) (tone, text string) {
	since := row.CordonedSince()
	switch {
	case since.IsZero():
		return "warn", "Cordoned"
	case row.HasOldCordon():
		return "bad forgotten", "Cordoned " + ui.Age(since)
	default:
		return "warn", "Cordoned " + ui.Age(since)
	}
}

// offeredColumns are the named ones, one for each further resource, and whichever are in use.
func (l NodeList) offeredColumns() []query.Column {
	offered := query.NamedColumns()
	if l.Summary == nil {
		return offered
	}
	for _, r := range l.Summary.Totals.Resources() {
		if r.Capacity > 0 && r.Name != corev1.ResourcePods && !slices.Contains(ui.CPUAndMemory, r.Name) {
			offered = append(offered, query.ResourceColumn(r.Name))
		}
	}
	for _, column := range l.Summary.Columns {
		if !slices.Contains(offered, column) {
			offered = append(offered, column)
		}
	}
	return offered
}

func columnTitle(c query.Column) string {
	if c.IsResource() {
		return ui.ResourceTitle(c.Resource)
	}
	return c.Title
}

// architectures answers "what do these pods run on?".
func (l NodeList) architectures() string {
	return cmp.Or(strings.Join(l.Summary.Totals.Architectures(), ", "), "no known architecture")
}
