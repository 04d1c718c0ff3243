package cluster

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// View is the nodes and all pods as of one moment. It is immutable.
type View struct {
	// Nodes are by name.
	Nodes []*Node
	// Namespaces are those that have a pod, by name.
	Namespaces []NamespacePods
	// missingNodes has the names to which pods are bound, and that no node has.
	missingNodes sets.Set[string]
}

// NamespacePods are all pods of one namespace, by name, including the finished and the unscheduled ones.
type NamespacePods struct {
	Name  string
	Pods  []*Pod
	names *podNames
}

// podNames is the names of a namespace's pods and of their workloads in one text, in lower case. It outlasts a change to a pod's status.
type podNames struct {
	once sync.Once
	text string
}

// HasInAName reports whether a word in lower case is in the name of a pod, or in the kind or name of a pod's workload.
// That spares a search from visiting each pod.
func (n NamespacePods) HasInAName(word string) bool {
	if n.names == nil {
		return false
	}
	n.names.once.Do(func() {
		var text strings.Builder
		for run := range RunsOfAlike(n.Pods) {
			text.WriteString(run[0].WorkloadOrSelf() + " ")
			for _, pod := range run {
				text.WriteString(pod.Name + " ")
			}
		}
		n.names.text = strings.ToLower(text.String())
	})
	return strings.Contains(n.names.text, word)
}

// View costs a few steps for each node and namespace, and none for a pod.
func (m *Model) View() View {
	m.mu.Lock()
	defer m.mu.Unlock()
	view := View{Nodes: m.sortedNodes(), Namespaces: make([]NamespacePods, 0, len(m.podsByNamespace))}
	for name, list := range m.podsByNamespace {
		list.isShared = true
		view.Namespaces = append(view.Namespaces, NamespacePods{name, list.pods, list.names})
	}
	if len(m.entries) > len(view.Nodes) {
		view.missingNodes = sets.New[string]()
		for name, entry := range m.entries {
			if entry.state == nil {
				view.missingNodes.Insert(name)
			}
		}
	}
	slices.SortFunc(view.Namespaces, func(a, b NamespacePods) int { return cmp.Compare(a.Name, b.Name) })
	return view
}

// Namespace has no pods if the view lacks it.
func (v View) Namespace(name string) NamespacePods {
	at, found := slices.BinarySearchFunc(v.Namespaces, name, func(n NamespacePods, name string) int { return cmp.Compare(n.Name, name) })
	if !found {
		return NamespacePods{Name: name}
	}
	return v.Namespaces[at]
}

// IsOnNode reports whether a pod is among those of the view's nodes.
func (v View) IsOnNode(pod *Pod) bool { return pod.Node != "" && !v.missingNodes.Has(pod.Node) }

// PodsOnNodes yields the pods of all the view's nodes, by namespace and name.
func (v View) PodsOnNodes(yield func(*Pod) bool) {
	for _, namespace := range v.Namespaces {
		for _, pod := range namespace.Pods {
			if v.IsOnNode(pod) && !yield(pod) {
				return
			}
		}
	}
}

// RunsOfAlike splits pods that are sorted by name into runs of one PodMeta. A template's pods have a common prefix,
// so a scan can do its costly work once for each run. A PodMeta may have several runs.
func RunsOfAlike(pods []*Pod) iter.Seq[[]*Pod] {
	return func(yield func([]*Pod) bool) {
		for start, end := 0, 0; start < len(pods); start = end {
			for end < len(pods) && pods[end].PodMeta == pods[start].PodMeta {
				end++
			}
			if !yield(pods[start:end:end]) {
				return
			}
		}
	}
}

// podList is one namespace's pods, by name. It is copied at the first change after a View has taken it.
type podList struct {
	pods     []*Pod
	names    *podNames
	isShared bool
}

// find returns the pod's place in a list that is safe to change.
func (l *podList) find(pod *Pod) (at int, found bool) {
	if l.isShared {
		l.pods, l.isShared = slices.Clone(l.pods), false
	}
	return slices.BinarySearchFunc(l.pods, pod, byKey)
}

func (m *Model) putInNamespace(pod *Pod) {
	list := m.podsByNamespace[pod.Namespace]
	if list == nil {
		list = &podList{}
		m.podsByNamespace[pod.Namespace] = list
	}
	at, found := list.find(pod)
	if !found || list.pods[at].PodMeta != pod.PodMeta {
		list.names = &podNames{}
	}
	if found {
		list.pods[at] = pod
	} else {
		list.pods = slices.Insert(list.pods, at, pod)
	}
}

func (m *Model) removeFromNamespace(pod *Pod) {
	list := m.podsByNamespace[pod.Namespace]
	if at, found := list.find(pod); found {
		list.pods, list.names = slices.Delete(list.pods, at, at+1), &podNames{}
	}
	if len(list.pods) == 0 {
		delete(m.podsByNamespace, pod.Namespace)
	}
}
