package views

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/static"
)

// Paths in this package are below the base path, which href adds.

const livePath = "/api/v1/live"

func href(ctx context.Context, path string) templ.SafeURL { return templ.URL(frameOf(ctx).Base + path) }

// previewHref is where a form is posted to update its preview. It is the form's own action, so that only the button that acts leads elsewhere.
func previewHref(ctx context.Context, path string) templ.SafeURL {
	return href(ctx, path+"?dryRun=true")
}

// rootHref is for what belongs to no cluster.
func rootHref(ctx context.Context, path string) templ.SafeURL {
	return templ.URL(frameOf(ctx).Root + path)
}

func assetPath(asset static.Asset) string { return "/static/" + asset.Name }

// NodePath is a node's page.
func NodePath(name string) string { return "/nodes/" + url.PathEscape(name) }

// DrainPath is a drain's page.
func DrainPath(id string) string { return "/drains/" + url.PathEscape(id) }

const newMaintenancePath = "/maintenances/new"

// MaintenancePath is a maintenance's page.
func MaintenancePath(id string) string { return "/maintenances/" + url.PathEscape(id) }

// HostPath is a host's page.
func HostPath(name string) string { return "/hosts/" + url.PathEscape(name) }

// DownPath is the confirmation of a host's down, with its form filled in.
func DownPath(host string, form DrainForm) string {
	return withQuery(HostPath(host)+"/down", form.values())
}

// EmbedPath is where an embed link's token leads.
func EmbedPath(token string) string { return "/embed/" + url.PathEscape(token) }

// PlanPath is the confirmation of a node's drain, with its form filled in.
func PlanPath(node string, form DrainForm) string {
	return withQuery(planPath(node), form.values())
}

func planPath(node string) string { return NodePath(node) + "/drain" }

func nodeLivePath(name string) string { return withQuery(livePath, url.Values{"node": {name}}) }

func evictPath(pod *cluster.Pod) string {
	return withQuery(NodePath(pod.Node)+"/evict", url.Values{"namespace": {pod.Namespace}, "name": {pod.Name}, "uid": {string(pod.UID)}})
}

// workloadPath takes the workload as Kind/name.
func workloadPath(namespace, workload string) string {
	kind, name, _ := strings.Cut(workload, "/")
	return "/workloads/" + url.PathEscape(namespace) + "/" + url.PathEscape(kind) + "/" + url.PathEscape(name)
}

// formerNodePath is the page of the node that had a name at a time.
func formerNodePath(name string, at time.Time) string {
	return withQuery(NodePath(name), url.Values{"at": {at.UTC().Format(time.RFC3339Nano)}})
}

func timelinePath(q query.TimelineQuery) string {
	return withQuery("/timeline", url.Values{
		"node": {q.Node}, "pool": {q.Pool}, "namespace": {q.Namespace}, "workload": {q.Workload}, "kind": {q.Kind}, "since": {q.Since}, "until": {q.Until}, "before": {q.Before},
	})
}

func workloadSearchPath(namespace, text string) string {
	return withQuery("/workloads", url.Values{"namespace": {namespace}, "q": {text}})
}

func withQuery(path string, query url.Values) string {
	for name := range query {
		if strings.Join(query[name], "") == "" {
			delete(query, name)
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// hereWith is the current address with one parameter changed. Any other change starts again at the first page.
func hereWith(ctx context.Context, name, value string) templ.SafeURL {
	path, rawQuery, _ := strings.Cut(frameOf(ctx).Here, "?")
	query, _ := url.ParseQuery(rawQuery) // What can't be read is left out.
	query.Del("page")
	query.Set(name, value)
	return href(ctx, withQuery(path, query))
}

func pageHref(ctx context.Context, number int) templ.SafeURL {
	return hereWith(ctx, "page", strconv.Itoa(number))
}

// queryOf is the current address's query with its question mark, or empty.
func queryOf(ctx context.Context) string {
	if _, query, found := strings.Cut(frameOf(ctx).Here, "?"); found {
		return "?" + query
	}
	return ""
}

func parametersExcept(ctx context.Context, names []string) (kept []fact) {
	query, _ := url.ParseQuery(strings.TrimPrefix(queryOf(ctx), "?")) // What can't be read is left out.
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(names, name) {
			kept = append(kept, fact{name, query.Get(name)})
		}
	}
	return kept
}
