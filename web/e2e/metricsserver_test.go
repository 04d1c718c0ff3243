package e2e_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// measuredKubelet gives a node a kubelet on loopback. The node uses 1500m and 3Gi, and each of two containers of the pod web 125m and 48Mi.
func measuredKubelet(pool *labtest.Pool) func(*corev1.Node) {
	started := time.Now().Add(-time.Hour)
	kubelet := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		now := time.Now().UnixMilli()
		seconds := float64(now-started.UnixMilli()) / 1000
		lines := []string{fmt.Sprint("node_cpu_usage_seconds_total ", 1.5*seconds), fmt.Sprint("node_memory_working_set_bytes ", 3<<30)}
		for _, container := range []string{"app", "proxy"} {
			of := fmt.Sprintf(`{container=%q,namespace=%q,pod="web"} `, container, pool.Name)
			lines = append(lines,
				fmt.Sprint("container_cpu_usage_seconds_total", of, 0.125*seconds),
				fmt.Sprint("container_memory_working_set_bytes", of, 48<<20),
				fmt.Sprint("container_start_time_seconds", of, started.Unix()))
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		for _, line := range lines {
			_, _ = fmt.Fprintln(w, line, now)
		}
	}))
	certificate, err := tls.LoadX509KeyPair(pool.Path("serving.crt"), pool.Path("serving.key"))
	labtest.Must(pool.T, err)
	kubelet.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	kubelet.StartTLS()
	pool.T.Cleanup(kubelet.Close)
	return func(node *corev1.Node) {
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)
	}
}

func TestUsageFromTheRealMetricsServerIsWhatKubectlTopShows(t *testing.T) {
	// The first build takes minutes of every core, so it comes before the parallel tests begin.
	program := labtest.MetricsServer(t)
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "metrics-server", APIServerOnly: true}))
	node := pool.Node(measuredKubelet(pool))
	withProxy := func(spec *corev1.PodSpec) {
		spec.Containers = append(spec.Containers, lab.Container("proxy", "10m", ""))
	}
	pool.Run(labtest.Managed(pool.App("web").With(withProxy), node), labtest.Managed(pool.App("unmeasured"), node))
	labtest.Must(t, pool.StartMetricsServer(t.Context(), program))
	t.Cleanup(func() {
		if log, _ := os.ReadFile(pool.Path("metrics-server.log")); t.Failed() {
			t.Logf("metrics-server said:\n%s", log)
		}
	})
	top := func(args ...string) []string {
		output, _ := labtest.KubectlCommand(t, pool.Kubeconfig, slices.Concat([]string{"top"}, args, []string{"--no-headers"})...).Output() // It fails until the second scrape.
		return strings.Fields(string(output))
	}
	labtest.Eventually(t, "kubectl has the usage", func() bool { return len(top("node")) > 0 && len(top("pod", "-n", pool.Name)) > 0 })
	s, _ := install(pool, "nodeSelector.none=such")

	var seen api.NodeDetail
	var web api.Pod
	labtest.Eventually(t, "Nodeyard has the usage", func() bool {
		seen = s.As(harness.Viewer).Node(node)
		web, _ = lo.Find(seen.Pods, func(pod api.Pod) bool { return pod.Name == "web" })
		return seen.Resources["cpu"].Usage != nil && len(web.Usage) > 0
	})
	ours := fmt.Sprintf("%dm %dMi %dm %dMi", *seen.Resources["cpu"].Usage, *seen.Resources["memory"].Usage>>20, web.Usage["cpu"], web.Usage["memory"]>>20)
	ofNode, ofPod := top("node"), top("pod", "-n", pool.Name)
	kubectls := strings.Join([]string{ofNode[1], ofNode[3], ofPod[1], ofPod[2]}, " ")
	if ours != kubectls || ours != "1500m 3072Mi 250m 96Mi" {
		t.Errorf("Nodeyard has %s, and kubectl %s", ours, kubectls)
	}
	if slices.ContainsFunc(seen.Pods, func(pod api.Pod) bool { return pod.Name == "unmeasured" && len(pod.Usage) > 0 }) {
		t.Errorf("a pod with no sample has a usage: %+v", seen.Pods)
	}
}
