package query

import (
	"cmp"
	"context"
	"strings"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/timeline"
)

// matchesShown is how many nodes, and how many workloads, a search gives of each cluster.
const matchesShown = 20

// Matches is what a search has found in one cluster.
type Matches struct {
	Cluster
	// Nodes and Workloads are the first of NodeCount and WorkloadCount.
	Nodes                    []*cluster.NodeState
	Workloads                []WorkloadMatch
	NodeCount, WorkloadCount int
	// Deleted has the latest deletion of each node whose name matches, up to as many as Nodes.
	Deleted []timeline.Removal
	// Incomplete is set if the cluster has not been read, or has not said which workloads the caller may see.
	Incomplete bool
	Stale      bool
}

// WorkloadMatch names a workload as Kind/name.
type WorkloadMatch struct {
	Namespace, Name string
	Pods            int
}

// Search finds nodes and workloads in every cluster, by words or by a label selector. An empty text finds nothing.
func (f *Fleet) Search(ctx context.Context, caller access.Caller, text string) ([]Matches, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	found, problems := make([]Matches, len(f.members)), make([]error, len(f.members))
	f.visitAll(ctx, caller, func(at int, v *visitor) {
		found[at].Incomplete = true
		if v != nil {
			found[at], problems[at] = v.search(ctx, text)
		}
		found[at].Cluster = f.members[at].Describe()
	})
	if err := cmp.Or(problems...); err != nil {
		return nil, err
	}
	return found, nil
}

// Search is Fleet.Search for this cluster alone.
func (s *Service) Search(ctx context.Context, caller access.Caller, text string) (Matches, error) {
	if strings.TrimSpace(text) == "" {
		return Matches{}, nil
	}
	return (&visitor{s, caller, true}).search(ctx, text)
}

func (v *visitor) search(ctx context.Context, text string) (Matches, error) {
	search, err := v.searchWorkloads(ctx, v.caller, WorkloadQuery{Text: text}, cluster.WorkloadName{})
	if err != nil {
		return Matches{}, err
	}
	found := Matches{WorkloadCount: len(search.hits), Incomplete: !v.reviewed, Stale: v.from.Model.Freshness().Stale}
	// What has exactly the name that was typed comes first, among workloads and among nodes.
	name := strings.TrimSpace(text)
	hits := matchingFirst(search.hits, func(hit *workloadHit) bool { return hit.Name == name })
	for _, hit := range hits[:min(len(hits), matchesShown)] {
		found.Workloads = append(found.Workloads, WorkloadMatch{hit.namespace, hit.String(), len(search.podsOf(hit))})
	}
	// The nodes' search takes shop/web for a bad selector. Such a text finds no node.
	if listing, err := v.Nodes(v.caller, NodeQuery{Text: text}); err == nil {
		found.NodeCount = len(listing.Nodes)
		nodes := matchingFirst(listing.Nodes, func(node *cluster.Node) bool { return node.Name == name })
		for _, node := range nodes[:min(found.NodeCount, matchesShown)] {
			found.Nodes = append(found.Nodes, node.NodeState)
		}
	}
	found.Deleted = v.deletedNodes(strings.Fields(strings.ToLower(text)))
	return found, nil
}

// deletedNodes leaves out a name that a node has now, whose page leads to the earlier one.
func (s *Service) deletedNodes(words []string) (found []timeline.Removal) {
	for removal := range s.from.Timeline.Removals() {
		matches := lo.EveryBy(words, func(word string) bool { return strings.Contains(removal.Node, word) })
		if !matches || s.from.Model.Node(removal.Node) != nil || lo.SomeBy(found, func(later timeline.Removal) bool { return later.Node == removal.Node }) {
			continue
		}
		if found = append(found, removal); len(found) == matchesShown {
			break
		}
	}
	return found
}

// matchingFirst otherwise keeps the order.
func matchingFirst[T any](items []T, matches func(T) bool) []T {
	var first, rest []T
	for _, item := range items {
		if matches(item) {
			first = append(first, item)
		} else {
			rest = append(rest, item)
		}
	}
	return append(first, rest...)
}
