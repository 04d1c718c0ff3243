package cluster

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// ControlPlaneRoles are the parts of the control plane that a node's labels say it runs.
// Where no node has the role etcd, the nodes of the control plane may well run that too.
type ControlPlaneRoles struct {
	ControlPlane bool `json:"controlPlane"`
	Etcd         bool `json:"etcd"`
}

// The distributions' names for the role. OpenShift's arbiter votes in etcd beside two such nodes.
var controlPlaneRoleNames = []string{"control-plane", "controlplane", "master", "api-server", "arbiter"}

// A kubelet may not give itself a node-role label, so MicroK8s and some installers use these.
var controlPlaneLabels = []string{"node.kubernetes.io/microk8s-controlplane", "node.kubernetes.io/controller", "node.kubernetes.io/master"}

// ControlPlaneRolesOf reads a node's labels.
func ControlPlaneRolesOf(set labels.Set) ControlPlaneRoles {
	hasRole := func(role string) bool { return set.Has(roleLabelPrefix+role) || set[legacyRoleLabel] == role }
	return ControlPlaneRoles{
		ControlPlane: slices.ContainsFunc(controlPlaneRoleNames, hasRole) || slices.ContainsFunc(controlPlaneLabels, set.Has),
		Etcd:         hasRole("etcd"),
	}
}

// Any reports whether there is a role.
func (r ControlPlaneRoles) Any() bool { return r.ControlPlane || r.Etcd }

// Covers reports whether a node with these roles can take the place of one with the others.
func (r ControlPlaneRoles) Covers(other ControlPlaneRoles) bool {
	return (r.ControlPlane || !other.ControlPlane) && (r.Etcd || !other.Etcd)
}

// ControlPlaneRoles are the roles that make the node a member of the control plane or of etcd.
func (n *NodeState) ControlPlaneRoles() ControlPlaneRoles { return n.controlPlane }

// ControlPlane reports whether the node is a member of the control plane or of etcd.
func (n *NodeState) ControlPlane() bool { return n.controlPlane.Any() }
