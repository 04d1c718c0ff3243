package api

import (
	"time"

	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/query"
)

// Workload is where a workload's pods run, and the ids of the drains that move or moved them.
type Workload struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Pods      []Pod  `json:"pods"`
	// WhyNoPods is null if it has pods, or the cause is not known.
	WhyNoPods       *string            `json:"whyNoPods"`
	Drains          []string           `json:"drains"`
	NextMaintenance *PlannedDisruption `json:"nextMaintenance"`
}

// PlannedDisruption is the first node of a workload's pods that a maintenance has taken, or has yet to take.
type PlannedDisruption struct {
	Maintenance string `json:"maintenance"`
	Node        string `json:"node"`
	// ExpectedStart is null while the maintenance waits for a person.
	ExpectedStart *time.Time `json:"expectedStart"`
	// Pods counts those on that node, and LaterPods those on nodes that come later.
	Pods      int `json:"pods"`
	LaterPods int `json:"laterPods"`
}

// WorkloadDetail is how one workload is doing.
type WorkloadDetail struct {
	Workload
	ReadyPods int             `json:"readyPods"`
	Nodes     int             `json:"nodes"`
	Zones     []capacity.Zone `json:"zones"`
	Requests  Amounts         `json:"requests"`
	// Usage is null if no pod was measured.
	Usage    *WorkloadUsage `json:"usage"`
	Restarts Restarts       `json:"restarts"`
	// IfDrained is null if no pod runs.
	IfDrained *Survival      `json:"ifDrained"`
	Readiness []ReadinessRow `json:"readiness"`
}

// WorkloadUsage is what the measured pods use, and what they request.
type WorkloadUsage struct {
	Pods     int     `json:"pods"`
	Used     Amounts `json:"used"`
	Requests Amounts `json:"requests"`
}

// Restarts counts the restarts of the containers of a workload's present pods.
type Restarts struct {
	Count      int        `json:"count"`
	Last       *time.Time `json:"last"`
	LastReason *string    `json:"lastReason"`
}

// Survival is the worst that the drain of one node would do to a workload.
type Survival struct {
	Effect       plan.Effect `json:"effect"`
	Node         string      `json:"node"`
	Reasons      []Reason    `json:"reasons"`
	CheckedNodes int         `json:"checkedNodes"`
}

func workloadOf(w *query.Workload) Workload {
	out := Workload{Namespace: w.Namespace, Name: w.Name, Pods: each(w.Pods, podOf), Drains: each(w.DrainIDs, same), WhyNoPods: orNull(w.WhyNoPods)}
	if next := w.NextMaintenance; next != nil {
		out.NextMaintenance = &PlannedDisruption{next.Maintenance.ID, next.Node, timeOrNull(next.Starts), next.Pods, next.LaterPods}
	}
	return out
}

func (a *API) listWorkloads(r request) (List[Workload], error) {
	page, err := askedPage(r)
	if err != nil {
		return List[Workload]{}, err
	}
	found, total, err := a.Query.Workloads(r.ctx(), r.caller(), params.Query[query.WorkloadQuery](r), page)
	return List[Workload]{Items: each(found, workloadOf), Total: total}, err
}

func (a *API) getWorkload(r request) (WorkloadDetail, error) {
	namespace, name := params.WorkloadName(r)
	report, err := a.Query.WorkloadReport(r.ctx(), r.caller(), namespace, name)
	if err != nil {
		return WorkloadDetail{}, err
	}
	footprint, restarts := report.Footprint, report.Restarts
	detail := WorkloadDetail{
		Workload: workloadOf(report.Workload), ReadyPods: footprint.Ready, Nodes: footprint.Nodes, Zones: each(footprint.Zones, same),
		Requests: amountsOf(footprint.Requests), Restarts: Restarts{restarts.Count, timeOrNull(restarts.Last), orNull(restarts.Reason)},
		Readiness: each(report.Readiness.Rows, readinessRowOf),
	}
	detail.Pods = each(report.Pods, func(pod *cluster.Pod) Pod { return measuredPodOf(pod, report.Readings.Pod(pod)) })
	if footprint.Measured > 0 {
		detail.Usage = &WorkloadUsage{footprint.Measured, amountsOf(footprint.Used), amountsOf(footprint.MeasuredRequests)}
	}
	if survival := report.Survival; survival.Effect != "" {
		detail.IfDrained = &Survival{survival.Effect, survival.Node, each(survival.Findings, reasonOf), survival.Checked}
	}
	return detail, nil
}
