package store

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const standbyPrefix = "standby/"

// standby tells the leader that this replica is fit to take over. Its key lives by a lease, so it is written once and goes with the replica.
type standby struct {
	scope *Scope
	// lease is 0 while nothing is announced.
	lease clientv3.LeaseID
}

func (s *standby) key() string { return fmt.Sprint(standbyPrefix, s.lease) }

// announce writes the key, or keeps it alive. After a failure the next call starts anew.
func (s *standby) announce(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, renewEvery)
	defer cancel()
	if s.lease != 0 {
		if s.scope.store.renew(limited, s.lease) != nil {
			s.withdraw(ctx)
		}
		return
	}
	lease, err := s.scope.store.client.Grant(limited, leaseSeconds)
	if err != nil {
		return
	}
	s.lease = lease.ID
	if _, err := s.scope.do(ctx, clientv3.OpPut(s.key(), "", clientv3.WithLease(lease.ID))); err != nil {
		s.withdraw(ctx)
	}
}

func (s *standby) withdraw(ctx context.Context) {
	if s.lease == 0 {
		return
	}
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewEvery)
	defer cancel()
	_, _ = s.scope.store.client.Revoke(limited, s.lease) // Else it lapses.
	s.lease = 0
}

func (s *Scope) hasStandby(ctx context.Context) bool {
	response, err := s.do(ctx, clientv3.OpGet(standbyPrefix, clientv3.WithPrefix(), clientv3.WithCountOnly()))
	return err == nil && response.Get().Count > 0
}

// isNext reports whether no other replica has stood by for longer. That one has seen what a replica that has just started has missed.
func (s *standby) isNext(ctx context.Context) bool {
	response, err := s.scope.do(ctx, clientv3.OpGet(standbyPrefix, clientv3.WithFirstCreate()...))
	if err != nil {
		return false
	}
	longest := response.Get().Kvs
	return len(longest) == 0 || clientv3.LeaseID(longest[0].Lease) == s.lease
}
