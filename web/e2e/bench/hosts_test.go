//go:build linux

package bench_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/hosts/agent"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// BenchmarkHeartbeats has 5,000 hosts beat every 10 seconds, each on its own connection, with three checks.
func BenchmarkHeartbeats(b *testing.B) {
	const count, interval = 5000, 10 * time.Second
	s := harness.Serve(b, labtest.Bare(b).Kubeconfig)
	ana := s.As(harness.Admin)
	b.ReportMetric(timed(func() { ana.Post("/api/v1/hosts/import", harness.ManyHosts(count, "a")).Is(http.StatusOK) }).Seconds(), "import-s")
	beat := heartbeat.Beat{Facts: agent.Facts("benchmark")}
	for _, name := range []string{"node-exporter", "data-disk", "containerd"} {
		beat.Checks = append(beat.Checks, heartbeat.Check{Name: name, Status: corev1.ConditionTrue})
	}
	sends, folder := make([]agent.Send, count), b.TempDir()
	for i := range sends {
		file := filepath.Join(folder, strconv.Itoa(i))
		labtest.Must(b, os.WriteFile(file, []byte(harness.Decoded[api.AgentToken](ana.Post(fmt.Sprint("/api/v1/hosts/h", i, "/token"), "")).Token), 0o600))
		sends[i], _ = agent.NewSender(s.URL, file, "")
	}
	var heard atomic.Int64
	stop := labtest.Background(b, repeat(interval/count, func(ctx context.Context, i int) {
		if sends[i%count](ctx, beat) == nil {
			heard.Add(1)
		}
	}))
	awaitRounds := func(rounds int64) {
		from := heard.Load()
		labtest.Eventually(b, "the hosts have beaten", func() bool { return heard.Load() > from+rounds*count })
	}
	storeBytes := func() int64 {
		info, err := os.Stat(filepath.Join(s.Args[5], "etcd/member/snap/db"))
		labtest.Must(b, err)
		return info.Size()
	}

	awaitRounds(2)
	before, from, began := storeBytes(), heard.Load(), time.Now()
	b.ReportMetric(coresDuring(b, s.PID(), func() { awaitRounds(4) }), "cores")
	b.ReportMetric(float64(heard.Load()-from)/time.Since(began).Seconds(), "beats/s")
	b.ReportMetric(float64(storeBytes()-before), "store-growth-bytes")
	b.ReportMetric(float64(harness.Decoded[api.List[api.Host]](ana.Get("/api/v1/hosts?status=running")).Total), "running")
	b.ReportMetric(peakMB(b, s.PID()), "peak-MB")
	b.ReportMetric(0, "ns/op")
	saveProfile(s, "heartbeats", "profile?seconds=10")

	// The baseline is what HTTP alone costs: as many requests, on as many connections, for /healthz.
	stop()
	clients := make([]http.Client, count)
	for i := range clients {
		clients[i].Transport = &http.Transport{}
	}
	labtest.Background(b, repeat(interval/count, func(_ context.Context, i int) {
		if response, err := clients[i%count].Get(s.URL + "/healthz"); err == nil {
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
			heard.Add(1)
		}
	}))
	awaitRounds(1)
	b.ReportMetric(coresDuring(b, s.PID(), func() { awaitRounds(2) }), "healthz-cores")
}
