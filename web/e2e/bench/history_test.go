//go:build linux

package bench_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/patching"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/timeline"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

const year = 365 * harness.Day

var keepAYear = []string{"--keep-audit=9000h", "--keep-drains=9000h", "--keep-timeline=9000h"}

// storeAYear returns a data folder. For 5,000 nodes it has 200,000 audit entries, 3,000 drains of 30 pods, 200,000 evictions
// in the timeline, and 60,000 turns of monthly patching. It is quickest while the cluster is still empty.
func storeAYear(pool *labtest.Pool, nodes int) (folder string) {
	b := pool.T.(*testing.B)
	folder = b.TempDir()
	etcd := harness.InDataFolder(b, folder, 0)
	past := harness.NewPastWriter(pool, etcd)
	past.AuditEntries(40*nodes, year, harness.Day)
	past.Drains(nodes*3/5, 30, lo.Times(nodes, lab.CrowdNode), year, harness.Day)
	etcd.Stop()

	s := harness.Serve(b, pool.Kubeconfig, slices.Concat(keepAYear, []string{"--data-dir=" + folder, "--keep-timeline=0"})...)
	// A file with little waste is never defragmented.
	shrunkMB := max(storeMB(s)/5, 40)
	until(b, "the store's file has shrunk", func() bool { return storeMB(s) < shrunkMB })
	until(b, "the history is packed", func() bool { return coresDuring(b, s.PID(), func() { time.Sleep(2 * time.Second) }) < 0.02 })
	stop(s)

	inStore(pool, folder, func(scope *store.Scope) {
		storeEvictions(b, scope, nodes, 40*nodes, year)
		storeTurns(b, scope, nodes)
	})
	return folder
}

func inStore(pool *labtest.Pool, folder string, write func(*store.Scope)) {
	whole, err := store.Open(pool.T.Context(), store.Config{DataDir: folder})
	labtest.Must(pool.T, err)
	defer whole.Close()
	defer labtest.Background(pool.T, whole.Run)()
	scope, err := whole.Cluster(pool.T.Context(), harness.ClusterID(pool))
	labtest.Must(pool.T, err)
	write(scope)
}

// storeEvictions scatters them over nodes and workloads, so that hardly two of one share a segment.
func storeEvictions(b *testing.B, scope *store.Scope, nodes, count int, over time.Duration) {
	random, began := rand.New(rand.NewPCG(1, 2)), time.Now().Add(-over)
	cause := &timeline.Cause{By: "eviction-api", Evidence: phrase.StoredText("Its DisruptionTarget condition has the reason EvictionByEvictionAPI. Who asked is unknown.")}
	labtest.Must(b, timeline.New(timeline.Config{}, scope, timeline.Sources{}).Backfill(b.Context(), func(yield func(timeline.Entry, *timeline.DeletedNode) bool) {
		for i := range count {
			app := random.IntN(nodes * lab.CrowdPods / 50)
			entry := timeline.Entry{
				Time: began.Add(over / time.Duration(count) * time.Duration(i)), Kind: timeline.Evicted, Node: lab.CrowdNode(random.IntN(nodes)),
				What: phrase.StoredText("was evicted."), Cause: cause, Identity: timeline.Identity(random.Uint64()),
				Namespace: fmt.Sprint("team-", app%20), Workload: fmt.Sprint("ReplicaSet/app-", app), Pod: fmt.Sprintf("app-%d-%05x", app, random.IntN(1<<20)),
			}
			if !yield(entry, nil) {
				return
			}
		}
	}))
}

func storeTurns(b *testing.B, scope *store.Scope, nodes int) {
	const months = 12
	turns, err := patching.New(b.Context(), scope, nil, nil)
	labtest.Must(b, err)
	began, count := time.Now().Add(-year), months*nodes
	writes := lo.Times(count, func(i int) store.TxnOp {
		month := i / nodes
		return turns.Put(patching.Turn{
			At: began.Add(year / time.Duration(count) * time.Duration(i)), Node: lab.CrowdNode(i % nodes), Policy: "monthly", Outcome: patching.Patched,
			Maintenance: store.IDFloor(began.AddDate(0, month, 0)),
			Before:      maintenance.Versions{KernelVersion: fmt.Sprint("6.1.", month)}, After: maintenance.Versions{KernelVersion: fmt.Sprint("6.1.", month+1)},
			Costs: []patching.Cost{{Namespace: fmt.Sprint("team-", i%20), Evictions: 20}, {Namespace: fmt.Sprint("team-", (i+7)%20), Evictions: 10}},
		})
	})
	for batch := range slices.Chunk(writes, 100) {
		_, err := scope.Commit(b.Context(), batch...)
		labtest.Must(b, err)
	}
}
