//go:build linux

package bench_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

var soakFor = flag.Duration("soak", 0, "how long the soak runs")

// BenchmarkSoak runs 500 nodes with real controllers under churn, drains, viewers and restarts.
func BenchmarkSoak(b *testing.B) {
	if *soakFor == 0 {
		b.Skip("give -soak=20m")
	}
	const nodes, rounds = 500, 5
	l := labtest.Own(b, lab.Options{Name: "soak", APIServerOnly: true, Metrics: true})
	_, err := l.SeedCrowd(b.Context(), nodes, lab.SharedTemplates)
	labtest.Must(b, cmp.Or(err, l.StartControllers()))
	etcd := labtest.StartEtcd(b)
	s := harness.Serve(b, l.Kubeconfig, "--disk-stats", "--etcd-endpoints="+etcd.Endpoint)
	ana, figures := s.As(harness.Admin), table{}
	var replaced, drains, visits atomic.Int64
	load := []func(context.Context){
		repeat(200*time.Millisecond, func(ctx context.Context, _ int) {
			if node := harness.Decoded[api.NodeDetail](ana.Get("/api/v1/nodes/" + lab.CrowdNode(rand.IntN(nodes)))); len(node.Pods) > 0 {
				if pod := node.Pods[rand.IntN(len(node.Pods))]; l.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}) == nil {
					replaced.Add(1)
				}
			}
		}),
		repeat(15*time.Second, func(_ context.Context, i int) {
			node := lab.CrowdNode(i * 37 % nodes)
			if started := ana.Post("/api/v1/drains", `{"node":"`+node+`","options":{"timeoutSeconds":60}}`); started.Status == http.StatusAccepted {
				harness.ReadToEnd[api.Event](ana.Socket("/api/v1/drains/" + harness.Decoded[api.Drain](started).ID + "/stream"))
				ana.Post("/api/v1/nodes/"+node+"/uncordon", "")
				drains.Add(1)
			}
		}),
		repeat(time.Second, func(ctx context.Context, _ int) {
			ctx, leave := context.WithTimeout(ctx, time.Duration(rand.IntN(12))*time.Second)
			defer leave()
			new(audience).watch(ctx, s)
			visits.Add(1)
		}),
	}

	for round := range rounds {
		stop := labtest.Background(b, load...)
		time.Sleep(*soakFor / rounds / 3)
		l.StopAPIServer()
		labtest.Must(b, l.StartAPIServer(b.Context()))
		time.Sleep(*soakFor / rounds / 3)
		etcd.Stop()
		time.Sleep(10 * time.Second)
		etcd.Start()
		time.Sleep(*soakFor / rounds / 3)
		stop()
		labtest.Eventually(b, "every node's sums equal the API server's", func() bool { return sumsAgree(b, l, ana) })
		keptAlive.CloseIdleConnections()
		ana.Get("/debug/pprof/heap?gc=1")
		metrics := ana.Get("/metrics").Body
		value := func(name string, scale float64) string {
			number, _ := strconv.ParseFloat(regexp.MustCompile(`(?m)^` + name + ` (\S+)`).FindStringSubmatch(metrics)[1], 64)
			return fmt.Sprintf("%.0f", number/scale)
		}
		figures.add(fmt.Sprint(round+1), fmt.Sprint(replaced.Load()), fmt.Sprint(drains.Load()), fmt.Sprint(visits.Load()),
			value("go_memstats_heap_alloc_bytes", 1e6), value("process_resident_memory_bytes", 1e6), value("go_goroutines", 1))
	}
	figures.print("Round", "Pods replaced", "Drains", "Visits", "Heap, MB", "Resident, MB", "Goroutines")
}

// sumsAgree adds up a fresh list of the pods, whose containers are all plain ones.
func sumsAgree(b *testing.B, l *lab.Lab, ana harness.Client) bool {
	pods, err := l.Client.CoreV1().Pods("").List(b.Context(), metav1.ListOptions{})
	labtest.Must(b, err)
	sums := map[string][3]int64{}
	for _, pod := range pods.Items {
		sum := sums[pod.Spec.NodeName]
		for _, c := range pod.Spec.Containers {
			sum[0], sum[1] = sum[0]+c.Resources.Requests.Cpu().MilliValue(), sum[1]+c.Resources.Requests.Memory().Value()
		}
		sum[2]++
		sums[pod.Spec.NodeName] = sum
	}
	shown := harness.Decoded[api.List[api.Node]](ana.Get("/api/v1/nodes?limit=5000")).Items
	return len(shown) == 500 && !slices.ContainsFunc(shown, func(n api.Node) bool {
		return sums[n.Name] != [3]int64{n.Resources["cpu"].Requests, n.Resources["memory"].Requests, int64(n.PodCount)}
	})
}
