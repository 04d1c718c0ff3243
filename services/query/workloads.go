package query

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/store"
)

// summariesPerRead bounds how many drains a search holds that it has not looked at yet.
const summariesPerRead = 100

// Workload is a controller's pods, or one bare pod, and the drains that concern it.
type Workload struct {
	Namespace string
	// Name is Kind/name.
	Name   string
	Pods   []*cluster.Pod
	Drains []*drain.Summary
	// DownNodes are its pods' nodes that are not Ready.
	DownNodes sets.Set[string]
	// NextMaintenance is nil unless a maintenance has yet to take a node of its pods.
	NextMaintenance *PlannedDisruption
	// onlyPodMatches is set if the search matches a pod's name, and not the workload's.
	onlyPodMatches bool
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

// Workloads returns the matching workloads by namespace and name, also those of which a drain
// left no pod. Matches in a pod's name, which may be chance, come last.
func (s *Service) Workloads(ctx context.Context, caller access.Caller, q WorkloadQuery) ([]*Workload, error) {
	return s.findWorkloads(ctx, caller, q, math.MaxInt)
}

// findWorkloads looks through so many of the latest drains.
func (s *Service) findWorkloads(ctx context.Context, caller access.Caller, q WorkloadQuery, maxDrains int) ([]*Workload, error) {
	words, selector, err := q.split()
	if err != nil {
		return nil, err
	}
	if len(words) == 0 && q.Namespace == "" && selector.Empty() && !isTenant(caller) {
		return nil, nil
	}
	search := workloadSearch{namespace: q.Namespace, words: words, byLabels: !selector.Empty(), found: map[string]*Workload{}}
	sees := caller.Scope.Namespaces.Matcher()
	pods := s.podsMatching(cluster.PodMatcher(selector, func(name string) bool { return sees(name) && search.takesNamespace(name) }))
	keys := workloadKeys{}
	for _, pod := range pods {
		search.match(keys.of(pod), pod.Name)
	}
	drains := s.drainHeadings(DrainQuery{})
	for part := range slices.Chunk(drains[:min(len(drains), maxDrains)], summariesPerRead) {
		summaries, err := s.summariesOrRecent(ctx, caller, store.IDs(part))
		if err != nil {
			return nil, err
		}
		for _, summary := range summaries {
			search.matchDrain(summary)
		}
	}
	// A workload that was found by one pod's name lists all of its pods.
	for _, pod := range pods {
		if w := search.found[keys.of(pod)]; w != nil {
			w.Pods = append(w.Pods, pod)
			if node := s.from.Model.Node(pod.Node); node != nil && !node.Ready() {
				w.DownNodes.Insert(pod.Node)
			}
		}
	}
	found := slices.SortedFunc(maps.Values(search.found), compareWorkloads)
	for _, w := range found {
		// The pod that was searched for must be among those that a page shows.
		if w.onlyPodMatches {
			key := strings.ToLower(w.Namespace + "/" + w.Name)
			w.Pods = matchingFirst(w.Pods, func(pod *cluster.Pod) bool { return containsAll(words, key, pod.Key()) })
		}
	}
	s.addNextMaintenances(caller, found)
	return found, nil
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

type workloadSearch struct {
	namespace string
	words     []string
	// byLabels is set if there is a selector. A drain records no labels, so it then adds no workload.
	byLabels bool
	// found is keyed by namespace/Kind/name.
	found map[string]*Workload
}

func (s workloadSearch) takesNamespace(name string) bool {
	return s.namespace == "" || s.namespace == name
}

// match returns the workload if this pod or an earlier one matches the search, and else nil.
func (s workloadSearch) match(key, podName string) *Workload {
	if w := s.found[key]; w != nil {
		return w
	}
	namespace, name, _ := strings.Cut(key, "/")
	if !s.takesNamespace(namespace) {
		return nil
	}
	lowerKey := strings.ToLower(key)
	if !containsAll(s.words, lowerKey, namespace+"/"+podName) {
		return nil
	}
	s.found[key] = &Workload{Namespace: namespace, Name: name, DownNodes: sets.New[string](), onlyPodMatches: !containsAll(s.words, lowerKey, "")}
	return s.found[key]
}

func (s workloadSearch) matchDrain(summary *drain.Summary) {
	for _, moved := range summary.Moved {
		if s.byLabels && s.found[moved.Workload] == nil {
			continue
		}
		if w := s.match(moved.Workload, moved.Pod); w != nil && (len(w.Drains) == 0 || w.Drains[len(w.Drains)-1] != summary) {
			w.Drains = append(w.Drains, summary)
		}
	}
}

func compareWorkloads(a, b *Workload) int {
	switch {
	case a.onlyPodMatches && !b.onlyPodMatches:
		return 1
	case b.onlyPodMatches && !a.onlyPodMatches:
		return -1
	}
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// podsMatching puts the unscheduled ones first, since those are the ones people look for.
func (s *Service) podsMatching(matches func(*cluster.PodMeta) bool) (pods []*cluster.Pod) {
	add := func(candidates []*cluster.Pod) {
		for _, pod := range candidates {
			if matches(pod.PodMeta) {
				pods = append(pods, pod)
			}
		}
	}
	add(s.from.Model.Unscheduled())
	for _, node := range s.from.Model.Nodes() {
		add(node.Pods)
	}
	return pods
}

// workloadKeys caches namespace/Kind/name for the pods that share it.
type workloadKeys map[*cluster.PodMeta]string

func (k workloadKeys) of(pod *cluster.Pod) string {
	if pod.Owner == nil {
		return pod.Namespace + "/" + pod.WorkloadOrSelf()
	}
	if k[pod.PodMeta] == "" {
		k[pod.PodMeta] = pod.Namespace + "/" + pod.Workload()
	}
	return k[pod.PodMeta]
}
