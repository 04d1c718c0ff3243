package web

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/nodeyard/nodeyard/handlers"
	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/consent"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/memo"
)

const (
	headerTimeout   = 10 * time.Second
	requestTimeout  = 20 * time.Second
	responseTimeout = time.Minute
	idleTimeout     = 2 * time.Minute
	shutdownTimeout = 5 * time.Second
	maxHeaderBytes  = 64 << 10
)

// Server is a wired Nodeyard.
type Server struct {
	config   Config
	listener *Listener
	fleet    *fleet.Fleet
	// runtime is the cluster that the routes serve.
	runtime    *fleet.Runtime
	proxy      access.Proxy
	pages      *handlers.Pages
	api        *api.API
	metrics    *metrics
	pools      pools
	renderings *memo.Cache[renderKey, *recordedResponse]
	// loops run for as long as the server does.
	loops []func(context.Context)
}

// New connects to the cluster and the store, and builds every service.
func New(ctx context.Context, config Config, listener *Listener) (*Server, error) {
	clusters, err := fleet.Open(ctx, config.fleet(listener))
	if err != nil {
		return nil, err
	}
	s := &Server{
		config: config, listener: listener, fleet: clusters, runtime: clusters.Home(),
		metrics: newMetrics(), pools: newPools(), renderings: memo.NewCancelling[renderKey, *recordedResponse](renderingLifetime), loops: []func(context.Context){clusters.Run},
	}
	if err := s.buildHandlers(ctx); err != nil {
		clusters.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) buildHandlers(ctx context.Context) error {
	site := s.listener.site
	tokens := s.listener.tokens
	r := s.runtime
	s.proxy = access.Proxy{UserHeader: s.config.ProxyUserHeader, GroupsHeader: s.config.ProxyGroupsHeader, Addresses: s.listener.proxies, Roles: s.config.Roles}
	sessionConfig := access.SessionConfig{Lifetime: s.config.SessionLifetime, Roles: s.config.Roles, ForRBAC: s.config.AsksKubernetes}
	sessions, err := access.NewSessions(ctx, sessionConfig, s.fleet.Server, s.fleet.Key, tokens)
	if err != nil {
		return err
	}
	s.pages = &handlers.Pages{
		Query: r.Query, Site: site, Policy: r.Policy, Attempts: access.NewAttempts(tokens), Sessions: sessions,
		Consent: &consent.Service{
			Policy: r.Policy, Model: r.Model, Nodes: r.Nodes, Drains: r.Drains, Evictions: r.Drains, Maintenances: r.Maintenances, Hosts: r.Hosts, Onboard: r.Onboard,
		},
		Nodes: r.Nodes, Drains: r.Drains, Maintenances: r.Maintenances, Disruptions: r.Disruptions, Hosts: r.Hosts, Onboard: r.Onboard, Embeds: r.Embeds,
	}
	if s.config.OIDC.Issuer != "" {
		s.pages.OIDC = access.NewOIDC(s.config.OIDC, s.listener.URL()+handlers.OIDCCallbackPath, sessions)
	}
	s.api = &api.API{
		Query: r.Query, Site: site, Sockets: api.NewSockets(site, s.config.SocketsPerUser, s.config.Sockets),
		Nodes: r.Nodes, Drains: r.Drains, Maintenances: r.Maintenances, Disruptions: r.Disruptions, Hosts: r.Hosts, Onboard: r.Onboard, Embeds: r.Embeds,
	}
	s.loops = append(s.loops, tokens.Run, sessions.Run)
	s.metrics.registry.MustRegister(r.Metrics, r.Timeline.Metrics())
	s.exportHealth()
	return nil
}

// ClusterName is what the pages call the cluster.
func (s *Server) ClusterName() string { return s.runtime.ClusterName }

// Serve runs until ctx ends. A running drain stays stored, for the next start or another replica.
func (s *Server) Serve(ctx context.Context) error {
	defer s.fleet.Close()
	var running sync.WaitGroup
	defer running.Wait()
	// The loops outlive the requests that are still being answered.
	lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	for _, loop := range s.loops {
		running.Go(func() { loop(lifetime) })
	}

	server := &http.Server{
		Handler: s.router(), MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: responseTimeout, IdleTimeout: idleTimeout,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.api.Sockets.Close()
	limited, cancel := context.WithTimeout(lifetime, shutdownTimeout)
	defer cancel()
	if err := server.Shutdown(limited); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
