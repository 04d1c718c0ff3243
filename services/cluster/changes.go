package cluster

import "github.com/nodeyard/nodeyard/services/base/background"

// Change is one object that was added (old is nil), updated or removed (new is nil). Old and new have
// the same UID. For a resource other than Nodes and Pods, only Resource is set.
type Change struct {
	Resource         Resource
	OldNode, NewNode *NodeState
	OldPod, NewPod   *Pod
}

// OnChange registers an observer, before the model is followed or filled. The observer is called once the
// model shows the change, and may read the model, but must not block. Calls for one resource come in order,
// and those for different resources concurrently. A relist reports each object that it finds, changed or not,
// and then the removal of those that are gone.
func (m *Model) OnChange(observer func(Change)) { m.observers = append(m.observers, observer) }

// Changes signals each change to the model or its freshness, for readers that needn't know which.
func (m *Model) Changes() *background.Signal { return &m.changes }

// publish must be called without the model's lock.
func (m *Model) publish(c Change) {
	for _, observer := range m.observers {
		observer(c)
	}
	m.changes.Notify()
}
