package query

import (
	"context"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance"
)

// Workload is a controller's pods, or one bare pod, and the drains that concern it.
type Workload struct {
	Namespace string
	// Name is Kind/name.
	Name string
	Pods []*cluster.Pod
	// WhyNoPods is set if it has none, and the cause is known.
	WhyNoPods string
	// DrainIDs has the newest first, and Drains the first DrainsShown of them.
	DrainIDs []string
	Drains   []*drain.Summary
	// DownNodes are its pods' nodes that are not Ready.
	DownNodes sets.Set[string]
	// NextMaintenance is nil unless a maintenance has yet to take a node of its pods.
	NextMaintenance *PlannedDisruption
}

// PlannedDisruption is the first turn in a maintenance that affects a workload.
type PlannedDisruption struct {
	maintenance.TurnOn
	// Pods counts those on that node, and LaterPods those on nodes that come later.
	Pods, LaterPods int
}

// nextDisruption takes the turn that has displaced the workload, which may be zero.
func nextDisruption(pods []*cluster.Pod, turns map[string]maintenance.Turn, displacedBy maintenance.TurnOn) (next *PlannedDisruption) {
	if displacedBy.Maintenance != nil {
		next = &PlannedDisruption{TurnOn: displacedBy}
	}
	affected := lo.Reject(pods, func(pod *cluster.Pod, _ int) bool { return turns[pod.Node].Maintenance == nil || !pod.Active() })
	for _, pod := range affected {
		turn := turns[pod.Node]
		if next == nil || turn.Precedes(next.Turn) {
			next = &PlannedDisruption{TurnOn: maintenance.TurnOn{Turn: turn, Node: pod.Node}}
		}
	}
	for _, pod := range affected {
		if pod.Node == next.Node {
			next.Pods++
		} else {
			next.LaterPods++
		}
	}
	return next
}

// WorkloadQuery finds workloads. Its zero value finds all of a tenant's, and none for a caller who sees all namespaces.
type WorkloadQuery struct {
	// Text is words to find in the namespace, the workload or a pod's name, or else a label selector.
	Text string `schema:"q"`
	// Namespace must match exactly. PodSelector keeps the pods that match it.
	Namespace   string `schema:"namespace"`
	PodSelector string `schema:"podSelector"`
}

// IsZero reports whether nothing is searched for.
func (q WorkloadQuery) IsZero() bool {
	return strings.TrimSpace(q.Text+q.Namespace+q.PodSelector) == ""
}

// split tells words from a selector. A slash is no sign of one here, since it is in Deployment/web.
func (q WorkloadQuery) split() (words []string, selector labels.Selector, err error) {
	if selector, err = cluster.ParseSelector("pod selector", q.PodSelector); err != nil {
		return nil, nil, err
	}
	if !strings.ContainsAny(q.Text, "=!(") {
		return strings.Fields(strings.ToLower(q.Text)), selector, fault.CheckLength("search", q.Text, cluster.MaxSelectorLength)
	}
	typed, err := cluster.ParseSelector("label selector", q.Text)
	if err != nil {
		return nil, nil, err
	}
	requirements, _ := typed.Requirements()
	return nil, selector.Add(requirements...), nil
}

// Workloads returns a page of the matching workloads, also of those that have no pod, and says how many there are in all.
func (s *Service) Workloads(ctx context.Context, caller access.Caller, q WorkloadQuery, page Page) (workloads []*Workload, total int, err error) {
	search, err := s.searchWorkloads(ctx, caller, q, cluster.WorkloadName{})
	if err != nil {
		return nil, 0, err
	}
	from, to := page.Bounds(len(search.hits))
	workloads, err = s.finishHits(ctx, caller, search, search.hits[from:to])
	return workloads, len(search.hits), err
}

func (s *Service) finishHits(ctx context.Context, caller access.Caller, search *workloadSearch, hits []*workloadHit) ([]*Workload, error) {
	drainIDs := search.drainsOf(hits)
	shownDrains := func(hit *workloadHit, _ int) []string { return lo.Subset(drainIDs[hit], 0, DrainsShown) }
	summaries, err := s.summariesOrRecent(ctx, caller, lo.Uniq(lo.FlatMap(hits, shownDrains)))
	if err != nil {
		return nil, err
	}
	byID := lo.KeyBy(summaries, func(summary *drain.Summary) string { return summary.ID })
	workloads := make([]*Workload, len(hits))
	for i, hit := range hits {
		w := &Workload{Namespace: hit.namespace, Name: hit.String(), Pods: search.podsOf(hit), DrainIDs: drainIDs[hit], DownNodes: sets.New[string]()}
		w.Drains = lo.FilterMap(shownDrains(hit, i), func(id string, _ int) (*drain.Summary, bool) { return byID[id], byID[id] != nil })
		for _, pod := range w.Pods {
			if node := s.from.Model.Node(pod.Node); node != nil && !node.Ready() {
				w.DownNodes.Insert(pod.Node)
			}
		}
		if len(w.Pods) == 0 {
			w.WhyNoPods = s.from.Model.WhyNoPods(hit.namespace, hit.WorkloadName)
		}
		workloads[i] = w
	}
	s.addNextMaintenances(caller, workloads)
	return workloads, nil
}

func (s *Service) addNextMaintenances(caller access.Caller, workloads []*Workload) {
	turns, displaced := s.from.Maintenances.Turns(), s.from.Maintenances.Displaced()
	if len(turns)+len(displaced) == 0 {
		return
	}
	narrowed := map[string]*maintenance.Maintenance{}
	for _, w := range workloads {
		next := nextDisruption(w.Pods, turns, displaced[w.Namespace+"/"+w.Name])
		if next == nil {
			continue
		}
		if narrowed[next.Maintenance.ID] == nil {
			visible := *narrow(caller, next.Maintenance)
			if caller.Scope.HidesPeople {
				visible.By, visible.Reason = "", ""
			}
			narrowed[next.Maintenance.ID] = &visible
		}
		next.Maintenance = narrowed[next.Maintenance.ID]
		w.NextMaintenance = next
	}
}
