package web_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web"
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
		"GET /search", "GET /nodes/:name/drain", "GET /plan", "GET /maintenances/new", "GET /hosts/:name/down", "GET /capacity/removable", "GET /workloads", "GET /workloads/:namespace/:kind/:name", "GET /embeds",
		"GET /api/v1/search", "GET /api/v1/nodes.csv", "GET /api/v1/capacity/removable", "GET /api/v1/readiness.csv", "GET /api/v1/readiness.md",
		"GET /api/v1/workloads", "GET /api/v1/workloads/:namespace/:kind/:name", "POST /api/v1/plans",
		"GET /api/v1/maintenances/:id/report.csv", "GET /api/v1/hosts.csv", "GET /api/v1/hosts.json", "POST /api/v1/backup",
	}; !slices.Equal(always, want) {
		t.Errorf("always costly are %q", always)
	}
	if want := []string{
		"POST /nodes/:name/drain", "POST /maintenances/new", "POST /hosts/import", "POST /hosts/:name/down", "GET /capacity", "POST /embeds",
		"PUT /api/v1/nodes/:name/taints", "POST /api/v1/bulk", "GET /api/v1/capacity", "GET /api/v1/readiness", "GET /api/v1/timeline", "GET /api/v1/drains",
		"GET /api/v1/maintenances", "POST /api/v1/maintenances", "POST /api/v1/hosts/import",
	}; !slices.Equal(sometimes, want) {
		t.Errorf("costly in a dry run, with a what-if or for a long page are %q", sometimes)
	}
}

// upload is a request whose headers have been sent, and whose body is up to the test.
type upload struct {
	net.Conn
	t       testing.TB
	answers *bufio.Reader
}

func (s *server) beginUpload(method, path, token string, length int, headers ...string) upload {
	s.t.Helper()
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", strings.TrimPrefix(s.URL, "http://"))
	labtest.Must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	labtest.Must(s.t, conn.SetDeadline(time.Now().Add(labtest.Patience)))
	if token != "" {
		headers = append(headers, "Authorization: Bearer "+token)
	}
	headers = append(headers, "Host: nodeyard", "Connection: close", fmt.Sprint("Content-Length: ", length))
	_, err = fmt.Fprintf(conn, "%s %s HTTP/1.1\r\n%s\r\n\r\n", method, path, strings.Join(headers, "\r\n"))
	labtest.Must(s.t, err)
	return upload{conn, s.t, bufio.NewReader(conn)}
}

// status reads the next answer to its end.
func (u upload) status() int {
	u.t.Helper()
	response, err := http.ReadResponse(u.answers, nil)
	labtest.Must(u.t, err)
	defer func() { _ = response.Body.Close() }()
	_, err = io.Copy(io.Discard, response.Body)
	labtest.Must(u.t, err)
	return response.StatusCode
}

// occupy takes a caller's two places with plans whose bodies never come. The server asks for a body once it has a place.
func (s *server) occupy(token string) (release func()) {
	s.t.Helper()
	var held []upload
	for range 2 {
		plan := s.beginUpload(http.MethodPost, "/api/v1/plans", token, 100, "Expect: 100-continue")
		if status := plan.status(); status != http.StatusContinue {
			s.t.Fatalf("a plan got %d in place of a place", status)
		}
		held = append(held, plan)
	}
	return func() {
		for _, plan := range held {
			_ = plan.Close()
		}
	}
}

func TestARefusalComesBeforeALargeBodyAndReachesAClientThatSendsItAnyway(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	s := serve(t, pool.Kubeconfig, "--anonymous=viewer")
	fill := strings.NewReplacer(":name", node, ":id", "none")
	for _, route := range web.RouteTable() {
		if route.Method == http.MethodGet || route.IsCostly(nil) {
			continue
		}
		want := map[string]int{"": http.StatusUnauthorized, viewer: http.StatusForbidden}
		switch {
		case route.Auth == auth.None:
			want = map[string]int{"": http.StatusRequestEntityTooLarge}
		case route.Auth == auth.Agent:
			delete(want, viewer)
		case route.Import:
			want[operator] = http.StatusForbidden
		}
		for token, status := range want {
			unsent := s.beginUpload(route.Method, fill.Replace(route.Path), token, 1<<20)
			if got := unsent.status(); got != status {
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
		{"/hosts/import", viewer, http.StatusForbidden},
		{"/api/v1/nodes/" + node + "/cordon", admin, http.StatusRequestEntityTooLarge},
		{"/api/v1/nowhere", admin, http.StatusNotFound},
	} {
		sent := s.beginUpload(http.MethodPost, test.path, test.token, len(body))
		if _, err := sent.Write(body); err != nil {
			t.Fatalf("%s: sending ended with %v", test.path, err)
		}
		if got := sent.status(); got != test.status {
			t.Errorf("%s answers %d", test.path, got)
		}
	}
	s.as(admin).awaitText("/audit?q=omar", "#audit", "import-hosts")
}

func TestCostlyRequestsShareAPoolThatChangesNeverWaitFor(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	other := pool.Node()
	pool.Node()
	s := serve(t, pool.Kubeconfig, "--anonymous=viewer")
	ana := s.as(admin)
	link := decoded[api.Embed](ana.post("/api/v1/embeds", `{"view":"nodes"}`).is(http.StatusCreated))
	planPage := "/nodes/" + node + "/drain"

	defer s.occupy("")()
	form := ana.get(planPage).is(http.StatusOK).form("#drain-form")
	release := s.occupy(viewer)

	var refused sync.WaitGroup
	for _, route := range web.RouteTable() {
		if route.IsCostly(costlyQuery) {
			refused.Go(func() {
				a := ana.do(route.Method, strings.ReplaceAll(route.Path, ":name", node)+"?"+costlyQuery.Encode(), "")
				pageRetries := a.header.Get("Refresh") != "" || route.Method != http.MethodGet || strings.HasPrefix(route.Path, "/api/")
				if a.status != http.StatusTooManyRequests || a.header.Get("Retry-After") == "" || !pageRetries {
					t.Errorf("with the pool full, %s answers %d %v", a.asked, a.status, a.header)
				}
			})
		}
	}
	ana.post("/api/v1/nodes/"+node+"/cordon", "").is(http.StatusOK)
	started := ana.submit(planPage, form).is(http.StatusSeeOther).header.Get("Location")
	ana.post("/api/v1/maintenances", `{"nodes":["`+other+`"]}`).is(http.StatusAccepted)
	ana.post("/api/v1/hosts/import", "name\nbox\n").is(http.StatusOK)
	for _, path := range []string{"/", "/capacity", "/nodes/" + node, strings.TrimPrefix(link.URL, s.URL)} {
		ana.get(path).is(http.StatusOK)
	}
	refused.Wait()

	release()
	ana.get(planPage).is(http.StatusOK)
	ana.awaitEnd(strings.TrimPrefix(started, "/drains/"), drain.Succeeded)
}

func TestASharedRefreshTakesItsCallersOwnPlaces(t *testing.T) {
	pool, _ := newPool(t, labtest.Bare)
	s := serve(t, pool.Kubeconfig)
	socket := s.as(viewer).socket("/api/v1/live")
	pool.Node()
	var changed api.Changed
	labtest.Must(t, socket.ReadJSON(&changed))

	defer s.occupy(viewer)()
	s.as(viewer).with("Nodeyard-Edition", changed.Edition).get("/capacity?cpu=1").is(http.StatusTooManyRequests)
	s.as(admin).with("Nodeyard-Edition", changed.Edition).get("/capacity?cpu=1").is(http.StatusOK)
}

func TestALivePageRidesOutABusyServer(t *testing.T) {
	pool, node := newPool(t, labtest.Bare)
	s, b := serve(t, pool.Kubeconfig), openBrowser(t)
	b.signIn(s.URL+"/nodes/"+node+"/drain", viewer)
	b.sees("#connection", "live")

	release := s.occupy(viewer)
	pool.Run(labtest.Managed(pool.App("latecomer"), node))
	b.sees("#connection", "delayed")
	b.sees("#plan", "There are no pods")
	release()
	b.sees("#plan", "latecomer")
	b.sees("#connection", "live")
}
