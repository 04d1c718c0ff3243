package usage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

const metricsAPI = "/apis/metrics.k8s.io/v1beta1"

// fakeCluster is a model, and an API server without a network, which a synctest bubble can wait for.
type fakeCluster struct {
	*http.ServeMux
	t     *testing.T
	conn  *cluster.Connection
	model *cluster.Model
}

func newFakeCluster(t *testing.T, nodes ...string) *fakeCluster {
	c := &fakeCluster{ServeMux: http.NewServeMux(), t: t, model: cluster.NewModel()}
	config := &rest.Config{Host: "http://cluster.invalid", Transport: c, QPS: -1}
	c.conn = &cluster.Connection{Name: "test", Config: config, Client: kubernetes.NewForConfigOrDie(config)}
	for _, name := range nodes {
		node := lab.Machine{Name: name, CPU: "4", Memory: "8Gi"}.Node()
		node.UID = types.UID(name)
		c.model.Put(node)
	}
	return c
}

func (c *fakeCluster) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	c.ServeHTTP(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

func (c *fakeCluster) addPod(name, node string) *cluster.Pod {
	pod := lab.NewApp("shop", name, "500m", "1Gi").With(lab.BoundTo(node)).Pod()
	pod.UID = types.UID(name)
	pod.Status.Phase = corev1.PodRunning
	c.model.Put(pod)
	return c.model.Pod(pod.UID)
}

func (c *fakeCluster) serve(path string, object runtime.Object) {
	c.HandleFunc(metricsAPI+path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(object); err != nil {
			c.t.Error(err)
		}
	})
}

// serveNodeMetrics has node n1 measured once, now.
func (c *fakeCluster) serveNodeMetrics() {
	c.serve("/nodes", &metrics.NodeMetricsList{Items: []metrics.NodeMetrics{
		{ObjectMeta: metav1.ObjectMeta{Name: "n1"}, Timestamp: metav1.Now(), Usage: lab.Resources("1500m", "2Gi")},
	}})
}

func (c *fakeCluster) runMonitor() *Monitor {
	monitor, err := NewMonitor(c.conn, c.model)
	labtest.Must(c.t, err)
	labtest.Background(c.t, monitor.Run)
	synctest.Wait()
	return monitor
}

// advance moves the bubble's clock, and lets everything that is due finish.
func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func podMetrics(name string) *metrics.PodMetrics {
	return &metrics.PodMetrics{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Timestamp: metav1.Now(),
		Containers: []metrics.ContainerMetrics{{Name: "app", Usage: lab.Resources("100m", "")}, {Name: "proxy", Usage: lab.Resources("20m", "")}},
	}
}

func TestUsageIsUnknownWithoutARecentSample(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFakeCluster(t, "n1", "n2")
		pod := c.addPod("web", "n1")
		n1, n2 := c.model.Node("n1").NodeState, c.model.Node("n2").NodeState
		c.serveNodeMetrics()
		c.serve("/pods", &metrics.PodMetricsList{Items: []metrics.PodMetrics{*podMetrics("web")}})
		monitor := c.runMonitor()

		r := monitor.Readings()
		if r.Hint+r.PodHint != "" || r.Node(n1).CPU != 1500 || r.Node(n2) != nil || r.Pod(pod).Total.CPU != 120 || r.Pod(pod).Containers["proxy"].CPU != 20 {
			t.Errorf("the readings are %+v", r)
		}
		advance(maxSampleAge + pollEvery)
		if r := monitor.Readings(); r.Node(n1) != nil || r.Pod(pod) != nil {
			t.Errorf("old samples are still shown: %+v", r)
		}
	})
}

func TestAMissingMetricsAPIIsExplainedUntilItIsInstalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFakeCluster(t, "n1")
		monitor := c.runMonitor()
		if hint := monitor.Readings().Hint; !strings.Contains(hint, "Install metrics-server") {
			t.Errorf("the hint is %q", hint)
		}

		c.serveNodeMetrics()
		c.HandleFunc(metricsAPI+"/pods", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
		advance(pollEvery)
		if r := monitor.Readings(); r.Hint != "" || !strings.Contains(r.PodHint, "No live usage of pods") || r.Node(c.model.Node("n1").NodeState) == nil {
			t.Errorf("the readings are %+v", r)
		}
	})
}

func TestInALargeClusterOnlyThePodsOfViewedNodesAreMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFakeCluster(t, "n1", "n2")
		for i := range listAllUpTo {
			c.addPod(fmt.Sprint("other-", i), "n2")
		}
		measured := c.addPod("web", "n1")
		c.addPod("too-new", "n1")
		c.serveNodeMetrics()
		c.serve("/namespaces/shop/pods/web", podMetrics("web"))
		monitor := c.runMonitor()
		expect := func(when string, want bool) {
			t.Helper()
			if r := monitor.Readings(); (r.Pod(measured) != nil) != want || r.PodHint != "" {
				t.Errorf("%s the readings are %+v", when, r)
			}
		}

		expect("before a view", false)
		monitor.Viewed("n1")
		advance(pollEvery)
		expect("after a view", true)
		advance(viewedFor)
		expect("long after a view", false)
	})
}

func TestTheExporterUsesBaseUnitsAndLeavesOutUnknownUsage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newFakeCluster(t, "n1", "n2")
		c.serveNodeMetrics()
		registry := prometheus.NewPedanticRegistry()
		registry.MustRegister(NewExporter("id", c.model, c.runMonitor()))
		families, err := registry.Gather()
		labtest.Must(t, err)
		values := map[string]float64{}
		for _, family := range families {
			for _, series := range family.GetMetric() {
				key := family.GetName()
				for _, label := range series.GetLabel() {
					key += " " + label.GetValue()
				}
				values[key] = series.GetGauge().GetValue()
			}
		}
		if values[usageMetric+" id n1 cpu"] != 1.5 || values[usageMetric+" id n1 memory"] != 2<<30 || values[allocatableMetric+" id n2 cpu"] != 4 {
			t.Errorf("the series are %v", values)
		}
		if _, exported := values[usageMetric+" id n2 cpu"]; exported {
			t.Error("unknown usage is exported")
		}
	})
}
