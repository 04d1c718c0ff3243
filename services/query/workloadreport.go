package query

import (
	"context"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
	"github.com/nodeyard/nodeyard/services/timeline"
)

// WorkloadReport is how one workload is doing.
type WorkloadReport struct {
	*Workload
	Footprint capacity.Footprint
	Restarts  cluster.Restarts
	Survival  plan.Survival
	Readiness readiness.Report
	Readings  *usage.Readings
	// Disruptions are the timeline's entries about the workload's pods, also of the ones that are gone.
	Disruptions Excerpt
	Links       []Link
}

// WorkloadReport takes the workload's name as Kind/name. One that the caller may not see is like one that doesn't exist.
func (s *Service) WorkloadReport(ctx context.Context, caller access.Caller, namespace, name string) (WorkloadReport, error) {
	search, err := s.searchWorkloads(ctx, caller, WorkloadQuery{Namespace: namespace}, cluster.ParseWorkloadName(name))
	if err != nil {
		return WorkloadReport{}, err
	}
	hit, isFound := lo.Find(search.hits, func(hit *workloadHit) bool { return hit.String() == name })
	if !isFound {
		return WorkloadReport{}, fault.New(fault.NotFound, "workload-not-found", "There is no workload %q among those that you may see.", phrase.Clip(namespace+"/"+name, 400))
	}
	found, err := s.finishHits(ctx, caller, search, []*workloadHit{hit})
	if err != nil {
		return WorkloadReport{}, err
	}
	return s.reportOn(ctx, plan.NewPlannerContext(ctx, s.from.Model), caller, found[0]), ctx.Err()
}

// WorkloadReports reports on a page of the matching workloads, and says how many there are in all.
func (s *Service) WorkloadReports(ctx context.Context, caller access.Caller, q WorkloadQuery, page Page) (reports []WorkloadReport, total int, err error) {
	found, total, err := s.Workloads(ctx, caller, q, page)
	if err != nil {
		return nil, 0, err
	}
	planner := plan.NewPlannerContext(ctx, s.from.Model)
	for _, w := range found {
		reports = append(reports, s.reportOn(ctx, planner, caller, w))
	}
	return reports, total, ctx.Err()
}

func (s *Service) reportOn(ctx context.Context, planner *plan.Planner, caller access.Caller, w *Workload) WorkloadReport {
	s.from.Usage.ViewedPods(w.Pods)
	report := WorkloadReport{Workload: w, Readings: s.from.Usage.Readings(), Survival: narrow(caller, planner.Survival(w.Pods))}
	report.Footprint = capacity.FootprintOf(w.Pods, planner.Node, report.Readings)
	report.Readiness, report.Links = s.readinessOf(w), s.workloadLinks(w)
	report.Disruptions = s.excerpt(ctx, caller, timeline.Query{Namespace: w.Namespace, Workload: w.Name}, 0)
	for _, pod := range w.Pods {
		report.Restarts = report.Restarts.Plus(pod.Restarts)
	}
	return report
}
