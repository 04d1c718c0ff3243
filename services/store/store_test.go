package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
)

func open(t *testing.T, config store.Config, cluster string) *store.Scope {
	t.Helper()
	s, err := store.Open(t.Context(), config)
	labtest.Must(t, err)
	t.Cleanup(s.Close)
	scope, err := s.Cluster(t.Context(), cluster)
	labtest.Must(t, err)
	return scope
}

func commit(t *testing.T, s *store.Scope, ops ...store.TxnOp) int64 {
	t.Helper()
	revision, err := s.Commit(t.Context(), ops...)
	labtest.Must(t, err)
	return revision
}

func TestAStaleWriteConflictsAndChangesNothing(t *testing.T) {
	s := open(t, store.Config{DataDir: t.TempDir()}, "a")
	notes := store.NewCollection[string](s, "notes", 1)
	first := commit(t, s, notes.Unchanged("k", 0), notes.Put("k", "first"))
	large := strings.Repeat("larger than etcd takes ", 100_000)
	commit(t, s, notes.Unchanged("k", first), notes.Put("k", large))

	_, err := s.Commit(t.Context(), notes.Unchanged("k", first), notes.Put("k", "stale"), notes.Put("other", "stale"))
	all, _ := notes.List(t.Context(), store.Range{}, 10)
	if !errors.Is(err, store.ErrConflict) || len(all) != 1 || all[0].Value != large {
		t.Errorf("got %v, and %d records", err, len(all))
	}
}

func TestARecordOfANewerFormatIsRefused(t *testing.T) {
	s := open(t, store.Config{DataDir: t.TempDir()}, "a")
	commit(t, s, store.NewCollection[string](s, "notes", 2).Put("k", "new"))
	if _, err := store.NewMirror(t.Context(), store.NewCollection[string](s, "notes", 1), store.Whole); fault.From(err).Code != "store-too-new" {
		t.Errorf("got %v", err)
	}
}

func TestClustersShareAnEtcdWithoutSeeingEachOther(t *testing.T) {
	config := store.Config{Endpoints: []string{labtest.StartEtcd(t).Endpoint}}
	a, b := open(t, config, "a"), open(t, config, "ab")
	commit(t, b, store.NewCollection[string](b, "notes", 1).Put("k", "b's"))
	if seen, err := store.NewCollection[string](a, "notes", 1).List(t.Context(), store.Range{}, 10); err != nil || len(seen) > 0 {
		t.Errorf("got %v, %v", seen, err)
	}
}

func TestAMirrorLoadsPagesAndRidesOutAnOutage(t *testing.T) {
	labtest.Slow(t)
	etcd := labtest.StartEtcd(t)
	s := open(t, store.Config{Endpoints: []string{etcd.Endpoint}}, "a")
	numbers := store.NewCollection[int](s, "numbers", 1)
	for i := range 450 {
		commit(t, s, numbers.Put(fmt.Sprintf("%03d", i), i))
	}
	mirror, err := store.NewMirror(t.Context(), numbers, store.Whole)
	labtest.Must(t, err)
	labtest.Background(t, mirror.Run)
	all := func() []int { return mirror.Select(func(int) bool { return true }) }

	etcd.Stop()
	if _, err := s.Commit(t.Context(), numbers.Delete("000")); !fault.Is(err, fault.Unavailable) || !s.Down() || len(all()) != 450 {
		t.Fatalf("got %v, with %d in the mirror", err, len(all()))
	}
	etcd.Start()
	labtest.Eventually(t, "the mirror follows again", func() bool {
		_, _ = s.Commit(t.Context(), numbers.DeleteRange(store.Range{To: "448"}))
		return slices.Equal(all(), []int{449, 448})
	})
}

func TestAPasswordOpensAnEtcdThatAsksForOne(t *testing.T) {
	labtest.Slow(t)
	ctx, endpoints := t.Context(), []string{labtest.StartEtcd(t).Endpoint}
	root, err := clientv3.New(clientv3.Config{Endpoints: endpoints})
	labtest.Must(t, err)
	defer func() { _ = root.Close() }()
	_, added := root.UserAdd(ctx, "root", "right")
	_, granted := root.UserGrantRole(ctx, "root", "root")
	_, enabled := root.AuthEnable(ctx)
	labtest.Must(t, errors.Join(added, granted, enabled))

	if _, err := store.Open(ctx, store.Config{Endpoints: endpoints, Username: "root", Password: "wrong"}); err == nil || !strings.Contains(err.Error(), "authentication failed") {
		t.Errorf("a wrong password gives %v", err)
	}
	s := open(t, store.Config{Endpoints: endpoints, Username: "root", Password: "right"}, "a")
	commit(t, s, store.NewCollection[string](s, "notes", 1).Put("k", "v"))
}

func TestAnEmptyListIsASoundRecord(t *testing.T) {
	s := open(t, store.Config{DataDir: t.TempDir()}, "a")
	lists := store.NewCollection[[]string](s, "lists", 1)
	revision := commit(t, s, lists.Put("k", nil))
	if record, err := lists.Get(t.Context(), "k"); err != nil || record.Revision != revision {
		t.Errorf("got %+v, %v", record, err)
	}
}

func TestHalfARestoreIsNeitherBackedUpNorHiddenByAnother(t *testing.T) {
	t.Parallel()
	var ofAnotherCluster bytes.Buffer
	labtest.Must(t, open(t, store.Config{DataDir: t.TempDir()}, "b").Backup(t.Context(), &ofAnotherCluster))
	etcd := labtest.StartEtcd(t)
	_, err := etcd.Client().Put(t.Context(), "/nodeyard/restoring", "/nodeyard/a/")
	labtest.Must(t, err)

	config := store.Config{Endpoints: []string{etcd.Endpoint}}
	_, restored := store.Restore(t.Context(), config, &ofAnotherCluster)
	_, opened := store.Open(t.Context(), config)
	for what, err := range map[string]error{"restore": restored, "open": opened, "backup": store.BackupAll(t.Context(), config, io.Discard)} {
		if err == nil || fault.From(err).Code != "restore-unfinished" {
			t.Errorf("%s gives %v", what, err)
		}
	}
}
