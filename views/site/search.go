package site

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/query"
	nodeviews "github.com/nodeyard/nodeyard/views/nodes"
	"github.com/nodeyard/nodeyard/views/ui"
)

// resultsOfAKind keeps the search box's list short enough to scan.
const resultsOfAKind = 8

// SearchPage is what a search has found.
type SearchPage struct {
	Text    string
	Matches query.Matches
	Problem string
}

type searchResult struct {
	Address    templ.SafeURL
	Name, Kind string
}

// results has pages first, then pools, nodes and workloads. With no text it lists the pages.
func (p SearchPage) results(ctx context.Context) (results []searchResult) {
	add := func(path, name, kind string) { results = append(results, searchResult{ui.Href(ctx, path), name, kind}) }
	for _, s := range ui.SearchablePages(ctx) {
		if p.finds(s.Name) {
			add(s.Path, s.Name, "page")
		}
	}
	if strings.TrimSpace(p.Text) == "" {
		return results
	}
	poolSizes := map[string]int{}
	for _, pool := range ui.FrameOf(ctx).Pools {
		if p.finds(pool.Name) {
			poolSizes[pool.Name] += pool.Nodes
		}
	}
	// The shortest come first, so that a pool with exactly this name is never cut off.
	byLength := func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
	for _, name := range firstResults(slices.SortedFunc(maps.Keys(poolSizes), byLength)) {
		add(ui.WithFilters("/", query.NodeQuery{Pool: name}), name, "pool of "+phrase.Count(poolSizes[name], "node"))
	}
	for _, node := range firstResults(p.Matches.Nodes) {
		add(ui.NodePath(node.Name), node.Name, ui.JoinWithDots("node", nodeviews.KindOf(node)))
	}
	if p.Matches.NodeCount > resultsOfAKind {
		add(ui.WithFilters("/", query.NodeQuery{Text: p.Text}), fmt.Sprint("All ", p.Matches.NodeCount, " nodes that match"), "list")
	}
	for _, removal := range firstResults(p.Matches.Deleted) {
		add(ui.NodePath(removal.Node), removal.Node, "node, deleted "+ui.Age(removal.Time)+" ago")
	}
	for _, w := range firstResults(p.Matches.Workloads) {
		add(ui.WorkloadPath(w.Namespace, w.Name), w.Name, ui.JoinWithDots(w.Namespace, phrase.Count(w.Pods, "pod")))
	}
	if p.Matches.WorkloadCount > resultsOfAKind {
		add(ui.WorkloadSearchPath("", p.Text), fmt.Sprint("All ", p.Matches.WorkloadCount, " workloads that match"), "list")
	}
	// The timeline knows a pod that is gone, by its whole name.
	name := strings.TrimSpace(p.Text)
	isInAResult := slices.ContainsFunc(results, func(r searchResult) bool { return strings.Contains(r.Name, name) })
	if !isInAResult && strings.Contains(name, "-") && len(validation.IsDNS1123Subdomain(name)) == 0 {
		add(ui.TimelinePath(query.TimelineQuery{Pod: name}), "What happened to a pod named "+name, "timeline")
	}
	if len(ui.FrameOf(ctx).Clusters) > 1 {
		results = append(results, searchResult{ui.RootHref(ctx, ui.WithQuery("/clusters", url.Values{"q": {p.Text}})), "Search all clusters", "list"})
	}
	// Enter goes to the first, which must be what has exactly the name that was typed, if anything has.
	named := func(r searchResult) bool {
		return strings.EqualFold(r.Name[strings.LastIndex(r.Name, "/")+1:], strings.TrimSpace(p.Text))
	}
	if at := slices.IndexFunc(results, named); at > 0 {
		return slices.Concat(results[at:at+1], results[:at], results[at+1:])
	}
	return results
}

func (p SearchPage) finds(name string) bool {
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(p.Text)), func(word string) bool { return !strings.Contains(strings.ToLower(name), word) })
}

func firstResults[T any](items []T) []T { return items[:min(len(items), resultsOfAKind)] }
