package cluster

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

// Put adds or replaces an object of any Resource. It keeps no pointer into the object itself, which may be part of a whole page.
func (m *Model) Put(object runtime.Object) {
	switch o := object.(type) {
	case *corev1.Pod:
		pod := m.NewPod(o)
		old := m.putPod(pod)
		m.publish(Change{Resource: Pods, OldPod: old, NewPod: pod})
	case *corev1.Node:
		state := NewNodeState(o)
		old := m.putNode(state)
		if old != nil && old.UID != state.UID {
			// A relist can find a new node under the name of one whose deletion was missed.
			m.publish(Change{Resource: Nodes, OldNode: old})
			old = nil
		}
		m.publish(Change{Resource: Nodes, OldNode: old, NewNode: state})
	case *corev1.Event:
		m.putEvent(o)
	default:
		if resource := resourceOf(object); resource != "" && m.putRelated(object) {
			m.publish(Change{Resource: resource})
		}
	}
}

// Delete removes the object with the same name and UID, if the model has one.
func (m *Model) Delete(object runtime.Object) {
	switch resource := resourceOf(object); resource {
	case "":
	case Pods, Nodes:
		m.remove(resource, object.(metav1.Object).GetUID())
	case NodeEvents, PodEvents:
		m.deleteEvent(object.(*corev1.Event))
	default:
		if m.tableOf(resource).remove(object.(metav1.Object)) {
			m.publish(Change{Resource: resource})
		}
	}
}

// remove removes a pod or a node.
func (m *Model) remove(resource Resource, uid types.UID) {
	if resource == Pods {
		if old := m.removePod(uid); old != nil {
			m.publish(Change{Resource: Pods, OldPod: old})
		}
	} else if old := m.removeNode(uid); old != nil {
		m.publish(Change{Resource: Nodes, OldNode: old})
	}
}

// removeAllExcept removes the objects of a resource that a list didn't have.
func (m *Model) removeAllExcept(resource Resource, listed sets.Set[uidHash]) {
	switch resource {
	case Pods, Nodes:
		for _, uid := range m.unlisted(resource, listed) {
			m.remove(resource, uid)
		}
	case NodeEvents:
		m.nodeEvents.remove(func(e storedEvent) bool { return !listed.Has(e.uid) })
	case PodEvents: // They are never listed.
	default:
		for range m.tableOf(resource).removeAllExcept(listed) {
			m.publish(Change{Resource: resource})
		}
	}
}

// unlisted returns the pods or nodes that a list didn't have.
func (m *Model) unlisted(resource Resource, listed sets.Set[uidHash]) (missing []types.UID) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	known := maps.Keys(m.pods)
	if resource == Nodes {
		known = maps.Keys(m.nodeNames)
	}
	for uid := range known {
		if !listed.Has(hashOf(uid)) {
			missing = append(missing, uid)
		}
	}
	return missing
}

// putNode returns the node that had the name before, or nil.
func (m *Model) putNode(state *NodeState) *NodeState {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry := m.editEntry(state.Name)
	old := entry.state
	if old == nil {
		m.sortedEntries = nil
	}
	if state.ControlPlane() || old != nil && old.ControlPlane() {
		m.controlPlane = nil
	}
	entry.state = state
	m.nodeNames[state.UID] = state.Name
	m.nodeVersion = max(m.nodeVersion, Version(state))
	return old
}

func (m *Model) removeNode(uid types.UID) *NodeState {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := m.nodeNames[uid]
	delete(m.nodeNames, uid)
	entry := m.entries[name]
	if entry == nil || entry.state == nil || entry.state.UID != uid {
		return nil
	}
	old := entry.state
	m.editEntry(name).state = nil
	m.sortedEntries, m.controlPlane = nil, nil
	m.dropEntryIfEmpty(name)
	return old
}

// putPod returns the pod's previous version, or nil.
func (m *Model) putPod(pod *Pod) *Pod {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.podVersion = max(m.podVersion, pod.FirstVersion)
	old := m.pods[pod.UID]
	if old != nil {
		pod.FirstVersion = old.FirstVersion
		pod.UID, pod.Name = old.UID, old.Name // The strings are equal; this keeps one copy of each.
		m.unindexPod(old)
	}
	m.indexPod(pod)
	m.putInNamespace(pod)
	return old
}

func (m *Model) removePod(uid types.UID) *Pod {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.pods[uid]
	if old != nil {
		m.unindexPod(old)
		m.removeFromNamespace(old)
	}
	return old
}

func (m *Model) indexPod(pod *Pod) {
	m.pods[pod.UID] = pod
	if pod.Owner != nil && pod.Owner.Kind != "DaemonSet" {
		m.podsByOwner[pod.Owner.UID] = append(m.podsByOwner[pod.Owner.UID], pod)
	}
	if pod.Node == "" {
		m.unscheduled[pod.UID] = pod
		return
	}
	entry := m.editEntry(pod.Node)
	if len(entry.pods) > 0 {
		pod.Node = entry.pods[0].Node // A node's pods share one copy of its name.
	}
	at, _ := slices.BinarySearchFunc(entry.pods, pod, byKey)
	entry.pods = slices.Insert(entry.pods, at, pod)
}

func (m *Model) unindexPod(pod *Pod) {
	delete(m.pods, pod.UID)
	delete(m.unscheduled, pod.UID)
	if pod.Owner != nil {
		m.unindexByOwner(pod)
	}
	if pod.Node != "" {
		entry := m.editEntry(pod.Node)
		entry.pods = slices.DeleteFunc(entry.pods, func(p *Pod) bool { return p == pod })
		m.dropEntryIfEmpty(pod.Node)
	}
}

func (m *Model) unindexByOwner(pod *Pod) {
	siblings := m.podsByOwner[pod.Owner.UID]
	at, last := slices.Index(siblings, pod), len(siblings)-1
	switch {
	case at < 0: // A DaemonSet's pods are not indexed.
	case last == 0:
		delete(m.podsByOwner, pod.Owner.UID)
	default:
		siblings[at] = siblings[last]
		m.podsByOwner[pod.Owner.UID] = slices.Delete(siblings, last, last+1)
	}
}

// editEntry returns an entry that is safe to change while readers hold its last Node.
func (m *Model) editEntry(name string) *nodeEntry {
	entry := m.entries[name]
	if entry == nil {
		entry = &nodeEntry{}
		m.entries[name] = entry
	}
	if entry.cached != nil {
		entry.cached = nil
		entry.pods = slices.Clone(entry.pods)
	}
	m.nodes = nil
	return entry
}

func (m *Model) dropEntryIfEmpty(name string) {
	if entry := m.entries[name]; entry.state == nil && len(entry.pods) == 0 {
		delete(m.entries, name)
	}
}

// MarkForbidden makes a model that is filled by Put behave as if Nodeyard may not list a resource.
func (m *Model) MarkForbidden(resource Resource) {
	m.setSyncState(resource, fault.New(fault.Forbidden, "missing-permission", "Nodeyard may not list %s.", resource))
}
