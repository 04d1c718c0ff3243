package disruption

import (
	"context"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/store"
)

const readTimeout = 8 * time.Second

// Guard returns the guard as of now.
func (s *Service) Guard() Guard {
	draining := func(node string) bool {
		_, locked := s.LockOf(node)
		return locked
	}
	return Guard{Model: s.model, Members: s.currentMembers(), Draining: draining}.With(s.reservationMirror.All()...)
}

// Admit asks the guard, on fresh reads. Commit its operations together with a reservation that has the node in Out.
// That commit conflicts if any other work has changed meanwhile, so deciding and reserving are one transaction.
func (s *Service) Admit(ctx context.Context, r Request) (Objections, []store.TxnOp, error) {
	// The revisions come first: a node that was given up before them shows as cordoned or gone in the reads after them.
	ops := append(s.noWorkChanged(), s.members.NoneWrittenAfter(s.memberMirror.Revision()))
	guard := s.Guard()
	objections, err := s.checkFresh(ctx, guard, r)
	// The members are written even if unchanged. Work that starts and ends meanwhile leaves no other key for the commit to conflict with.
	return objections, append(ops, s.members.Put(membersKey, memberRecord{guard.Members})), err
}

// Recheck asks the guard again about a node that is out, on fresh reads. It is for the moment before the work.
func (s *Service) Recheck(ctx context.Context, r Request) (Objections, error) {
	return s.checkFresh(ctx, s.Guard(), r)
}

func (s *Service) checkFresh(ctx context.Context, guard Guard, r Request) (Objections, error) {
	if err := s.model.Freshness().Err(); err != nil {
		return Objections{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return guard.CheckFresh(r, func(name string) (*cluster.NodeState, error) {
		node, err := s.nodes.ReadNodeState(ctx, name)
		if fault.Is(err, fault.NotFound) {
			return nil, nil
		}
		return node, err
	})
}
