package web_test

import (
	"fmt"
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
)

func (c client) host(name string) api.Host {
	c.t.Helper()
	return decoded[api.Host](c.get("/api/v1/hosts/" + name).is(http.StatusOK))
}

func (c client) addHost(name, fields string) {
	c.t.Helper()
	c.post("/api/v1/hosts", `{"name":"`+name+`"`+fields+`}`).is(http.StatusCreated)
}

func (c client) awaitHost(name string, holds func(api.Host) bool) (h api.Host) {
	c.t.Helper()
	if !labtest.Soon(func() bool { h = c.host(name); return holds(h) }) {
		c.t.Fatalf("gave up waiting for the host, which is %s", c.get("/api/v1/hosts/"+name).body)
	}
	return h
}

func (c client) awaitStatus(name string, status hosts.Status) api.Host {
	c.t.Helper()
	return c.awaitHost(name, func(h api.Host) bool { return h.Status == status })
}

func TestHostsAreEditedAcrossReplicasAndPatchedOntoTheirNodes(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Bare(t))
	at := func(address string) func(*corev1.Node) {
		return func(n *corev1.Node) {
			n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}
		}
	}
	node, longer := pool.Node(at("192.0.2.1")), pool.Node(at("192.0.2.10"))
	first, second := replicas(t, pool.Kubeconfig)
	ana, there := first.as(admin), second.as(admin)

	ana.addHost("Web", `,"internalIP":"192.0.2.1","externalIP":"2001:DB8:0::1","roles":["compute"],"cpu":1000,"labels":{"rack":"r1","old":"x","kubernetes.io/arch":"mine"}`)
	for body, code := range map[string]string{
		`"name":"web"`: "host-exists", `"name":"b","internalIP":"2001:db8::1"`: "address-taken",
		`"name":"b","internalIP":"192.0.2"`: "bad-host", `"name":"b","roles":["chef"]`: "bad-host", `"name":"b","labels":{"a b":""}`: "bad-label",
	} {
		if got := decoded[api.Problem](there.post("/api/v1/hosts", "{"+body+"}")); got.Code != code {
			t.Errorf("%s gives %+v", body, got)
		}
	}
	there.do(http.MethodPatch, "/api/v1/hosts/web", `{"version":1,"roles":["storage"],"labels":{"old":null}}`).is(http.StatusOK)
	ana.do(http.MethodPatch, "/api/v1/hosts/web", `{"version":1,"roles":["gateway"]}`).isProblem(http.StatusConflict, "host-changed")
	ana.submit("/hosts/web/edit", url.Values{"version": {"1"}, "labels": {"typed=kept"}}).is(http.StatusConflict, `value="typed=kept"`).says("#theirs", "storage")

	if h := ana.host("web"); *h.Node != node || *h.CPU != 8200 || h.Labels["kubernetes.io/arch"] != "amd64" || h.Status != hosts.NotInstalled || !*h.Healthy {
		t.Errorf("the host is %+v", h)
	}
	labtest.Eventually(t, "the Node has the edits", func() bool {
		got := labels.Set(pool.ReadNode(node).Labels)
		return got["rack"] == "r1" && got.Has("node-role.kubernetes.io/storage") && !got.Has("node-role.kubernetes.io/compute") && !got.Has("old") && got["kubernetes.io/arch"] == "amd64"
	})
	before := pool.ReadNode(longer).ResourceVersion
	ana.submit("/hosts/adopt", url.Values{"node": {longer}}).is(http.StatusSeeOther)
	ana.get("/api/v1/hosts?q=192.0.2.1").is(http.StatusOK, `"total":1`, `"name":"web"`)
	ana.get("/api/v1/hosts?labelSelector=rack!%3Dr1").is(http.StatusOK, `"total":1`, longer)
	ana.get("/nodes/"+node).is(http.StatusOK, `href="/hosts/web"`)
	ana.get("/hosts/web").is(http.StatusOK, `href="/nodes/`+node+`"`)
	if pool.ReadNode(longer).ResourceVersion != before {
		t.Error("adopting changed the Node")
	}
	first.as(operator).do(http.MethodDelete, "/api/v1/hosts/web", "").is(http.StatusForbidden)
	ana.do(http.MethodDelete, "/api/v1/hosts/web", "").is(http.StatusNoContent)
	labtest.Eventually(t, "the other replica knows", func() bool { return there.get("/api/v1/hosts/web").status == http.StatusNotFound })
}

func manyHosts(count int, rack string) string {
	var sheet strings.Builder
	sheet.WriteString("name,ip,labels\n")
	for i := range count {
		fmt.Fprintf(&sheet, "h%d,2001:db8::%x,rack=%s\n", i, i+1, rack)
	}
	return sheet.String()
}

func TestAnImportIsAllOrNothingAlsoAcrossACrash(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	etcd := labtest.StartEtcd(t)
	s := serve(t, pool.Kubeconfig, "--etcd-endpoints="+etcd.Endpoint)
	ana := s.as(admin)
	count := func(query string) int {
		return decoded[api.List[api.Host]](ana.get("/api/v1/hosts?limit=1&" + query)).Total
	}

	ana.post("/api/v1/hosts/import?dryRun=true", manyHosts(300, "a")).is(http.StatusOK, `"total":300`, `"effect":"created"`)
	ana.post("/api/v1/hosts/import", manyHosts(300, "a")+"h1,,\nx,2001:db8::2,\n").isProblem(http.StatusBadRequest, "bad-import", "line 302: The name h1 is on line 3", "line 303: The address")
	ana.post("/api/v1/hosts/import", manyHosts(20_001, "a")).isProblem(http.StatusRequestEntityTooLarge, "too-many-hosts")
	if count("") != 0 {
		t.Fatal("a preview or a refused import added hosts")
	}
	ana.post("/api/v1/hosts/import", manyHosts(300, "a")).is(http.StatusOK)

	batches := etcd.Client().Watch(t.Context(), "/nodeyard/", clientv3.WithPrefix())
	go func() {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/api/v1/hosts/import", strings.NewReader(manyHosts(6000, "b")))
		request.Header = ana.header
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
	s.start()
	if all, old := count(""), count("labelSelector=rack%3Da"); (all != 300 || old != 300) && (all != 6000 || old != 0) {
		t.Fatalf("after the crash there are %d hosts, %d of them as before", all, old)
	}

	ana.post("/api/v1/hosts/import", manyHosts(400, "c")).is(http.StatusOK)
	ana.addHost("rich", `,"externalIP":"192.0.2.9","roles":["gateway","manage"],"labels":{"a":"","b":"c"},"cpu":1500,"memory":33000000001`)
	exported := ana.get("/api/v1/hosts.json").body
	for _, file := range []string{exported, ana.get("/api/v1/hosts.csv").body} {
		if again := ana.post("/api/v1/hosts/import", file).is(http.StatusOK).body; strings.Count(again, `"effect":"unchanged"`) != count("") {
			t.Errorf("importing an export changes something: %.300s", again)
		}
	}
	if count("labelSelector=rack%3Dc") != 400 || ana.get("/api/v1/hosts.json").body != exported {
		t.Error("the inventory is not as imported")
	}
}

func TestAHostIsImportedAndEditedInTheBrowser(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	s, b := serve(t, pool.Kubeconfig), openBrowser(t)

	b.signIn(s.URL+"/hosts", admin)
	b.click("#import")
	b.until("document.querySelector('[name=file]')")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{writeFile(t, "hosts.ini", "\r\n[storage]\r\nnas[1:2]\r\n")}))
	b.click("#preview")
	b.sees("#imported", "2 new")
	b.click("#confirm-import")
	b.click("#host-nas2 a")
	b.click("#edit-host")
	b.fill("[name=internalIP]", "192.0.2.2\r")
	b.sees("#details", "192.0.2.2")
	b.click("[popovertarget=issue-token]")
	b.click("#issue-token .danger")
	b.sees("#token", "nas2:")
}
