package ui

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"
	"github.com/gorilla/schema"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/static"
)

// Paths in this package are below the base path, which href adds.

// LivePath is the socket that tells a page of any change.
const LivePath = "/api/v1/live"

// Href is the address of one of the cluster's paths.
func Href(ctx context.Context, path string) templ.SafeURL { return templ.URL(FrameOf(ctx).Base + path) }

// PreviewHref is where a form is posted to update its preview. It is the form's own action, so that only the button that acts leads elsewhere.
func PreviewHref(ctx context.Context, path string) templ.SafeURL {
	return Href(ctx, path+"?dryRun=true")
}

// RootHref is for what belongs to no cluster.
func RootHref(ctx context.Context, path string) templ.SafeURL {
	return templ.URL(FrameOf(ctx).Root + path)
}

func assetPath(asset static.Asset) string { return "/static/" + asset.Name }

// NodePath is a node's page.
func NodePath(name string) string { return "/nodes/" + url.PathEscape(name) }

// NodeTabPath is one tab of a node's page.
func NodeTabPath(name string, tab query.NodeTab) string {
	return WithFilters(NodePath(name), query.NodeReportQuery{Tab: tab})
}

// DrainPath is a drain's page.
func DrainPath(id string) string { return "/drains/" + url.PathEscape(id) }

// NewMaintenancePath is the form for a maintenance.
const NewMaintenancePath = "/maintenances/new"

// MaintenancePath is a maintenance's page.
func MaintenancePath(id string) string { return "/maintenances/" + url.PathEscape(id) }

// NewPolicyPath is outside /policies, where it would take a name.
const NewPolicyPath = "/new-policy"

// PolicyPath is a policy's page.
func PolicyPath(name string) string { return "/policies/" + url.PathEscape(name) }

// HostPath is a host's page.
func HostPath(name string) string { return "/hosts/" + url.PathEscape(name) }

// EmbedPath is where an embed link's token leads.
func EmbedPath(token string) string { return "/embed/" + url.PathEscape(token) }

// NodeDrainPath is the form for a node's drain.
func NodeDrainPath(node string) string { return NodePath(node) + "/drain" }

// NodeLivePath is the socket that tells a page of changes to one node.
func NodeLivePath(name string) string { return WithQuery(LivePath, url.Values{"node": {name}}) }

// EvictPath is the form for a pod's eviction.
func EvictPath(pod *cluster.Pod) string {
	return WithQuery(NodePath(pod.Node)+"/evict", url.Values{"namespace": {pod.Namespace}, "name": {pod.Name}, "uid": {string(pod.UID)}})
}

// WorkloadPath takes the workload as Kind/name.
func WorkloadPath(namespace, workload string) string {
	kind, name, _ := strings.Cut(workload, "/")
	return "/workloads/" + url.PathEscape(namespace) + "/" + url.PathEscape(kind) + "/" + url.PathEscape(name)
}

// FormerNodePath is the page of the node that had a name at a time.
func FormerNodePath(name string, at time.Time) string {
	return WithQuery(NodePath(name), url.Values{"at": {at.UTC().Format(time.RFC3339Nano)}})
}

// TimelinePath is the timeline with its filters.
func TimelinePath(q query.TimelineQuery) string { return WithFilters("/timeline", q) }

// WorkloadSearchPath is a search for workloads.
func WorkloadSearchPath(namespace, text string) string {
	return WithFilters("/workloads", query.WorkloadQuery{Namespace: namespace, Text: text})
}

var encoder = schema.NewEncoder()

// Encode returns the fields of a query or a form, by their schema tags.
func Encode[T any](fields T) url.Values {
	values := url.Values{}
	_ = encoder.Encode(fields, values) // Each field is a text, or a list of texts.
	return values
}

// WithFilters adds the fields of a query to a path.
func WithFilters[Q any](path string, filters Q) string { return WithQuery(path, Encode(filters)) }

// WithQuery adds the parameters that are not empty to a path.
func WithQuery(path string, query url.Values) string {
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

// HereWith is the current address with one parameter changed. Any other change starts again at the first page.
func HereWith(ctx context.Context, name, value string) templ.SafeURL {
	path, rawQuery, _ := strings.Cut(FrameOf(ctx).Here, "?")
	query, _ := url.ParseQuery(rawQuery) // What can't be read is left out.
	query.Del("page")
	query.Set(name, value)
	return Href(ctx, WithQuery(path, query))
}

func pageHref(ctx context.Context, number int) templ.SafeURL {
	return HereWith(ctx, "page", strconv.Itoa(number))
}

// QueryOf is the current address's query with its question mark, or empty.
func QueryOf(ctx context.Context) string {
	if _, query, found := strings.Cut(FrameOf(ctx).Here, "?"); found {
		return "?" + query
	}
	return ""
}

// ParametersExcept lists the address's other parameters, which a form passes on.
func ParametersExcept(ctx context.Context, names []string) (kept []Fact) {
	query, _ := url.ParseQuery(strings.TrimPrefix(QueryOf(ctx), "?")) // What can't be read is left out.
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(names, name) {
			kept = append(kept, Fact{name, query.Get(name)})
		}
	}
	return kept
}
