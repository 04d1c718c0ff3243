//go:build linux

package bench_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

const (
	timelineNodes = 5000
	crowdApps     = timelineNodes * lab.CrowdPods / 50
)

func BenchmarkTimeline(b *testing.B) {
	crowd := labtest.Own(b, lab.Options{Name: "timeline", APIServerOnly: true, Still: true, Metrics: true})
	_, err := crowd.SeedCrowd(b.Context(), timelineNodes, lab.SharedTemplates)
	labtest.Must(b, err)
	b.Run("Recording", func(b *testing.B) { recordEvictions(b, crowd) })
	b.Run("Reading", func(b *testing.B) { readAMillion(b, crowd) })
}

// recordEvictions runs a server with the timeline beside one without, through the same evictions.
func recordEvictions(b *testing.B, crowd *lab.Lab) {
	figures := newStoreFigures(b)
	without, with := harness.Serve(b, crowd.Kubeconfig, "--keep-timeline=0"), harness.Serve(b, crowd.Kubeconfig)
	for _, s := range []*harness.Server{without, with} {
		labtest.Eventually(b, "every node is planned", func() bool { return s.As(harness.Admin).Node(lab.CrowdNode(0)).Drainable != nil })
	}

	var evicted atomic.Int64
	stopEvicting := labtest.Background(b, evictTwentyASecond(crowd, &evicted))
	var ours, oursMB, theirsMB float64
	theirs := coresDuring(b, without.PID(), func() {
		ours = coresDuring(b, with.PID(), func() {
			const samples = 120
			for range samples {
				time.Sleep(time.Second)
				oursMB, theirsMB = oursMB+residentMB(b, with.PID())/samples, theirsMB+residentMB(b, without.PID())/samples
			}
		})
	})
	stopEvicting()
	until(b, "every eviction is recorded", func() bool {
		return harness.Decoded[api.List[api.TimelineEntry]](with.As(harness.Admin).Get("/api/v1/timeline?kind=evicted")).Total >= int(evicted.Load())
	})
	figures.add("Evictions in two minutes", fmt.Sprint(evicted.Load()), "")
	figures.add("CPU without and with the timeline", fmt.Sprintf("%.3f and %.3f cores", theirs, ours), "")
	figures.atMost("More CPU", 100*(ours/theirs-1), 10, "%")
	figures.add("Mean resident memory without and with it", fmt.Sprintf("%.0f and %.0f MB", theirsMB, oursMB), "")
	figures.atMost("More memory", oursMB-theirsMB, 30, "MB")
}

func residentMB(b *testing.B, pid int) float64 {
	return procField(b, pid, "status", `VmRSS:\s*(\d+)`) * 1024 / 1e6
}

// evictTwentyASecond takes each of a crowd's pods at most once.
func evictTwentyASecond(crowd *lab.Lab, evicted *atomic.Int64) func(context.Context) {
	var next atomic.Int64
	return repeat(50*time.Millisecond, func(ctx context.Context, _ int) {
		i := next.Add(1)
		app := i * 7 % crowdApps
		pod := metav1.ObjectMeta{Namespace: fmt.Sprint("team-", app%20), Name: fmt.Sprint("app-", app, "-", i/crowdApps)}
		eviction := &policyv1.Eviction{ObjectMeta: pod, DeleteOptions: &metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}}
		if crowd.Client.PolicyV1().Evictions(pod.Namespace).Evict(ctx, eviction) == nil {
			evicted.Add(1)
		}
	})
}

func readAMillion(b *testing.B, crowd *lab.Lab) {
	figures := newStoreFigures(b)
	pool := &labtest.Pool{Lab: crowd, T: b, Name: "bench"}
	harness.GrantUser(pool, "vera", "team-7", harness.ListPods)
	folder := b.TempDir()
	inStore(pool, folder, func(scope *store.Scope) { storeEvictions(b, scope, timelineNodes, 1_000_000, 14*time.Hour) })
	s := harness.ServeTenants(pool, crowd.Kubeconfig, "--data-dir="+folder)
	figures.add("From ready until a million entries can be read", short(timed(func() {
		until(b, "it has read the timeline", func() bool { return s.As(harness.Admin).Get("/api/v1/timeline").Status == http.StatusOK })
	})), "")
	labtest.Eventually(b, "every node is planned", func() bool { return s.As(harness.Admin).Node(lab.CrowdNode(0)).Drainable != nil })
	figures.add("Resident memory then", fmt.Sprintf("%.0f MB", residentMB(b, s.PID())), "")
	saveProfile(s, "timeline-heap", "heap?gc=1")
	for _, page := range []struct {
		title, token string
		path         func(i int) string
	}{
		{"The timeline", harness.Admin, func(int) string { return "/timeline" }},
		{"An hour of it", harness.Admin, func(i int) string { return fmt.Sprintf("/timeline?since=%dm&until=%dm", 60+3*i, 3*i) }},
		{"A node's", harness.Admin, func(i int) string { return "/timeline?node=" + lab.CrowdNode(i*13) }},
		{"A workload's", harness.Admin, func(i int) string { return fmt.Sprint("/timeline?workload=ReplicaSet/app-", i*7) }},
		{"A tenant's", harness.Viewer, func(i int) string { return fmt.Sprintf("/timeline?until=%dm", 3*i) }},
		{"A node's page", harness.Admin, func(i int) string { return "/nodes/" + lab.CrowdNode(i*17+1) }},
	} {
		took := percentile(0.95, 200, func(i int) {
			if fetch(b.Context(), s.URL+page.path(i), page.token, "") == 0 {
				b.Fatalf("%s failed", page.path(i))
			}
		})
		figures.atMost(page.title+", p95", took.Seconds()*1000, 50, "ms")
	}
	figures.add("The store; resident memory after those pages", fmt.Sprintf("%.0f MB; %.0f MB", storeMB(s), residentMB(b, s.PID())), "")
}
