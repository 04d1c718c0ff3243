package query

import (
	"cmp"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// visibleNode reports a node outside the caller's scope like one that doesn't exist.
func (s *Service) visibleNode(caller access.Caller, name string) (*cluster.Node, error) {
	if node := s.from.Model.Node(name); node != nil && caller.Scope.Nodes().Matches(&node.ObjectMeta) {
		return node, nil
	}
	return nil, cluster.NoSuchNode(phrase.Clip(name, 253))
}

// SeesAnyNode reports whether the caller's scope has a node.
func (s *Service) SeesAnyNode(caller access.Caller) bool { return len(s.visibleNodes(caller)) > 0 }

// visibleNodes returns the nodes in the caller's scope, by name. Don't change the slice.
func (s *Service) visibleNodes(caller access.Caller) []*cluster.Node {
	scope := caller.Scope.Nodes()
	if scope.MatchesAll() {
		return s.from.Model.Nodes()
	}
	var visible []*cluster.Node
	for _, node := range s.from.Model.Nodes() {
		if scope.Matches(&node.ObjectMeta) {
			visible = append(visible, node)
		}
	}
	return visible
}

// inScope returns a test for records that name a node. Records of deleted nodes are outside every limited scope.
func (s *Service) inScope(caller access.Caller) func(node string) bool {
	scope := caller.Scope.Nodes()
	return func(name string) bool {
		if scope.MatchesAll() {
			return true
		}
		node := s.from.Model.Node(name)
		return node != nil && scope.Matches(&node.ObjectMeta)
	}
}

// requireWholeCluster guards the answers that can't be narrowed to some nodes.
func requireWholeCluster(caller access.Caller) error {
	if !caller.Scope.Nodes().MatchesAll() {
		return fault.New(fault.Forbidden, "forbidden", "This is about the whole cluster, and you may see only some of its nodes.")
	}
	return nil
}

// requirePermission guards the answers about the whole cluster that not everyone may read.
func (s *Service) requirePermission(caller access.Caller, permission access.Permission) error {
	return cmp.Or(s.policy.Check(caller, permission), requireWholeCluster(caller))
}
