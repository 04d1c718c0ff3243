package bench_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// BenchmarkPolicies has one policy find all of 5,000 nodes due, with its window still to come.
func BenchmarkPolicies(b *testing.B) {
	r := &scale{B: b, Lab: labtest.Own(b, lab.Options{Name: "crowd", APIServerOnly: true, Still: true}), nodes: 5000}
	_, err := r.SeedCrowd(b.Context(), r.nodes, lab.SharedTemplates)
	labtest.Must(b, err)
	r.s = harness.Serve(b, r.Kubeconfig)
	ana := r.s.As(harness.Admin)
	ana.AwaitCauses("default", false)
	defer r.print("5,000 nodes that are due", "Median")

	ana.Post("/api/v1/policies", `{"name":"all","when":"always","maintenance":{"labelSelector":"kubernetes.io/hostname",`+harness.WindowFrom(3*time.Hour)+`}}`).Is(http.StatusCreated)
	r.add("kubectl get nodes", short(r.kubectl("get", "nodes")))
	for _, path := range []string{"/policies", "/policies/all", "/api/v1/policies/all", "/patching", "/api/v1/patching.csv"} {
		r.add(path, short(percentile(0.5, 21, func(int) { r.mustFetch(path) })))
	}
	r.add("Setting a freeze", short(timed(func() { ana.Post("/api/v1/freezes", `{"reason":"Incident"}`).Is(http.StatusCreated) })))
}
