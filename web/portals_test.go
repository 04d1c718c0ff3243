package web_test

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
)

const embedSecret = "a-secret-of-thirty-two-characters"

// signedByTheManual runs the portal's side as the manual has it, and returns the link.
func signedByTheManual(t *testing.T, s *server, namespace, id string) string {
	manual, err := os.ReadFile("../docs/embedding.md")
	labtest.Must(t, err)
	_, code, _ := strings.Cut(string(manual), "```js\n")
	code, _, _ = strings.Cut(code, "```")
	if lines := strings.Count(code, "\n"); lines > 10 {
		t.Errorf("the example has %d lines", lines)
	}
	entity := fmt.Sprintf(`{metadata: {annotations: {"backstage.io/kubernetes-namespace": %q, "backstage.io/kubernetes-id": %q}}}`, namespace, id)
	command := exec.CommandContext(t.Context(), findProgram(t, "node"), writeFile(t, "portal.mjs", code+"process.stdout.write(nodeyardLink("+entity+"))"))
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
	secretFile := writeFile(t, "secret", embedSecret+"\n")
	s := serve(t, pool.Kubeconfig, "--embed-secret-file="+secretFile)
	_, stored := s.embed(`"view":"workloads","namespace":"` + pool.Name + `","podSelector":"` + idLabel + `=checkout"`)
	signed := signedByTheManual(t, s, pool.Name, "checkout")

	for _, link := range []string{stored, signed} {
		page := s.as("").get(link+"?podSelector=app&namespace="+others.Name).is(http.StatusOK).says("#embedded", pool.Name+" ReplicaSet/checkout", "1 of 1 Ready", "In a drain", node)
		if page.page().Find("#embedded section").Length() != 1 || page.page().Find("a, form").Length() > 0 {
			t.Errorf("%s shows %s", link, page.text("main"))
		}
	}
	s.as(strings.TrimPrefix(signed, "/embed/")).get("/api/v1/nodes").is(http.StatusUnauthorized)
	live := s.as("").socket(signed + "/live")
	labtest.Must(t, os.WriteFile(secretFile, []byte(strings.ToUpper(embedSecret)), 0o600))
	closesAsUnwelcome(t, live)
	s.as("").get(signed).is(http.StatusUnauthorized, "not signed")
	s.as("").get(stored).is(http.StatusOK)
}

func TestALinkNamesNoTenantAndNoPersonUnlessItsMakerAsks(t *testing.T) {
	pool, others, node := twoTenants(t)
	s := serve(t, pool.Kubeconfig)
	s.as(operator).post("/api/v1/nodes/"+node+"/cordon", `{"reason":"secret plan"}`).is(http.StatusOK)
	s.as(operator).post("/api/v1/drains", `{"node":"`+node+`","reason":"secret plan","options":{"podSelector":"app=none"}}`).is(http.StatusAccepted)
	named := map[embeds.View]string{}
	for _, view := range embeds.Views {
		narrowing := map[embeds.View]string{embeds.Node: `"node":"` + node + `"`, embeds.Workloads: `"namespace":"` + pool.Name + `"`}
		spec := `"view":"` + string(view) + `",` + cmp.Or(narrowing[view], selecting(pool))
		_, hiding := s.embed(spec)
		page := s.as("").get(hiding).is(http.StatusOK)
		for _, secret := range []string{others.Name, "theirs", "omar", "secret plan"} {
			if regexp.MustCompile(`\b` + secret + `\b`).MatchString(page.body) {
				t.Errorf("the %s view has %q: %s", view, secret, page.text("main"))
			}
		}
		_, named[view] = s.embed(spec + `,"hideTenants":false`)
	}
	s.as("").get(named[embeds.Node]).says("#allocation", others.Name)
	s.as("").get(named[embeds.Drains]).says("#embedded", "omar", "secret plan")
	s.as(admin).get("/embeds").says("#links", "Names tenants and people")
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
		"Chromium": func(t *testing.T, address string) { openBrowser(t).visit(address) },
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
			s := serve(t, pool.Kubeconfig, "--frame-ancestors="+portalURL)
			s.embed(`"view":"workloads","namespace":"` + pool.Name + `"`)
			s.embed(`"view":"totals","labelSelector":"` + pool.Selector() + `"`)
			snippets.Store(new(s.as(admin).get("/embeds").page().Find(".snippet").Text()))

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
	home, err := os.MkdirTemp(scratch, "firefox")
	labtest.Must(t, err)
	labtest.Must(t, os.WriteFile(filepath.Join(home, "user.js"), []byte(`
user_pref("network.dns.forceResolve", "127.0.0.1");
user_pref("network.proxy.type", 0);
user_pref("network.trr.mode", 5);
user_pref("dom.security.https_first", false);
`), 0o600))
	command := exec.Command(findProgram(t, "firefox-esr", "firefox"), "--headless", "--no-remote", "--profile", home, address)
	command.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	firefox, err := lab.StartProcess(command, filepath.Join(home, "log"))
	labtest.Must(t, err)
	t.Cleanup(firefox.Kill)
}
