package query

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/fault"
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
	maintenance.Turn
	Node string
	// Pods counts those on that node, and LaterPods those on nodes that come later.
	Pods, LaterPods int
}

// nextDisruption takes a turn that has a time before one that has none.
func nextDisruption(pods []*cluster.Pod, turns map[string]maintenance.Turn) (next *PlannedDisruption) {
	affected := slices.DeleteFunc(slices.Clone(pods), func(pod *cluster.Pod) bool { return turns[pod.Node].Maintenance == nil || !pod.Active() })
	for _, pod := range affected {
		turn := turns[pod.Node]
		if next == nil || !turn.Starts.IsZero() && (next.Starts.IsZero() || turn.Starts.Before(next.Starts)) {
			next = &PlannedDisruption{Turn: turn, Node: pod.Node}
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

// WorkloadQuery finds workloads. Text is words to find in the namespace, the
// workload or a pod's name; Namespace, if set, must match exactly.
type WorkloadQuery struct{ Text, Namespace string }

// Workloads returns the matching workloads by namespace and name, also those of which a drain
// left no pod. Matches in a pod's name, which may be chance, come last. An empty query finds none.
func (s *Service) Workloads(ctx context.Context, caller access.Caller, q WorkloadQuery) ([]*Workload, error) {
	if err := cmp.Or(requireWholeCluster(caller), fault.CheckLength("search", q.Text, cluster.MaxSelectorLength)); err != nil {
		return nil, err
	}
	search := workloadSearch{namespace: q.Namespace, words: strings.Fields(strings.ToLower(q.Text)), found: map[string]*Workload{}}
	if len(search.words) == 0 && q.Namespace == "" {
		return nil, nil
	}
	pods := s.allPods()
	keys := workloadKeys{}
	for _, pod := range pods {
		search.match(keys.of(pod), pod.Name)
	}
	for part := range slices.Chunk(s.drainHeadings(caller, DrainQuery{}), summariesPerRead) {
		summaries, err := s.summariesOrRecent(ctx, store.IDs(part))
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
	if turns := s.from.Maintenances.Turns(); len(turns) > 0 {
		for _, w := range search.found {
			w.NextMaintenance = nextDisruption(w.Pods, turns)
		}
	}
	return slices.SortedFunc(maps.Values(search.found), compareWorkloads), nil
}

type workloadSearch struct {
	namespace string
	words     []string
	// found is keyed by namespace/Kind/name.
	found map[string]*Workload
}

// match returns the workload if this pod or an earlier one matches the search, and else nil.
func (s workloadSearch) match(key, podName string) *Workload {
	if w := s.found[key]; w != nil {
		return w
	}
	namespace, name, _ := strings.Cut(key, "/")
	if s.namespace != "" && s.namespace != namespace {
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

// allPods puts the unscheduled ones first, since those are the ones people look for.
func (s *Service) allPods() []*cluster.Pod {
	pods := s.from.Model.Unscheduled()
	for _, node := range s.from.Model.Nodes() {
		pods = append(pods, node.Pods...)
	}
	return pods
}

// workloadKeys caches namespace/Kind/name for the pods that share it.
type workloadKeys map[*cluster.PodMeta]string

func (k workloadKeys) of(pod *cluster.Pod) string {
	if pod.Owner == nil {
		return pod.Namespace + "/Pod/" + pod.Name
	}
	if k[pod.PodMeta] == "" {
		k[pod.PodMeta] = pod.Namespace + "/" + pod.Workload()
	}
	return k[pod.PodMeta]
}
