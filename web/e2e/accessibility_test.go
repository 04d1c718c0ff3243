package e2e_test

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

const axePackage = "axe-core@4.14.1"

// notPages are the routes outside the API that answer a signed-in GET with something else.
var notPages = []string{"/caller", "/metrics", "/debug/pprof/goroutine", "/static/:name", "/embed/:token/live", "/login/oidc", "/login/oidc/callback"}

// A new page is walked as soon as it has its probe for leaks, which another test demands.
func TestEveryPagePassesAxeAndAKeyboardWalk(t *testing.T) {
	t.Parallel()
	c := newMarkedCluster(t)
	axe, err := os.ReadFile(filepath.Join(harness.InstallFromNPM(t, axePackage, "axe-core/axe.min.js"), "node_modules/axe-core/axe.min.js"))
	labtest.Must(t, err)
	checks, err := os.ReadFile("testdata/accessibility.js")
	labtest.Must(t, err)
	b := harness.OpenBrowser(t)
	check := func(address string) {
		b.Visit(c.URL + address)
		harness.Evaluate[bool](b, string(axe)+";\n"+string(checks)+"\ntrue")
		problems := harness.Evaluate[[]string](b, "violations()")
		// A date's field takes several presses, so the walk may need more than one round.
		controls := harness.Evaluate[int](b, "beginWalk()")
		for round := 0; round < 3 && len(harness.Evaluate[[]string](b, "walkProblems()")) > 0; round++ {
			b.Do(chromedp.KeyEvent(strings.Repeat("\t", controls+2)))
		}
		for _, problem := range append(problems, harness.Evaluate[[]string](b, "walkProblems()")...) {
			t.Errorf("%s: %s", address, problem)
		}
	}

	check("/login")
	b.SignIn(c.URL+"/", harness.Admin)
	pod := c.app("db", c.pool.Nodes[0]).Name + "-0"
	check("/nodes/" + c.pool.Nodes[0] + "?tab=labels")
	check("/nodes/" + c.pool.Nodes[0] + "?tab=system")
	check("/nodes/" + c.pool.Nodes[0] + "/evict?namespace=" + c.others.Name + "&name=" + pod)
	for _, route := range slices.Sorted(maps.Keys(readingProbes)) {
		path, isGet := strings.CutPrefix(route, "GET ")
		if isGet && !strings.HasPrefix(path, "/api/") && !slices.Contains(notPages, path) {
			for _, address := range c.pagesOf(path, readingProbes[route].variants) {
				check(address)
			}
		}
	}
}

// pagesOf picks addresses of a route: for each of its first variants, one that shows the page, or else its error.
// Records, links and nodes differ enough that each gets its own.
func (c *markedCluster) pagesOf(path string, variants []string) (addresses []string) {
	const mostVariants = 2
	if len(variants) == 0 {
		variants = []string{""}
	}
	for i, variant := range variants[:min(len(variants), mostVariants)] {
		var all, shown []string
		for _, request := range c.expand(path, []string{variant}) {
			if path, query, _ := strings.Cut(request, " "); (query == "") == (variant == "") {
				all = append(all, path+"?"+query)
			}
		}
		for _, address := range all {
			if c.As(harness.Admin).Get(address).Status == http.StatusOK {
				shown = append(shown, address)
			}
		}
		switch {
		case len(shown) == 0:
			addresses = append(addresses, all[0])
		case i == 0 && (strings.HasSuffix(path, ":id") || strings.HasSuffix(path, ":token") || path == "/nodes/:name"):
			addresses = append(addresses, shown...)
		default:
			addresses = append(addresses, shown[0])
		}
	}
	return addresses
}
