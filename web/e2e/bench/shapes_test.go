//go:build linux

package bench_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// maxPeakMiB holds for every shape, up to 5,000 nodes.
const maxPeakMiB = 500

func inMiB(megabytes float64) float64 { return megabytes * 1e6 / (1 << 20) }

func checkPeak(b *testing.B, megabytes float64) {
	if peak := inMiB(megabytes); peak > maxPeakMiB {
		b.Errorf("resident memory peaked at %.0f MiB, past %d", peak, maxPeakMiB)
	}
}

// BenchmarkShapes measures the memory, at the last size, of the shapes that neither BenchmarkScale nor BenchmarkRoutes runs.
func BenchmarkShapes(b *testing.B) {
	nodes, err := strconv.Atoi((*sizes)[strings.LastIndex(*sizes, ",")+1:])
	labtest.Must(b, err)
	var figures table
	for _, shape := range lo.Reject(lab.Shapes, func(s lab.Shape, _ int) bool { return s.Name == lab.SharedTemplates.Name || isWalked(s, 0) }) {
		b.Run(shape.Name, func(b *testing.B) {
			l := labtest.Own(b, lab.Options{Name: "crowd", APIServerOnly: true, Still: true, Metrics: true})
			_, err := l.SeedCrowd(b.Context(), nodes, shape)
			labtest.Must(b, err)
			_, _ = harness.Binary()

			var s *harness.Server
			start := timed(func() { s = harness.Serve(b, l.Kubeconfig, "--disk-stats") })
			atReady := peakMB(b, s.PID())
			round := timed(func() {
				labtest.Eventually(b, "every node is planned", func() bool { return s.As(harness.Viewer).Node(lab.CrowdNode(0)).Drainable != nil })
			})
			for _, path := range []string{"/", "/?podSelector=app%3Dapp-7", "/capacity", "/nodes/" + lab.CrowdNode(7), "/nodes/" + lab.CrowdNode(7) + "/drain"} {
				if fetch(b.Context(), s.URL+path, harness.Admin, "") == 0 {
					b.Errorf("%s failed", path)
				}
			}
			peak := peakMB(b, s.PID())
			saveProfile(s, "heap-"+shape.Name, "heap?gc=1")
			figures.add(shape.Name, short(start), short(round), fmt.Sprintf("%.0f MiB", inMiB(atReady)), fmt.Sprintf("%.0f MiB", inMiB(peak)))
			checkPeak(b, peak)
		})
	}
	figures.print(fmt.Sprintf("%d nodes × %d pods", nodes, lab.CrowdPods), "Start to ready", "First round of plans", "Peak resident memory at ready", "After the round and five pages")
}
