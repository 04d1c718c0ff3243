// Package disruption knows who has a node, and whether one more node may be taken out.
//
// The store is the authority: a running drain has the node's lock, and a maintenance, a host down or an
// automatic cordon has a reservation. Holds, claims and the maintenance taint are what others can see of that on the Node.
package disruption

import (
	"context"

	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/store"
)

// NodeReader reads a Node past the model.
type NodeReader interface {
	ReadNodeState(ctx context.Context, name string) (*cluster.NodeState, error)
}

// Service keeps the locks, the reservations and the control plane's members.
type Service struct {
	model      *cluster.Model
	nodes      NodeReader
	operations operation.Executor
	clock      clock.PassiveClock
	store      *store.Scope

	locks             store.Collection[NodeLock]
	lockMirror        *store.Mirror[NodeLock, NodeLock]
	reservations      store.Collection[Reservation]
	reservationMirror *store.Mirror[Reservation, Reservation]
	members           store.Collection[memberRecord]
	memberMirror      *store.Mirror[memberRecord, Members]
}

// New loads them. Run keeps them current.
func New(ctx context.Context, scope *store.Scope, model *cluster.Model, nodes NodeReader, operations operation.Executor, timeSource clock.PassiveClock) (_ *Service, err error) {
	s := &Service{
		model: model, nodes: nodes, operations: operations, clock: timeSource, store: scope,
		locks:        locksIn(scope),
		reservations: reservationsIn(scope),
		members:      membersIn(scope),
	}
	if s.lockMirror, err = store.NewMirror(ctx, s.locks, store.Whole); err != nil {
		return nil, err
	}
	if s.memberMirror, err = store.NewMirror(ctx, s.members, func(r memberRecord) Members { return r.Members }); err != nil {
		return nil, err
	}
	s.reservationMirror, err = store.NewMirror(ctx, s.reservations, store.Whole)
	return s, err
}

// Run follows other replicas' changes until ctx ends.
func (s *Service) Run(ctx context.Context) {
	background.All(ctx, s.lockMirror.Run, s.reservationMirror.Run, s.memberMirror.Run)
}
