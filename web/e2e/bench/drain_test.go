package bench_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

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
	ours := measure("nodeyard", func() { drainToEnd(server, node) })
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

// evictAll is the least that any drain must do: cordon, evict 16 pods at a time, and see them go.
func evictAll(pool *labtest.Pool, node string) {
	ctx, pods := pool.T.Context(), pool.Client.CoreV1().Pods(pool.Name)
	_, err := pool.Client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
	labtest.Must(pool.T, err)
	onNode := metav1.ListOptions{FieldSelector: "spec.nodeName=" + node}
	list, err := pods.List(ctx, onNode)
	labtest.Must(pool.T, err)
	onNode.ResourceVersion = list.ResourceVersion
	changes, err := pods.Watch(ctx, onNode)
	labtest.Must(pool.T, err)
	defer changes.Stop()

	var evicting errgroup.Group
	evicting.SetLimit(16)
	go func() {
		for _, pod := range list.Items {
			evicting.Go(func() error {
				return pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}})
			})
		}
	}()
	for left := len(list.Items); left > 0; {
		select {
		case change := <-changes.ResultChan():
			if change.Type == watch.Deleted {
				left--
			}
		case <-time.After(labtest.Patience):
			pool.T.Fatalf("%d pods have not gone", left)
		}
	}
	labtest.Must(pool.T, evicting.Wait())
}

// timeDrainOf100 lets the replacements start before it returns, so that they don't slow the next drain.
func timeDrainOf100(b *testing.B, prepare func(pool *labtest.Pool, node string) (drain func())) time.Duration {
	pool := labtest.NewPool(b, labtest.Full(b))
	node := pool.Node()
	pool.Run(pool.App("web").Deployment(100))
	pool.Node()
	took := timed(prepare(pool, node))
	labtest.Eventually(b, "the replacements are Ready", func() bool {
		web, err := pool.Client.AppsV1().Deployments(pool.Name).Get(b.Context(), "web", metav1.GetOptions{})
		return err == nil && web.Status.ReadyReplicas == 100
	})
	return took
}

// BenchmarkDrainAgainstABareLoop reports the medians of seven drains each, in turns.
func BenchmarkDrainAgainstABareLoop(b *testing.B) {
	var bare, ours []time.Duration
	for range 7 {
		bare = append(bare, timeDrainOf100(b, func(pool *labtest.Pool, node string) func() { return func() { evictAll(pool, node) } }))
		var server *harness.Server
		ours = append(ours, timeDrainOf100(b, func(pool *labtest.Pool, node string) func() {
			server = harness.Serve(b, pool.Kubeconfig)
			// The drain of an empty node shows that the server's controllers run.
			drainToEnd(server, pool.Node())
			return func() { drainToEnd(server, node) }
		}))
		server.Kill()
	}
	b.ReportMetric(rank(0.5, bare).Seconds(), "bare-s")
	b.ReportMetric(rank(0.5, ours).Seconds(), "nodeyard-s")
	b.ReportMetric(rank(0.5, ours).Seconds()/rank(0.5, bare).Seconds(), "times-as-long")
	b.ReportMetric(0, "ns/op")
}

// drainToEnd doesn't use the harness's client, whose check of each answer would count as the server's time.
func drainToEnd(s *harness.Server, node string) {
	request, err := http.NewRequestWithContext(s.T.Context(), http.MethodPost, s.URL+"/api/v1/drains", strings.NewReader(`{"node":"`+node+`"}`))
	labtest.Must(s.T, err)
	request.Header = s.As(harness.Admin).With("Content-Type", "application/json").Header
	response, err := http.DefaultClient.Do(request)
	labtest.Must(s.T, err)
	defer func() { _ = response.Body.Close() }()
	type progress struct{ ID, State, Message string }
	var started progress
	labtest.Must(s.T, json.NewDecoder(response.Body).Decode(&started))
	history, _ := harness.ReadToEnd[progress](s.As(harness.Admin).Socket("/api/v1/drains/" + started.ID + "/stream"))
	if last := history[len(history)-1]; last.State != string(drain.Succeeded) {
		s.T.Fatal(last.Message)
	}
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
		pool.Node()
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
