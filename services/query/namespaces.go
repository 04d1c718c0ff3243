package query

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// Namespace counts the pods of one that have not finished. NotReady includes those without a node.
type Namespace struct {
	Name           string
	Pods, NotReady int
}

// Namespaces lists by name those that have such pods, and that the caller may see.
func (s *Service) Namespaces(caller access.Caller) (namespaces []*Namespace) {
	view, sees := s.from.Model.View(), caller.Scope.Namespaces.Matcher()
	downNodes := sets.New[string]()
	for _, node := range view.Nodes {
		if !node.Ready() {
			downNodes.Insert(node.Name)
		}
	}
	for _, all := range view.Namespaces {
		if !sees(all.Name) {
			continue
		}
		namespace := &Namespace{Name: all.Name}
		for _, pod := range all.Pods {
			if pod.Finished() || !isListed(view, pod) {
				continue
			}
			namespace.Pods++
			if !pod.Ready || pod.Node == "" || downNodes.Has(pod.Node) {
				namespace.NotReady++
			}
		}
		if namespace.Pods > 0 {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}

// isListed holds for the pods on nodes, and for those that wait for one.
func isListed(view cluster.View, pod *cluster.Pod) bool {
	return view.IsOnNode(pod) || pod.Node == "" && pod.Active()
}
