package e2e_test

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// costlyQuery makes a request costly on every route where some are.
var costlyQuery = url.Values{"dryRun": {"true"}, "lose": {"pool=a"}, "limit": {"101"}}

func TestEveryPlanPreviewWhatIfAndExportIsDeclaredCostly(t *testing.T) {
	export := regexp.MustCompile(`\.(csv|json|md)$`)
	var always, sometimes []string
	for _, route := range web.RouteTable() {
		name := route.Method + " " + route.Path
		switch {
		case route.IsCostly(nil):
			always = append(always, name)
		case route.IsCostly(costlyQuery):
			sometimes = append(sometimes, name)
		case export.MatchString(route.Path) && route.Path != "/api/v1/openapi.json":
			t.Errorf("%s is an export, and not costly", name)
		}
	}
	if want := []string{
		"GET /search", "GET /nodes/:name/drain", "GET /plan", "GET /maintenances/new", "GET /new-policy", "GET /policies/:name/edit", "GET /patching",
		"GET /hosts/:name/down", "GET /capacity/removable", "GET /workloads", "GET /workloads/:namespace/:kind/:name", "GET /embeds",
		"GET /api/v1/search", "GET /api/v1/nodes.csv", "GET /api/v1/capacity/removable", "GET /api/v1/readiness.csv", "GET /api/v1/readiness.md",
		"GET /api/v1/workloads", "GET /api/v1/workloads/:namespace/:kind/:name", "GET /api/v1/timeline.csv", "POST /api/v1/plans",
		"GET /api/v1/maintenances/:id/report.csv", "GET /api/v1/patching", "GET /api/v1/patching.csv", "GET /api/v1/hosts.csv", "GET /api/v1/hosts.json", "POST /api/v1/backup",
	}; !slices.Equal(always, want) {
		t.Errorf("always costly are %q", always)
	}
	if want := []string{
		"POST /nodes/:name/drain", "POST /maintenances/new", "POST /new-policy", "POST /policies/:name/edit", "POST /hosts/import", "POST /hosts/:name/down", "GET /capacity", "POST /embeds",
		"PUT /api/v1/nodes/:name/taints", "POST /api/v1/bulk", "GET /api/v1/capacity", "GET /api/v1/readiness", "GET /api/v1/timeline", "GET /api/v1/drains",
		"GET /api/v1/maintenances", "POST /api/v1/maintenances", "POST /api/v1/policies", "POST /api/v1/hosts/import",
	}; !slices.Equal(sometimes, want) {
		t.Errorf("costly in a dry run, with a what-if or for a long page are %q", sometimes)
	}
}

func TestARefusalComesBeforeALargeBodyAndReachesAClientThatSendsItAnyway(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig, "--anonymous=viewer")
	fill := strings.NewReplacer(":name", node, ":id", "none")
	for _, route := range web.RouteTable() {
		if route.Method == http.MethodGet || route.IsCostly(nil) {
			continue
		}
		want := map[string]int{"": http.StatusUnauthorized, harness.Viewer: http.StatusForbidden}
		switch {
		case route.Auth == auth.None:
			want = map[string]int{"": http.StatusRequestEntityTooLarge}
		case route.Auth == auth.Agent:
			delete(want, harness.Viewer)
		case route.Import:
			want[harness.Operator] = http.StatusForbidden
		}
		for token, status := range want {
			unsent := s.BeginUpload(route.Method, fill.Replace(route.Path), token, 1<<20)
			if got := unsent.Status(); got != status {
				t.Errorf("%s %s with the token %q answers %d", route.Method, route.Path, token, got)
			}
			_ = unsent.Close()
		}
	}

	body := []byte(strings.Repeat(",", 15<<20))
	for _, test := range []struct {
		path, token string
		status      int
	}{
		{"/api/v1/hosts/import", "wrong", http.StatusUnauthorized},
		{"/api/v1/hosts/import?dryRun=true", "", http.StatusUnauthorized},
		{"/hosts/import", harness.Viewer, http.StatusForbidden},
		{"/api/v1/nodes/" + node + "/cordon", harness.Admin, http.StatusRequestEntityTooLarge},
		{"/api/v1/nowhere", harness.Admin, http.StatusNotFound},
	} {
		sent := s.BeginUpload(http.MethodPost, test.path, test.token, len(body))
		if _, err := sent.Write(body); err != nil {
			t.Fatalf("%s: sending ended with %v", test.path, err)
		}
		if got := sent.Status(); got != test.status {
			t.Errorf("%s answers %d", test.path, got)
		}
	}
	s.As(harness.Admin).AwaitText("/audit?q=omar", "#audit", "import-hosts")
}

func TestCostlyRequestsShareAPoolThatChangesNeverWaitFor(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	other := pool.Node()
	pool.Node()
	s := harness.Serve(t, pool.Kubeconfig, "--anonymous=viewer")
	ana := s.As(harness.Admin)
	link := harness.Decoded[api.Embed](ana.Post("/api/v1/embeds", `{"view":"nodes"}`).Is(http.StatusCreated))
	planPage := "/nodes/" + node + "/drain"

	defer s.Occupy("")()
	form := ana.Get(planPage).Is(http.StatusOK).Form("#drain-form")
	release := s.Occupy(harness.Viewer)

	var refused sync.WaitGroup
	for _, route := range web.RouteTable() {
		if route.IsCostly(costlyQuery) {
			refused.Go(func() {
				a := ana.Do(route.Method, strings.ReplaceAll(route.Path, ":name", node)+"?"+costlyQuery.Encode(), "")
				pageRetries := a.Header.Get("Refresh") != "" || route.Method != http.MethodGet || strings.HasPrefix(route.Path, "/api/")
				if a.Status != http.StatusTooManyRequests || a.Header.Get("Retry-After") == "" || !pageRetries {
					t.Errorf("with the pool full, %s answers %d %v", a.Asked, a.Status, a.Header)
				}
			})
		}
	}
	ana.Post("/api/v1/nodes/"+node+"/cordon", "").Is(http.StatusOK)
	started := ana.Submit(planPage, form).Is(http.StatusSeeOther).Header.Get("Location")
	ana.Post("/api/v1/maintenances", `{"nodes":["`+other+`"]}`).Is(http.StatusAccepted)
	ana.Post("/api/v1/hosts/import", "name\nbox\n").Is(http.StatusOK)
	for _, path := range []string{"/", "/capacity", "/nodes/" + node, strings.TrimPrefix(link.URL, s.URL)} {
		ana.Get(path).Is(http.StatusOK)
	}
	refused.Wait()

	release()
	ana.Get(planPage).Is(http.StatusOK)
	ana.AwaitEnd(strings.TrimPrefix(started, "/drains/"), drain.Succeeded)
}

func TestASharedRefreshTakesItsCallersOwnPlaces(t *testing.T) {
	pool, _ := harness.NewPool(t, labtest.Bare)
	s := harness.Serve(t, pool.Kubeconfig)
	socket := s.As(harness.Viewer).Socket("/api/v1/live")
	pool.Node()
	var changed api.Changed
	labtest.Must(t, socket.ReadJSON(&changed))

	defer s.Occupy(harness.Viewer)()
	s.As(harness.Viewer).With("Nodeyard-Edition", changed.Edition).Get("/capacity?cpu=1").Is(http.StatusTooManyRequests)
	s.As(harness.Admin).With("Nodeyard-Edition", changed.Edition).Get("/capacity?cpu=1").Is(http.StatusOK)
}

func TestALivePageRidesOutABusyServer(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Bare)
	s, b := harness.Serve(t, pool.Kubeconfig), harness.OpenBrowser(t)
	b.SignIn(s.URL+"/nodes/"+node+"/drain", harness.Viewer)
	b.Sees("#connection", "live")

	release := s.Occupy(harness.Viewer)
	pool.Run(labtest.Managed(pool.App("latecomer"), node))
	b.Sees("#connection", "delayed")
	b.Sees("#plan", "There are no pods")
	release()
	b.Sees("#plan", "latecomer")
	b.Sees("#connection", "live")
}
