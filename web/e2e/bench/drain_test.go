package bench_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// race drains three like nodes, with kubectl, a server and the command line, and reports the times and the requests a pod.
func race(b *testing.B, pods int, fill func(*labtest.Pool)) {
	var requests atomic.Int64
	prepare := func() (node, kubeconfig string) {
		pool := labtest.NewPool(b, labtest.Full(b))
		node = pool.Node()
		fill(pool)
		pool.Node()
		return node, labtest.Kubeconfig(b, labtest.Through(b, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			requests.Add(1)
			server.ServeHTTP(w, r)
		}))
	}
	measure := func(who string, drain func()) time.Duration {
		requests.Store(0)
		began := time.Now()
		drain()
		took := time.Since(began)
		b.ReportMetric(took.Seconds(), who+"-s")
		b.ReportMetric(float64(requests.Load())/float64(pods), who+"-requests/pod")
		return took
	}

	node, kubeconfig := prepare()
	theirs := measure("kubectl", func() { labtest.Must(b, labtest.KubectlCommand(b, kubeconfig, "drain", node).Run()) })
	node, kubeconfig = prepare()
	server := harness.Serve(b, kubeconfig)
	ana := server.As(harness.Admin)
	ours := measure("nodeyard", func() {
		if history := ana.History(ana.Drain(node, "").ID); history[len(history)-1].State != drain.Succeeded {
			b.Fatal(history[len(history)-1].Message)
		}
	})
	b.ReportMetric(theirs.Seconds()/ours.Seconds(), "times-faster")
	server.Kill()

	node, kubeconfig = prepare()
	command := harness.NewCommand(b, nil, "drain", node, "--kubeconfig", kubeconfig)
	ours = measure("command", func() { labtest.Must(b, command.Run()) })
	b.ReportMetric(theirs.Seconds()/ours.Seconds(), "command-times-faster")
	b.ReportMetric(0, "ns/op")
}

func BenchmarkDrainOf100Pods(b *testing.B) {
	race(b, 100, func(pool *labtest.Pool) { pool.Run(pool.App("web").Deployment(100)) })
}

func BenchmarkDrainOf6PodsInTurn(b *testing.B) {
	race(b, 6, func(pool *labtest.Pool) {
		web := pool.App("web").Annotated(lab.StartAfter, "1s")
		pool.Run(web.Deployment(6), web.Budget(1))
	})
}

// BenchmarkDrainReactions reports the slowest of five tries at each reaction.
func BenchmarkDrainReactions(b *testing.B) {
	var slowest [3]time.Duration
	for range 5 {
		pool := labtest.NewPool(b, labtest.Full(b))
		node := pool.Node()
		harness.Guarded(pool)
		var evicted atomic.Pointer[time.Time]
		kubeconfig := labtest.Kubeconfig(b, labtest.Through(b, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/eviction") {
				evicted.Store(new(time.Now()))
			}
			server.ServeHTTP(w, r)
		}))
		leader, follower := harness.Replicas(b, kubeconfig)
		ana := follower.As(harness.Admin)
		blocked := func() string {
			d := ana.Drain(node, "")
			ana.AwaitFirstPod(d.ID, drain.Blocked)
			return d.ID
		}

		id, began := blocked(), time.Now()
		ana.Post("/api/v1/drains/"+id+"/cancel", "").Is(http.StatusOK, `"state":"cancelled"`)
		slowest[0] = max(slowest[0], time.Since(began))

		id, began = blocked(), time.Now()
		leader.Kill()
		evicted.Store(nil)
		labtest.Eventually(b, "the other replica evicts", func() bool { return evicted.Load() != nil })
		slowest[1] = max(slowest[1], evicted.Load().Sub(began))

		began = time.Now()
		_, err := pool.Client.PolicyV1().PodDisruptionBudgets(pool.Name).Patch(b.Context(), "db", types.MergePatchType, []byte(`{"spec":{"maxUnavailable":1}}`), metav1.PatchOptions{})
		labtest.Must(b, err)
		ana.AwaitEnd(id, drain.Succeeded)
		slowest[2] = max(slowest[2], evicted.Load().Sub(began))
	}
	for i, name := range []string{"cancel-ms", "failover-ms", "budget-opens-ms"} {
		b.ReportMetric(float64(slowest[i].Milliseconds()), name)
	}
	b.ReportMetric(0, "ns/op")
}
