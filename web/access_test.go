package web_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web"
)

func TestNoChangingRouteServesAnAnonymousCallerAViewerOrALink(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	pool.Run(labtest.Managed(pool.App("web"), node))
	closed, open := serve(t, pool.Kubeconfig), serve(t, pool.Kubeconfig, "--anonymous=viewer")
	link := decoded[api.Embed](closed.as(admin).post("/api/v1/embeds", `{"view":"nodes"}`).is(http.StatusCreated))
	linkToken := path.Base(link.URL)
	fill := strings.NewReplacer(":name", node, ":id", link.ID, ":token", linkToken, ":node", node)
	changesNothing := []string{"/login", "/logout", "/api/v1/plans"}
	before := pool.ReadNode(node).ResourceVersion

	for _, route := range web.RouteTable() {
		address := fill.Replace(route.Path)
		if route.Method == http.MethodGet {
			if route.Auth != auth.None && !strings.HasPrefix(route.Path, "/embed/") {
				closed.as("").get(address).is(http.StatusUnauthorized)
			}
			continue
		}
		if slices.Contains(changesNothing, route.Path) {
			continue
		}
		closed.as("").do(route.Method, address, "").is(http.StatusUnauthorized)
		open.as("").do(route.Method, address, "").is(http.StatusUnauthorized)
		closed.as("").do(route.Method, address+"?token="+linkToken, "").is(http.StatusUnauthorized)
		if status := closed.as(viewer).do(route.Method, address, "").status; status != http.StatusForbidden && route.Auth != auth.Agent {
			t.Errorf("%s %s answers a viewer with %d", route.Method, route.Path, status)
		}
		closed.as(admin).with("Sec-Fetch-Site", "cross-site").do(route.Method, address, "").is(http.StatusForbidden, "another site")
		closed.as(admin).with("Origin", "https://elsewhere.example").do(route.Method, address, "").is(http.StatusForbidden, "another site")
	}
	closed.as(linkToken).get("/api/v1/nodes").is(http.StatusUnauthorized)
	open.as("").get("/nodes/"+node).is(http.StatusOK).says(".who", "Sign in")
	if _, status := closed.signedIn(admin).with("Origin", "https://elsewhere.example").dial("/api/v1/live"); status != http.StatusForbidden {
		t.Errorf("a socket from another site gets %d", status)
	}
	if pool.ReadNode(node).ResourceVersion != before || len(pool.Pods("web")) != 1 {
		t.Error("the node or its pod was changed")
	}
}

func TestViewersGetNoDeadButtonsAndNoSecrets(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	app := pool.App("web").With(func(spec *corev1.PodSpec) {
		spec.Containers[0].Env, spec.Containers[0].Args = []corev1.EnvVar{{Name: "PASSWORD", Value: "hunter2"}}, []string{"hunter2"}
	})
	pool.Run(labtest.Managed(app, node), labtest.Managed(pool.App("slow").Annotated(lab.StopAfter, "1h"), node))
	s := serve(t, pool.Kubeconfig)
	d := s.as(operator).drain(node, `"podSelector":"app=slow","gracePeriodSeconds":3600`)
	vera := s.as(viewer)

	for _, address := range []string{"/", "/nodes/" + node, "/nodes/" + node + "/drain", "/drains/" + d.ID, "/capacity", "/workloads?q=web", "/api/v1/nodes/" + node, "/api/v1/workloads?q=web"} {
		page := vera.get(address).is(http.StatusOK)
		if actions := page.page().Find(`main [method=post]:not([action$="dryRun=true"]), main [formaction], a[href="/audit"], a[href="/embeds"]`); actions.Length() > 0 || strings.Contains(page.body, "hunter2") {
			t.Errorf("%s shows a secret, or offers %q", address, actions.Text())
		}
	}
	labtest.Eventually(t, "a viewer sees that the evicted pod is still there", func() bool {
		return strings.Contains(vera.get("/workloads?q=slow&namespace="+pool.Name).text("#workloads"), "which has not left "+node)
	})
	for _, address := range []string{"/audit", "/embeds", "/api/v1/audit", "/api/v1/embeds"} {
		vera.get(address).is(http.StatusForbidden)
	}
}

func TestAnOperatorDrainsButBypassesNothing(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	omar := serve(t, pool.Kubeconfig).as(operator)

	omar.post("/api/v1/drains", `{"node":"`+node+`","options":{"disableEviction":true}}`).isProblem(http.StatusForbidden, "forbidden", "role admin")
	omar.post("/api/v1/nodes/"+node+"/out-of-service", `{"confirm":"`+node+`"}`).isProblem(http.StatusForbidden, "forbidden")
	omar.post("/api/v1/embeds", "").isProblem(http.StatusForbidden, "forbidden")
	omar.awaitEnd(omar.drain(node, "").ID, drain.Succeeded)
	omar.post("/api/v1/nodes/"+node+"/uncordon", "").is(http.StatusOK)
}

func TestEveryChangeAndRefusalIsAudited(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	s := serve(t, pool.Kubeconfig)
	ana, cordon := s.as(admin), "/api/v1/nodes/"+node+"/cordon"
	search := func(words string) []api.AuditEntry {
		return decoded[api.List[api.AuditEntry]](ana.get("/api/v1/audit?q=" + url.QueryEscape(words))).Items
	}

	ana.post(cordon, `{"reason":"disk swap"}`).is(http.StatusOK)
	ana.awaitEnd(ana.drain(node, "").ID, drain.Succeeded)
	for i := range 30 {
		s.as(viewer).post(cordon, "").is(http.StatusForbidden)
		s.as(viewer).post(fmt.Sprint("/api/v1/nodes/n", i, "/cordon"), "").is(http.StatusForbidden)
		s.as("").post(cordon, "").is(http.StatusUnauthorized)
	}

	if found := search("DISK ana"); len(found) != 1 || found[0].Action != "cordon" || found[0].Target != node || found[0].Outcome != audit.Succeeded {
		t.Errorf("the search finds %+v", found)
	}
	labtest.Eventually(t, "every refusal is counted", func() bool {
		count := 0
		for _, entry := range search("refused") {
			count += entry.Count
		}
		return count == 60
	})
	if stored := search("vera"); len(stored) > 22 || len(search("not signed in")) > 0 || !strings.Contains(s.Output(), `"actor":"(not signed in)"`) {
		t.Errorf("%d refusals are stored, or those of strangers are stored or not logged", len(stored))
	}
	ana.get("/audit?q=drain-ended").says("#audit", "nodeyard", node, "succeeded")
	labtest.Eventually(t, "the node has the Event", func() bool {
		return strings.Contains(pool.Kubectl("describe", "node", node), `cordon by ana succeeded. Reason: "disk swap"`)
	})
}

func TestSocketsAreLimited(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	s := serve(t, pool.Kubeconfig, "--max-sockets=3", "--max-sockets-per-user=2")
	refused := func(token string) bool {
		_, status := s.as(token).dial("/api/v1/live")
		return status == http.StatusTooManyRequests
	}

	first := s.as(viewer).socket("/api/v1/live")
	if refused(viewer) || !refused(viewer) || refused(admin) || !refused(operator) {
		t.Fatal("the limits are not 2 a user and 3 in all")
	}
	labtest.Must(t, first.Close())
	labtest.Eventually(t, "a closed socket frees its place", func() bool { return !refused(operator) })
}

func TestASlowClientIsCutOff(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(serve(t, pool.Kubeconfig).URL, "http://"))
	labtest.Must(t, err)
	defer func() { _ = conn.Close() }()
	labtest.Must(t, conn.SetDeadline(time.Now().Add(labtest.Patience)))

	_, err = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a")
	labtest.Must(t, err)
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("the server kept the connection: %v", err)
	}
}

func TestASharedRefreshKeepsRolesAndLinksApart(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	s := serve(t, pool.Kubeconfig)
	_, own := s.embed(`"labelSelector":"` + pool.Selector() + `"`)
	_, foreign := s.embed(`"labelSelector":"no=such"`)
	live, added := s.as(viewer).socket("/api/v1/live"), ""
	refresh := func(token, path, edition string) answer {
		return s.as(token).with("Nodeyard-Edition", edition).get(path)
	}

	var changed api.Changed
	for added == "" || !strings.Contains(refresh(admin, "/?q="+pool.Selector(), changed.Edition).body, added) {
		labtest.Must(t, live.ReadJSON(&changed))
		if added == "" {
			added = pool.Node()
			labtest.Must(t, live.ReadJSON(&changed))
		}
	}
	if page := refresh(viewer, "/?q="+pool.Selector(), changed.Edition).says("#nodes", node); changed.Edition == "" || strings.Contains(page.text("body"), "Cordon…") || strings.Contains(page.text(".who"), "ana") {
		t.Errorf("in edition %q a viewer gets %s", changed.Edition, page.text("body"))
	}
	refresh("", own, changed.Edition).says("#embedded", node)
	refresh("", foreign, changed.Edition).says("#embedded", "No node matches")
	refresh("", "/?q="+pool.Selector(), changed.Edition).is(http.StatusUnauthorized)
	s.as(operator).get("/debug/pprof/heap").is(http.StatusForbidden)
}
