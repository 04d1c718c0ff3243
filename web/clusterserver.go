package web

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodeyard/nodeyard/handlers"
	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/memo"
	"github.com/nodeyard/nodeyard/services/base/workpool"
	"github.com/nodeyard/nodeyard/services/fleet"
)

// clusterServer serves the routes for one cluster.
type clusterServer struct {
	*Server
	// runtime is nil if there is none yet. Each route that needs it then answers with refusal.
	runtime *fleet.Runtime
	refusal refusal
	// kubernetesTokens is nil unless those may sign in, and the cluster has joined.
	kubernetesTokens *access.KubernetesTokens

	pages      *handlers.Pages
	api        *api.API
	registry   *prometheus.Registry
	renderings *memo.Cache[renderKey, *recordedResponse]
	// largeChanges is the cluster's own pool, since a change holds its place for as long as the cluster hangs.
	largeChanges *workpool.Pool
}

// refusal says why a cluster can't be served. It gives the cause only to a user.
type refusal func(isUser bool) error

func errNotJoined(member *fleet.Member) refusal {
	return func(isUser bool) error {
		message := "Nodeyard can't read this cluster yet."
		if isUser {
			message = cmp.Or(member.Status().Freshness.Problem, "The cluster has not answered yet.") + " Nodeyard keeps trying."
		}
		return fault.New(fault.Unavailable, handlers.CodeNotJoined, "%s", message)
	}
}

func (s *Server) newClusterServer(member *fleet.Member, runtime *fleet.Runtime, refusal refusal) *clusterServer {
	site, cluster := s.listener.site, member.Describe()
	c := &clusterServer{
		Server: s, runtime: runtime, refusal: refusal,
		renderings: memo.NewCancelling[renderKey, *recordedResponse](renderingLifetime), largeChanges: newLargeChangesPool(),
		pages: &handlers.Pages{
			Fleet: s.fleet.Query, Cluster: cluster, Site: site, Policy: access.Policy{ReadOnly: cluster.ReadOnly},
			Attempts: s.attempts, Sessions: s.sessions, OIDC: s.oidc,
		},
		api: &api.API{Fleet: s.fleet.Query, Site: site, Sockets: s.sockets},
	}
	if runtime != nil {
		c.pages.Services, c.api.Services = runtime.Services, runtime.Services
		c.registry = newClusterRegistry(runtime)
	}
	if audience := s.config.Fleet.RBAC.TokenAudience; runtime != nil && audience != "" {
		c.kubernetesTokens = access.NewKubernetesTokens(audience, s.config.Sessions.Roles, runtime.ReviewToken, s.config.Fleet.Clock)
	}
	return c
}
