package rules

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
)

func TestEtcdOnNodesOfItsOwnHasItsOwnQuorum(t *testing.T) {
	c := clustertest.New()
	for name := range strings.FieldsSeq("etcd-1 etcd-2 etcd-3 controlplane-1 controlplane-2") {
		role, _, _ := strings.Cut(name, "-")
		c.SetNode(name, func(node *corev1.Node) { node.Labels["node-role.kubernetes.io/"+role] = "true" })
	}
	for names, want := range map[string]bool{"etcd-1": false, "controlplane-1": false, "etcd-1 controlplane-1": false, "etcd-1 etcd-2": true, "controlplane-1 controlplane-2": true} {
		var lost []*cluster.Node
		for name := range strings.FieldsSeq(names) {
			lost = append(lost, c.Node(name))
		}
		if _, found := CheckControlPlane(c.Nodes(), lost); found != want {
			t.Errorf("losing %s gives %t", names, found)
		}
	}
}
