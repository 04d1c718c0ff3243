package web

import (
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/fleet"
)

// dispatcher hands each request to its cluster's router, with the cluster's name taken out of the path.
type dispatcher struct {
	base      string
	byContext map[string]http.Handler
	// home serves the addresses that name no cluster, and unknown those that name a wrong one.
	home, unknown http.Handler
}

func newDispatcher(s *Server) *dispatcher {
	d := &dispatcher{base: s.listener.site.Base, byContext: map[string]http.Handler{}}
	for _, member := range s.fleet.Members {
		d.byContext[member.Describe().Context] = s.handlerOf(member)
	}
	d.home = d.byContext[s.fleet.Home().Describe().Context]
	d.unknown = s.newClusterServer(s.fleet.Home(), nil, errNoSuchCluster).router()
	return d
}

func errNoSuchCluster(bool) error {
	return fault.New(fault.NotFound, "cluster-not-found", "This Nodeyard has no cluster of that name. In an address, a slash in the name is %%2F.")
}

// handlerOf answers for a cluster before it has joined too.
func (s *Server) handlerOf(member *fleet.Member) http.Handler {
	waiting := sync.OnceValue(func() http.Handler { return s.newClusterServer(member, nil, errNotJoined(member)).router() })
	joined := sync.OnceValue(func() http.Handler { return s.newClusterServer(member, member.Runtime(), nil).router() })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if member.Runtime() == nil {
			waiting().ServeHTTP(w, r)
		} else {
			joined().ServeHTTP(w, r)
		}
	})
}

// ServeHTTP reads the name from the escaped path, since a context's name may have slashes.
func (d *dispatcher) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	below, namesCluster := strings.CutPrefix(r.URL.EscapedPath(), d.base+route.ClustersPath+"/")
	if !namesCluster {
		d.home.ServeHTTP(w, r)
		return
	}
	if below == "" {
		http.Redirect(w, r, d.base+route.ClustersPath, http.StatusFound) //nolint:gosec // The address is the server's own.
		return
	}
	escapedName, rest, _ := strings.Cut(below, "/")
	// The server has refused a path with a bad escape.
	name, _ := url.PathUnescape(escapedName)
	path, _ := url.PathUnescape(rest)

	r = route.WithPrefix(r, route.ClusterPrefix(name))
	address := *r.URL
	address.Path, address.RawPath = d.base+"/"+path, ""
	if raw := d.base + "/" + rest; address.EscapedPath() != raw {
		address.RawPath = raw
	}
	r.URL = &address
	if handler := d.byContext[name]; handler != nil {
		handler.ServeHTTP(w, r)
	} else {
		d.unknown.ServeHTTP(w, r)
	}
}
