// Package overview answers the read-only questions of the pages and the API,
// by joining the read model with usage, plans and drains.
package overview

import (
	"sync/atomic"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/allocation"
	"github.com/nodeyard/nodeyard/services/change"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/fault"
	"github.com/nodeyard/nodeyard/services/usage"
)

// Service is the read side. It never asks the API server.
type Service struct {
	model  *cluster.Model
	usage  *usage.Monitor
	drains *drain.Service

	outlooks       atomic.Pointer[map[string]Outlook]
	outlookChanges change.Signal
}

// New returns the service. Run keeps its outlooks current.
func New(model *cluster.Model, monitor *usage.Monitor, drains *drain.Service) *Service {
	s := &Service{model: model, usage: monitor, drains: drains}
	s.outlooks.Store(&map[string]Outlook{})
	return s
}

// Row is a node with what other sources say of it.
type Row struct {
	*cluster.Node
	// Used is nil if unknown, and Drain if none runs.
	Used    *allocation.Amounts
	Drain   *drain.Summary
	Outlook Outlook
}

func (s *Service) row(node *cluster.Node, readings *usage.Readings) Row {
	return Row{Node: node, Used: readings.Node(node.Name), Drain: s.drains.RunningOn(node.Name), Outlook: (*s.outlooks.Load())[node.Name]}
}

// Row returns one node. A node outside the scope is reported like one that doesn't exist.
func (s *Service) Row(name string, scope labels.Selector) (Row, error) {
	node := s.model.Node(name)
	if node == nil || !scope.Matches(labels.Set(node.Labels)) {
		return Row{}, cluster.NoSuchNode(fault.Clip(name, 253))
	}
	return s.row(node, s.usage.Readings()), nil
}

// Drains lists the drains of the nodes in a scope, newest first.
func (s *Service) Drains(scope labels.Selector) []*drain.Summary {
	return s.drains.List(func(d *drain.Summary) bool {
		if scope.Empty() {
			return true
		}
		node := s.model.Node(d.Node)
		return node != nil && scope.Matches(labels.Set(node.Labels))
	})
}
