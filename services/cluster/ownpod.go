package cluster

import (
	"bytes"
	"os"

	"k8s.io/apimachinery/pkg/types"
)

const namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// OwnPod fills in what a pod can tell of its own name. Outside a cluster it adds nothing.
func OwnPod(given types.NamespacedName) types.NamespacedName {
	namespace, err := os.ReadFile(namespaceFile)
	if err != nil {
		return given
	}
	if given.Namespace == "" {
		given.Namespace = string(bytes.TrimSpace(namespace))
	}
	if given.Name == "" {
		given.Name, _ = os.Hostname() // Without it, the pod is only not evicted last.
	}
	return given
}
