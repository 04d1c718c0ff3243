package e2e_test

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
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestNoChangingRouteServesAnAnonymousCallerAViewerOrALink(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	pool.Run(labtest.Managed(pool.App("web"), node))
	closed, open := harness.Serve(t, pool.Kubeconfig), harness.Serve(t, pool.Kubeconfig, "--anonymous=viewer")
	link := harness.Decoded[api.Embed](closed.As(harness.Admin).Post("/api/v1/embeds", `{"view":"nodes"}`).Is(http.StatusCreated))
	linkToken := path.Base(link.URL)
	fill := strings.NewReplacer(":name", node, ":id", link.ID, ":token", linkToken, ":node", node)
	changesNothing := []string{"/login", "/logout", "/api/v1/plans"}
	before := pool.ReadNode(node).ResourceVersion

	for _, route := range web.RouteTable() {
		address := fill.Replace(route.Path)
		if route.Method == http.MethodGet {
			if route.Auth != auth.None && !strings.HasPrefix(route.Path, "/embed/") {
				closed.As("").Get(address).Is(http.StatusUnauthorized)
			}
			continue
		}
		if slices.Contains(changesNothing, route.Path) {
			continue
		}
		closed.As("").Do(route.Method, address, "").Is(http.StatusUnauthorized)
		open.As("").Do(route.Method, address, "").Is(http.StatusUnauthorized)
		closed.As("").Do(route.Method, address+"?token="+linkToken, "").Is(http.StatusUnauthorized)
		if status := closed.As(harness.Viewer).Do(route.Method, address, "").Status; status != http.StatusForbidden && route.Auth != auth.Agent {
			t.Errorf("%s %s answers a viewer with %d", route.Method, route.Path, status)
		}
		closed.As(harness.Admin).With("Sec-Fetch-Site", "cross-site").Do(route.Method, address, "").Is(http.StatusForbidden, "another site")
		closed.As(harness.Admin).With("Origin", "https://elsewhere.example").Do(route.Method, address, "").Is(http.StatusForbidden, "another site")
	}
	closed.As(linkToken).Get("/api/v1/nodes").Is(http.StatusUnauthorized)
	open.As("").Get("/nodes/"+node).Is(http.StatusOK).Says(".who", "Sign in")
	if _, status := closed.SignedIn(harness.Admin).With("Origin", "https://elsewhere.example").Dial("/api/v1/live"); status != http.StatusForbidden {
		t.Errorf("a socket from another site gets %d", status)
	}
	if pool.ReadNode(node).ResourceVersion != before || len(pool.Pods("web")) != 1 {
		t.Error("the node or its pod was changed")
	}
}

func TestViewersGetNoDeadButtonsAndNoSecrets(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	app := pool.App("web").With(func(spec *corev1.PodSpec) {
		spec.Containers[0].Env, spec.Containers[0].Args = []corev1.EnvVar{{Name: "PASSWORD", Value: "hunter2"}}, []string{"hunter2"}
	})
	pool.Run(labtest.Managed(app, node), labtest.Managed(pool.App("slow").Annotated(lab.StopAfter, "1h"), node))
	s := harness.Serve(t, pool.Kubeconfig)
	d := s.As(harness.Operator).Drain(node, `"podSelector":"app=slow","gracePeriodSeconds":3600`)
	vera := s.As(harness.Viewer)

	for _, address := range []string{"/", "/nodes/" + node, "/nodes/" + node + "/drain", "/drains/" + d.ID, "/capacity", "/workloads?q=web", "/api/v1/nodes/" + node, "/api/v1/workloads?q=web"} {
		page := vera.Get(address).Is(http.StatusOK)
		if actions := page.Page().Find(`main [method=post]:not([action$="dryRun=true"]), main [formaction], a[href="/audit"], a[href="/embeds"]`); actions.Length() > 0 || strings.Contains(page.Body, "hunter2") {
			t.Errorf("%s shows a secret, or offers %q", address, actions.Text())
		}
	}
	labtest.Eventually(t, "a viewer sees that the evicted pod is still there", func() bool {
		return strings.Contains(vera.Get("/workloads?q=slow&namespace="+pool.Name).Text("#workloads"), "which has not left "+node)
	})
	for _, address := range []string{"/audit", "/embeds", "/api/v1/audit", "/api/v1/embeds"} {
		vera.Get(address).Is(http.StatusForbidden)
	}
}

func TestAnOperatorDrainsButBypassesNothing(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	omar := harness.Serve(t, pool.Kubeconfig).As(harness.Operator)

	omar.Post("/api/v1/drains", `{"node":"`+node+`","options":{"disableEviction":true}}`).IsProblem(http.StatusForbidden, "forbidden", "role admin")
	omar.Post("/api/v1/nodes/"+node+"/out-of-service", `{"confirm":"`+node+`"}`).IsProblem(http.StatusForbidden, "forbidden")
	omar.Post("/api/v1/embeds", "").IsProblem(http.StatusForbidden, "forbidden")
	omar.AwaitEnd(omar.Drain(node, "").ID, drain.Succeeded)
	omar.Post("/api/v1/nodes/"+node+"/uncordon", "").Is(http.StatusOK)
}

func TestEveryChangeAndRefusalIsAudited(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig)
	ana, cordon := s.As(harness.Admin), "/api/v1/nodes/"+node+"/cordon"
	search := func(words string) []api.AuditEntry {
		return harness.Decoded[api.List[api.AuditEntry]](ana.Get("/api/v1/audit?q=" + url.QueryEscape(words))).Items
	}

	ana.Post(cordon, `{"reason":"disk swap"}`).Is(http.StatusOK)
	ana.AwaitEnd(ana.Drain(node, "").ID, drain.Succeeded)
	for i := range 30 {
		s.As(harness.Viewer).Post(cordon, "").Is(http.StatusForbidden)
		s.As(harness.Viewer).Post(fmt.Sprint("/api/v1/nodes/n", i, "/cordon"), "").Is(http.StatusForbidden)
		s.As("").Post(cordon, "").Is(http.StatusUnauthorized)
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
	ana.Get("/audit?q=drain-ended").Says("#audit", "nodeyard", node, "succeeded")
	labtest.Eventually(t, "the node has the Event", func() bool {
		return strings.Contains(pool.Kubectl("describe", "node", node), `cordon by ana succeeded. Reason: "disk swap"`)
	})
}

func TestSocketsAreLimited(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig, "--max-sockets=3", "--max-sockets-per-user=2")
	refused := func(token string) bool {
		_, status := s.As(token).Dial("/api/v1/live")
		return status == http.StatusTooManyRequests
	}

	first := s.As(harness.Viewer).Socket("/api/v1/live")
	if refused(harness.Viewer) || !refused(harness.Viewer) || refused(harness.Admin) || !refused(harness.Operator) {
		t.Fatal("the limits are not 2 a user and 3 in all")
	}
	labtest.Must(t, first.Close())
	labtest.Eventually(t, "a closed socket frees its place", func() bool { return !refused(harness.Operator) })
}

func TestASlowClientIsCutOff(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(harness.Serve(t, pool.Kubeconfig).URL, "http://"))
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
	pool, node := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig)
	_, own := s.Embed(`"labelSelector":"` + pool.Selector() + `"`)
	_, foreign := s.Embed(`"labelSelector":"no=such"`)
	live, added := s.As(harness.Viewer).Socket("/api/v1/live"), ""
	refresh := func(token, path, edition string) harness.Answer {
		return s.As(token).With("Nodeyard-Edition", edition).Get(path)
	}

	var changed api.Changed
	for added == "" || !strings.Contains(refresh(harness.Admin, "/?q="+pool.Selector(), changed.Edition).Body, added) {
		labtest.Must(t, live.ReadJSON(&changed))
		if added == "" {
			added = pool.Node()
			labtest.Must(t, live.ReadJSON(&changed))
		}
	}
	if page := refresh(harness.Viewer, "/?q="+pool.Selector(), changed.Edition).Says("#nodes", node); changed.Edition == "" || strings.Contains(page.Text("body"), "Cordon…") || strings.Contains(page.Text(".who"), "ana") {
		t.Errorf("in edition %q a viewer gets %s", changed.Edition, page.Text("body"))
	}
	refresh("", own, changed.Edition).Says("#embedded", node)
	refresh("", foreign, changed.Edition).Says("#embedded", "No node matches")
	refresh("", "/?q="+pool.Selector(), changed.Edition).Is(http.StatusUnauthorized)
	s.As(harness.Operator).Get("/debug/pprof/heap").Is(http.StatusForbidden)
}
