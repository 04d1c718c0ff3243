package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/services/store"
)

// startGrace is how long a start waits for its clusters' first answers, to refuse two contexts for one cluster at once.
const startGrace = time.Second

func (f *Fleet) connect(ctx context.Context) error {
	var members []query.Member
	for _, target := range f.targets {
		conn, err := cluster.NewConnection(target)
		if err != nil {
			return err
		}
		for _, other := range f.Members {
			if other.conn.HasSameAccessAs(conn) {
				return errSameCluster(other.conn, conn)
			}
			if other.conn.Name == conn.Name {
				return fault.BadFlag("--cluster-name is %q, which is the name of another context.", conn.Name)
			}
		}
		member := newMember(f, conn)
		f.Members, members = append(f.Members, member), append(members, member)
	}
	f.Query = query.NewFleet(members)
	for _, member := range f.Members {
		go member.checkFirst(ctx)
	}
	if !f.HasSeveral() {
		return f.Home().awaitFirstCheck(ctx)
	}
	grace, cancel := context.WithTimeout(ctx, startGrace)
	defer cancel()
	for _, member := range f.Members {
		if member.awaitFirstCheck(grace) != nil {
			continue
		}
		if err := f.claim(member, member.conn.ID); err != nil {
			return err
		}
	}
	return nil
}

// claim lets one member have each cluster, since two runtimes would act on the same records.
func (f *Fleet) claim(member *Member, id string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if other := f.byID[id]; other != nil && other != member {
		return errSameCluster(other.conn, member.conn)
	}
	f.byID[id] = member
	return nil
}

func errSameCluster(first, second *cluster.Connection) error {
	return fault.New(fault.Invalid, "same-cluster", "The contexts %q and %q lead to the same cluster. Leave one of them out of --contexts.", first.Context, second.Context)
}

// serverID names the scope of the server's own records. That is the home cluster's, so that sessions last when clusters are added.
// It is remembered, so that a later start needs no answer from that cluster. A server that has never had one uses a scope of its own.
func (f *Fleet) serverID(ctx context.Context) (string, error) {
	home := f.Home()
	if !f.HasSeveral() {
		return home.conn.ID, nil
	}
	isNew, err := f.Store.IsEmpty(ctx)
	if err != nil {
		return "", err
	}
	ownID := "server-" + home.conn.Fingerprint()
	own, err := f.Store.Server(ctx, ownID)
	if err != nil {
		return "", err
	}
	const key = "id"
	remembered := store.NewCollection[string](own.Scope, "home", 1)
	if record, err := remembered.Get(ctx, key); err != nil || record.Revision != 0 {
		return record.Value, err
	}
	id := ownID
	// A store that is not new may hold sessions, which are worth one wait.
	if (!isNew || home.hasBeenChecked()) && home.awaitFirstCheck(ctx) == nil {
		id = home.conn.ID
	}
	if _, err := own.Commit(ctx, remembered.Unchanged(key, 0), remembered.Put(key, id)); !errors.Is(err, store.ErrConflict) {
		return id, err
	}
	record, err := remembered.Get(ctx, key)
	return record.Value, err
}
