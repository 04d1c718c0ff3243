package cluster

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Nodes returns every node, by name, as of one moment. Don't change the slice.
func (m *Model) Nodes() []*Node {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sortedNodes()
}

func (m *Model) sortedNodes() []*Node {
	if m.sortedEntries == nil {
		for _, entry := range m.entries {
			if entry.state != nil {
				m.sortedEntries = append(m.sortedEntries, entry)
			}
		}
		slices.SortFunc(m.sortedEntries, func(a, b *nodeEntry) int { return cmp.Compare(a.state.Name, b.state.Name) })
	}
	if m.nodes == nil {
		m.nodes = make([]*Node, len(m.sortedEntries))
		for i, entry := range m.sortedEntries {
			m.nodes[i] = entry.node()
		}
	}
	return m.nodes
}

// ControlPlaneNodes returns the nodes that are members of the control plane or of etcd, by name. Don't change the slice.
func (m *Model) ControlPlaneNodes() []*NodeState {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.controlPlane == nil {
		m.controlPlane = []*NodeState{}
		for _, entry := range m.entries {
			if entry.state != nil && entry.state.ControlPlane() {
				m.controlPlane = append(m.controlPlane, entry.state)
			}
		}
		slices.SortFunc(m.controlPlane, func(a, b *NodeState) int { return cmp.Compare(a.Name, b.Name) })
	}
	return m.controlPlane
}

// Node returns one node, or nil. The pointer stays the same until the node or a pod on it changes.
func (m *Model) Node(name string) *Node {
	m.mu.Lock()
	defer m.mu.Unlock()
	if entry := m.entries[name]; entry != nil && entry.state != nil {
		return entry.node()
	}
	return nil
}

func (m *Model) hasNode(name string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.entries[name] != nil && m.entries[name].state != nil
}

// PodsOn returns the pods that are bound to a name, whether or not a node has it.
func (m *Model) PodsOn(name string) []*Pod {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if entry := m.entries[name]; entry != nil {
		return slices.Clone(entry.pods)
	}
	return nil
}

// Pod returns one pod, or nil.
func (m *Model) Pod(uid types.UID) *Pod {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.pods[uid]
}

// PodsOwnedBy returns the pods of a controller other than a DaemonSet, in no order.
func (m *Model) PodsOwnedBy(owner types.UID) []*Pod {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Clone(m.podsByOwner[owner])
}

// AnyPodOwnedBy reports whether one of a controller's pods passes a test, which must not use the model.
func (m *Model) AnyPodOwnedBy(owner types.UID, test func(*Pod) bool) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.ContainsFunc(m.podsByOwner[owner], test)
}

// Unscheduled returns the pods that wait for a node, by namespace and name.
func (m *Model) Unscheduled() []*Pod {
	m.mu.RLock()
	pods := slices.Collect(maps.Values(m.unscheduled))
	m.mu.RUnlock()
	pods = slices.DeleteFunc(pods, func(p *Pod) bool { return !p.Active() })
	slices.SortFunc(pods, byKey)
	return pods
}

// NodeVersion is the highest resource version seen on a node.
func (m *Model) NodeVersion() uint64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.nodeVersion
}

// PodVersion is the highest resource version seen on a pod.
func (m *Model) PodVersion() uint64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.podVersion
}
