package query

import (
	"context"
	"slices"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
	"github.com/nodeyard/nodeyard/services/timeline"
)

// RecentDisruptions asks for those of the last day.
var RecentDisruptions = TimelineQuery{Since: "24h", Kind: timeline.JoinKinds(slices.Concat(timeline.NodeDisruptions, timeline.PodDisruptions), ",")}

// Overview is one cluster's row among all.
type Overview struct {
	Cluster
	Status Status
	// Summary is nil until the cluster has been read.
	Summary *Summary
}

// Summary is how a cluster stands.
type Summary struct {
	// Version is the API server's, or empty.
	ID, Version       string
	Totals            *capacity.Totals
	Kernels, Kubelets []maintenance.Choice
	// Drains and Maintenances count those under way, and Paused those of the latter that wait for a person.
	Drains, Maintenances, Paused int
	// Blockers and Disruptions count those that the caller may see. They are nil while unknown.
	Blockers, Disruptions *int
}

// Overviews has a row for each cluster, whether or not it answers.
func (f *Fleet) Overviews(ctx context.Context, caller access.Caller) ([]Overview, error) {
	rows := make([]Overview, len(f.members))
	f.visitAll(ctx, caller, func(at int, v *visitor) {
		rows[at] = Overview{Cluster: f.members[at].Describe(), Status: f.members[at].Status()}
		if v != nil {
			rows[at].Summary = v.summarize(ctx)
		}
	})
	return rows, nil
}

func (v *visitor) summarize(ctx context.Context) *Summary {
	choices := v.from.Maintenances.Choices()
	summary := &Summary{
		ID: v.from.ClusterID, Totals: capacity.Sum(v.from.Model.Nodes(), v.from.Usage.Readings()), Kernels: choices.KernelVersions, Kubelets: choices.KubeletVersions,
		Drains: len(v.drainHeadings(DrainQuery{State: drain.Running})),
	}
	if version := v.from.Model.ServerVersion(); version != nil {
		summary.Version = "v" + version.String()
	}
	for _, m := range v.from.Maintenances.UnderWay() {
		summary.Maintenances++
		if m.State == maintenance.Paused {
			summary.Paused++
		}
	}
	if !v.reviewed {
		return summary
	}
	if blockers, err := v.CheckedReadiness(v.caller, ReadinessQuery{Severity: readiness.Blocks}); err == nil {
		summary.Blockers = new(len(blockers.Rows))
	}
	ctx, cancel := context.WithTimeout(ctx, timeoutPerCluster)
	defer cancel()
	if _, count, err := v.TimelineEntries(ctx, v.caller, RecentDisruptions, Page{Limit: 1}); err == nil && v.from.Timeline.IsRecording() {
		summary.Disruptions = &count
	}
	return summary
}
