package cluster

import (
	"bytes"
	"os"

	"k8s.io/apimachinery/pkg/types"
)

const namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// OwnPod names the pod in which Nodeyard runs.
type OwnPod struct {
	Name      string `name:"pod-name" group:"Drains" placeholder:"NAME" help:"Nodeyard's own pod, which is evicted last. In a cluster: the host name."`
	Namespace string `name:"pod-namespace" group:"Drains" placeholder:"NAME" help:"Its namespace. In a cluster: the service account's."`
}

// Find fills in what the flags leave out, if Nodeyard runs in a cluster.
func (p OwnPod) Find() types.NamespacedName {
	found := types.NamespacedName{Namespace: p.Namespace, Name: p.Name}
	namespace, err := os.ReadFile(namespaceFile)
	if err != nil {
		return found
	}
	if found.Namespace == "" {
		found.Namespace = string(bytes.TrimSpace(namespace))
	}
	if found.Name == "" {
		found.Name, _ = os.Hostname() // Without a name, the pod is only not evicted last.
	}
	return found
}

// SetOwnPod names the pod in which Nodeyard runs.
func (m *Model) SetOwnPod(name types.NamespacedName) { m.ownPod.Store(&name) }

// IsOwnPod reports whether Nodeyard runs in the pod.
func (m *Model) IsOwnPod(pod *Pod) bool {
	own := m.ownPod.Load()
	return own != nil && own.Name == pod.Name && own.Namespace == pod.Namespace
}
