package api

import (
	"time"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/query"
)

// ClusterOverview is one of the server's clusters. Its figures are null until it has been read, and old while it is not reachable.
type ClusterOverview struct {
	// Name is its context's, and DisplayName what pages and messages call it.
	Name        string     `json:"name"`
	DisplayName string     `json:"displayName"`
	ID          *string    `json:"id"`
	Reachable   bool       `json:"reachable"`
	StaleSince  *time.Time `json:"staleSince"`
	Problem     *string    `json:"problem"`
	ReadOnly    bool       `json:"readOnly"`
	Version     *string    `json:"version"`

	Nodes         *int           `json:"nodes"`
	ReadyNodes    *int           `json:"readyNodes"`
	CordonedNodes *int           `json:"cordonedNodes"`
	Resources     *Resources     `json:"resources"`
	Kernels       []VersionCount `json:"kernels"`
	Kubelets      []VersionCount `json:"kubelets"`

	// Drains and Maintenances count those under way, and Disruptions those of the last day.
	Drains       *int `json:"drains"`
	Maintenances *int `json:"maintenances"`
	Blockers     *int `json:"blockers"`
	Disruptions  *int `json:"disruptions"`
}

// VersionCount is how many nodes run a version.
type VersionCount struct {
	Version string `json:"version"`
	Nodes   int    `json:"nodes"`
}

// Matches is the first nodes and workloads that a search has found in one cluster. Incomplete is set if it could not be searched in full.
type Matches struct {
	Cluster       string          `json:"cluster"`
	Nodes         []string        `json:"nodes"`
	NodeCount     int             `json:"nodeCount"`
	Workloads     []WorkloadMatch `json:"workloads"`
	WorkloadCount int             `json:"workloadCount"`
	Incomplete    bool            `json:"incomplete"`
	Stale         bool            `json:"stale"`
}

// WorkloadMatch names a workload as Kind/name.
type WorkloadMatch struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Pods      int    `json:"pods"`
}

func overviewOf(row query.Overview) ClusterOverview {
	freshness := row.Status.Freshness
	out := ClusterOverview{
		Name: row.Context, DisplayName: row.Name, ReadOnly: row.ReadOnly, Reachable: freshness.Current(),
		StaleSince: timeOrNull(freshness.Since), Problem: orNull(freshness.Problem), Kernels: []VersionCount{}, Kubelets: []VersionCount{},
	}
	if s := row.Summary; s != nil {
		count := func(choice maintenance.Choice) VersionCount { return VersionCount{choice.Value, choice.Nodes} }
		out.ID, out.Version, out.Kernels, out.Kubelets = &s.ID, orNull(s.Version), each(s.Kernels, count), each(s.Kubelets, count)
		out.Nodes, out.ReadyNodes, out.CordonedNodes, out.Resources = &s.Totals.Nodes, &s.Totals.Ready, &s.Totals.Cordoned, new(resourcesOf(s.Totals))
		out.Drains, out.Maintenances, out.Blockers, out.Disruptions = &s.Drains, &s.Maintenances, s.Blockers, s.Disruptions
	}
	return out
}

func (a *API) listClusters(r request) (List[ClusterOverview], error) {
	rows, err := a.Fleet.Overviews(r.ctx(), r.caller())
	if err != nil {
		return List[ClusterOverview]{}, err
	}
	return pageOf(r, rows, overviewOf)
}

func (a *API) streamClusterChanges(r request) (query.Stream[Changed], error) {
	return eachMessage(a.Fleet.Changes(r.caller()), changedOf), nil
}

func (a *API) search(r request) (List[Matches], error) {
	found, err := a.Fleet.Search(r.ctx(), r.caller(), r.QueryParam("q"))
	if err != nil {
		return List[Matches]{}, err
	}
	return pageOf(r, found, func(m query.Matches) Matches {
		return Matches{
			Cluster: m.Context, NodeCount: m.NodeCount, WorkloadCount: m.WorkloadCount, Incomplete: m.Incomplete, Stale: m.Stale,
			Nodes:     each(m.Nodes, func(node *cluster.NodeState) string { return node.Name }),
			Workloads: each(m.Workloads, func(w query.WorkloadMatch) WorkloadMatch { return WorkloadMatch(w) }),
		}
	})
}
