package bench_test

import (
	"fmt"
	"testing"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// BenchmarkCommands reports the median of five whole runs from a kubeconfig, with 30 pods on each node.
func BenchmarkCommands(b *testing.B) {
	for _, nodes := range []int{100, 1000} {
		b.Run(fmt.Sprint(nodes, "-nodes"), func(b *testing.B) {
			l := labtest.Own(b, lab.Options{Name: "crowd", APIServerOnly: true, Still: true})
			_, err := l.SeedCrowd(b.Context(), nodes, lab.SharedTemplates)
			labtest.Must(b, err)
			_, err = harness.Binary()
			labtest.Must(b, err)
			for name, run := range map[string]func() error{
				"plan": func() error {
					return harness.NewCommand(b, nil, "plan", lab.CrowdNode(1), "--kubeconfig", l.Kubeconfig).Run()
				},
				"readiness": func() error { return harness.NewCommand(b, nil, "readiness", "--kubeconfig", l.Kubeconfig).Run() },
				"kubectl-drain-dry-run": func() error {
					return labtest.KubectlCommand(b, l.Kubeconfig, "drain", lab.CrowdNode(1), "--dry-run=server", "--ignore-daemonsets").Run()
				},
			} {
				b.ReportMetric(percentile(0.5, 5, func(int) { labtest.Must(b, run()) }).Seconds(), name+"-s")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
