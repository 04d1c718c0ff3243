package e2e_test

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
	"github.com/nodeyard/nodeyard/web/e2e/harness"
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
	if status := harness.Serve(t, pool.Kubeconfig).As(harness.Viewer).Node(whole).Disks.Status; status != usage.DisksNotRequested {
		t.Errorf("without the flag the status is %s", status)
	}

	vera := harness.Serve(t, pool.Kubeconfig, "--disk-stats").As(harness.Viewer)
	for node, status := range map[string]usage.DiskStatus{whole: usage.DisksOK, partial: usage.DisksPartial, empty: usage.DisksUnavailable, hung: usage.DisksUnavailable} {
		labtest.Eventually(t, node+" is "+string(status), func() bool { return vera.Node(node).Disks.Status == status })
	}
	if d := vera.Node(whole).Disks; *d.Root != (api.Disk{Used: 750, Capacity: 1000, Percent: 75}) || *d.Container != (api.Disk{Used: 100, Capacity: 200, Percent: 50}) {
		t.Errorf("got %+v and %+v", d.Root, d.Container)
	}
	vera.Get("/?sort=-disk").Says("#nodes tbody tr:first-child", whole, "75% root", "50% containers").Says("#node-"+hung, "unavailable")
	vera.Get("/nodes/"+hung).Says("#disk-root", "did not answer within 3s")
	vera.Get("/nodes/"+partial).Says("#disk-container", "Unavailable")
}

func TestHistoryComesFromMemoryAndFromPrometheusWithReplicasCountedOnce(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Run(labtest.Managed(pool.Sized("web", "1500m", "1Gi"), node))
	address := harness.FreeAddress(t)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	guard := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer for-prometheus" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(guard.Close)
	tokenFile := harness.WriteFile(t, "token", "for-prometheus\n")
	first, second := harness.Replicas(t, pool.Kubeconfig, "--prometheus-url", guard.URL, "--prometheus-token-file", tokenFile)
	config := harness.WriteFile(t, "prometheus.yml", fmt.Sprintf(`{global: {scrape_interval: 2s}, scrape_configs: [{job_name: nodeyard, authorization: {credentials: %s},
  static_configs: [{targets: [%q]}, {targets: [%q], labels: {node: the-replicas-own}}]}]}`, harness.Viewer, first.URL[len("http://"):], second.URL[len("http://"):]))
	startPrometheus(t, config, address)
	labtest.Eventually(t, "both replicas have been scraped", func() bool {
		return strings.Count(harness.Client{T: t, Base: "http://" + address}.Get("/api/v1/query?query=nodeyard_sockets").Body, `"instance"`) == 2
	})
	vera := first.As(harness.Viewer)

	for _, span := range []string{"hour", "day", "month"} {
		h := harness.Decoded[api.History](vera.Get("/api/v1/nodes/" + node + "/history?range=" + span).Is(http.StatusOK))
		if last := h.CPU[len(h.CPU)-1]; *last.Requests != 1500 || *last.Allocatable != 8000 || last.Usage != nil || *h.Memory[0].Requests != 1<<30 {
			t.Errorf("the %s ends with %+v", span, last)
		}
		page := vera.Get("/nodes/"+node+"?range="+span).Says("#chart-cpu", "requests 1.5", "used unknown").Page()
		if page.Find("#chart-cpu path.requests").AttrOr("d", "") == "" || page.Find("#chart-cpu path.used").AttrOr("d", "") != "" {
			t.Errorf("the %s lacks its requests, or draws usage that is unknown", span)
		}
	}
	labtest.Must(t, os.WriteFile(tokenFile, []byte("revoked"), 0o600))
	vera.Get("/api/v1/nodes/"+node+"/history?range=week").IsProblem(http.StatusServiceUnavailable, "prometheus-failed", "401")
	if page := vera.Get("/nodes/"+node+"?range=week").Is(http.StatusOK).Says("#history", "query to Prometheus failed").Page(); page.Find("#history svg").Length() > 0 {
		t.Error("a failed query is drawn")
	}
	vera.Get("/metrics").Is(http.StatusOK, `node="`+node+`",resource="cpu"} 1.5`, "nodeyard_cache_age_seconds 0", `nodeyard_drains{state="running"} 0`, `code="503",route="/api/v1/nodes/:name/history"`)
	first.As("").Get("/metrics").Is(http.StatusUnauthorized)
}

func TestEventsAreShownAndTheAuditsOnlyToItsReaders(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Make(&corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: node}, InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: node},
		Type: "Warning", Reason: "SystemOOM", Message: "<b>victim</b> java", Count: 3,
	})
	s := harness.Serve(t, pool.Kubeconfig)
	s.As(harness.Admin).Post("/api/v1/nodes/"+node+"/uncordon", `{"reason":"for operators"}`).Is(http.StatusOK)
	labtest.Eventually(t, "the audit's Event is posted", func() bool { return strings.Contains(pool.Kubectl("get", "events"), "for operators") })

	s.As(harness.Operator).AwaitText("/nodes/"+node+"?tab=events", "#events", "for operators")
	s.As(harness.Operator).Get("/api/v1/nodes/"+node+"/events").Is(http.StatusOK, "SystemOOM", "for operators")
	s.As(harness.Viewer).Get("/api/v1/nodes/"+node+"/events").Is(http.StatusOK, `"total":1`)
	labtest.Eventually(t, "the page has it", func() bool {
		text := s.As(harness.Viewer).Get("/nodes/" + node + "?tab=events").Text("#events")
		return strings.Contains(text, "3 times<b>victim</b> java") && !strings.Contains(text, "for operators")
	})
}

func TestFlagsPoolsArchitecturesAndTheExport(t *testing.T) {
	pool, plain := harness.NewPool(t, labtest.Bare)
	odd := pool.Machine(lab.Machine{
		Labels:   labels.Set{"karpenter.sh/nodepool": "burst", "karpenter.sh/capacity-type": "spot", corev1.LabelArchStable: "arm64"},
		Extended: corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("4")},
	}, func(n *corev1.Node) {
		n.Status.NodeInfo.KubeletVersion, n.Status.NodeInfo.OSImage, n.Status.Conditions[1].Status = "v1.20.1-eks-1", `=HYPERLINK("x");@b`, corev1.ConditionTrue
		n.Spec.Unschedulable = true
		n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: "NoSchedule", TimeAdded: new(metav1.NewTime(time.Now().AddDate(0, 0, -40)))}}
	})
	pool.Run(labtest.Managed(pool.Sized("builder-"+pool.Name, "290m", "1Gi"), odd))
	ana, scope := harness.Serve(t, pool.Kubeconfig).As(harness.Admin), "labelSelector="+pool.Selector()
	ana.Post("/api/v1/nodes/"+plain+"/cordon", `{"reason":"-1+1, 磁盘\n\"swap\""}`).Is(http.StatusOK)

	labtest.Eventually(t, "the skew is known", func() bool { return len(ana.Node(odd).Flags) == 3 })
	if got := ana.Node(odd); *got.Pool != "burst" || !got.Spot || !got.Flags[1].Severe || len(ana.Node(plain).Flags) > 0 {
		t.Errorf("got %+v", got.Node)
	}
	ana.Get("/?status=flagged&columns=resource:nvidia.com/gpu&"+scope).Says("#nodes tbody", "burst · spot", "Disk pressure", "behind", "0 of 4").Says(".forgotten", "Cordoned 40d")
	ana.Get("/?podSelector=app%3Dbuilder-"+pool.Name).Says("#architectures", "run on arm64, on 1 node")
	ana.Get("/api/v1/cluster?podSelector=app%3Dbuilder-"+pool.Name).Is(http.StatusOK, `"architectures":["arm64"]`)
	ana.Get("/?columns=a+b%3D").Is(http.StatusBadRequest, "no column")

	export := ana.Get(ana.Get("/?sort=-name&columns=os&"+scope).Page().Find("#export").AttrOr("href", "")).Is(http.StatusOK)
	text, marked := strings.CutPrefix(export.Body, "\ufeff")
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || !marked || len(rows) != 3 {
		t.Fatalf("%v: %q", err, export.Body)
	}
	cell := func(row int, title string) string { return rows[row][slices.Index(rows[0], title)] }
	got := []string{cell(1, "Node"), cell(1, "OS"), cell(1, "CPU requests (millicores)"), cell(1, "memory requests (MiB)"), cell(1, "CPU used (millicores)"), cell(2, "Cordon reason")}
	if want := []string{odd, `'=HYPERLINK("x");'@b`, "290", "1024", "", "'-1+1, 磁盘\n\"swap\""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
