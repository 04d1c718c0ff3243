package views

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/query"
)

// ClustersPage is all of a server's clusters, and what a search has found in them.
type ClustersPage struct {
	Rows            []query.Overview
	Search, Problem string
	Matches         []query.Matches
}

// inCluster is the address of a path in the cluster with a context's name.
func inCluster(ctx context.Context, name, path string) templ.SafeURL {
	clusters := frameOf(ctx).Clusters
	return rootHref(ctx, clusters[slices.IndexFunc(clusters, func(c ClusterLink) bool { return c.Context == name })].Prefix+path)
}

// samePageElsewhere is where the badge leads from a page. A form is left, so that nothing chosen for one cluster is confirmed in another.
// So is a record, whose ID means nothing there.
func samePageElsewhere(here string) string {
	path, rawQuery, _ := strings.Cut(here, "?")
	parts := strings.Split(strings.TrimPrefix(path, "/"), "/")
	switch section := parts[0]; {
	case section == "plan" || section == "edit" || section == "clusters":
		return "/"
	case section == "new-host" || path == "/hosts/import" || path == "/hosts/adopt":
		return "/hosts"
	case (section == "nodes" || section == "hosts") && len(parts) > 1:
		return "/" + section + "/" + parts[1]
	case section == "control-plane" || section == "marks":
		return "/maintenances"
	case (section == "drains" || section == "maintenances" || section == "embeds") && len(parts) > 1:
		return "/" + section
	}
	filters, _ := url.ParseQuery(rawQuery) // What can't be read is left out.
	filters.Del("page")
	filters.Del("before")
	return withQuery(path, filters)
}

func describeReach(row query.Overview) (tone, text string) {
	switch freshness := row.Status.Freshness; {
	case freshness.Stale && row.Summary != nil:
		return "warn", "Stale for " + age(freshness.Since)
	case freshness.Stale:
		return "bad", "Unreachable"
	case row.Summary == nil:
		return "busy", "Being read"
	}
	return "good", cmp.Or(row.Summary.Version, "Reachable")
}

// commonestFirst describes a few versions, each with its number of nodes.
func commonestFirst(versions []maintenance.Choice) (lines []string) {
	const shown = 2
	sorted := slices.SortedStableFunc(slices.Values(versions), func(a, b maintenance.Choice) int { return b.Nodes - a.Nodes })
	if len(sorted) == 1 {
		return []string{sorted[0].Value}
	}
	for _, version := range sorted[:min(len(sorted), shown)] {
		lines = append(lines, fmt.Sprint(version.Value, " × ", version.Nodes))
	}
	if len(sorted) > shown {
		lines = append(lines, fmt.Sprint("and ", len(sorted)-shown, " more"))
	}
	return lines
}

func hasMatches(m query.Matches) bool { return m.NodeCount+m.WorkloadCount > 0 }
