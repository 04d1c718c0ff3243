package web_test

import (
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func TestDisksComeThroughTheNodeProxyAndAHungKubeletSlowsNothing(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "disks", APIServerOnly: true}))
	answers := func(node string) string {
		name := pool.Node()
		pool.ScriptSummary(name, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"node":`+node+`}`) })
		return name
	}
	whole := answers(`{"fs":{"capacityBytes":1000,"availableBytes":250,"usedBytes":1},
		"runtime":{"imageFs":{"capacityBytes":1000,"usedBytes":300},"containerFs":{"capacityBytes":200,"availableBytes":100}}}`)
	partial, empty := answers(`{"fs":{"capacityBytes":1000,"availableBytes":1000}}`), answers(`{"fs":{"usedBytes":5}}`)
	for range 10 {
		pool.ScriptSummary(pool.Node(), func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	}
	hung := pool.Nodes[len(pool.Nodes)-1]
	if status := serve(t, pool.Kubeconfig).as(viewer).node(whole).Disks.Status; status != usage.DisksNotRequested {
		t.Errorf("without the flag the status is %s", status)
	}

	vera := serve(t, pool.Kubeconfig, "--disk-stats").as(viewer)
	for node, status := range map[string]usage.DiskStatus{whole: usage.DisksOK, partial: usage.DisksPartial, empty: usage.DisksUnavailable, hung: usage.DisksUnavailable} {
		labtest.Eventually(t, node+" is "+string(status), func() bool { return vera.node(node).Disks.Status == status })
	}
	if d := vera.node(whole).Disks; *d.Root != (api.Disk{Used: 750, Capacity: 1000, Percent: 75}) || *d.Container != (api.Disk{Used: 100, Capacity: 200, Percent: 50}) {
		t.Errorf("got %+v and %+v", d.Root, d.Container)
	}
	vera.get("/?sort=-disk").says("#nodes tbody tr:first-child", whole, "75% root", "50% containers").says("#node-"+hung, "unavailable")
	vera.get("/nodes/"+hung).says("#disk-root", "did not answer within 3s")
	vera.get("/nodes/"+partial).says("#disk-container", "Unavailable")
}

func TestHistoryComesFromMemoryAndFromPrometheusWithReplicasCountedOnce(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Run(labtest.Managed(pool.Sized("web", "1500m", "1Gi"), node))
	address := freeAddress(t)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	guard := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer for-prometheus" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(guard.Close)
	tokenFile := writeFile(t, "token", "for-prometheus\n")
	first, second := replicas(t, pool.Kubeconfig, "--prometheus-url", guard.URL, "--prometheus-token-file", tokenFile)
	config := writeFile(t, "prometheus.yml", fmt.Sprintf(`{global: {scrape_interval: 2s}, scrape_configs: [{job_name: nodeyard, authorization: {credentials: %s},
  static_configs: [{targets: [%q]}, {targets: [%q], labels: {node: the-replicas-own}}]}]}`, viewer, first.URL[len("http://"):], second.URL[len("http://"):]))
	startPrometheus(t, config, address)
	labtest.Eventually(t, "both replicas have been scraped", func() bool {
		return strings.Count(client{t: t, base: "http://" + address}.get("/api/v1/query?query=nodeyard_sockets").body, `"instance"`) == 2
	})
	vera := first.as(viewer)

	for _, span := range []string{"hour", "day", "month"} {
		h := decoded[api.History](vera.get("/api/v1/nodes/" + node + "/history?range=" + span).is(http.StatusOK))
		if last := h.CPU[len(h.CPU)-1]; *last.Requests != 1500 || *last.Allocatable != 8000 || last.Usage != nil || *h.Memory[0].Requests != 1<<30 {
			t.Errorf("the %s ends with %+v", span, last)
		}
		page := vera.get("/nodes/"+node+"?range="+span).says("#chart-cpu", "requests 1.5", "used unknown").page()
		if page.Find("#chart-cpu path.requests").AttrOr("d", "") == "" || page.Find("#chart-cpu path.used").AttrOr("d", "") != "" {
			t.Errorf("the %s lacks its requests, or draws usage that is unknown", span)
		}
	}
	labtest.Must(t, os.WriteFile(tokenFile, []byte("revoked"), 0o600))
	vera.get("/api/v1/nodes/"+node+"/history?range=week").isProblem(http.StatusServiceUnavailable, "prometheus-failed", "401")
	if page := vera.get("/nodes/"+node+"?range=week").is(http.StatusOK).says("#history", "query to Prometheus failed").page(); page.Find("#history svg").Length() > 0 {
		t.Error("a failed query is drawn")
	}
	vera.get("/metrics").is(http.StatusOK, `node="`+node+`",resource="cpu"} 1.5`, "nodeyard_cache_age_seconds 0", `nodeyard_drains{state="running"} 0`, `code="503",route="/api/v1/nodes/:name/history"`)
	first.as("").get("/metrics").is(http.StatusUnauthorized)
}

func TestEventsAreShownAndTheAuditsOnlyToItsReaders(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Make(&corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: node}, InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: node},
		Type: "Warning", Reason: "SystemOOM", Message: "<b>victim</b> java", Count: 3,
	})
	s := serve(t, pool.Kubeconfig)
	s.as(admin).post("/api/v1/nodes/"+node+"/uncordon", `{"reason":"for operators"}`).is(http.StatusOK)
	labtest.Eventually(t, "the audit's Event is posted", func() bool { return strings.Contains(pool.Kubectl("get", "events"), "for operators") })

	s.as(operator).get("/api/v1/nodes/"+node+"/events").is(http.StatusOK, "SystemOOM", "for operators")
	s.as(viewer).get("/api/v1/nodes/"+node+"/events").is(http.StatusOK, `"total":1`)
	labtest.Eventually(t, "the page has it", func() bool {
		text := s.as(viewer).get("/nodes/" + node).text("#events")
		return strings.Contains(text, "3 times<b>victim</b> java") && !strings.Contains(text, "for operators")
	})
}

func TestFlagsPoolsArchitecturesAndTheExport(t *testing.T) {
	pool, plain := newPool(t, labtest.Bare)
	odd := pool.Machine(lab.Machine{
		Labels:   labels.Set{"karpenter.sh/nodepool": "burst", "karpenter.sh/capacity-type": "spot", corev1.LabelArchStable: "arm64"},
		Extended: corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("4")},
	}, func(n *corev1.Node) {
		n.Status.NodeInfo.KubeletVersion, n.Status.NodeInfo.OSImage, n.Status.Conditions[1].Status = "v1.20.1-eks-1", `=HYPERLINK("x");@b`, corev1.ConditionTrue
		n.Spec.Unschedulable = true
		n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: "NoSchedule", TimeAdded: new(metav1.NewTime(time.Now().AddDate(0, 0, -40)))}}
	})
	pool.Run(labtest.Managed(pool.Sized("builder-"+pool.Name, "290m", "1Gi"), odd))
	ana, scope := serve(t, pool.Kubeconfig).as(admin), "labelSelector="+pool.Selector()
	ana.post("/api/v1/nodes/"+plain+"/cordon", `{"reason":"-1+1, 磁盘\n\"swap\""}`).is(http.StatusOK)

	labtest.Eventually(t, "the skew is known", func() bool { return len(ana.node(odd).Flags) == 3 })
	if got := ana.node(odd); *got.Pool != "burst" || !got.Spot || !got.Flags[1].Severe || len(ana.node(plain).Flags) > 0 {
		t.Errorf("got %+v", got.Node)
	}
	ana.get("/?status=flagged&columns=resource:nvidia.com/gpu&"+scope).says("#nodes tbody", "burst · spot", "Disk pressure", "behind", "0 of 4").says(".forgotten", "Cordoned 40d")
	ana.get("/?podSelector=app%3Dbuilder-"+pool.Name).says("#architectures", "run on arm64, on 1 node")
	ana.get("/api/v1/cluster?podSelector=app%3Dbuilder-"+pool.Name).is(http.StatusOK, `"architectures":["arm64"]`)
	ana.get("/?columns=a+b%3D").is(http.StatusBadRequest, "no column")

	export := ana.get(ana.get("/?sort=-name&columns=os&"+scope).page().Find("#export").AttrOr("href", "")).is(http.StatusOK)
	text, marked := strings.CutPrefix(export.body, "\ufeff")
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || !marked || len(rows) != 3 {
		t.Fatalf("%v: %q", err, export.body)
	}
	cell := func(row int, title string) string { return rows[row][slices.Index(rows[0], title)] }
	got := []string{cell(1, "Node"), cell(1, "OS"), cell(1, "CPU requests (millicores)"), cell(1, "memory requests (MiB)"), cell(1, "CPU used (millicores)"), cell(2, "Cordon reason")}
	if want := []string{odd, `'=HYPERLINK("x");'@b`, "290", "1024", "", "'-1+1, 磁盘\n\"swap\""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
