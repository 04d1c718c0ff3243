// Package fleet builds, starts and stops one runtime per cluster, over one store.
package fleet

import (
	"context"
	"sync"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/services/store"
)

// Fleet is the store and the clusters.
type Fleet struct {
	Store *store.Store
	// Server is the scope of what belongs to no cluster.
	Server store.ServerScope
	// Key signs sessions.
	Key access.Key
	// Members are in the order of the flags.
	Members []*Member
	Query   *query.Fleet

	config Config
	// targets has at least one cluster. The first is the home, beside whose records the server keeps its own.
	targets []cluster.Target
	mu      sync.Mutex
	// byID has the member that first answered with each cluster's ID.
	byID map[string]*Member
}

// Open connects to the store. A single cluster must answer, and its runtime is built at once.
// Of several, each joins during Run when it answers. Nothing runs until Run.
func Open(ctx context.Context, config Config) (*Fleet, error) {
	targets, err := config.targets()
	if err != nil {
		return nil, err
	}
	f := &Fleet{config: config, targets: targets, byID: map[string]*Member{}}
	// The clusters come first, so that a wrong kubeconfig leaves no data folder behind.
	if err := f.connect(ctx); err != nil {
		return nil, err
	}
	if f.Store, err = store.Open(ctx, config.Store); err != nil {
		return nil, err
	}
	if err := f.build(ctx); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Fleet) build(ctx context.Context) error {
	id, err := f.serverID(ctx)
	if err != nil {
		return err
	}
	// A home that is slow to answer must not lose its cluster to a second context for it.
	if err := f.claim(f.Home(), id); err != nil {
		return err
	}
	if f.Server, err = f.Store.Server(ctx, id); err != nil {
		return err
	}
	if f.Key, err = access.LoadKey(ctx, f.Server); err != nil || f.HasSeveral() {
		return err
	}
	return f.Home().join(ctx)
}

// Home is the cluster that the addresses without a cluster's name mean.
func (f *Fleet) Home() *Member { return f.Members[0] }

// HasSeveral reports whether there is more than one cluster.
func (f *Fleet) HasSeveral() bool { return len(f.targets) > 1 }

// Run runs every runtime until ctx ends, and returns once they have stopped.
func (f *Fleet) Run(ctx context.Context) {
	loops := []func(context.Context){f.Store.Run}
	for _, member := range f.Members {
		loops = append(loops, member.run)
	}
	background.All(ctx, loops...)
}

// Close closes the store. Call it after Run has returned.
func (f *Fleet) Close() { f.Store.Close() }
