package store

import (
	"context"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

// Scope is the keys under one prefix. A commit or a watch never reaches beyond it.
type Scope struct {
	store  *Store
	prefix string
	kv     clientv3.KV
	// partName is empty for a cluster's whole scope.
	partName string
}

// Cluster returns the scope of the cluster with the given identity, so that a
// changed context can't resume work on another cluster. It refuses a newer format.
func (s *Store) Cluster(ctx context.Context, clusterID string) (*Scope, error) {
	scope := s.scope(root + clusterID + "/")
	return scope, scope.checkOrSetFormat(ctx)
}

// ServerScope holds what belongs to the server and to no cluster: the signing key and the sign-outs.
type ServerScope struct{ *Scope }

// Server returns the server's scope. It is stored under the prefix of the server's home cluster,
// so that servers of different clusters can share an etcd without accepting each other's sessions.
func (s *Store) Server(ctx context.Context, homeClusterID string) (ServerScope, error) {
	scope, err := s.Cluster(ctx, homeClusterID)
	return ServerScope{scope}, err
}

// IsEmpty reports whether no Nodeyard has written to the store yet.
func (s *Store) IsEmpty(ctx context.Context) (bool, error) {
	found, err := s.scope("").do(ctx, clientv3.OpGet(root, clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithLimit(1)))
	return err == nil && len(found.Get().Kvs) == 0, err
}

// Part returns a scope within this one, for work that has an election of its own.
func (s *Scope) Part(name string) *Scope {
	part := s.store.scope(s.prefix + name + "/")
	part.partName = name
	return part
}

func (s *Store) scope(prefix string) *Scope {
	return &Scope{store: s, prefix: prefix, kv: namespace.NewKV(s.client.KV, prefix)}
}

func (s *Scope) do(ctx context.Context, op clientv3.Op) (clientv3.OpResponse, error) {
	s.store.defragmenting.RLock()
	defer s.store.defragmenting.RUnlock()
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := s.kv.Do(limited, op)
	err = s.store.explain(err)
	if ctx.Err() == nil {
		s.store.health.noteContact(err == nil || fault.From(err).Code != unreachableCode)
	}
	return response, err
}

// readTogether makes several reads at one revision, and returns what each has found.
func (s *Scope) readTogether(ctx context.Context, reads ...clientv3.Op) ([][]*mvccpb.KeyValue, error) {
	response, err := s.do(ctx, clientv3.OpTxn(nil, reads, nil))
	if err != nil {
		return nil, err
	}
	found := make([][]*mvccpb.KeyValue, len(reads))
	for i, answer := range response.Txn().Responses {
		found[i] = answer.GetResponseRange().Kvs
	}
	return found, nil
}
