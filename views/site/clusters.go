// Package site draws the pages around a cluster: sign-in, search, the list of clusters and embeds.
package site

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/ui"
)

// ClustersPage is all of a server's clusters, and what a search has found in them.
type ClustersPage struct {
	Rows            []query.Overview
	Search, Problem string
	Matches         []query.Matches
}

func describeReach(row query.Overview) (tone, text string) {
	switch freshness := row.Status.Freshness; {
	case freshness.Stale && row.Summary != nil:
		return "warn", "Stale for " + ui.Age(freshness.Since)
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
