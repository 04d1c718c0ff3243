package query

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/plan"
)

// NodeQuery selects and orders nodes. Its zero value is all of them, by name.
type NodeQuery struct {
	// Text is words to find in a node's name, addresses, roles, zone, pool and versions, or a label selector.
	Text          string `schema:"q"`
	LabelSelector string `schema:"labelSelector"`
	// PodSelector keeps the nodes that run a matching pod.
	PodSelector string `schema:"podSelector"`
	Status      string `schema:"status"`
	Role        string `schema:"role"`
	Zone        string `schema:"zone"`
	Pool        string `schema:"pool"`
	Drainable   string `schema:"drainable"`
	// Sort is a column; a leading "-" reverses it.
	Sort string `schema:"sort"`
	// Columns are the keys of the added columns.
	Columns string `schema:"columns"`
}

// Filtered reports whether the query leaves any node out.
func (q NodeQuery) Filtered() bool { return q != NodeQuery{Sort: q.Sort, Columns: q.Columns} }

type filter func(lazyRow) bool

// statusFilters has the values of NodeQuery.Status.
var statusFilters = map[string]filter{
	"ready":       func(r lazyRow) bool { return r.Ready() },
	"notReady":    func(r lazyRow) bool { return !r.Ready() },
	"unhealthy":   func(r lazyRow) bool { return r.Unhealthy() },
	"cordoned":    func(r lazyRow) bool { return r.Cordoned() },
	"schedulable": func(r lazyRow) bool { return r.Ready() && !r.Cordoned() },
	"draining":    func(r lazyRow) bool { return r.drain() != nil },
	"flagged":     func(r lazyRow) bool { return len(r.flags()) > 0 },
	"spot":        func(r lazyRow) bool { return r.Spot() },
}

// verdicts are the values of NodeQuery.Drainable, best first.
var verdicts = []string{string(plan.Ready), string(plan.Waits), string(plan.Blocked)}

func passesAll(filters []filter, row lazyRow) bool {
	for _, passes := range filters {
		if !passes(row) {
			return false
		}
	}
	return true
}

func (q NodeQuery) filters(namespaces access.Namespaces) ([]filter, error) {
	byText, err := textFilter(strings.TrimSpace(q.Text))
	if err != nil {
		return nil, err
	}
	byLabels, err := labelFilter(q.LabelSelector)
	if err != nil {
		return nil, err
	}
	podSelector, err := cluster.ParseSelector("pod selector", q.PodSelector)
	if err != nil {
		return nil, err
	}
	if err := fault.CheckChoice("status", q.Status, slices.Sorted(maps.Keys(statusFilters))); err != nil {
		return nil, err
	}
	if err := fault.CheckChoice("drainable", q.Drainable, verdicts); err != nil {
		return nil, err
	}

	var filters []filter
	addIfSet := func(parameter string, f filter) {
		if parameter != "" {
			filters = append(filters, f)
		}
	}
	addIfSet(q.Status, statusFilters[q.Status])
	addIfSet(q.Role, func(r lazyRow) bool { return slices.Contains(r.Roles, q.Role) })
	addIfSet(q.Zone, func(r lazyRow) bool { return r.Zone == q.Zone })
	addIfSet(q.Pool, func(r lazyRow) bool { return r.Pool() == q.Pool })
	addIfSet(q.Drainable, func(r lazyRow) bool { return string(r.drainability().Verdict) == q.Drainable })
	addIfSet(q.LabelSelector, byLabels)
	addIfSet(q.Text, byText)
	if q.PodSelector != "" {
		matchesPod := cluster.PodMatcher(podSelector, namespaces.Matcher())
		filters = append(filters, func(r lazyRow) bool { return slices.ContainsFunc(r.PodMetas, matchesPod) })
	}
	return filters, nil
}

func labelFilter(text string) (filter, error) {
	selector, err := cluster.ParseSelector("label selector", text)
	if err != nil {
		return nil, err
	}
	return func(r lazyRow) bool { return selector.Matches(labels.Set(r.Labels)) }, nil
}
