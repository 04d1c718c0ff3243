package web_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func (s *server) embed(spec string) (link api.Embed, path string) {
	s.t.Helper()
	link = decoded[api.Embed](s.as(admin).post("/api/v1/embeds", "{"+spec+"}").is(http.StatusCreated))
	_, token, _ := strings.Cut(link.URL, "/embed/")
	return link, "/embed/" + token
}

func TestNoParameterWidensALink(t *testing.T) {
	pool, inside := newPool(t, labtest.Bare)
	outside := labtest.NewPool(t, pool.Lab).Node()
	s := serve(t, pool.Kubeconfig)
	for _, node := range []string{inside, outside} {
		s.as(admin).drain(node, "")
	}
	scope := `"labelSelector":"` + pool.Selector() + `"`
	wider := "?labelSelector=&q=pool&view=nodes&name=" + outside + "&node=" + outside + "&groupBy=pool&columns=label:pool"

	for view, shows := range map[string]string{"nodes": inside, "map": inside, "drains": inside, "totals": "Nodes1"} {
		_, path := s.embed(`"view":"` + view + `",` + scope)
		for _, visitor := range []client{s.as(""), s.as(admin)} {
			page := visitor.get(path+wider).is(http.StatusOK).says("#embedded", shows)
			if strings.Contains(page.text("main"), outside) || page.page().Find("nav, form, button, a[href^='/nodes']").Length() > 0 {
				t.Errorf("the %s view shows %q", view, page.text("main"))
			}
		}
	}
	_, path := s.embed(`"view":"node","node":"` + outside + `",` + scope)
	s.as("").get(path).says("#embedded", "no node named")
	s.as("").get(path[:len(path)-1]).is(http.StatusUnauthorized, "never existed")
	for spec, says := range map[string]string{`"view":"audit"`: "view must be", `"ttlSeconds":-1`: "ttlSeconds", `"theme":"pink"`: "theme", `"view":"node"`: "name"} {
		s.as(admin).post("/api/v1/embeds", "{"+spec+"}").isProblem(http.StatusBadRequest, "bad-embed", says)
	}
}

func TestALinkEndsWhenRevokedOrExpiredAndStaysOutOfLogs(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	s := serve(t, pool.Kubeconfig, "--frame-ancestors=https://portal.example")
	link, path := s.embed(`"view":"nodes"`)
	_, brief := s.embed(`"ttlSeconds":8`)
	revoked, expiring := s.as("").socket(path+"/live"), s.as("").socket(brief+"/live")

	framed, acting := s.as("").get(path).is(http.StatusOK).header, s.as(admin).get("/nodes/"+node).header
	if !strings.HasSuffix(framed.Get("Content-Security-Policy"), "frame-ancestors https://portal.example") || framed.Get("Referrer-Policy") != "no-referrer" || framed.Get("Set-Cookie") != "" {
		t.Errorf("a link's headers are %v", framed)
	}
	if policy := acting.Get("Content-Security-Policy"); !strings.HasSuffix(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("a page with actions has the policy %q", policy)
	}
	s.as("").with("Sec-Fetch-Site", "cross-site").post(path, "")
	s.as(admin).do(http.MethodDelete, "/api/v1/embeds/"+link.ID, "").is(http.StatusNoContent)
	closesAsUnwelcome(t, revoked)
	closesAsUnwelcome(t, expiring)
	s.as("").get(path).is(http.StatusUnauthorized, "revoked")
	s.as("").get(brief).is(http.StatusUnauthorized, "expired")
	if _, secret, _ := strings.Cut(path, "."); strings.Contains(s.Output()+s.as(admin).get("/api/v1/audit").body, secret) {
		t.Error("the token is in the log or the audit record")
	}
}

func TestAPortalFramesALinkWithThirdPartyCookiesBlocked(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	var snippet atomic.Pointer[string]
	portal := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, `<script>addEventListener("message", (m) => { window.grew ||= m.data.height > window.told + 100; window.told = m.data.height })</script><div style="width:320px">`+*snippet.Load()+"</div>")
	}))
	t.Cleanup(portal.Close)
	portalURL := strings.Replace(portal.URL, "127.0.0.1", "portal.test", 1)
	s := serve(t, pool.Kubeconfig, "--frame-ancestors="+portalURL)
	b := openBrowser(t, chromedp.Flag("test-third-party-cookie-phaseout", true))

	b.signIn(s.URL+"/embeds", admin)
	b.fill("#embed-form [name=labelSelector]", pool.Selector())
	b.until("document.querySelectorAll('#preview tbody tr').length === 1")
	b.sees("#preview", node)
	b.click("#create-link")
	b.sees(".snippet", "<iframe")
	snippet.Store(new(s.as(admin).get("/embeds").text(".snippet")))

	b.visit(portalURL)
	// The first height can be from before the frame has its width, so growth counts only after a later one.
	b.until("window.first = window.told")
	pool.Node()
	b.until("window.told !== window.first")
	evaluate[bool](b, "window.grew = false")
	pool.Node()
	b.until("window.grew")

	b.do(chromedp.EmulateViewport(320, 600))
	for _, view := range []string{`"nodes"`, `"map"`, `"totals"`, `"drains"`, `"node","node":"` + node + `"`} {
		link, _ := s.embed(`"theme":"dark","view":` + view)
		b.visit(link.URL)
		b.sees("#connection", "live")
		b.until("document.documentElement.scrollWidth <= 320 && getComputedStyle(document.body).colorScheme === 'dark'")
	}
}
