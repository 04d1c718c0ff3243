package disruption_test

import (
	"cmp"
	"context"
	"errors"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

var (
	now      = time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
	rolling  = cluster.Holder{Kind: cluster.ByMaintenance, ID: "m1"}
	another  = cluster.Holder{Kind: cluster.ByMaintenance, ID: "m2"}
	shutdown = cluster.Holder{Kind: cluster.ByShutdown, ID: "a"}
	person   = cluster.Holder{}
)

func codeOf(err error) string {
	if err == nil {
		return ""
	}
	return fault.From(err).Code
}

type operations func(*disruption.Service) ([]store.TxnOp, error)

func lock(node string, holder cluster.Holder) operations {
	return func(s *disruption.Service) ([]store.TxnOp, error) { return s.Lock(node, "drain", holder) }
}

func reserve(holder cluster.Holder, nodes ...string) operations {
	return func(s *disruption.Service) ([]store.TxnOp, error) {
		return s.Reserve(disruption.Reservation{Holder: holder, Nodes: nodes, Until: now})
	}
}

// replica loads the store and doesn't follow it, so it stands for one whose mirror lags from now on.
func replica(t *testing.T, scope *store.Scope, nodes ...string) *disruption.Service {
	return replicaOver(t, scope, clustertest.New(nodes...))
}

func replicaOver(t *testing.T, scope *store.Scope, model *clustertest.Cluster) *disruption.Service {
	s, err := disruption.New(t.Context(), scope, model.Model, modelReader{model}, operation.Executor{}, clock.RealClock{})
	labtest.Must(t, err)
	return s
}

type modelReader struct{ *clustertest.Cluster }

func (r modelReader) ReadNodeState(_ context.Context, name string) (*cluster.NodeState, error) {
	if node := r.Node(name); node != nil {
		return node.NodeState, nil
	}
	return nil, cluster.NoSuchNode(name)
}

func take(t *testing.T, holder cluster.Holder, node string) operations {
	return func(s *disruption.Service) ([]store.TxnOp, error) {
		objections, ops, err := s.Admit(t.Context(), disruption.Request{Holder: holder, Node: node})
		return append(ops, s.Renew(disruption.Reservation{Holder: holder, Out: []string{node}})), cmp.Or(err, objections.Err())
	}
}

func TestTheGuardDecidesAndReservesInOneTransaction(t *testing.T) {
	scope, model := storetest.Scope(t), threeMembers()
	lagging := replicaOver(t, scope, model)
	labtest.Must(t, commit(t, scope, replicaOver(t, scope, model), take(t, shutdown, "a")))
	if got := codeOf(commit(t, scope, lagging, take(t, rolling, "b"))); got != "conflict" {
		t.Errorf("a replica that has not seen the first gives %q", got)
	}
	if got := codeOf(commit(t, scope, replicaOver(t, scope, model), take(t, rolling, "b"))); got != "member-out" {
		t.Errorf("one that has gives %q", got)
	}

	model.DeleteNode("a")
	_, err := scope.Commit(t.Context(), lagging.Release(shutdown))
	labtest.Must(t, err)
	if got := codeOf(commit(t, scope, replicaOver(t, scope, model), take(t, rolling, "b"))); got != "member-out" {
		t.Errorf("after the first is deleted it gives %q", got)
	}
}

func TestConsentLapsesIfOtherWorkStartsAndEndsBeforeItsCommit(t *testing.T) {
	scope, model := storetest.Scope(t), threeMembers()
	takeAndRelease := func(holder cluster.Holder, node string) {
		s := replicaOver(t, scope, model)
		labtest.Must(t, commit(t, scope, s, take(t, holder, node)))
		_, err := scope.Commit(t.Context(), s.Release(holder))
		labtest.Must(t, err)
	}
	takeAndRelease(another, "c") // From here on the members are stored, and don't change.
	consent, err := take(t, rolling, "b")(replicaOver(t, scope, model))
	labtest.Must(t, err)
	takeAndRelease(shutdown, "a")
	if _, err := scope.Commit(t.Context(), consent...); !errors.Is(err, store.ErrConflict) {
		t.Errorf("got %v", err)
	}
}

func TestAMemberThatWasGoneBeforeAnyWasStoredIsRemembered(t *testing.T) {
	scope := storetest.Scope(t)
	for _, names := range []string{"a b c down", "a b c never-stored"} {
		labtest.Must(t, disruption.MigrateMembers(t.Context(), scope, func() (disruption.Members, error) { return membersNamed(names), nil }))
	}
	s := replicaOver(t, scope, threeMembers())
	if got := summarize(s.Guard().Check(disruption.Request{Holder: rolling, Node: "a"})); got != "down:missing" {
		t.Errorf("got %q", got)
	}
}

func commit(t *testing.T, scope *store.Scope, s *disruption.Service, prepare operations) error {
	ops, err := prepare(s)
	if err == nil {
		_, err = scope.Commit(t.Context(), ops...)
	}
	return err
}

func TestANodeHasOneOwner(t *testing.T) {
	scope := storetest.Scope(t)
	for _, c := range []struct {
		name          string
		first, second operations
		// want is the second's refusal on a replica that has seen the first, and wantIfLagging on one that has not.
		want, wantIfLagging string
	}{
		{"two drains", lock("a", person), lock("a", person), "conflict", "conflict"},
		{"two drains of different nodes", lock("a", person), lock("b", person), "", ""},
		{"a drain, then a maintenance", lock("a", person), reserve(rolling, "b", "a"), "drain-running", "conflict"},
		{"a maintenance, then a drain", reserve(rolling, "a"), lock("a", person), "node-reserved", "conflict"},
		{"a maintenance, then its own drain", reserve(rolling, "a"), lock("a", rolling), "", "conflict"},
		{"two maintenances", reserve(rolling, "a", "b"), reserve(another, "b"), "node-reserved", "conflict"},
		{"a maintenance, then a host down", reserve(rolling, "a"), reserve(shutdown, "a"), "node-reserved", "conflict"},
		{"two maintenances of different nodes", reserve(rolling, "a"), reserve(another, "b"), "", "conflict"},
	} {
		for lagging, want := range map[bool]string{false: c.want, true: c.wantIfLagging} {
			s := replica(t, scope, "a", "b")
			labtest.Must(t, commit(t, scope, s, c.first))
			if !lagging {
				s = replica(t, scope, "a", "b")
			}
			if got := codeOf(commit(t, scope, s, c.second)); got != want {
				t.Errorf("%s, lagging %t: got %q, want %q", c.name, lagging, got, want)
			}
			_, err := scope.Commit(t.Context(), s.Unlock("a"), s.Unlock("b"), s.Release(rolling), s.Renew(disruption.Reservation{Holder: another}))
			labtest.Must(t, err)
		}
	}
}

func TestAReservationExpiresAndALockTakesOnlyItsOwnDrainsCancel(t *testing.T) {
	scope := storetest.Scope(t)
	if got := codeOf(commit(t, scope, replica(t, scope, "a"), reserve(rolling, "a"))); got != "last-node" {
		t.Errorf("a maintenance of the only node gives %q", got)
	}
	labtest.Must(t, commit(t, scope, replica(t, scope, "a", "b"), reserve(rolling, "a")))
	s := replica(t, scope)
	labtest.Must(t, commit(t, scope, s, lock("a", rolling)))
	if s.Expired(rolling, now) || !s.Expired(rolling, now.Add(time.Second)) || s.Expired(person, now.Add(time.Second)) {
		t.Error("only the reservation should expire, after its time")
	}
	if err := s.RequestCancel(t.Context(), "a", "earlier", "omar"); !errors.Is(err, store.ErrConflict) {
		t.Errorf("cancelling another drain gives %v", err)
	}
	labtest.Must(t, s.RequestCancel(t.Context(), "a", "drain", "ana"))
	labtest.Must(t, s.RequestEviction(t.Context(), "a", "drain", []types.UID{"job"}))
	got, _ := replica(t, scope).LockOf("a")
	if diff := gocmp.Diff(disruption.NodeLock{DrainID: "drain", CancelledBy: "ana", EvictProtected: []types.UID{"job"}}, got); diff != "" {
		t.Errorf("the lock (-want +got):\n%s", diff)
	}
}
