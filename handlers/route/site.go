package route

import (
	"context"
	"net/http"
	"net/url"
)

// Site is where users reach Nodeyard.
type Site struct {
	// Public is the configured address, or nil to go by each request.
	Public *url.URL
	// Base is the path under which everything is served, without a last slash.
	Base           string
	FrameAncestors []string
}

// Origin is the scheme and host by which users reach Nodeyard.
func (s Site) Origin(r *http.Request) string {
	switch {
	case s.Public != nil:
		return s.Public.Scheme + "://" + s.Public.Host
	case r.TLS != nil:
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// ClustersPath is the page of all clusters, below which each has its own.
const ClustersPath = "/clusters"

// ClusterPrefix goes between the base and the paths of a context's cluster.
func ClusterPrefix(context string) string { return ClustersPath + "/" + url.PathEscape(context) }

type prefixKey struct{}

// WithPrefix notes the ClusterPrefix that has been taken out of a request's path.
func WithPrefix(r *http.Request, prefix string) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), prefixKey{}, prefix))
}

// Prefix is the ClusterPrefix by which a request came, or empty if it named no cluster.
func Prefix(r *http.Request) string {
	prefix, _ := r.Context().Value(prefixKey{}).(string)
	return prefix
}

// BaseOf is the base with the request's Prefix, so that a program gets addresses like the one that it asked.
func (s Site) BaseOf(r *http.Request) string { return s.Base + Prefix(r) }
