//go:build linux

package bench_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// memoryCapMB is 512 MiB. Nothing enforces it, so a benchmark fails if the peak of resident memory was higher.
const memoryCapMB = 512 << 20 / 1e6

// storeFigures is a table whose figures have limits.
type storeFigures struct {
	table
	b *testing.B
}

func newStoreFigures(b *testing.B) *storeFigures {
	f := &storeFigures{b: b}
	b.ReportMetric(0, "ns/op")
	b.Cleanup(func() { f.print(b.Name(), "Measured", "Limit") })
	return f
}

func (f *storeFigures) atMost(what string, value, limit float64, unit string) {
	f.add(what, fmt.Sprintf("%.2f %s", value, unit), fmt.Sprintf("%.0f %s", limit, unit))
	if value > limit {
		f.b.Errorf("%s: %.2f %s, and the limit is %.0f", what, value, unit, limit)
	}
}

func (f *storeFigures) peak(when string, s *harness.Server, limitMB float64) {
	f.atMost("Peak resident memory "+when, peakMB(f.b, s.PID()), limitMB, "MB")
}

// until waits longer than a test would, and asks seldom enough not to add to the load.
func until(b *testing.B, what string, holds func() bool) {
	b.Helper()
	for deadline := time.Now().Add(10 * time.Minute); !holds(); background.Sleep(b.Context(), 250*time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("it never happened that %s", what)
		}
	}
}

func storeMB(s *harness.Server) float64 {
	size, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^nodeyard_store_bytes (.*)`).FindStringSubmatch(s.As(harness.Admin).Get("/metrics").Body)[1], 64)
	labtest.Must(s.T, err)
	return size / 1e6
}

func stop(s *harness.Server) {
	s.Signal(syscall.SIGTERM)
	<-s.Exited()
}

// writesDuring returns every change to an etcd while something is done.
func writesDuring(b *testing.B, client *clientv3.Client, do func()) (writes []*clientv3.Event) {
	const endKey = "/nodeyard/end-of-measurement"
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	watch := client.Watch(ctx, "/", clientv3.WithPrefix(), clientv3.WithCreatedNotify())
	<-watch
	do()
	_, err := client.Put(ctx, endKey, "")
	labtest.Must(b, err)
	for len(writes) == 0 || !slices.ContainsFunc(writes, func(e *clientv3.Event) bool { return string(e.Kv.Key) == endKey }) {
		batch := <-watch
		labtest.Must(b, batch.Err())
		writes = append(writes, batch.Events...)
	}
	return writes
}

// writtenMB sums the keys and values of the writes whose keys contain a text.
func writtenMB(writes []*clientv3.Event, inKey string) (sum float64) {
	for _, write := range writes {
		if strings.Contains(string(write.Kv.Key), inKey) {
			sum += float64(len(write.Kv.Key)+len(write.Kv.Value)) / 1e6
		}
	}
	return sum
}

func roomForPods(node *corev1.Node) {
	node.Status.Capacity[corev1.ResourcePods], node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("250"), resource.MustParse("250")
}

// BenchmarkStoreOfLongDrains drains 200 pods one at a time, on an etcd with its default settings.
// It then repeats that drain's writes thirty times in an embedded store, and starts a server on it.
func BenchmarkStoreOfLongDrains(b *testing.B) {
	f := newStoreFigures(b)
	pool := labtest.NewPool(b, labtest.Full(b))
	node := pool.Node(roomForPods)
	pool.Run(pool.App("web").Deployment(200))
	pool.Node(roomForPods)
	etcd := labtest.StartEtcd(b)
	client := etcd.Client()
	s := harness.Serve(b, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint, "--etcd-compaction-interval=5s")
	harness.AwaitOutput(b, s.Process, "(now leads)")
	var id string
	writes := writesDuring(b, client, func() {
		id = s.As(harness.Admin).Drain(node, `"maxParallel":1,"timeoutSeconds":900`).ID
		until(b, "the drain has ended", func() bool { return strings.Contains(s.Output(), `"drain-ended"`) })
		s.As(harness.Admin).AwaitEnd(id, drain.Succeeded)
	})
	f.atMost("Written by a drain of 200 pods, one at a time", writtenMB(writes, ""), 3, "MB")
	f.peak("during it", s, 150)
	f.atMost("From its end until the external etcd has dropped its revisions", timed(func() {
		until(b, "etcd is compacted", func() bool {
			_, err := client.Get(b.Context(), "/nodeyard/", clientv3.WithRev(writes[len(writes)-1].Kv.ModRevision-1))
			return errors.Is(err, rpctypes.ErrCompacted)
		})
	}).Seconds(), 15, "s")
	stop(s)

	folder := b.TempDir()
	repeatDrain(pool, folder, id, writes, 30)
	s = harness.Serve(b, pool.Kubeconfig, "--data-dir="+folder)
	s.As(harness.Admin).Get("/api/v1/drains?state=succeeded&limit=1").Is(http.StatusOK, `"total":30`)
	f.peak("of a start after thirty such drains at once, none archived", s, memoryCapMB)
	unarchivedMB := storeMB(s)
	until(b, "they are archived", func() bool { return storeMB(s) < unarchivedMB/5 })
	stop(s)
	s.Start()
	s.As(harness.Admin).Get("/drains").Is(http.StatusOK)
	f.peak("of a start once they are archived", s, 150)
	f.add("The store before and after", fmt.Sprintf("%.0f MB, %.1f MB", unarchivedMB, storeMB(s)), "")
}

// repeatDrain makes a drain's commits again under new IDs, all at once and as if an hour ago. The store is kept up as in a server, but no drain is archived.
func repeatDrain(pool *labtest.Pool, folder, id string, writes []*clientv3.Event, times int) {
	t, ctx := pool.T, pool.T.Context()
	whole, err := store.Open(ctx, store.Config{DataDir: folder})
	labtest.Must(t, err)
	defer whole.Close()
	scope, err := whole.Cluster(ctx, harness.ClusterID(pool))
	labtest.Must(t, err)
	defer labtest.Background(t, whole.Run)()
	var copies errgroup.Group
	for range times {
		newID := store.NewID(time.Now())
		commits := make([][]store.TxnOp, writes[len(writes)-1].Kv.ModRevision+1)
		for _, write := range writes {
			if strings.Contains(string(write.Kv.Key), id) {
				commits[write.Kv.ModRevision] = append(commits[write.Kv.ModRevision], repeatWrite(t, scope, write, strings.NewReplacer(id, newID)))
			}
		}
		copies.Go(func() error {
			for _, ops := range commits {
				if len(ops) == 0 {
					continue
				}
				if _, err := scope.Commit(ctx, ops...); err != nil {
					return err
				}
			}
			return nil
		})
	}
	labtest.Must(t, copies.Wait())
}

func repeatWrite(t testing.TB, scope *store.Scope, write *clientv3.Event, rename *strings.Replacer) store.TxnOp {
	// A key is /nodeyard/CLUSTER/COLLECTION/KEY.
	parts := strings.SplitN(rename.Replace(string(write.Kv.Key)), "/", 5)
	if write.Type == clientv3.EventTypeDelete {
		return store.NewCollection[json.RawMessage](scope, parts[3], 0).Delete(parts[4])
	}
	var stored struct {
		Format int
		Data   json.RawMessage
	}
	value := harness.ShiftTimes(t, labtest.Unpacked(t, write.Kv.Value), -time.Hour)
	labtest.Must(t, json.Unmarshal([]byte(rename.Replace(string(value))), &stored))
	return store.NewCollection[json.RawMessage](scope, parts[3], stored.Format).Put(parts[4], stored.Data)
}

// BenchmarkStoreOfALargeMaintenance follows a maintenance of 1,000 empty nodes through its first 40.
func BenchmarkStoreOfALargeMaintenance(b *testing.B) {
	f := newStoreFigures(b)
	pool := &labtest.Pool{Lab: labtest.Own(b, lab.Options{Name: "large", APIServerOnly: true}), T: b, Name: "large"}
	for range 1001 {
		pool.Node()
	}
	etcd := labtest.StartEtcd(b)
	s := harness.Serve(b, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint)
	names, err := json.Marshal(pool.Nodes[1:])
	labtest.Must(b, err)
	m := s.As(harness.Admin).Maintain(`"afterDrain":"none","nodes":` + string(names))
	done := func() (count int) {
		for _, node := range m.Now().Nodes {
			if node.State == "done" {
				count++
			}
		}
		return count
	}
	until(b, "the first node is done", func() bool { return done() > 0 })
	first := done()
	writes := writesDuring(b, etcd.Client(), func() { until(b, "40 nodes are done", func() bool { return done() >= 40 }) })
	nodes := float64(done() - first)
	f.atMost("Written for each node, with its drain", writtenMB(writes, "")*1000/nodes, 30, "KB")
	for _, collection := range []string{"/maintenances/", "/reservations/"} {
		f.add("Of that to "+collection, fmt.Sprintf("%.1f KB", writtenMB(writes, collection)*1000/nodes), "")
	}
}

// BenchmarkStoreAtItsQuota starts on a store that old revisions have filled until etcd raised its alarm.
func BenchmarkStoreAtItsQuota(b *testing.B) {
	f := newStoreFigures(b)
	pool := labtest.NewPool(b, labtest.Bare(b))
	node := pool.Node()
	pool.Kubectl("cordon", node)
	folder := b.TempDir()
	etcd := harness.InDataFolder(b, folder, 128<<20)
	harness.FillEtcd(harness.NewPastWriter(pool, etcd))
	etcd.Stop()
	_, _ = harness.Binary()

	var s *harness.Server
	f.atMost("From the start until an uncordon and a backup are done", timed(func() {
		s = harness.Serve(b, pool.Kubeconfig, "--data-dir="+folder, "--data-quota=128")
		until(b, "it is uncordoned", func() bool {
			return s.As(harness.Admin).Post("/api/v1/nodes/"+node+"/uncordon", "").Status == http.StatusOK
		})
		harness.AwaitOutput(b, s.Process, "(was defragmented)")
		s.As(harness.Admin).Post("/api/v1/backup", "").Is(http.StatusOK)
	}).Seconds(), 10, "s")
	f.atMost("Its size then", storeMB(s), 2, "MB")
	f.peak("meanwhile", s, memoryCapMB)
}

// cordonsUntil has an admin cordon and uncordon a node ten times a second.
func (f *storeFigures) cordonsUntil(what string, s *harness.Server, node string, holds func() bool) {
	var times []time.Duration
	failed := 0
	stopCordons := labtest.Background(f.b, func(ctx context.Context) {
		for i := 0; i == 0 || background.Sleep(ctx, 100*time.Millisecond); i++ {
			times = append(times, timed(func() {
				if s.As(harness.Admin).Post("/api/v1/nodes/"+node+[]string{"/cordon", "/uncordon"}[i%2], "").Status != http.StatusOK {
					failed++
				}
			}))
		}
	})
	took := timed(func() { until(f.b, what, holds) })
	stopCordons()
	f.add("Until "+what, short(took), "")
	f.atMost(fmt.Sprintf("An admin's cordon meanwhile, p95 of %d", len(times)), rank(0.95, times).Seconds(), 1, "s")
	f.add("The slowest", short(slices.Max(times)), "")
	f.atMost("Those that failed", float64(failed), 0, "")
}

func auditEntriesBelow(s *harness.Server, count int) func() bool {
	return func() bool {
		return harness.Decoded[api.List[api.AuditEntry]](s.As(harness.Admin).Get("/api/v1/audit?limit=1")).Total < count
	}
}

// writePastAudit writes 200,000 entries, of which 125,000 are older than 40 days.
func writePastAudit(past *harness.PastWriter) {
	past.AuditEntries(125_000, 89*harness.Day, 41*harness.Day)
	past.AuditEntries(75_000, 39*harness.Day, harness.Day)
}

// medianStarts restarts two servers in turns, so that the machine's other load falls on both.
func medianStarts(first, second *harness.Server) (time.Duration, time.Duration) {
	var times [2][]time.Duration
	for range 11 {
		for i, s := range []*harness.Server{first, second} {
			stop(s)
			times[i] = append(times[i], timed(s.Start))
		}
	}
	return rank(0.5, times[0]), rank(0.5, times[1])
}

// BenchmarkStoreWithLongHistory upgrades a store with 200,000 audit entries and 3,000 drains of 30 pods, and then uses it.
func BenchmarkStoreWithLongHistory(b *testing.B) {
	f := newStoreFigures(b)
	pool := labtest.NewPool(b, labtest.Bare(b))
	node, folder := pool.Node(), b.TempDir()
	etcd := harness.InDataFolder(b, folder, 0)
	past := harness.NewPastWriter(pool, etcd)
	writePastAudit(past)
	past.Drains(3000, 30, append(slices.Repeat([]string{"gone"}, 99), node), 89*harness.Day, harness.Day)
	etcd.Stop()
	_, _ = harness.Binary()

	var s *harness.Server
	f.add("The first start, on the first release's format", short(timed(func() { s = harness.Serve(b, pool.Kubeconfig, "--data-dir="+folder) })), "")
	f.add("Its store", fmt.Sprintf("%.0f MB", storeMB(s)), "")
	oldMB := storeMB(s)
	f.cordonsUntil("its history is packed and its file has shrunk", s, node, func() bool { return storeMB(s) < oldMB/5 })
	f.add("Peak resident memory until then", fmt.Sprintf("%.0f MB", peakMB(b, s.PID())), "")
	f.add("Its store then", fmt.Sprintf("%.0f MB", storeMB(s)), "")

	empty := harness.Serve(b, pool.Kubeconfig)
	emptyStart, fullStart := medianStarts(empty, s)
	f.add("Start to ready with an empty store, and its peak memory", fmt.Sprintf("%s, %.0f MB", short(emptyStart), peakMB(b, empty.PID())), "")
	stop(empty)
	f.atMost("Start to ready with the history", fullStart.Seconds()/emptyStart.Seconds(), 2, "times as long")
	f.peak("of that start", s, 200)

	for _, path := range []string{"/audit", "/audit?page=1500", "/audit?q=worker-49", "/audit?q=worker-49&page=2", "/drains?page=20", "/nodes/" + node, "/workloads?q=app-7-x"} {
		f.add("GET "+path, short(timed(func() { s.As(harness.Admin).Get(path).Is(http.StatusOK) })), "")
	}
	s.As(harness.Admin).Get("/api/v1/drains?limit=1").Is(http.StatusOK, `"total":3000`)
	var download io.Reader
	f.atMost("A backup's first byte", timed(func() { download = harness.BeginBackup(b, s) }).Seconds(), 1, "s")
	f.add("The rest of it", short(timed(func() {
		_, err := io.Copy(io.Discard, download)
		labtest.Must(b, err)
	})), "")
	f.peak("after those", s, 200)

	stop(s)
	s.Args = append(s.Args, "--keep-audit=960h")
	s.Start()
	f.cordonsUntil("125,000 packed entries have expired", s, node, auditEntriesBelow(s, 80_000))
	f.peak("meanwhile", s, 200)
}

// BenchmarkStoreExpiry has 125,000 of 200,000 entries expire before any is packed, as at the first start after an upgrade.
func BenchmarkStoreExpiry(b *testing.B) {
	f := newStoreFigures(b)
	pool := labtest.NewPool(b, labtest.Bare(b))
	node, folder := pool.Node(), b.TempDir()
	etcd := harness.InDataFolder(b, folder, 0)
	writePastAudit(harness.NewPastWriter(pool, etcd))
	etcd.Stop()

	s := harness.Serve(b, pool.Kubeconfig, "--data-dir="+folder, "--keep-audit=960h")
	f.cordonsUntil("125,000 entries have expired", s, node, auditEntriesBelow(s, 80_000))
	f.peak("meanwhile", s, memoryCapMB)
}
