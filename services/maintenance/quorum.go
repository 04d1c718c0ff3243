package maintenance

import (
	"slices"

	"github.com/nodeyard/nodeyard/services/cluster"
)

func (s *Service) controlPlane() []*cluster.Node {
	return slices.DeleteFunc(slices.Clone(s.model.Nodes()), func(node *cluster.Node) bool { return !node.ControlPlane() })
}

// unreplaced reports whether a control-plane Node was deleted, and none has registered in its place.
func (s *Service) unreplaced(n *Node) bool {
	return n.ControlPlane && s.model.Node(n.Name) == nil && len(s.controlPlane()) < n.Peers
}

// otherControlPlaneOut names the node that a control-plane node has to wait for, if any.
// It also looks beyond the selection: the quorum is the cluster's.
func (r *run) otherControlPlaneOut(n *Node) string {
	if !n.ControlPlane {
		return ""
	}
	for i := range r.m.Nodes {
		if other := &r.m.Nodes[i]; other != n && other.ControlPlane && (other.out() || r.Down(other)) {
			return other.Name
		}
	}
	for _, other := range r.controlPlane() {
		if other.Name != n.Name && (!other.Ready() || other.Cordoned() || r.drains.RunningOn(other.Name) != nil) {
			return other.Name
		}
	}
	return ""
}
