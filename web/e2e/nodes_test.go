package e2e_test

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/PuerkitoBio/goquery"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestSearchFiltersSortAndPaging(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	for i, cpu := range []string{"2", "6", "4"} {
		node := pool.Machine(lab.Machine{Labels: labels.Set{corev1.LabelTopologyZone: fmt.Sprint("zone-", i%2), "node-role.kubernetes.io/r" + cpu: ""}})
		pool.Run(labtest.Managed(pool.Sized("app"+cpu, cpu, ""), node))
	}
	pool.Node(func(n *corev1.Node) {
		n.Status.Allocatable, n.Status.Capacity, n.Status.Conditions, n.Spec.Unschedulable = nil, nil, nil, true
	})
	vera := harness.Serve(t, pool.Kubeconfig).As(harness.Viewer)

	for query, want := range map[string]string{
		"": "0123", "sort=-name": "3210", "sort=cpu": "0213", "sort=-cpu": "1203", "sort=pods": "3012",
		"q=ZONE-0": "02", "q=-n1": "1", "q=topology.kubernetes.io/zone!%3Dzone-0": "13", "podSelector=app%3Dapp4": "2",
		"status=cordoned": "3", "status=notReady": "3", "status=schedulable&zone=zone-0": "02", "role=r6": "1", "q=nothing": "",
	} {
		query += "&labelSelector=" + pool.Selector()
		var fromAPI, fromPage string
		for _, node := range harness.Decoded[api.List[api.Node]](vera.Get("/api/v1/nodes?" + query)).Items {
			fromAPI += node.Name[len(node.Name)-1:]
		}
		vera.Get("/?" + query).Is(http.StatusOK).Page().Find("#nodes tbody th a").Each(func(_ int, link *goquery.Selection) {
			fromPage += link.Text()[len(link.Text())-1:]
		})
		if fromAPI != want || fromPage != want {
			t.Errorf("%s: the API has %q and the page %q, want %q", query, fromAPI, fromPage, want)
		}
	}
	if list := harness.Decoded[api.List[api.Node]](vera.Get("/api/v1/nodes?limit=2&offset=3&labelSelector=" + pool.Selector())); list.Total != 4 || len(list.Items) != 1 {
		t.Errorf("got %d of %d", len(list.Items), list.Total)
	}

	for range 100 {
		pool.Node()
	}
	labtest.Eventually(t, "the page has a next one", func() bool { return strings.Contains(vera.Get("/?q="+pool.Selector()).Text("#nodes footer"), "of 104") })
	next, _ := vera.Get("/?sort=-name&q=" + pool.Selector()).Page().Find("#next-page").Attr("href")
	if rows := vera.Get(next).Says("#nodes tbody tr:last-child", pool.Nodes[0]).Page().Find("#nodes tbody tr").Length(); rows != 4 {
		t.Errorf("%s has %d rows", next, rows)
	}
}

func TestBadInputSaysWhy(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	ana := harness.Serve(t, pool.Kubeconfig).As(harness.Admin)
	drainWith := func(options string) string { return `{"node":"` + node + `","options":{` + options + `}}` }
	for _, tc := range []struct {
		path, body string
		status     int
		code, says string
	}{
		{"/nodes?labelSelector=a+in+b", "", 400, "bad-selector", "a in b"},
		{"/nodes?labelSelector=" + strings.Repeat("a", 1025), "", 400, "too-long", "1024"},
		{"/nodes?labelSelector=%zz", "", 400, "bad-parameter", "%zz"},
		{"/nodes?sort=colour", "", 400, "bad-parameter", "memory"},
		{"/nodes?limit=5001", "", 400, "bad-parameter", "5000"},
		{"/nodes/nowhere", "", 404, "node-not-found", "nowhere"},
		{"/drains/nothing", "", 404, "drain-not-found", "nothing"},
		{"/capacity?cpu=1e999999999", "", 400, "bad-quantity", "500m"},
		{"/nonsense", "", 404, "not-found", "nothing"},
		{"/nodes/nowhere/cordon", "{}", 404, "node-not-found", "nowhere"},
		{"/nodes/" + node + "/cordon", `{"why":"x"}`, 400, "bad-json", "why"},
		{"/nodes/" + node + "/cordon", `{} {}`, 400, "bad-json", "follows"},
		{"/nodes/" + node + "/cordon", `{"reason":"` + strings.Repeat("长", 501) + `"}`, 400, "too-long", "500"},
		{"/nodes/" + node + "/cordon", strings.Repeat(" ", 1<<20+1), 413, "body-too-large", "1 MiB"},
		// More than the sockets' buffers hold, so the client is still sending when it is refused.
		{"/nodes/" + node + "/cordon", strings.Repeat(" ", 16<<20), 413, "body-too-large", "1 MiB"},
		{"/drains?dryRun=true", drainWith(""), 400, "bad-parameter", "takes none"},
		{"/hosts/import?dryrun=true", "a", 400, "bad-parameter", "takes dryRun"},
		{"/nodes?label_selector=a", "", 400, "bad-parameter", "labelSelector"},
		{"/drains?state=canceled", "", 400, "bad-parameter", "cancelled"},
		{"/embeds", "{}", 400, "bad-embed", "view"},
		{"/drains", "{}", 400, "node-required", "node"},
		{"/drains", `{"node":"a/b"}`, 404, "node-not-found", "a/b"},
		{"/drains", drainWith(`"force":"yes"`), 400, "bad-json", "options.force must be true or false"},
		{"/drains", drainWith(`"timeoutSeconds":-1`), 400, "bad-option", "timeoutSeconds"},
		{"/drains", drainWith(`"maxParallel":-1`), 400, "bad-option", "maxParallel"},
		{"/plans", `{"nodes":[]}`, 400, "no-nodes", "at least one"},
		{"/plans", `{"nodes":["nowhere"]}`, 404, "node-not-found", "nowhere"},
	} {
		method := http.MethodGet
		if tc.body != "" {
			method = http.MethodPost
		}
		ana.Do(method, "/api/v1"+tc.path, tc.body).IsProblem(tc.status, tc.code, tc.says)
	}
	if pool.ReadNode(node).Spec.Unschedulable {
		t.Error("bad input cordoned the node")
	}

	if typed, _ := ana.Get("/?q=a%3D(").Is(400, "not valid").Page().Find("[name=q]").Attr("value"); typed != "a=(" {
		t.Errorf("the search box holds %q", typed)
	}
	ana.Get("/nodes/nowhere").Is(http.StatusNotFound, "no node named")
	form := ana.Submit("/nodes/"+node+"/drain", url.Values{"reason": {"my reason"}, "timeoutSeconds": {"soon"}}).Is(400, "whole number").Page()
	if reason, _ := form.Find("[name=reason]").Attr("value"); reason != "my reason" {
		t.Errorf("the form holds %q", reason)
	}
	for language, title := range map[string]string{"": "Not found", "zh-CN,zh;q=0.9,en;q=0.8": "未找到", "zh-TW": "未找到", "de, en;q=0.5, zh;q=0.1": "Not found"} {
		if got := ana.With("Accept-Language", language).Get("/api/v1/nodes/nowhere").IsProblem(404, "node-not-found").Title; got != title {
			t.Errorf("%q gives the title %q", language, got)
		}
	}
}

func TestCordonsSayWhoAndWhyAndNeverUnderAnOldReason(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig)
	ana, path := s.As(harness.Admin), "/api/v1/nodes/"+node

	cordoned := harness.Decoded[api.CordonedNode](ana.Post(path+"/cordon", `{"reason":"disk swap"}`).Is(http.StatusOK))
	if c := cordoned.Cordon; !cordoned.Unschedulable || c.By != "ana" || c.Reason != "disk swap" || c.Since == nil {
		t.Fatalf("got %+v", cordoned)
	}
	if described := pool.Kubectl("describe", "node", node); !strings.Contains(described, `"by":"ana","reason":"disk swap"`) {
		t.Errorf("kubectl shows:\n%s", described)
	}

	s.Kill()
	pool.Kubectl("uncordon", node)
	pool.Kubectl("cordon", node)
	s.Start()
	if c := ana.Node(node).Cordon; c.Kind != "tool" || c.By != "kubectl" || c.Reason != "" {
		t.Errorf("another tool's cordon is shown as %+v", c)
	}
	ana.Get("/nodes/"+node).Says("#holds", "kubectl (outside Nodeyard)")

	var both sync.WaitGroup
	for _, token := range []string{harness.Admin, harness.Operator} {
		both.Go(func() { s.As(token).Post(path+"/cordon", "") })
	}
	both.Wait()
	if holds := ana.Node(node).Cordon.Holds; len(holds) != 3 || slices.ContainsFunc(holds, func(h api.Hold) bool { return h.Reason != "" }) {
		t.Errorf("the holds are %+v", holds)
	}
	if free := harness.Decoded[api.Node](ana.Post(path+"/uncordon", "")); free.Unschedulable || free.Cordon != nil || len(pool.ReadNode(node).Annotations) > 0 {
		t.Errorf("after the uncordon: %+v", free)
	}
}

func TestAViewCostsTheAPIServerNothing(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	var mu sync.Mutex
	var asked []string
	vera := harness.Serve(t, labtest.Kubeconfig(t, labtest.Through(t, pool.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		// The server is ready before it has listed some of these.
		isListedLate := slices.Contains([]string{"events", "nodeclaims", "verticalpodautoscalers", "devicetaintrules"}, path.Base(r.URL.Path)) && !strings.Contains(r.URL.RawQuery, node)
		isBackground := r.URL.Query().Has("watch") || r.URL.Path == "/version" || strings.Contains(r.URL.Path, "metrics") || strings.HasSuffix(r.URL.Path, "accessreviews")
		if !isListedLate && !isBackground {
			mu.Lock()
			asked = append(asked, r.URL.Path)
			mu.Unlock()
		}
		server.ServeHTTP(w, r)
	}))).As(harness.Viewer)
	count := func() int { mu.Lock(); defer mu.Unlock(); return len(asked) }

	before := count()
	for _, page := range []string{"/", "/?view=map", "/nodes/" + node, "/nodes/" + node + "/drain", "/capacity", "/workloads?q=a", "/drains"} {
		vera.Get(page).Is(http.StatusOK).Says(".top .cluster", "test-cluster")
	}
	if count() != before {
		t.Errorf("the pages asked for %v", asked[before:])
	}
}

func TestTheNodesAreListedBeforeTheirPodsAreCounted(t *testing.T) {
	t.Parallel()
	l := labtest.Own(t, lab.Options{APIServerOnly: true})
	labtest.Must(t, l.AddNode(t.Context(), lab.Machine{Name: "a"}.Node()))
	released := make(chan struct{})
	slow := labtest.Through(t, l.Config, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		// The start lists one pod and opens a watch, to see that it may.
		if r.URL.Path == "/api/v1/pods" && r.URL.Query().Get("limit") != "1" && !r.URL.Query().Has("watch") {
			select {
			case <-released:
			case <-r.Context().Done():
			}
		}
		server.ServeHTTP(w, r)
	})
	address := harness.FreeAddress(t)
	process := harness.Launch(t, nil, "--kubeconfig", labtest.Kubeconfig(t, slow), "--listen", address, "--data-dir", t.TempDir(), "--tokens-file", harness.WriteFile(t, "tokens", harness.Tokens))
	harness.AwaitOutput(t, process, "(Nodeyard serves)")
	vera := (&harness.Server{T: t, URL: "http://" + address}).As(harness.Viewer)

	vera.AwaitText("/", "#node-a", "Not counted yet").Is(http.StatusOK)
	vera.Get("/api/v1/nodes").IsProblem(http.StatusServiceUnavailable, "syncing")
	vera.Get("/?status=ready").Is(http.StatusServiceUnavailable)
	close(released)
	vera.AwaitText("/", "#node-a [data-label=Pods]", "0/")
}
