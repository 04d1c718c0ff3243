package query

import (
	"context"
	"sync"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/background"
)

// timeoutPerCluster bounds how long one cluster's reviews and reads hold up an answer about all.
const timeoutPerCluster = time.Second

// Member is one of a server's clusters.
type Member interface {
	Describe() Cluster
	// Status says why it doesn't answer, also before it has joined.
	Status() Status
	// Queries is nil until it has joined.
	Queries() *Service
}

// Cluster is what is known of a cluster without asking it.
type Cluster struct {
	// Context names it in addresses, and Name on pages.
	Context, Name string
	ReadOnly      bool
}

// Fleet answers the questions about all of a server's clusters. Each is asked as the caller whom its own RBAC allows.
type Fleet struct{ members []Member }

// NewFleet takes the home cluster first.
func NewFleet(members []Member) *Fleet { return &Fleet{members: members} }

// Clusters lists the server's clusters for a caller who has a role in all of them.
func (f *Fleet) Clusters(caller access.Caller) (clusters []Cluster) {
	if caller.Role == "" || caller.IsKubernetesUser() {
		return nil
	}
	for _, member := range f.members {
		clusters = append(clusters, member.Describe())
	}
	return clusters
}

// Status returns the status of the cluster with a context's name, or zero.
func (f *Fleet) Status(_ access.Caller, context string) Status {
	for _, member := range f.members {
		if member.Describe().Context == context {
			return member.Status()
		}
	}
	return Status{}
}

// Changes has a page about all clusters refresh every few seconds. One of many clusters nearly always has a change.
func (f *Fleet) Changes(access.Caller) Stream[string] {
	const every = 3 * time.Second
	return func(ctx context.Context, send func(string) error) error {
		for {
			if err := send(""); err != nil {
				return err
			}
			if !background.Sleep(ctx, every) {
				return ctx.Err()
			}
		}
	}
}

// visitor is a cluster that has been read, and the caller as it knows them.
type visitor struct {
	*Service
	caller access.Caller
	// reviewed is false if Kubernetes has not said in time what the caller may see. They then see no namespace.
	reviewed bool
}

// visitAll calls visit for each member at once. The visitor is nil for one that has not been read.
func (f *Fleet) visitAll(ctx context.Context, caller access.Caller, visit func(at int, v *visitor)) {
	var visiting sync.WaitGroup
	for at, member := range f.members {
		visiting.Go(func() {
			if s := member.Queries(); s != nil && s.from.Model.Freshness().Synced {
				visit(at, s.review(ctx, caller))
			} else {
				visit(at, nil)
			}
		})
	}
	visiting.Wait()
}

// review lets slow reviews go on after it has given up, so that the next request finds them cached.
func (s *Service) review(ctx context.Context, caller access.Caller) *visitor {
	reviewer := s.from.Operations.RBAC
	if !reviewer.Narrows(caller) {
		return &visitor{s, caller, true}
	}
	unreviewed := &visitor{Service: s, caller: caller}
	unreviewed.caller.Scope.Namespaces = access.OnlyNamespaces()
	if s.from.Model.Freshness().Stale {
		return unreviewed
	}
	answer := make(chan *visitor, 1)
	go func() {
		if narrowed, err := reviewer.Narrow(context.WithoutCancel(ctx), caller); err == nil {
			answer <- &visitor{s, narrowed, true}
		} else {
			answer <- unreviewed
		}
	}()
	select {
	case v := <-answer:
		return v
	case <-time.After(timeoutPerCluster):
		return unreviewed
	}
}
