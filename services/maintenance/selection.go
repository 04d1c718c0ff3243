package maintenance

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// Match picks the nodes that have all that it gives.
type Match struct {
	Pool string `json:"pool,omitempty"`
	Versions
}

// IsZero reports whether it gives nothing.
func (m Match) IsZero() bool { return m == Match{} }

func (m Match) String() string {
	if m.Pool == "" {
		return m.Versions.String()
	}
	return strings.TrimSuffix("pool "+m.Pool+", "+m.Versions.String(), ", ")
}

func (m Match) matches(node *cluster.Node) bool {
	return (m.Pool == "" || m.Pool == node.Pool()) && len(m.Mismatches(factsOf(node))) == 0
}

// picks is false if neither the selector nor the match gives anything.
func picks(selector labels.Selector, match Match, node *cluster.Node) bool {
	return (!selector.Empty() || !match.IsZero()) && selector.Matches(labels.Set(node.Labels)) && match.matches(node)
}

// Choice is a value that nodes have, and how many do.
type Choice struct {
	Value string
	Nodes int
}

// Choices are the values by which the present nodes can be picked.
type Choices struct {
	Pools, KernelVersions, OSImages, KubeletVersions []Choice
	// CanReplace is set if Karpenter would terminate any of the nodes.
	CanReplace bool
}

// Choices makes no request.
func (s *Service) Choices() Choices {
	nodes := s.model.Nodes()
	count := func(valueOf func(*cluster.Node) string) (choices []Choice) {
		counts := map[string]int{}
		for _, node := range nodes {
			counts[valueOf(node)]++
		}
		delete(counts, "")
		for _, value := range slices.Sorted(maps.Keys(counts)) {
			choices = append(choices, Choice{value, counts[value]})
		}
		return choices
	}
	return Choices{
		Pools:           count(func(n *cluster.Node) string { return n.Pool() }),
		KernelVersions:  count(func(n *cluster.Node) string { return n.Status.NodeInfo.KernelVersion }),
		OSImages:        count(func(n *cluster.Node) string { return n.Status.NodeInfo.OSImage }),
		KubeletVersions: count(func(n *cluster.Node) string { return n.Status.NodeInfo.KubeletVersion }),
		CanReplace:      slices.ContainsFunc(nodes, func(n *cluster.Node) bool { return n.IsTerminatedOnDeletion() }),
	}
}

// describeSelection is for the audit log.
func (r Request) describeSelection() string {
	picked := strings.Trim(r.LabelSelector+", "+r.Match.String(), ", ")
	return cmp.Or(picked, phrase.List(r.Nodes, ", "), "nothing")
}

// Picker returns the test of whether the request's selector and match pick a node.
func (r Request) Picker() (func(*cluster.Node) bool, error) {
	selector, err := cluster.ParseSelector("label selector", r.LabelSelector)
	return func(node *cluster.Node) bool { return picks(selector, r.Match, node) }, fault.At("labelSelector", err)
}

func (s *Service) selection(r Request) (nodes []*cluster.Node, err error) {
	isPicked, err := r.Picker()
	if err != nil {
		return nil, err
	}
	for _, name := range sets.List(sets.New(r.Nodes...)) {
		node := s.model.Node(name)
		if node == nil {
			return nil, cluster.NoSuchNode(phrase.Clip(name, 253))
		}
		nodes = append(nodes, node)
	}
	for _, node := range s.model.Nodes() {
		if isPicked(node) {
			nodes = append(nodes, node)
		}
	}
	switch {
	case len(nodes) == 0 && !r.Match.IsZero():
		return nil, fault.New(fault.Invalid, "no-nodes", "The selection holds no node: none matches %s.", phrase.Clip(r.describeSelection(), 300))
	case len(nodes) == 0:
		return nil, fault.New(fault.Invalid, "no-nodes", "The selection holds no node. Name some, or give a label selector that matches some.")
	case len(nodes) > maxNodes:
		return nil, errTooManyNodes(len(nodes))
	}
	return nodes, nil
}

func errTooManyNodes(count int) error {
	return fault.New(fault.Invalid, "too-many-nodes", "A maintenance takes at most %d nodes, not %d. Split the selection.", maxNodes, count)
}

// upgradesKubelets reports whether the control plane must go first, since no kubelet may be newer than the API server.
// Otherwise it goes last, so that a bad patch meets a worker.
func (m *Maintenance) upgradesKubelets() bool { return m.Expect.KubeletVersion != "" }

// tierOf orders what no deferral may reorder. No node is taken before all of a lower tier are finished.
func (m *Maintenance) tierOf(n *Node) int {
	if m.upgradesKubelets() && !n.ControlPlane {
		return 1
	}
	return 0
}

// addNodes queues nodes in the order of their turns, and returns them in that order.
func (m *Maintenance) addNodes(nodes []*cluster.Node, now time.Time) []*cluster.Node {
	rank := func(node *cluster.Node) int { return lo.Ternary(node.ControlPlane() == m.upgradesKubelets(), 0, 1) }
	nodes = slices.SortedFunc(slices.Values(nodes), func(a, b *cluster.Node) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Name, b.Name))
	})
	for _, node := range nodes {
		n := newNode(node)
		m.skipIfComplying(&n, node, now)
		m.Nodes = append(m.Nodes, n)
	}
	return nodes
}
