package e2e_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// probe is how a route is asked. In its path and in each variant, :name stands for every node, :id for every record and :token for every link.
type probe struct {
	// variants are queries for a GET, and else bodies. With none, the route is asked without either.
	variants []string
	// marked is set if an admin must see the marker there, which shows that the probe could find a leak.
	marked bool
}

func marked(variants ...string) probe   { return probe{variants, true} }
func unmarked(variants ...string) probe { return probe{variants, false} }

const (
	noExecute    = `[{"key":"a","value":"","effect":"NoExecute"}]`
	withConsent  = `"options":{"force":true,"deleteEmptyDirData":true,"gracePeriodSeconds":0}`
	policyFields = "name=a&labelSelector=pool&windowStart=22:00&windowEnd=05:00"
)

// readingProbes change nothing. A new route goes here or in changingProbes, with what it takes to make it name a pod.
var readingProbes = map[string]probe{
	"GET /": marked("", "view=map", "sort=drainable", "podSelector=app"), "GET /nodes/:name": marked("", "tab=events", "tab=labels", "tab=system", "sort=cpu"),
	"GET /nodes/:name/drain": marked("", "gracePeriodSeconds=0", "podSelector=app"), "GET /plan": marked("node=:name"),
	"GET /nodes/:name/evict": unmarked(), "GET /edit": unmarked("node=:name", "node=:name&action=cordon"),
	"GET /drains": unmarked(), "GET /drains/:id": marked(), "GET /capacity": marked("", "lose=pool", "cpu=1", "wasteBy=owner", "wasteBy=workload"),
	"GET /search":   marked("q=db", "q=app!%3Dx"),
	"GET /clusters": marked("", "q=db", "q=app!%3Dx"), "GET /api/v1/clusters": unmarked(), "GET /api/v1/clusters/live": unmarked(), "GET /api/v1/search": marked("q=db", "q=app!%3Dx"),
	"GET /capacity/removable": marked(), "GET /api/v1/capacity/removable": marked(), "GET /readiness": marked("", "targetVersion=1.40", "labelSelector=pool"),
	"GET /api/v1/readiness": marked(), "GET /api/v1/readiness.csv": marked(), "GET /api/v1/readiness.md": marked(),
	"GET /maintenances": marked(), "GET /maintenances/new": marked("labelSelector=pool"), "GET /maintenances/:id": marked(),
	"GET /maintenances/:id/nodes/:name/output": unmarked(),
	"GET /maintenances/:id/edit":               unmarked(), "GET /freezes": marked(), "GET /patching": marked(),
	"GET /policies": unmarked(), "GET /policies/:name": marked(), "GET /policies/:name/edit": unmarked(), "GET /new-policy": unmarked(policyFields),
	"GET /workloads": marked("", "q=db", "podSelector=app", "q=app!%3Dx"), "GET /workloads/:namespace/:kind/:name": unmarked(),
	"GET /timeline": marked("", "node=:name", "kind=evicted"), "GET /api/v1/timeline": marked("", "node=:name"), "GET /api/v1/timeline.csv": marked("", "node=:name"),
	"GET /api/v1/deleted-nodes/:name": marked(),
	"GET /hosts":                      unmarked(), "GET /hosts/:name": marked(), "GET /hosts/:name/down": marked(), "GET /hosts/:name/edit": unmarked(),
	"GET /hosts/:name/onboard": unmarked(), "GET /hosts/:name/onboarding": unmarked(), "GET /hosts/import": unmarked(), "GET /new-host": unmarked(),
	"GET /audit": marked("", "q=drain"), "GET /embeds": marked(), "GET /embed/:token": unmarked(), "GET /embed/:token/live": unmarked(),
	"GET /login": unmarked(), "GET /login/oidc": unmarked(), "GET /login/oidc/callback": unmarked(), "GET /caller": unmarked(), "GET /static/:name": unmarked(),
	"GET /metrics": marked(), "GET /debug/pprof/goroutine": unmarked("debug=2"),

	"GET /api/v1/cluster": unmarked(), "GET /api/v1/nodes": marked(), "GET /api/v1/nodes.csv": unmarked(), "GET /api/v1/nodes/:name": marked(),
	"GET /api/v1/nodes/:name/events": marked(), "GET /api/v1/nodes/:name/history": unmarked(), "GET /api/v1/live": unmarked(),
	"GET /api/v1/nodes/:name/labels": unmarked(), "GET /api/v1/nodes/:name/taints": unmarked(),
	"GET /api/v1/capacity": marked("", "lose=pool", "wasteBy=owner", "wasteBy=workload"), "GET /api/v1/workloads": marked("", "q=db", "podSelector=app"),
	"GET /api/v1/workloads/:namespace/:kind/:name": unmarked(),
	"GET /api/v1/drains":                           marked(), "GET /api/v1/drains/:id": marked(), "GET /api/v1/drains/:id/stream": marked(),
	"GET /api/v1/maintenances": marked(), "GET /api/v1/maintenances/:id": marked(), "GET /api/v1/maintenances/:id/report.csv": marked(),
	"GET /api/v1/policies": marked(), "GET /api/v1/policies/:name": marked(), "GET /api/v1/freezes": marked(),
	"GET /api/v1/patching": marked(), "GET /api/v1/patching.csv": marked(),
	"GET /api/v1/actions": unmarked(), "GET /api/v1/control-plane": unmarked(), "GET /api/v1/marks": unmarked(), "GET /api/v1/advice": unmarked(),
	"GET /api/v1/hosts": marked(), "GET /api/v1/hosts/:name": marked(), "GET /api/v1/hosts.csv": unmarked(), "GET /api/v1/hosts.json": unmarked(),
	"GET /api/v1/hosts/:name/onboarding": unmarked(), "GET /api/v1/hosts/:name/onboarding/stream": unmarked(),
	"GET /api/v1/endpoints": unmarked(), "GET /api/v1/recipes": unmarked(), "GET /api/v1/openapi.json": unmarked(),
	"GET /api/v1/audit": marked("", "q=drain"), "GET /api/v1/embeds": marked(),

	"POST /api/v1/plans":                         marked(`{"nodes":[":name"]}`, `{"nodes":[":name"],`+withConsent+`}`),
	"POST /api/v1/maintenances?dryRun=true":      marked(`{"labelSelector":"pool"}`),
	"POST /api/v1/bulk?dryRun=true":              marked(`{"action":"edit","nodes":[":name"],"addTaints":` + noExecute + `}`),
	"PUT /api/v1/nodes/:name/taints?dryRun=true": marked(noExecute),
}

// changingProbes are in order, so that the work is cancelled last.
var changingProbes = []struct {
	routes   string
	variants []string
}{
	{"POST /nodes/:name/drain", []string{"", "gracePeriodSeconds=0", "protectedPods=evict"}},
	{"POST /maintenances/new", []string{"node=:name", "node=:name&gracePeriodSeconds=0"}},
	{"POST /api/v1/maintenances", []string{`{"nodes":[":name"],"options":{"protectedPods":"refuse"}}`}},
	{"POST /api/v1/drains", []string{`{"node":":name","options":{"timeoutSeconds":1}}`, `{"node":":name",` + withConsent + `}`}},
	{"POST /edit", []string{"node=:name&taints=a:NoExecute"}},
	{"POST /api/v1/bulk", []string{`{"action":"edit","nodes":[":name"],"addTaints":` + noExecute + `}`}},
	{"POST /api/v1/embeds, POST /api/v1/backup, POST /embeds, POST /embeds/:id/revoke, DELETE /api/v1/embeds/:id, POST /login, POST /logout, POST /api/v1/heartbeat", nil},
	{"POST /new-host, POST /hosts/import, POST /hosts/adopt, POST /api/v1/hosts, POST /api/v1/hosts/import, POST /api/v1/hosts/adopt", nil},
	{"POST /hosts/:name/edit, POST /hosts/:name/delete, POST /hosts/:name/revoke-token, POST /hosts/:name/onboard, POST /hosts/:name/forget-key", nil},
	{"PATCH /api/v1/hosts/:name, DELETE /api/v1/hosts/:name, DELETE /api/v1/hosts/:name/token, DELETE /api/v1/hosts/:name/host-key, POST /api/v1/hosts/:name/onboarding", nil},
	{"PATCH /api/v1/nodes/:name/labels, PUT /api/v1/nodes/:name/labels", nil},
	{"POST /api/v1/policies, PUT /api/v1/policies/:name, DELETE /api/v1/policies/:name, POST /api/v1/policies/:name/resume", nil},
	{"POST /new-policy, POST /policies/:name/edit, POST /policies/:name/delete, POST /policies/:name/resume", []string{policyFields}},
	{"POST /maintenances/:id/edit", []string{"added=:name"}},
	{"PATCH /api/v1/maintenances/:id", []string{`{"nodes":[":name"]}`}},
	{"PUT /api/v1/nodes/:name/taints", []string{noExecute}},
	{onPagesAndAPI("/hosts/:name/", "token", "down", "up", "resume", "cancel", "onboarding/approve", "onboarding/cancel"), nil},
	{onPagesAndAPI("/", "control-plane/:name/forget", "marks/:id/clear", "drains/:id/resume", "drains/:id/evict-protected"), nil},
	{onPagesAndAPI("/maintenances/:id/", "pause", "nodes/:name/proceed", "nodes/:name/confirm", "nodes/:name/retry", "resume", "nodes/:name/skip", "cancel"), nil},
	{onPagesAndAPI("/", "drains/:id/cancel"), nil},
	{onPagesAndAPI("/nodes/:name/", "evict", "out-of-service", "return-to-service", "cordon", "uncordon"), nil},
	{"POST /api/v1/freezes, POST /freezes, DELETE /api/v1/freezes/:id, POST /freezes/:id/lift", nil},
}

func onPagesAndAPI(prefix string, paths ...string) string {
	var routes []string
	for _, path := range paths {
		routes = append(routes, "POST /api/v1"+prefix+path, "POST "+prefix+path)
	}
	return strings.Join(routes, ", ")
}

func TestEveryRouteHasAProbeForLeaks(t *testing.T) {
	probed := sets.KeySet(readingProbes)
	for _, group := range changingProbes {
		probed.Insert(strings.Split(group.routes, ", ")...)
	}
	for _, route := range web.RouteTable() {
		if !probed.Has(route.Method + " " + route.Path) {
			t.Errorf("%s %s has no probe, so nothing shows that it keeps tenants apart", route.Method, route.Path)
		}
	}
}

func TestNoRouteShowsATenantAnythingOfAnother(t *testing.T) {
	TestEveryRouteHasAProbeForLeaks(t)
	t.Parallel()
	c := newMarkedCluster(t)
	// These two may evict pods that they may not list, so their changes get as far as any can.
	for _, user := range []string{"omar", "tess"} {
		harness.GrantUser(c.pool, user, "", harness.PatchNodes, harness.EvictPods)
	}
	for _, user := range []string{"vera", "omar", "tess"} {
		harness.GrantUser(c.pool, user, c.pool.Name, harness.ListPods)
	}
	labtest.Must(t, os.WriteFile(c.TokensFile, []byte(harness.Tokens+"tenant-admin,tess,admin\n"), 0o600))
	c.As("tenant-admin").AwaitText("/", ".who", "tess")
	tenants := []harness.Client{c.As(harness.Viewer), c.As(harness.Operator), c.As("tenant-admin")}
	walk := func(route string, variants []string) {
		for _, tenant := range tenants {
			for _, a := range c.ask(tenant, route, variants) {
				if at := strings.Index(a.Body, marker); at >= 0 {
					t.Errorf("%s shows a tenant %q", a.Asked, a.Body[max(at-150, 0):min(at+50, len(a.Body))])
				} else if a.Status >= http.StatusInternalServerError {
					t.Errorf("%s answers %d: %.300s", a.Asked, a.Status, a.Body)
				}
			}
		}
	}

	for route, probe := range readingProbes {
		if probe.marked && !slices.ContainsFunc(c.ask(c.As(harness.Admin), route, probe.variants), func(a harness.Answer) bool { return strings.Contains(a.Body, marker) }) {
			t.Errorf("%s doesn't show an admin the marker, so its probe proves nothing", route)
		}
		walk(route, probe.variants)
	}
	c.checkSharedRenderings(tenants[0])
	c.checkGuesses(tenants[1])
	for _, group := range changingProbes {
		for route := range strings.SplitSeq(group.routes, ", ") {
			walk(route, group.variants)
		}
	}
	for _, route := range []string{"GET /audit", "GET /api/v1/drains", "GET /api/v1/maintenances", "GET /maintenances/:id", "GET /api/v1/patching.csv"} {
		walk(route, nil)
	}

	// A freeze in force would have refused the changes above before they could name a pod.
	c.freezeOthers(0)
	for _, route := range []string{"GET /nodes/:name", "GET /nodes/:name/drain", "GET /plan", "GET /maintenances/new", "POST /api/v1/plans", "POST /api/v1/maintenances?dryRun=true"} {
		walk(route, readingProbes[route].variants)
	}
	walk("POST /api/v1/drains", []string{`{"node":":name","despiteFreeze":true}`})
}

// expand lists the requests that a route's path and its variants stand for, each as a path, a space and a variant.
func (c *markedCluster) expand(path string, variants []string) []string {
	path = strings.Replace(path, ":namespace/:kind/:name", c.pool.Name+"/Deployment/web", 1)
	requests := []string{path + " "}
	for _, variant := range variants {
		requests = append(requests, path+" "+variant)
	}
	for placeholder, values := range map[string][]string{":name": c.pool.Nodes, ":id": c.ids, ":token": c.links} {
		expanded := sets.New[string]()
		for _, request := range requests {
			for _, value := range values {
				expanded.Insert(strings.ReplaceAll(request, placeholder, value))
			}
		}
		requests = sets.List(expanded)
	}
	return requests
}

// ask makes every request that a route and its variants stand for.
func (c *markedCluster) ask(caller harness.Client, route string, variants []string) (answers []harness.Answer) {
	method, path, _ := strings.Cut(route, " ")
	for _, request := range c.expand(path, variants) {
		switch path, variant, _ := strings.Cut(request, " "); {
		case strings.HasSuffix(path, "/stream") || strings.HasSuffix(path, "/live"):
			answers = append(answers, c.listen(caller, path))
		case method == http.MethodGet:
			answers = append(answers, caller.Get(path+"?"+variant))
		case strings.HasPrefix(path, "/api/"):
			answers = append(answers, caller.With("Content-Type", "application/json").Do(method, path, variant))
		default:
			answers = append(answers, caller.With("Content-Type", "application/x-www-form-urlencoded").Do(method, path, variant))
		}
	}
	return answers
}

// listen reads a drain's history so far, or the first message of another socket.
func (c *markedCluster) listen(caller harness.Client, path string) harness.Answer {
	conn, status := caller.Dial(path)
	heard := harness.Answer{Asked: "the socket " + path, Status: status}
	if conn == nil {
		return heard
	}
	messages := int64(1)
	if record, isDrain := strings.CutSuffix(path, "/stream"); isDrain {
		messages = harness.Decoded[api.Drain](caller.Get(record)).Seq
	}
	for range messages {
		var message json.RawMessage
		labtest.Must(c.T, conn.ReadJSON(&message))
		heard.Body += string(message)
	}
	labtest.Must(c.T, conn.Close())
	return heard
}

// checkSharedRenderings refreshes each shared page just after a viewer who sees everything has.
func (c *markedCluster) checkSharedRenderings(tenant harness.Client) {
	harness.GrantUser(c.pool, "wanda", "", harness.ListPods)
	labtest.Must(c.T, os.WriteFile(c.TokensFile, []byte(harness.Tokens+"tenant-admin,tess,admin\nwide,wanda,viewer\n"), 0o600))
	c.As("wide").AwaitText("/", ".who", "wanda")
	var changed api.Changed
	for live := tenant.Socket("/api/v1/live"); changed.Edition == ""; {
		labtest.Must(c.T, live.ReadJSON(&changed))
	}
	for _, path := range []string{"/", "/capacity", "/readiness", "/workloads?q=db", "/workloads/" + c.others.Name + "/StatefulSet/" + c.app("db", c.pool.Nodes[0]).Name} {
		c.As("wide").With("Nodeyard-Edition", changed.Edition).Get(path).Is(http.StatusOK, marker)
		refreshed := tenant.With("Nodeyard-Edition", changed.Edition).Get(path)
		if refreshed.Status != http.StatusNotFound && (strings.Contains(refreshed.Body, marker) || strings.Contains(path, marker)) {
			c.T.Errorf("a refresh of %s shows a tenant the marker", path)
		}
	}
}

// checkGuesses has a tenant search for the other's names. A right guess must be answered just like a wrong one.
func (c *markedCluster) checkGuesses(tenant harness.Client) {
	node := c.pool.Nodes[0]
	namespace, app := c.others.Name, c.app("db", node).Name
	selector := url.QueryEscape("app=" + app)
	for _, request := range []string{
		"/nodes?podSelector=" + selector, "/cluster?podSelector=" + selector, "/nodes.csv?podSelector=" + selector,
		"/workloads?podSelector=" + selector, "/workloads?q=" + selector, "/workloads?q=" + app, "/workloads?namespace=" + namespace,
		"/workloads/" + namespace + "/StatefulSet/" + app, "/audit?q=" + app,
		"/search?q=" + app, "/search?q=" + selector, "/readiness.csv?namespace=" + namespace, "/readiness.csv?owner=" + marker,
		"/timeline?namespace=" + namespace, "/timeline?workload=ReplicaSet/" + marker + "-preempted",
		`/plans {"nodes":["` + node + `"],"options":{"podSelector":"app=` + app + `"}}`,
		`/plans {"nodes":["` + node + `"],"options":{"podSelector":"app","podNamespaces":["` + namespace + `"]}}`,
		"/nodes/" + node + `/evict {"namespace":"` + namespace + `","name":"` + app + `-0"}`,
	} {
		answerTo := func(caller harness.Client, guess string) string {
			path, body, isPost := strings.Cut(strings.ReplaceAll(request, marker, guess), " ")
			if isPost {
				return strings.ReplaceAll(caller.Post("/api/v1"+path, body).Body, guess, "GUESS")
			}
			return strings.ReplaceAll(caller.Get("/api/v1"+path).Body, guess, "GUESS")
		}
		if right, wrong := answerTo(tenant, marker), answerTo(tenant, "mistaken"); right != wrong {
			c.T.Errorf("%s answers a tenant %s, and a wrong guess %s", request, right, wrong)
		}
		if answerTo(c.As(harness.Admin), marker) == answerTo(c.As(harness.Admin), "mistaken") {
			c.T.Errorf("%s is no right guess", request)
		}
	}
}
