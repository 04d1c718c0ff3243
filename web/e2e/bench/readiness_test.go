//go:build linux

package bench_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func BenchmarkReadiness(b *testing.B) {
	r := &scale{B: b, Lab: labtest.Own(b, lab.Options{Name: "crowd", APIServerOnly: true, Still: true, Metrics: true}), nodes: 5000}
	_, err := r.SeedCrowd(b.Context(), r.nodes, lab.SharedTemplates)
	labtest.Must(b, err)
	r.s = harness.Serve(b, r.Kubeconfig)
	began, vera := time.Now(), r.s.As(harness.Viewer)
	defer r.print("5,000 nodes, 150,000 pods", "Result")
	r.add("Readiness, first check after ready", short(timed(func() { vera.AwaitCauses("default", false) })))

	var slowest time.Duration
	stop := labtest.Background(b, r.churn(new(atomic.Int64)))
	cores := coresDuring(b, r.s.PID(), func() {
		for node, churning := 0, time.Now(); time.Since(churning) < time.Minute; node++ {
			slowest = max(slowest, timed(func() {
				name := fmt.Sprint("bare-", node)
				labtest.Must(b, r.Create(b.Context(), lab.NewApp("default", name, "1m", "").With(lab.BoundTo(lab.CrowdNode(node))).Pod()))
				vera.AwaitCauses("default", true, "Pod/"+name+" unmanaged")
			}))
		}
	})
	stop()
	r.add("Readiness under churn: slowest refresh; the whole server's CPU", fmt.Sprintf("%s; %.2f cores", short(slowest), cores))
	if slowest > 30*time.Second || cores >= 0.5 {
		b.Errorf("a refresh took %s, on %.2f cores", slowest, cores)
	}
	for _, path := range []string{"/readiness", "/capacity", "/capacity?wasteBy=workload"} {
		r.add(path+", p95", short(percentile(0.95, 40, func(int) { r.mustFetch(path) })))
	}
	r.removable("node")
	r.removable("zone")

	measured := 0
	for _, row := range harness.Decoded[api.Capacity](vera.Get("/api/v1/capacity")).Waste {
		measured += row.MeasuredPods
	}
	r.add("Pods whose usage is known", fmt.Sprint(measured, " after ", short(time.Since(began))))
	r.add("Peak resident memory", fmt.Sprintf("%.0f MB", peakMB(b, r.s.PID())))
}

func (r *scale) removable(headroom string) {
	var found api.Removable
	took := timed(func() {
		found = harness.Decoded[api.Removable](r.s.As(harness.Viewer).Get("/api/v1/capacity/removable?headroom=" + headroom).Is(http.StatusOK))
	})
	r.add("Which nodes could go, with headroom for a "+headroom, fmt.Sprintf("%d nodes in %s; complete: %t", len(found.Nodes), short(took), found.Complete))
	if took > 10*time.Second {
		r.Errorf("the search took %s", took)
	}
}
