package e2e_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

const embedSecret = "a-secret-of-thirty-two-characters"

// signedByTheManual runs the portal's side as the manual has it, and returns the link.
func signedByTheManual(t *testing.T, s *harness.Server, namespace, id string) string {
	manual, err := os.ReadFile(harness.InProject("docs/embedding.md"))
	labtest.Must(t, err)
	_, code, _ := strings.Cut(string(manual), "```js\n")
	code, _, _ = strings.Cut(code, "```")
	if lines := strings.Count(code, "\n"); lines > 10 {
		t.Errorf("the example has %d lines", lines)
	}
	entity := fmt.Sprintf(`{metadata: {annotations: {"backstage.io/kubernetes-namespace": %q, "backstage.io/kubernetes-id": %q}}}`, namespace, id)
	command := exec.CommandContext(t.Context(), harness.FindProgram(t, "node"), harness.WriteFile(t, "portal.mjs", code+"process.stdout.write(nodeyardLink("+entity+"))"))
	command.Env = append(os.Environ(), "NODEYARD_EMBED_SECRET="+embedSecret, "NODEYARD_URL="+s.URL)
	link, err := command.Output()
	labtest.Must(t, err)
	return strings.TrimPrefix(string(link), s.URL)
}

func TestAPortalShowsOneServiceByAStoredLinkOrOneOfItsOwn(t *testing.T) {
	pool, others, node := twoTenants(t)
	const idLabel = "backstage.io/kubernetes-id"
	for _, tenant := range []*labtest.Pool{pool, others} {
		checkout := lab.NewApp(tenant.Name, "checkout", "1m", "")
		checkout.Template.Labels[idLabel] = "checkout"
		tenant.Run(labtest.Managed(checkout, node))
	}
	secretFile := harness.WriteFile(t, "secret", embedSecret+"\n")
	s := harness.Serve(t, pool.Kubeconfig, "--embed-secret-file="+secretFile)
	_, stored := s.Embed(`"view":"workloads","namespace":"` + pool.Name + `","podSelector":"` + idLabel + `=checkout"`)
	signed := signedByTheManual(t, s, pool.Name, "checkout")

	for _, link := range []string{stored, signed} {
		page := s.As("").Get(link+"?podSelector=app&namespace="+others.Name).Is(http.StatusOK).Says("#embedded", pool.Name+" ReplicaSet/checkout", "1 of 1 Ready", "In a drain", node)
		if page.Page().Find("#embedded section").Length() != 1 || page.Page().Find("a, form").Length() > 0 {
			t.Errorf("%s shows %s", link, page.Text("main"))
		}
	}
	s.As(strings.TrimPrefix(signed, "/embed/")).Get("/api/v1/nodes").Is(http.StatusUnauthorized)
	live := s.As("").Socket(signed + "/live")
	labtest.Must(t, os.WriteFile(secretFile, []byte(strings.ToUpper(embedSecret)), 0o600))
	closesAsUnwelcome(t, live)
	s.As("").Get(signed).Is(http.StatusUnauthorized, "not signed")
	s.As("").Get(stored).Is(http.StatusOK)
}

func TestALinkNamesNoTenantAndNoPersonUnlessItsMakerAsks(t *testing.T) {
	pool, others, node := twoTenants(t)
	s := harness.Serve(t, pool.Kubeconfig)
	pool.Run(labtest.Managed(pool.Sized("staying", "100m", "100Mi"), node))
	s.As(harness.Operator).Post("/api/v1/nodes/"+node+"/cordon", `{"reason":"secret plan"}`).Is(http.StatusOK)
	s.As(harness.Operator).Post("/api/v1/drains", `{"node":"`+node+`","reason":"secret plan","options":{"podSelector":"app=own","allowUnreplaced":true}}`).Is(http.StatusAccepted)
	// The timeline says who has started the drain that evicted a pod.
	s.As(harness.Admin).AwaitText("/timeline?node="+node+"&kind=evicted", "main", "omar")
	named := map[embeds.View]string{}
	for _, view := range embeds.Views {
		narrowing := map[embeds.View]string{embeds.Node: `"node":"` + node + `"`, embeds.Workloads: `"namespace":"` + pool.Name + `"`}
		spec := `"view":"` + string(view) + `",` + cmp.Or(narrowing[view], selecting(pool))
		_, hiding := s.Embed(spec)
		page := s.As("").Get(hiding).Is(http.StatusOK)
		for _, secret := range []string{others.Name, "theirs", "omar", "secret plan"} {
			if regexp.MustCompile(`\b` + secret + `\b`).MatchString(page.Body) {
				t.Errorf("the %s view has %q: %s", view, secret, page.Text("main"))
			}
		}
		_, named[view] = s.Embed(spec + `,"hideTenants":false`)
	}
	s.As("").Get(named[embeds.Node]).Says("#allocation", others.Name)
	s.As("").Get(named[embeds.Drains]).Says("#embedded", "omar", "secret plan")
	s.As(harness.Admin).Get("/embeds").Says("#links", "Names tenants and people")
}

// reportFrames has a portal's page send its frames' heights, and whether each has told of a height that it was then given.
const reportFrames = `<script>
const told = new Map();
addEventListener("message", ({ source, data }) => told.set(source, data.height));
setInterval(() => {
  const frames = [...document.querySelectorAll("iframe")];
  if (frames.every((frame) => frame.clientHeight === told.get(frame.contentWindow))) fetch("/heights?" + frames.map((frame) => frame.clientHeight).join("+"));
}, 100);
</script>`

func TestPastedFramesFitTheirHeightsInChromiumAndFirefox(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T, string){
		"Chromium": func(t *testing.T, address string) { harness.OpenBrowser(t).Visit(address) },
		"Firefox":  openInFirefox,
	} {
		t.Run(name, func(t *testing.T) {
			pool := labtest.NewPool(t, labtest.Bare(t))
			node := pool.Node()
			var snippets atomic.Pointer[string]
			var totals, workloads atomic.Int64
			portal := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				var first, second int64
				if _, err := fmt.Sscanf(r.URL.RawQuery, "%d+%d", &first, &second); err == nil {
					totals.Store(first)
					workloads.Store(second)
				}
				w.Header().Set("Content-Type", "text/html")
				_, _ = io.WriteString(w, "<!doctype html>"+reportFrames+*snippets.Load())
			}))
			t.Cleanup(portal.Close)
			// To a browser this is another site than 127.0.0.1.
			portalURL := strings.Replace(portal.URL, "127.0.0.1", "portal.test", 1)
			s := harness.Serve(t, pool.Kubeconfig, "--frame-ancestors="+portalURL)
			s.Embed(`"view":"workloads","namespace":"` + pool.Name + `"`)
			s.Embed(`"view":"totals","labelSelector":"` + pool.Selector() + `"`)
			snippets.Store(new(s.As(harness.Admin).Get("/embeds").Page().Find(".snippet").Text()))

			open(t, portalURL)
			labtest.Eventually(t, "both frames fit", func() bool { return workloads.Load() > 0 })
			totalsBefore, workloadsBefore := totals.Load(), workloads.Load()
			pool.Run(labtest.Managed(pool.App("web"), node))
			labtest.Eventually(t, "the second has grown with its content", func() bool { return workloads.Load() > workloadsBefore+150 })
			if totals.Load() > totalsBefore+50 || totals.Load() == workloads.Load() {
				t.Errorf("the first was %d high and is %d, beside %d", totalsBefore, totals.Load(), workloads.Load())
			}
		})
	}
}

// openInFirefox shows a page until the test ends. Every name is this machine to it, so it reaches nothing else.
func openInFirefox(t *testing.T, address string) {
	// Its child processes write to the profile for a moment after it has ended.
	home, err := os.MkdirTemp(harness.Scratch, "firefox")
	labtest.Must(t, err)
	labtest.Must(t, os.WriteFile(filepath.Join(home, "user.js"), []byte(`
user_pref("network.dns.forceResolve", "127.0.0.1");
user_pref("network.proxy.type", 0);
user_pref("network.trr.mode", 5);
user_pref("dom.security.https_first", false);
`), 0o600))
	command := exec.Command(harness.FindProgram(t, "firefox-esr", "firefox"), "--headless", "--no-remote", "--profile", home, address)
	command.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	firefox, err := lab.StartProcess(command, filepath.Join(home, "log"))
	labtest.Must(t, err)
	t.Cleanup(firefox.Kill)
}
