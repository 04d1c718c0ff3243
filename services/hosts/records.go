package hosts

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/store"
)

// headKey is no host's name. It lives among the hosts, so one watch sees an import's batches before its commit.
const headKey = "!head"

// record is a host's, or the head. Staged takes Host's place once the head lists its Import.
type record struct {
	Host   *Host  `json:"host,omitempty"`
	Staged *Host  `json:"staged,omitempty"`
	Import string `json:"import,omitempty"`
	Head   *head  `json:"head,omitempty"`
}

func recordsIn(scope *store.Scope) store.Collection[record] {
	return store.NewCollection[record](scope, "hosts", 1)
}

// head is rewritten by every change, so a change that was checked against an older inventory conflicts.
type head struct {
	Serial  int64    `json:"serial"`
	Imports []string `json:"imports,omitempty"`
}

// snapshot is the inventory at one moment. It is immutable.
type snapshot struct {
	revision int64
	head     head
	hosts    []*Host // by name
	// abandoned names the records that hold nothing but part of an import that was never committed.
	abandoned []string
	// imports are those that some record still depends on.
	imports sets.Set[string]
}

func (s *snapshot) host(name string) *Host {
	if at, found := slices.BinarySearchFunc(s.hosts, name, func(h *Host, name string) int { return cmp.Compare(h.Name, name) }); found {
		return s.hosts[at]
	}
	return nil
}

func (s *snapshot) addresses() map[string]string {
	owners := make(map[string]string, len(s.hosts))
	for _, h := range s.hosts {
		owners[h.InternalIP], owners[h.ExternalIP] = h.Name, h.Name
	}
	return owners
}

func (s *Service) snapshot() *snapshot {
	revision := s.mirror.Revision()
	if latest := s.latest.Load(); latest != nil && latest.revision == revision {
		return latest
	}
	records := s.mirror.All()
	snap := &snapshot{revision: revision, hosts: make([]*Host, 0, len(records)), imports: sets.New[string]()}
	for _, r := range slices.Backward(records) {
		switch {
		case r.Head != nil:
			snap.head = *r.Head
		case r.Staged != nil && slices.Contains(snap.head.Imports, r.Import):
			snap.hosts = append(snap.hosts, r.Staged)
			snap.imports.Insert(r.Import)
		case r.Host != nil:
			snap.hosts = append(snap.hosts, r.Host)
		default:
			snap.abandoned = append(snap.abandoned, r.Staged.Name)
		}
	}
	s.latest.Store(snap)
	return snap
}

// names lists the hosts that keep accepts.
func (s *Service) names(keep func(*Host) bool) (names []string) {
	for _, h := range s.snapshot().hosts {
		if keep(h) {
			names = append(names, h.Name)
		}
	}
	return names
}

// transaction is a change to the inventory as it was in its snapshot.
type transaction struct {
	*snapshot
	service      *Service
	next         head
	headRevision int64
}

func (t *transaction) commit(ctx context.Context, ops ...store.TxnOp) (err error) {
	t.next.Serial++
	records := t.service.records
	t.headRevision, err = t.service.store.Commit(ctx, append(ops, records.Unchanged(headKey, t.headRevision), records.Put(headKey, record{Head: &t.next}))...)
	return err
}

func (t *transaction) put(h *Host) store.TxnOp { return t.service.records.Put(h.Name, record{Host: h}) }

// transact runs a change against the present inventory, again if another replica's came between.
func (s *Service) transact(ctx context.Context, change func(*transaction) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return store.Retry(ctx, func() error {
		stored, err := s.records.Get(ctx, headKey)
		if err != nil {
			return err
		}
		s.mirror.WaitFor(ctx, stored.Revision)
		t := &transaction{snapshot: s.snapshot(), service: s, headRevision: stored.Revision}
		t.next = t.head
		if stored.Value.Head != nil && stored.Value.Head.Serial != t.head.Serial {
			return store.ErrConflict
		}
		err = change(t)
		s.mirror.WaitFor(ctx, t.headRevision)
		return err
	})
}

// Amend changes a copy of one host, and stores it with any further operations. It checks no role.
func (s *Service) Amend(ctx context.Context, name string, amend func(*Host) ([]store.TxnOp, error)) error {
	return s.transact(ctx, func(t *transaction) error {
		if t.host(name) == nil {
			return noSuchHost(name)
		}
		h := *t.host(name)
		ops, err := amend(&h)
		if err != nil {
			return err
		}
		return t.commit(ctx, append(ops, t.put(&h))...)
	})
}

func noSuchHost(name string) error {
	return fault.New(fault.NotFound, "host-not-found", "There is no host named %q. See the list of hosts.", phrase.Clip(name, 253))
}
