package e2e_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestNoParameterWidensALink(t *testing.T) {
	pool, inside := harness.NewPool(t, labtest.Bare)
	outside := labtest.NewPool(t, pool.Lab).Node()
	s := harness.Serve(t, pool.Kubeconfig)
	for _, node := range []string{inside, outside} {
		s.As(harness.Admin).Drain(node, "")
	}
	scope := `"labelSelector":"` + pool.Selector() + `"`
	wider := "?labelSelector=&q=pool&view=nodes&name=" + outside + "&node=" + outside + "&groupBy=pool&columns=label:pool"

	for view, shows := range map[string]string{"nodes": inside, "map": inside, "drains": inside, "totals": "Nodes1"} {
		_, path := s.Embed(`"view":"` + view + `",` + scope)
		for _, visitor := range []harness.Client{s.As(""), s.As(harness.Admin)} {
			page := visitor.Get(path+wider).Is(http.StatusOK).Says("#embedded", shows)
			if strings.Contains(page.Text("main"), outside) || page.Page().Find("nav, form, button, a[href^='/nodes']").Length() > 0 {
				t.Errorf("the %s view shows %q", view, page.Text("main"))
			}
		}
	}
	_, path := s.Embed(`"view":"node","node":"` + outside + `",` + scope)
	s.As("").Get(path).Says("#embedded", "no node named")
	s.As("").Get(path[:len(path)-1]).Is(http.StatusUnauthorized, "never existed")
	for spec, says := range map[string]string{`"view":"audit"`: "view must be", `"ttlSeconds":-1`: "ttlSeconds", `"theme":"pink"`: "theme", `"view":"node"`: "name"} {
		s.As(harness.Admin).Post("/api/v1/embeds", "{"+spec+"}").IsProblem(http.StatusBadRequest, "bad-embed", says)
	}
}

func TestALinkEndsWhenRevokedOrExpiredAndStaysOutOfLogs(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig, "--frame-ancestors=https://portal.example")
	link, path := s.Embed(`"view":"nodes"`)
	_, brief := s.Embed(`"ttlSeconds":8`)
	revoked, expiring := s.As("").Socket(path+"/live"), s.As("").Socket(brief+"/live")

	framed, acting := s.As("").Get(path).Is(http.StatusOK).Header, s.As(harness.Admin).Get("/nodes/"+node).Header
	if !strings.HasSuffix(framed.Get("Content-Security-Policy"), "frame-ancestors https://portal.example") || framed.Get("Referrer-Policy") != "no-referrer" || framed.Get("Set-Cookie") != "" {
		t.Errorf("a link's headers are %v", framed)
	}
	if policy := acting.Get("Content-Security-Policy"); !strings.HasSuffix(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("a page with actions has the policy %q", policy)
	}
	s.As("").With("Sec-Fetch-Site", "cross-site").Post(path, "")
	s.As(harness.Admin).Do(http.MethodDelete, "/api/v1/embeds/"+link.ID, "").Is(http.StatusNoContent)
	closesAsUnwelcome(t, revoked)
	closesAsUnwelcome(t, expiring)
	s.As("").Get(path).Is(http.StatusUnauthorized, "revoked")
	s.As("").Get(brief).Is(http.StatusUnauthorized, "expired")
	if _, secret, _ := strings.Cut(path, "."); strings.Contains(s.Output()+s.As(harness.Admin).Get("/api/v1/audit").Body, secret) {
		t.Error("the token is in the log or the audit record")
	}
}

func TestAPortalFramesALinkWithThirdPartyCookiesBlocked(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	var snippet atomic.Pointer[string]
	portal := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, `<script>addEventListener("message", (m) => { window.grew ||= m.data.height > window.told + 100; window.told = m.data.height })</script><div style="width:320px">`+*snippet.Load()+"</div>")
	}))
	t.Cleanup(portal.Close)
	portalURL := strings.Replace(portal.URL, "127.0.0.1", "portal.test", 1)
	s := harness.Serve(t, pool.Kubeconfig, "--frame-ancestors="+portalURL)
	b := harness.OpenBrowser(t, chromedp.Flag("test-third-party-cookie-phaseout", true))

	b.SignIn(s.URL+"/embeds", harness.Admin)
	b.Fill("#embed-form [name=labelSelector]", pool.Selector())
	b.Until("document.querySelectorAll('#preview tbody tr').length === 1")
	b.Sees("#preview", node)
	b.Click("#create-link")
	b.Sees(".snippet", "<iframe")
	snippet.Store(new(s.As(harness.Admin).Get("/embeds").Text(".snippet")))

	b.Visit(portalURL)
	// The first height can be from before the frame has its width, so growth counts only after a later one.
	b.Until("window.first = window.told")
	pool.Node()
	b.Until("window.told !== window.first")
	harness.Evaluate[bool](b, "window.grew = false")
	pool.Node()
	b.Until("window.grew")

	b.Do(chromedp.EmulateViewport(320, 600))
	for _, view := range []string{`"nodes"`, `"map"`, `"totals"`, `"drains"`, `"node","node":"` + node + `"`} {
		link, _ := s.Embed(`"theme":"dark","view":` + view)
		b.Visit(link.URL)
		b.Sees("#connection", "live")
		b.Until("document.documentElement.scrollWidth <= 320 && getComputedStyle(document.body).colorScheme === 'dark'")
	}
}
