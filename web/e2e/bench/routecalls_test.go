//go:build linux

package bench_test

import (
	"net/http"
	"strings"
)

// In a call, {node} and {app} differ from try to try, and the other names in braces are those of the crowd's scene.

// readingCalls has each reading route's addresses, or for another method its bodies. With none, the route's own path is asked.
var readingCalls = map[string][]string{
	"GET /":                   {"/", "/?sort=-cpu", "/?q=zone-1&sort=-name", "/?podSelector=app%3D{app}", "/?view=map"},
	"GET /nodes/:name":        {"/nodes/{node}", "/nodes/{node}?tab=events"},
	"GET /nodes/:name/drain":  {"/nodes/{node}/drain"},
	"GET /nodes/:name/evict":  {"/nodes/{podsNode}/evict?namespace=team-0&name={pod}"},
	"GET /edit":               {"/edit?{manyFields}"},
	"GET /plan":               {"/plan?{manyFields}"},
	"GET /search":             {"/search?q={app}", "/search?q={node}", "/search?q=app", "/search?q=tier%3Dbackend"},
	"GET /clusters":           {"/clusters", "/clusters?q={app}"},
	"GET /capacity":           {"/capacity", "/capacity?wasteBy=workload", "/capacity?cpu=2", "/capacity?lose=" + oneZone},
	"GET /capacity/removable": {"/capacity/removable", "/capacity/removable?headroom=zone"},
	"GET /readiness":          {"/readiness", "/readiness?targetVersion=1.40"},
	"GET /workloads":          {"/workloads?q={app}", "/workloads?namespace=team-3", "/workloads?podSelector=tier"},
	"GET /timeline":           {"/timeline", "/timeline?node={node}", "/timeline?namespace=team-3"},
	"GET /audit":              {"/audit", "/audit?q=worker-{try}"},
	"GET /drains":             nil, "GET /drains/:id": {"/drains/{drain}"},

	"GET /workloads/:namespace/:kind/:name": {"/workloads/{workload}"},

	"GET /maintenances": nil, "GET /maintenances/new": {"/maintenances/new", "/maintenances/new?labelSelector=" + oneBatch},
	"GET /maintenances/:id": {"/maintenances/{maintenance}"}, "GET /maintenances/:id/edit": {"/maintenances/{maintenance}/edit"},
	"GET /maintenances/:id/nodes/:name/output": {"/maintenances/{maintenance}/nodes/{node}/output"},

	"GET /policies": nil, "GET /policies/:name": {"/policies/all"}, "GET /policies/:name/edit": {"/policies/all/edit"},
	"GET /new-policy": {"/new-policy?" + policyFields}, "GET /freezes": nil, "GET /patching": {"/patching", "/patching?since=8760h"},

	"GET /hosts": {"/hosts", "/hosts?q=node-00"}, "GET /new-host": nil, "GET /hosts/import": nil,
	"GET /hosts/:name": {"/hosts/{node}"}, "GET /hosts/:name/edit": {"/hosts/{node}/edit"}, "GET /hosts/:name/down": {"/hosts/{node}/down"},
	"GET /hosts/:name/onboard": {"/hosts/{node}/onboard"}, "GET /hosts/:name/onboarding": {"/hosts/{node}/onboarding"},

	"GET /embeds": nil, "GET /embed/:token": {"{nodesLink}", "{mapLink}", "{workloadsLink}"}, "GET /embed/:token/live": {"{nodesLink}/live"},
	"GET /login": nil, "GET /login/oidc": nil, "GET /login/oidc/callback": nil, "GET /caller": nil, "GET /static/:name": {"/static/{styles}"}, "GET /metrics": nil,

	"GET /api/v1/clusters": nil, "GET /api/v1/clusters/live": nil, "GET /api/v1/live": nil, "GET /api/v1/search": {"/api/v1/search?q={app}"},
	"GET /api/v1/cluster": nil, "GET /api/v1/nodes": {"/api/v1/nodes", "/api/v1/nodes?sort=-memory"}, "GET /api/v1/nodes.csv": nil,
	"GET /api/v1/nodes/:name": {"/api/v1/nodes/{node}"}, "GET /api/v1/nodes/:name/events": {"/api/v1/nodes/{node}/events"},
	"GET /api/v1/nodes/:name/history": {"/api/v1/nodes/{node}/history"}, "GET /api/v1/deleted-nodes/:name": {"/api/v1/deleted-nodes/{node}"},
	"GET /api/v1/nodes/:name/labels": {"/api/v1/nodes/{node}/labels"}, "GET /api/v1/nodes/:name/taints": {"/api/v1/nodes/{node}/taints"},
	"GET /api/v1/capacity": {"/api/v1/capacity", "/api/v1/capacity?lose=" + oneZone}, "GET /api/v1/capacity/removable": nil,
	"GET /api/v1/readiness": nil, "GET /api/v1/readiness.csv": nil, "GET /api/v1/readiness.md": nil,
	"GET /api/v1/workloads": {"/api/v1/workloads?namespace=team-3"}, "GET /api/v1/workloads/:namespace/:kind/:name": {"/api/v1/workloads/{workload}"},
	"GET /api/v1/timeline.csv": {"/api/v1/timeline.csv?node={node}"},
	"GET /api/v1/timeline":     nil, "GET /api/v1/audit": {"/api/v1/audit", "/api/v1/audit?q=user-{try}"},
	"GET /api/v1/drains": nil, "GET /api/v1/drains/:id": {"/api/v1/drains/{drain}"}, "GET /api/v1/drains/:id/stream": {"/api/v1/drains/{drain}/stream"},
	"GET /api/v1/maintenances": nil, "GET /api/v1/maintenances/:id": {"/api/v1/maintenances/{maintenance}"},
	"GET /api/v1/maintenances/:id/report.csv": {"/api/v1/maintenances/{maintenance}/report.csv"},

	"GET /api/v1/actions": nil, "GET /api/v1/control-plane": nil, "GET /api/v1/marks": nil, "GET /api/v1/advice": nil, "GET /api/v1/recipes": nil,
	"GET /api/v1/policies": nil, "GET /api/v1/policies/:name": {"/api/v1/policies/all"}, "GET /api/v1/freezes": nil,
	"GET /api/v1/patching": nil, "GET /api/v1/patching.csv": nil, "GET /api/v1/embeds": nil, "GET /api/v1/openapi.json": nil,
	"GET /api/v1/hosts": nil, "GET /api/v1/hosts.csv": nil, "GET /api/v1/hosts.json": nil, "GET /api/v1/endpoints": nil,
	"GET /api/v1/hosts/:name": {"/api/v1/hosts/{node}"}, "GET /api/v1/hosts/:name/onboarding": {"/api/v1/hosts/{node}/onboarding"},
	"GET /api/v1/hosts/:name/onboarding/stream": {"/api/v1/hosts/{node}/onboarding/stream"},

	"POST /api/v1/plans":  {`{"nodes":["{node}"]}`, `{"nodes":{many}}`},
	"POST /api/v1/backup": {""},
}

const (
	oneZone = "topology.kubernetes.io/zone%3Dzone-1"
	// oneBatch selects every fifth node.
	oneBatch     = "batch%3D0"
	policyFields = "name=other&when=always&afterDrain=none&day={farDay}&windowStart=22:00&windowEnd=23:00&labelSelector=" + oneBatch
	policyBody   = `{"name":"other","when":"always","maintenance":{"labelSelector":"batch=0","afterDrain":"none","window":{"days":["{farDay}"],"start":"22:00","end":"23:00","timeZone":"UTC"}}}`
)

// changingCall is one change, through a page and through the API. Each route is a method and a path, whose :name is the
// walk's own node unless name is set, and whose :id is the record that was made last.
type changingCall struct{ page, form, api, body, name string }

func twins(path string) changingCall {
	return changingCall{page: http.MethodPost + " " + path, api: http.MethodPost + " /api/v1" + path}
}

func (c changingCall) with(form, body string) changingCall {
	c.form, c.body = form, body
	return c
}

// changingCalls are made once each, in this order. A crowd has no controllers, kubelets or sshd, so some are timed only as refusals.
var changingCalls = []changingCall{
	{page: "POST /login", form: "token={token}"},
	{page: "POST /logout", api: "POST /api/v1/heartbeat"},
	twins("/nodes/:name/cordon"),
	twins("/nodes/:name/uncordon"),
	twins("/nodes/:name/out-of-service").with("confirm={own}", `{"confirm":"{own}"}`),
	twins("/nodes/:name/return-to-service"),
	twins("/nodes/:name/evict").with("namespace={ownNamespace}&name={ownPod}", `{"namespace":"{ownNamespace}","name":"{ownPod}"}`),
	{api: "PATCH /api/v1/nodes/:name/labels", body: `{"rack":"r1"}`},
	{api: "PUT /api/v1/nodes/:name/labels", body: `{"rack":"r2"}`},
	{api: "PUT /api/v1/nodes/:name/taints", body: `[{"key":"spare","effect":"PreferNoSchedule"}]`},
	{page: "POST /edit", form: "{manyFields}&labels=door%3Dpage", api: "POST /api/v1/bulk", body: `{"action":"edit","nodes":{many},"labels":{"door":"api"}}`},

	{page: "POST /nodes/:name/drain", api: "POST /api/v1/drains", body: `{"node":"{own}"}`},
	twins("/drains/:id/evict-protected").with("pods=none", `{"pods":["none"]}`),
	twins("/drains/:id/resume"),
	twins("/drains/:id/cancel"),

	{page: "POST /maintenances/new", form: "labelSelector=batch%3D1&notBefore={tomorrowInForm}", api: "POST /api/v1/maintenances", body: `{"labelSelector":"batch=2","notBefore":"{tomorrow}"}`},
	{page: "POST /maintenances/:id/edit", form: "node=node-0001&reason=Later&notBefore={tomorrowInForm}", api: "PATCH /api/v1/maintenances/:id", body: `{"reason":"Later"}`},
	twins("/maintenances/:id/pause"),
	twins("/maintenances/:id/resume"),
	twins("/maintenances/:id/nodes/:name/confirm"),
	twins("/maintenances/:id/nodes/:name/retry"),
	twins("/maintenances/:id/nodes/:name/proceed"),
	twins("/maintenances/:id/nodes/:name/skip"),
	twins("/maintenances/:id/cancel"),
	twins("/marks/:id/clear"),
	twins("/control-plane/:name/forget"),

	{page: "POST /new-policy", form: policyFields, api: "POST /api/v1/policies", body: policyBody},
	{page: "POST /policies/:name/edit", form: policyFields, api: "PUT /api/v1/policies/:name", body: policyBody, name: "other"},
	{page: "POST /policies/:name/resume", api: "POST /api/v1/policies/:name/resume", name: "other"},
	{page: "POST /policies/:name/delete", api: "DELETE /api/v1/policies/:name", name: "other"},
	twins("/freezes").with("reason=Incident", `{"reason":"Incident"}`),
	{page: "POST /freezes/:id/lift", api: "DELETE /api/v1/freezes/:id"},
	twins("/embeds").with("view=nodes", `{"view":"nodes"}`),
	{page: "POST /embeds/:id/revoke", api: "DELETE /api/v1/embeds/:id"},

	{page: "POST /hosts/:name/edit", form: "version=1&labels=rack%3Dr3", api: "PATCH /api/v1/hosts/:name", body: `{"labels":{"rack":"r3"}}`},
	twins("/hosts/:name/token"),
	{page: "POST /hosts/:name/revoke-token", api: "DELETE /api/v1/hosts/:name/token"},
	{page: "POST /hosts/:name/onboard", api: "POST /api/v1/hosts/:name/onboarding"},
	twins("/hosts/:name/onboarding/approve"),
	twins("/hosts/:name/onboarding/cancel"),
	{page: "POST /hosts/:name/forget-key", api: "DELETE /api/v1/hosts/:name/host-key"},
	{page: "POST /hosts/:name/delete", api: "DELETE /api/v1/hosts/:name"},
	twins("/hosts/adopt").with("node={own}", `{"nodes":["{own}"]}`),
	twins("/hosts/:name/up"),
	twins("/hosts/:name/resume"),
	twins("/hosts/:name/cancel"),
	twins("/hosts/:name/down"),
	{page: "POST /new-host", form: "name=new-{own}", api: "POST /api/v1/hosts", body: `{"name":"new-{own}"}`},
	twins("/hosts/import").with("text=name%0Aimported-{own}", "name\nimported-{own}"),
}

// commandCalls have the arguments of each command, and each is run once. {server} stands for the flags that name the server.
// The server's own start is timed by the walk, and the demo and the agent don't depend on a cluster's size.
var commandCalls = map[string][]string{
	"plan":      {"{node} {server}", "{node} --kubeconfig={kubeconfig}"},
	"drain":     {"{node} --pod-selector=app=none {server}"},
	"readiness": {"{server}", "--kubeconfig={kubeconfig}"},
	"freeze":    {"--reason=Incident {server}"},
	"unfreeze":  {"{server}"},
	"version":   {""},
	"backup":    {"--data-dir={folder} {backup}"},
	"restore":   {"--data-dir={emptyFolder} {backup}"},
	"serve":     nil, "demo": nil, "agent": nil,
}

// mayBeRefused holds for the calls whose subject a crowd lacks.
func mayBeRefused(route string) bool {
	for _, part := range []string{
		"/login/oidc", "/heartbeat", "/onboard", "-key", "/deleted-nodes/", "/output", "/forget", "/marks/", "-service", "/evict-protected",
		"/drains/:id/resume", "/:id/nodes/:name/", "/hosts/:name/up", "/hosts/:name/resume", "/hosts/:name/cancel", "/policies/:name/resume",
	} {
		if strings.Contains(route, part) {
			return true
		}
	}
	return false
}
