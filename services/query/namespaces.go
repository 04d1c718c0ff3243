package query

import (
	"maps"
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// Namespace counts the pods of one that have not finished. NotReady includes those without a node.
type Namespace struct {
	Name           string
	Pods, NotReady int
}

// Namespaces lists by name those that have such pods, and that the caller may see.
func (s *Service) Namespaces(caller access.Caller) []*Namespace {
	byName, sees := map[string]*Namespace{}, caller.Scope.Namespaces.Matcher()
	count := func(pods []*cluster.Pod, nodeReady bool) {
		for _, pod := range pods {
			if pod.Finished() || !sees(pod.Namespace) {
				continue
			}
			if byName[pod.Namespace] == nil {
				byName[pod.Namespace] = &Namespace{Name: pod.Namespace}
			}
			byName[pod.Namespace].Pods++
			if !pod.Ready || !nodeReady {
				byName[pod.Namespace].NotReady++
			}
		}
	}
	count(s.from.Model.Unscheduled(), false)
	for _, node := range s.from.Model.Nodes() {
		count(node.Pods, node.Ready())
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *Namespace) int { return strings.Compare(a.Name, b.Name) })
}
