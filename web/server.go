package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/handlers"
	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/fleet"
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

	attempts *access.Attempts
	sessions *access.Sessions
	// oidc is nil if no identity provider is configured.
	oidc    *access.OIDC
	sockets *api.Sockets
	metrics *metrics
	pools   pools
}

// New connects to the clusters and the store, and builds every service.
func New(ctx context.Context, listener *Listener) (*Server, error) {
	config := listener.Config
	config.Fleet.Clock, config.Fleet.SiteURL = clock.RealClock{}, listener.urlOfCluster
	sessions := config.Sessions
	sessions.ForRBAC, sessions.Roles = config.Fleet.RBAC.Mode == rbac.ByKubernetes, sessions.Roles.OfPeople()
	clusters, err := fleet.Open(ctx, config.Fleet)
	if err != nil {
		return nil, err
	}
	s := &Server{
		config: config, listener: listener, fleet: clusters, metrics: newMetrics(), pools: newPools(), attempts: access.NewAttempts(listener.tokens),
		sockets: api.NewSockets(listener.site, config.MaxSocketsPerUser, config.MaxSockets),
	}
	if s.sessions, err = access.NewSessions(ctx, sessions, clusters.Server, clusters.Key, listener.tokens); err != nil {
		clusters.Close()
		return nil, err
	}
	if config.OIDC.Issuer != "" {
		s.oidc = access.NewOIDC(config.OIDC, listener.URL()+handlers.OIDCCallbackPath, s.sessions)
	}
	s.exportHealth()
	return s, nil
}

// Announcement says what is served, and where.
func (s *Server) Announcement() string {
	if s.fleet.HasSeveral() {
		return fmt.Sprintf("Nodeyard serves %d clusters at %s%s", len(s.fleet.Members), s.listener.URL(), route.ClustersPath)
	}
	return fmt.Sprintf("Nodeyard serves cluster %s at %s/", s.fleet.Home().Describe().Name, s.listener.URL())
}

// Identify names the home cluster, and the user whom that takes the server for.
func (s *Server) Identify(ctx context.Context) (cluster, user string, err error) {
	user, err = s.fleet.Home().Username(ctx)
	return s.fleet.Home().Describe().Name, user, err
}

// Serve runs until ctx ends. A running drain stays stored, for the next start or another replica.
func (s *Server) Serve(ctx context.Context) error {
	defer s.fleet.Close()
	var running sync.WaitGroup
	defer running.Wait()
	// The loops outlive the requests that are still being answered.
	lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	for _, loop := range []func(context.Context){s.fleet.Run, s.listener.tokens.Run, s.sessions.Run} {
		running.Go(func() { loop(lifetime) })
	}

	server := &http.Server{
		Handler: newDispatcher(s), MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: responseTimeout, IdleTimeout: idleTimeout,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	s.sockets.Close()
	limited, cancel := context.WithTimeout(lifetime, shutdownTimeout)
	defer cancel()
	if err := server.Shutdown(limited); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
