package query

import (
	"context"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
)

// workloadHit is a workload that a search has found. A search may find 15,000 and show 20, so a hit has only its name.
type workloadHit struct {
	namespace string
	cluster.WorkloadName
	// onlyPodMatches is set if the words match a pod's name, and not the workload's.
	onlyPodMatches bool
}

// workloadSearch is for one goroutine.
type workloadSearch struct {
	model    *cluster.Model
	view     cluster.View
	moves    []drain.Moves
	words    []string
	selector labels.Selector
	// only, unless it is zero, is the one workload that is looked for.
	only cluster.WorkloadName
	// namespaces has an entry for each namespace that is searched.
	namespaces map[string]*namespaceSearch
	hits       []*workloadHit
}

type namespaceSearch struct {
	*workloadSearch
	name  string
	found map[cluster.WorkloadName]*workloadHit
	// runs has the pods of those found. It is nil until one is shown.
	runs map[cluster.WorkloadName][][]*cluster.Pod
	// missing are the words that the namespace's name lacks, and lacking is a buffer for those that a workload's lacks too.
	missing, lacking []string
}

// searchWorkloads looks among the pods, the workloads that have none, and the pods that drains have moved.
// The hits are by namespace and name. Those in a pod's name, which may be chance, come last.
func (s *Service) searchWorkloads(ctx context.Context, caller access.Caller, q WorkloadQuery, only cluster.WorkloadName) (*workloadSearch, error) {
	words, selector, err := q.split()
	if err != nil {
		return nil, err
	}
	search := &workloadSearch{model: s.from.Model, view: s.from.Model.View(), words: words, selector: selector, only: only, namespaces: map[string]*namespaceSearch{}}
	if len(words) == 0 && q.Namespace == "" && selector.Empty() && !isTenant(caller) {
		return search, nil
	}
	if search.moves, err = s.from.Drains.Moves(ctx); err != nil {
		return nil, err
	}
	sees := caller.Scope.Namespaces.Matcher()
	takes := func(namespace string) bool { return (q.Namespace == "" || q.Namespace == namespace) && sees(namespace) }
	withPods := lo.Map(search.view.Namespaces, func(n cluster.NamespacePods, _ int) string { return n.Name })
	for _, name := range lo.Union(withPods, s.from.Model.NamespaceNames()) {
		if takes(name) {
			search.in(name).matchPresent()
		}
	}
	search.matchMoves(q.Namespace, takes)
	slices.SortFunc(search.hits, compareHits)
	return search, nil
}

func (s *workloadSearch) in(namespace string) *namespaceSearch {
	if s.namespaces[namespace] == nil {
		missing := lo.Reject(s.words, func(word string, _ int) bool { return strings.Contains(namespace, word) })
		s.namespaces[namespace] = &namespaceSearch{workloadSearch: s, name: namespace, missing: missing, found: map[cluster.WorkloadName]*workloadHit{}}
	}
	return s.namespaces[namespace]
}

// eachRun visits the pods that match the selector, a run of one workload's at a time.
func (n *namespaceSearch) eachRun(visit func(cluster.WorkloadName, []*cluster.Pod)) {
	for run := range cluster.RunsOfAlike(n.view.Namespace(n.name).Pods) {
		switch {
		case !n.selector.Matches(run[0].Labels):
		case run[0].Owner != nil:
			visit(run[0].WorkloadName(), run)
		default:
			for i, bare := range run {
				visit(bare.WorkloadName(), run[i:i+1])
			}
		}
	}
}

func (n *namespaceSearch) matchPresent() {
	pods := n.view.Namespace(n.name)
	if mayHaveAll(n.missing, func(part string) bool { return strings.Contains(n.name, part) || pods.HasInAName(part) }) {
		n.eachRun(func(name cluster.WorkloadName, run []*cluster.Pod) {
			n.match(name, func(lacking []string) bool {
				return slices.ContainsFunc(run, func(pod *cluster.Pod) bool { return podHasAll(lacking, n.name, pod.Name) && isListed(n.view, pod) })
			})
		})
	}
	for name, podLabels := range n.model.DeclaredIn(n.name) {
		if n.selector.Empty() || podLabels != nil && n.selector.Matches(podLabels) {
			n.match(name, func(lacking []string) bool { return len(lacking) == 0 })
		}
	}
}

// mayHaveAll asks about each part of each word, since a word with a slash spans several names.
func mayHaveAll(words []string, hasInAName func(part string) bool) bool {
	return lo.EveryBy(words, func(word string) bool { return lo.EveryBy(strings.Split(word, "/"), hasInAName) })
}

// match adds a hit if anyPodHas accepts the words that the workload's name lacks.
func (n *namespaceSearch) match(name cluster.WorkloadName, anyPodHas func(lacking []string) bool) {
	if n.only.Name != "" && n.only != name {
		return
	}
	n.lacking = n.lacking[:0]
	for _, word := range n.missing {
		if !n.workloadHas(word, name) {
			n.lacking = append(n.lacking, word)
		}
	}
	if anyPodHas(n.lacking) && n.found[name] == nil {
		n.found[name] = &workloadHit{namespace: n.name, WorkloadName: name, onlyPodMatches: len(n.lacking) > 0}
		n.hits = append(n.hits, n.found[name])
	}
}

// workloadHas looks for a word in namespace/kind/name. Only a word with a slash needs that text to be built.
func (n *namespaceSearch) workloadHas(word string, name cluster.WorkloadName) bool {
	if strings.Contains(word, "/") {
		return strings.Contains(strings.ToLower(n.name+"/"+name.String()), word)
	}
	if strings.Contains(name.Name, word) {
		return true
	}
	for at := 0; at+len(word) <= len(name.Kind); at++ {
		if strings.EqualFold(name.Kind[at:at+len(word)], word) {
			return true
		}
	}
	return false
}

// podHasAll looks for words in namespace/name.
func podHasAll(words []string, namespace, name string) bool {
	for _, word := range words {
		beforeSlash, afterSlash, hasSlash := strings.Cut(word, "/")
		spansBoth := hasSlash && strings.HasSuffix(namespace, beforeSlash) && strings.HasPrefix(name, afterSlash)
		if !spansBoth && !strings.Contains(name, word) {
			return false
		}
	}
	return true
}

// matchMoves adds the workloads of moved pods, though not to a search by labels, since a drain records none.
func (s *workloadSearch) matchMoves(onlyNamespace string, takes func(namespace string) bool) {
	if !s.selector.Empty() {
		return
	}
	needed := append(lo.Compact([]string{onlyNamespace, s.only.Name}), s.words...)
	for _, moves := range s.moves {
		if !mayHaveAll(needed, moves.HasInAName) {
			continue
		}
		for workload, pod := range moves.All() {
			if namespace, name, _ := strings.Cut(workload, "/"); takes(namespace) {
				s.in(namespace).match(cluster.ParseWorkloadName(name), func(lacking []string) bool { return podHasAll(lacking, namespace, pod) })
			}
		}
	}
}

// drainsOf returns the IDs of the drains that have moved a pod of each hit, newest first.
func (s *workloadSearch) drainsOf(hits []*workloadHit) map[*workloadHit][]string {
	byKey := lo.KeyBy(hits, func(hit *workloadHit) string { return hit.namespace + "/" + hit.String() })
	namespaces := lo.UniqMap(hits, func(hit *workloadHit, _ int) string { return hit.namespace + "/" })
	ids := map[*workloadHit][]string{}
	for _, moves := range s.moves {
		if !slices.ContainsFunc(namespaces, moves.HasInAName) {
			continue
		}
		for workload := range moves.All() {
			if hit := byKey[workload]; hit != nil && lo.LastOrEmpty(ids[hit]) != moves.ID {
				ids[hit] = append(ids[hit], moves.ID)
			}
		}
	}
	return ids
}

// podsOf lists all of a hit's pods that match the selector, also if one pod's name has found it.
// It puts first the pods that were searched for, and then the unscheduled ones, which are those that people look for.
func (s *workloadSearch) podsOf(hit *workloadHit) []*cluster.Pod {
	n := s.in(hit.namespace)
	if n.runs == nil {
		n.runs = map[cluster.WorkloadName][][]*cluster.Pod{}
		n.eachRun(func(name cluster.WorkloadName, run []*cluster.Pod) {
			if n.found[name] != nil {
				n.runs[name] = append(n.runs[name], run)
			}
		})
	}
	pods := lo.Filter(slices.Concat(n.runs[hit.WorkloadName]...), func(pod *cluster.Pod, _ int) bool { return isListed(s.view, pod) })
	pods = matchingFirst(pods, func(pod *cluster.Pod) bool { return pod.Node == "" })
	if !hit.onlyPodMatches {
		return pods
	}
	lacking := lo.Reject(n.missing, func(word string, _ int) bool { return n.workloadHas(word, hit.WorkloadName) })
	return matchingFirst(pods, func(pod *cluster.Pod) bool { return podHasAll(lacking, hit.namespace, pod.Name) })
}

func compareHits(a, b *workloadHit) int {
	switch {
	case a.onlyPodMatches != b.onlyPodMatches:
		return lo.Ternary(a.onlyPodMatches, 1, -1)
	case a.namespace != b.namespace:
		return strings.Compare(a.namespace, b.namespace)
	case a.Kind != b.Kind:
		return strings.Compare(a.Kind, b.Kind)
	}
	return strings.Compare(a.Name, b.Name)
}
