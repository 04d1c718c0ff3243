//go:build linux

package bench_test

import (
	"fmt"
	"testing"

	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func BenchmarkClusters(b *testing.B) {
	var figures table
	peaks := map[int]float64{}
	for _, clusters := range []int{1, 10} {
		b.Run(fmt.Sprint(clusters), func(b *testing.B) {
			const nodes = 1000
			var labs []*lab.Lab
			for i := range clusters {
				l := labtest.Own(b, lab.Options{Name: fmt.Sprint("crowd-", i), APIServerOnly: true, Still: true, Metrics: true})
				_, err := l.SeedCrowd(b.Context(), nodes/clusters, lab.SharedTemplates)
				labtest.Must(b, err)
				labs = append(labs, l)
			}
			r := &scale{B: b, s: harness.Serve(b, harness.MergedKubeconfig(b, labs...), "--contexts=*")}
			r.s.As(harness.Viewer).AwaitClusters("every node is planned", harness.AllReachable)
			for _, l := range labs {
				for _, path := range []string{"/", "/capacity", "/readiness", "/timeline", "/nodes/" + lab.CrowdNode(7)} {
					r.mustFetch(route.ClusterPrefix(l.Name) + path)
				}
			}
			page := percentile(0.95, 100, func(int) { r.mustFetch(route.ClustersPath) })
			search := percentile(0.95, 40, func(int) { r.mustFetch(route.ClustersPath + "?q=app-7") })
			peaks[clusters] = peakMB(b, r.s.PID())
			figures.add(fmt.Sprint(clusters, " of ", nodes/clusters, " nodes"), fmt.Sprintf("%.0f MB", peaks[clusters]), short(page), short(search))
		})
	}
	figures.print("Clusters", "Peak resident memory", "Clusters page, p95", "A search, p95")
	if peaks[10] > 1.5*peaks[1] {
		b.Errorf("ten clusters take %.2f times the memory of one", peaks[10]/peaks[1])
	}
}
