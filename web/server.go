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
	"github.com/nodeyard/nodeyard/handlers/visit"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/change"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/store"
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
	config    Config
	listener  *Listener
	store     *store.Store
	services  visit.Services
	pages     *handlers.Pages
	api       *api.API
	metrics   *metrics
	refreshes *change.Memo[sharedKey, *recording]
	// loops run for as long as the server does.
	loops []func(context.Context)
}

// New connects to the cluster and the store, and builds every service.
func New(ctx context.Context, config Config, listener *Listener) (*Server, error) {
	conn, err := cluster.Connect(ctx, config.Cluster)
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, listener: listener, metrics: newMetrics(), refreshes: change.NewMemo[sharedKey, *recording](sharedFor)}
	if s.store, err = store.Open(ctx, config.Store, conn.ID); err != nil {
		return nil, err
	}
	key, err := access.LoadKey(ctx, s.store)
	if err == nil {
		err = s.buildServices(ctx, conn, key)
	}
	if err == nil {
		err = s.buildHandlers(ctx, key)
	}
	if err != nil {
		s.store.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) buildHandlers(ctx context.Context, key access.Key) error {
	site, tokens := s.listener.site, s.listener.tokens
	sessions, err := access.NewSessions(ctx, s.store, key, tokens, s.config.OIDC.Groups, s.config.SessionLifetime)
	if err != nil {
		return err
	}
	s.pages = &handlers.Pages{Services: s.services, Site: site, StoreDown: s.store.Down, Attempts: access.NewAttempts(tokens), Sessions: sessions}
	if s.config.OIDC.Issuer != "" {
		s.pages.OIDC = access.NewOIDC(s.config.OIDC, s.listener.URL()+oidcCallback, sessions)
	}
	s.api = &api.API{Services: s.services, Store: s.store, Site: site, Sockets: api.NewSockets(site, s.config.SocketsPerUser, s.config.Sockets)}
	s.loops = append(s.loops, tokens.Run, sessions.Run)
	s.exportHealth()
	return nil
}

// ClusterName is what the pages call the cluster.
func (s *Server) ClusterName() string { return s.services.ClusterName }

// Serve runs until ctx ends. A running drain stays stored, for the next start or another replica.
func (s *Server) Serve(ctx context.Context) error {
	defer s.store.Close()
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
