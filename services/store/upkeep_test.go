package store_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
)

const smallQuota = 8 << 20

// noise is a text that takes about 100 KB in the store.
func noise() string {
	random := make([]byte, 50_000)
	_, _ = rand.Read(random)
	return fmt.Sprintf("%X%X", random, random)[:170_000]
}

func openWhole(t *testing.T, config store.Config) (*store.Store, *store.Scope) {
	t.Helper()
	s, err := store.Open(t.Context(), config)
	labtest.Must(t, err)
	scope, err := s.Cluster(t.Context(), "a")
	labtest.Must(t, err)
	return s, scope
}

// fill writes until etcd raises its alarm, and returns the number of writes before that.
func fill(t *testing.T, s *store.Scope, write func(i int) []store.TxnOp) int {
	t.Helper()
	for i := range 1000 {
		if _, err := s.Commit(t.Context(), write(i)...); store.IsFull(err) {
			return i
		}
	}
	t.Fatal("the store never filled")
	return 0
}

func awaitWritable(t *testing.T, s *store.Scope) {
	t.Helper()
	labtest.Eventually(t, "the store takes writes", func() bool {
		_, err := s.Commit(t.Context(), store.NewCollection[string](s, "notes", 1).Put("probe", ""))
		return err == nil
	})
}

func TestAStoreFullOfOldRevisionsIsBackedUpAndRecoversWithoutLoss(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			t.Parallel()
			config := store.Config{DataDir: t.TempDir(), Quota: smallQuota}
			whole, s := openWhole(t, config)
			t.Cleanup(func() { whole.Close() })
			j := openJobs(t, s)
			for i := range 30 {
				commit(t, s, j.Create(fmt.Sprint(i), job{Ended: noon.Add(time.Duration(i))})...)
			}
			text := noise()
			fill(t, s, func(int) []store.TxnOp {
				return []store.TxnOp{store.NewCollection[string](s, "notes", 1).Put("k", text)}
			})

			var backup bytes.Buffer
			labtest.Must(t, s.Backup(t.Context(), &backup))
			if records, err := store.Restore(t.Context(), store.Config{DataDir: t.TempDir()}, &backup); err != nil || records != 32 || s.Down() {
				t.Errorf("the backup has %d records: %v", records, err)
			}
			if restart {
				whole.Close()
				whole, s = openWhole(t, config)
				j = openJobs(t, s)
			}
			s.TrimWhenFull(j)
			labtest.Background(t, whole.Run)
			labtest.Eventually(t, "the file has shrunk", func() bool { return whole.Size() < smallQuota/8 })
			awaitWritable(t, s)
			if ends, _ := j.Ends(t.Context()); len(ends) != 30 {
				t.Errorf("%d records of history are left", len(ends))
			}
		})
	}
}

func TestAStoreFullOfHistoryGivesUpTheOldestAndNoRunningWork(t *testing.T) {
	t.Parallel()
	whole, s := openWhole(t, store.Config{DataDir: t.TempDir(), Quota: smallQuota})
	t.Cleanup(whole.Close)
	j := openJobs(t, s)
	s.TrimWhenFull(j)
	commit(t, s, j.Create("0-running", job{})...)
	text := noise()
	written := fill(t, s, func(i int) []store.TxnOp {
		return j.Create(fmt.Sprintf("1-%03d", i), job{Note: text, Ended: time.Now()})
	})

	labtest.Background(t, whole.Run)
	// Defragmenting comes first, and may make the file small enough before the trim.
	labtest.Eventually(t, "the oldest is gone, and there is room", func() bool {
		_, kept := j.Heading("1-000")
		return !kept && whole.Size() < smallQuota*8/10
	})
	awaitWritable(t, s)
	left := store.IDs(j.Headings(func(store.Heading) bool { return true }))
	if !slices.Contains(left, "0-running") || slices.Contains(left, "1-000") || !slices.Contains(left, fmt.Sprintf("1-%03d", written-1)) || len(left) < 30 {
		t.Errorf("of %d records, these are left: %v", written, left)
	}
}

func TestAStoreFullOfWhatCannotGoSaysToRaiseTheQuotaAndThatHelps(t *testing.T) {
	t.Parallel()
	config := store.Config{DataDir: t.TempDir(), Quota: smallQuota}
	whole, s := openWhole(t, config)
	text := noise()
	newNote := func(int) []store.TxnOp {
		return []store.TxnOp{store.NewCollection[string](s, "notes", 1).Put(rand.Text(), text)}
	}
	fill(t, s, newNote)
	stop := labtest.Background(t, whole.Run)
	labtest.Eventually(t, "it gives advice", func() bool {
		// Defragmenting may have made some room, so the writes go on.
		_, _ = s.Commit(t.Context(), newNote(0)...)
		return strings.Contains(s.Health().Advice, "Raise --data-quota")
	})
	stop()
	whole.Close()

	config.Quota *= 2
	s = open(t, config, "a")
	commit(t, s, store.NewCollection[string](s, "notes", 1).Put("more", text))
}

func TestAFullDiskRefusesWritesButNotDeletes(t *testing.T) {
	t.Parallel()
	s := open(t, store.Config{DataDir: t.TempDir(), Reserve: math.MaxInt64}, "a")
	notes := store.NewCollection[string](s, "notes", 1)
	if _, err := s.Commit(t.Context(), notes.Put("k", "v")); !store.IsFull(err) {
		t.Errorf("got %v", err)
	}
	commit(t, s, notes.Delete("k"))
}

func TestAnExternalEtcdIsCompactedOnlyIfNobodyElseCanMind(t *testing.T) {
	for _, test := range []struct {
		name       string
		compaction store.Compaction
		foreignKey string
		compacted  bool
	}{
		{"alone", store.CompactIfAlone, "/nodeyard/another-cluster/k", true},
		{"a key before ours", store.CompactIfAlone, "/calico/k", false},
		{"a key after ours", store.CompactIfAlone, "/registry/k", false},
		{"always", store.CompactAlways, "/registry/k", true},
		{"never", store.CompactNever, "/nodeyard/another-cluster/k", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			etcd := labtest.StartEtcd(t)
			client := etcd.Client()
			first, err := client.Put(t.Context(), test.foreignKey, "v")
			labtest.Must(t, err)
			whole, s := openWhole(t, store.Config{Endpoints: []string{etcd.Endpoint}, Upkeep: store.Upkeep{Compaction: test.compaction, CompactionInterval: 5 * time.Millisecond}})
			t.Cleanup(whole.Close)
			labtest.Background(t, whole.Run)
			compacted := func() bool {
				_, err := client.Get(t.Context(), test.foreignKey, clientv3.WithRev(first.Header.Revision))
				return errors.Is(err, rpctypes.ErrCompacted)
			}
			if test.compacted {
				labtest.Eventually(t, "it is compacted", compacted)
				return
			}
			labtest.Eventually(t, "it names the setting", func() bool { return strings.Contains(s.Health().Advice, "--auto-compaction-retention") })
			_, err = client.Compact(t.Context(), first.Header.Revision)
			labtest.Must(t, err)
			labtest.Eventually(t, "the advice is withdrawn", func() bool { return s.Health().Advice == "" })
			if compacted() {
				t.Error("it dropped another user's revisions")
			}
		})
	}
}

func TestAMirrorReportsAnUnreadableRecordAndGoesOn(t *testing.T) {
	t.Parallel()
	whole, s := openWhole(t, store.Config{DataDir: t.TempDir()})
	t.Cleanup(whole.Close)
	numbers := store.NewCollection[int](s, "numbers", 1)
	commit(t, s, numbers.Put("a", 1))
	mirror, err := store.NewMirror(t.Context(), numbers, store.Whole)
	labtest.Must(t, err)
	labtest.Background(t, mirror.Run, whole.Run)

	commit(t, s, store.NewCollection[string](s, "numbers", 1).Put("a", "damaged"), store.NewCollection[int](s, "numbers", 2).Put("b", 2))
	commit(t, s, numbers.Put("c", 3))
	labtest.Eventually(t, "the mirror goes on", func() bool { return slices.Equal(mirror.All(), []int{3, 1}) })
	if health := s.Health(); health.Unreadable != 2 {
		t.Errorf("got %+v", health)
	}
	commit(t, s, numbers.Put("a", 4), numbers.Delete("b"))
	labtest.Eventually(t, "the report is withdrawn", func() bool { return s.Health().Unreadable == 0 })
}

func TestTheMirrorsOfManyClustersStopTogether(t *testing.T) {
	t.Parallel()
	s := open(t, store.Config{DataDir: t.TempDir()}, "a")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var running atomic.Int32
	for i := range 100 {
		numbers := store.NewCollection[int](s, fmt.Sprint("numbers-", i), 1)
		mirror, err := store.NewMirror(ctx, numbers, store.Whole)
		labtest.Must(t, err)
		running.Add(1)
		go func() {
			mirror.Run(ctx)
			running.Add(-1)
		}()
		mirror.WaitFor(ctx, commit(t, s, numbers.Put("a", i)))
	}
	cancel()
	labtest.Eventually(t, "all have stopped", func() bool { return running.Load() == 0 })
}

func TestOpeningRaisesTheFormatAndABackupDoesNot(t *testing.T) {
	t.Parallel()
	config := store.Config{DataDir: t.TempDir()}
	path := filepath.Join(config.DataDir, "format")
	labtest.Must(t, os.WriteFile(path, []byte("1\n"), 0o600))
	labtest.Must(t, store.BackupAll(t.Context(), config, io.Discard))
	afterBackup, _ := os.ReadFile(path)
	open(t, config, "a")
	if afterOpen, _ := os.ReadFile(path); string(afterBackup) != "1\n" || string(afterOpen) != fmt.Sprintln(store.Format) {
		t.Errorf("the folder's format was %q, and then %q", afterBackup, afterOpen)
	}

	etcd := labtest.StartEtcd(t)
	_, err := etcd.Client().Put(t.Context(), "/nodeyard/a/format", "1")
	labtest.Must(t, err)
	open(t, store.Config{Endpoints: []string{etcd.Endpoint}}, "a")
	if dump, _ := etcd.Dump(); !strings.HasPrefix(dump, fmt.Sprintln("/nodeyard/a/format", store.Format)) {
		t.Errorf("the store holds %s", dump)
	}
}
