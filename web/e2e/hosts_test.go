package e2e_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestHostsAreEditedAcrossReplicasAndPatchedOntoTheirNodes(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	at := func(address string) func(*corev1.Node) {
		return func(n *corev1.Node) {
			n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}
		}
	}
	node, longer := pool.Node(at("192.0.2.1")), pool.Node(at("192.0.2.10"))
	first, second := harness.Replicas(t, pool.Kubeconfig)
	ana, there := first.As(harness.Admin), second.As(harness.Admin)

	ana.AddHost("Web", `,"internalIP":"192.0.2.1","externalIP":"2001:DB8:0::1","roles":["compute"],"cpu":1000,"labels":{"rack":"r1","old":"x","kubernetes.io/arch":"mine"}`)
	for body, code := range map[string]string{
		`"name":"web"`: "host-exists", `"name":"b","internalIP":"2001:db8::1"`: "address-taken",
		`"name":"b","internalIP":"192.0.2"`: "bad-host", `"name":"b","roles":["chef"]`: "bad-host", `"name":"b","labels":{"a b":""}`: "bad-label",
	} {
		if got := harness.Decoded[api.Problem](there.Post("/api/v1/hosts", "{"+body+"}")); got.Code != code {
			t.Errorf("%s gives %+v", body, got)
		}
	}
	there.Do(http.MethodPatch, "/api/v1/hosts/web", `{"version":1,"roles":["storage"],"labels":{"old":null}}`).Is(http.StatusOK)
	ana.Do(http.MethodPatch, "/api/v1/hosts/web", `{"version":1,"roles":["gateway"]}`).IsProblem(http.StatusConflict, "host-changed")
	ana.Submit("/hosts/web/edit", url.Values{"version": {"1"}, "labels": {"typed=kept"}}).Is(http.StatusConflict, `value="typed=kept"`).Says("#theirs", "storage")

	if h := ana.Host("web"); *h.Node != node || *h.CPU != 8200 || h.Labels["kubernetes.io/arch"] != "amd64" || h.Status != hosts.NotInstalled || !*h.Healthy {
		t.Errorf("the host is %+v", h)
	}
	labtest.Eventually(t, "the Node has the edits", func() bool {
		got := labels.Set(pool.ReadNode(node).Labels)
		return got["rack"] == "r1" && got.Has("node-role.kubernetes.io/storage") && !got.Has("node-role.kubernetes.io/compute") && !got.Has("old") && got["kubernetes.io/arch"] == "amd64"
	})
	before := pool.ReadNode(longer).ResourceVersion
	ana.Submit("/hosts/adopt", url.Values{"node": {longer}}).Is(http.StatusSeeOther)
	ana.Get("/api/v1/hosts?q=192.0.2.1").Is(http.StatusOK, `"total":1`, `"name":"web"`)
	ana.Get("/api/v1/hosts?labelSelector=rack!%3Dr1").Is(http.StatusOK, `"total":1`, longer)
	ana.Get("/nodes/"+node).Is(http.StatusOK, `href="/hosts/web"`)
	ana.Get("/hosts/web").Is(http.StatusOK, `href="/nodes/`+node+`"`)
	if pool.ReadNode(longer).ResourceVersion != before {
		t.Error("adopting changed the Node")
	}
	first.As(harness.Operator).Do(http.MethodDelete, "/api/v1/hosts/web", "").Is(http.StatusForbidden)
	ana.Do(http.MethodDelete, "/api/v1/hosts/web", "").Is(http.StatusNoContent)
	labtest.Eventually(t, "the other replica knows", func() bool { return there.Get("/api/v1/hosts/web").Status == http.StatusNotFound })
}

func TestAnImportIsAllOrNothingAlsoAcrossACrash(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t)
	s := harness.Serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint)
	ana := s.As(harness.Admin)
	count := func(query string) int {
		return harness.Decoded[api.List[api.Host]](ana.Get("/api/v1/hosts?limit=1&" + query)).Total
	}

	ana.Post("/api/v1/hosts/import?dryRun=true", harness.ManyHosts(300, "a")).Is(http.StatusOK, `"total":300`, `"effect":"created"`)
	ana.Post("/api/v1/hosts/import", harness.ManyHosts(300, "a")+"h1,,\nx,2001:db8::2,\n").IsProblem(http.StatusBadRequest, "bad-import", "line 302: The name h1 is on line 3", "line 303: The address")
	ana.Post("/api/v1/hosts/import", harness.ManyHosts(20_001, "a")).IsProblem(http.StatusRequestEntityTooLarge, "too-many-hosts")
	if count("") != 0 {
		t.Fatal("a preview or a refused import added hosts")
	}
	ana.Post("/api/v1/hosts/import", harness.ManyHosts(300, "a")).Is(http.StatusOK)

	batches := etcd.Client().Watch(t.Context(), "/nodeyard/", clientv3.WithPrefix())
	go func() {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/api/v1/hosts/import", strings.NewReader(harness.ManyHosts(6000, "b")))
		request.Header = ana.Header
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
		}
	}()
	for batch := range batches {
		if len(batch.Events) >= 100 {
			break
		}
	}
	s.Kill()
	s.Start()
	if all, old := count(""), count("labelSelector=rack%3Da"); (all != 300 || old != 300) && (all != 6000 || old != 0) {
		t.Fatalf("after the crash there are %d hosts, %d of them as before", all, old)
	}

	ana.Post("/api/v1/hosts/import", harness.ManyHosts(400, "c")).Is(http.StatusOK)
	ana.AddHost("rich", `,"externalIP":"192.0.2.9","roles":["gateway","manage"],"labels":{"a":"","b":"c"},"cpu":1500,"memory":33000000001`)
	exported := ana.Get("/api/v1/hosts.json").Body
	for _, file := range []string{exported, ana.Get("/api/v1/hosts.csv").Body} {
		if again := ana.Post("/api/v1/hosts/import", file).Is(http.StatusOK).Body; strings.Count(again, `"effect":"unchanged"`) != count("") {
			t.Errorf("importing an export changes something: %.300s", again)
		}
	}
	if count("labelSelector=rack%3Dc") != 400 || ana.Get("/api/v1/hosts.json").Body != exported {
		t.Error("the inventory is not as imported")
	}
}

func TestAHostIsImportedAndEditedInTheBrowser(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	s, b := harness.Serve(t, pool.Kubeconfig), harness.OpenBrowser(t)

	b.SignIn(s.URL+"/hosts", harness.Admin)
	b.Click("#import")
	b.Until("document.querySelector('[name=file]')")
	b.Do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{harness.WriteFile(t, "hosts.ini", "\r\n[storage]\r\nnas[1:2]\r\n")}))
	b.Click("#preview")
	b.Sees("#imported", "2 new")
	b.Click("#confirm-import")
	b.Click("#host-nas2 a")
	b.Click("#edit-host")
	b.Fill("[name=internalIP]", "192.0.2.2\r")
	b.Sees("#details", "192.0.2.2")
	b.Click("[popovertarget=issue-token]")
	b.Click("#issue-token .danger")
	b.Sees("#token", "nas2:")
}
