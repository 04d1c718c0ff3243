package cluster

// ActionLabel is on each pod in which Nodeyard runs an action.
const ActionLabel = "nodeyard.io/action-step"

// SetActionNamespace names the namespace of those pods.
func (m *Model) SetActionNamespace(namespace string) { m.actionNamespace.Store(&namespace) }

// IsActionPod reports whether a pod runs an action. The label alone is not enough, since anyone can put it on a pod.
func (m *Model) IsActionPod(pod *Pod) bool {
	namespace := m.actionNamespace.Load()
	return namespace != nil && pod.Namespace == *namespace && pod.Labels.Has(ActionLabel)
}
