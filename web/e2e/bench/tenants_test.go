//go:build linux

package bench_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// BenchmarkTenants sets a tenant's pages against an admin's. The two take turns, for longer than a review is cached.
func BenchmarkTenants(b *testing.B) {
	const nodes, namespaces, eachFor = 5000, 1000, 45 * time.Second
	crowd := labtest.Own(b, lab.Options{Name: "tenants", APIServerOnly: true, Still: true, Metrics: true})
	_, err := crowd.SeedCrowd(b.Context(), nodes, lab.SharedTemplates)
	labtest.Must(b, err)
	pool := &labtest.Pool{Lab: crowd, T: b, Name: "bench"}
	for i := range namespaces {
		pool.Make(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("more-", i)}})
	}
	harness.GrantUser(pool, "vera", "team-7", harness.ListPods)
	tokens := harness.Tokens
	for i := range manyTenants {
		harness.GrantUser(pool, fmt.Sprint("tenant-", i), fmt.Sprint("team-", i%20), harness.ListPods)
		tokens += fmt.Sprintf("%s,tenant-%d,viewer\n", tenantToken(i), i)
	}
	s := harness.ServeTenants(pool, crowd.Kubeconfig, "--tokens-file="+harness.WriteFile(b, "tokens", tokens))
	labtest.Eventually(b, "every node is planned", func() bool { return s.As(harness.Admin).Node(lab.CrowdNode(0)).Drainable != nil })
	load := func(token, path string) time.Duration {
		return timed(func() {
			if fetch(b.Context(), s.URL+path, token, "") == 0 {
				b.Fatalf("%s failed", path)
			}
		})
	}

	var figures table
	figures.add("First page, with its reviews", "", short(load(harness.Viewer, "/")), "")
	for _, page := range []struct {
		title string
		path  func(i int) string
	}{
		{"Nodes page", func(i int) string { return "/?" + nodeQueries[i%len(nodeQueries)] }},
		{"Node page", func(i int) string { return "/nodes/" + lab.CrowdNode(i*13%nodes) }},
	} {
		var admins, tenants []time.Duration
		for i, began := 0, time.Now(); time.Since(began) < eachFor; i++ {
			// Whoever is second finds a node's Events cached, so they take turns at that too.
			if i%2 == 0 {
				admins = append(admins, load(harness.Admin, page.path(i)))
			}
			tenants = append(tenants, load(harness.Viewer, page.path(i)))
			if i%2 == 1 {
				admins = append(admins, load(harness.Admin, page.path(i)))
			}
		}
		theirs, ours := rank(0.95, admins), rank(0.95, tenants)
		figures.add(page.title+", p95", short(theirs), short(ours), fmt.Sprintf("%.2f", ours.Seconds()/theirs.Seconds()))
		if ours > 2*theirs {
			b.Errorf("%s takes a tenant %s, and an admin %s", page.title, ours, theirs)
		}
	}
	for title, path := range map[string]string{"Own workloads, p95": "/workloads", "One workload, p95": "/workloads/team-7/ReplicaSet/app-7"} {
		figures.add(title, "", short(percentile(0.95, 40, func(int) { load(harness.Viewer, path) })), "")
	}
	browseTogether(b, s, 2*eachFor, &figures)
	figures.print("5,000 nodes, 1,000 namespaces", "Admin", "Tenant", "Ratio")
}

const manyTenants = 30

func tenantToken(i int) string { return fmt.Sprint("token-for-tests-of-tenant-", i) }

// browseTogether has tenants whom the server has not seen, and the admin, each open the nodes page once a second. They arrive within one second.
func browseTogether(b *testing.B, s *harness.Server, length time.Duration, figures *table) {
	tokens := append(lo.Times(manyTenants, tenantToken), harness.Admin)
	took := make([][]time.Duration, len(tokens))
	var failed atomic.Int64
	var browsing sync.WaitGroup
	for at, token := range tokens {
		time.Sleep(time.Second / manyTenants)
		browsing.Go(func() {
			for i, began := at, time.Now(); time.Since(began) < length; i++ {
				took[at] = append(took[at], timed(func() {
					if fetch(b.Context(), s.URL+"/?"+nodeQueries[i%len(nodeQueries)], token, "") == 0 {
						failed.Add(1)
					}
				}))
				time.Sleep(time.Second)
			}
		})
	}
	browsing.Wait()
	tenants := slices.Concat(took[:manyTenants]...)
	theirs, ours := rank(0.95, took[manyTenants]), rank(0.95, tenants)
	figures.add("30 tenants at once: nodes page, p95", short(theirs), short(ours), fmt.Sprintf("%.2f", ours.Seconds()/theirs.Seconds()))
	figures.add("30 tenants at once: the slowest page; pages that failed", "", fmt.Sprintf("%s; %d of %d", short(slices.Max(tenants)), failed.Load(), len(tenants)), "")
}
