package web

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
)

var errSignInRequired = fault.New(fault.Unauthenticated, "sign-in-required", "Sign in first, or send a token as \"Authorization: Bearer TOKEN\".")

func (s *clusterServer) authenticateUser(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		identity, err := s.identify(c)
		if err != nil {
			s.auditRefusal(c, err)
			return err
		}
		auth.Set(c, identity)
		return next(c)
	}
}

// identify never falls back from a wrong token to a cookie or to anonymous reading.
func (s *clusterServer) identify(c echo.Context) (auth.Identity, error) {
	// The proxy comes first, since it may also pass its own token on as a bearer token.
	if s.config.Proxy.Names(c.Request()) {
		return s.identifyByProxy(c)
	}
	if token, sent := bearerToken(c); sent {
		return s.identifyByToken(c, token)
	}
	if cookie, err := c.Cookie(s.sessions.CookieName()); err == nil {
		if caller, valid := s.sessions.Lookup(cookie.Value); valid {
			return identityOf(caller, cookie.Value, s.sessions.Lookup), nil
		}
	}
	if s.config.AnonymousViewers() {
		return anonymous, nil
	}
	return auth.Identity{}, errSignInRequired
}

func (s *clusterServer) identifyByToken(c echo.Context, token string) (auth.Identity, error) {
	if _, isOwn := s.listener.tokens.Lookup(token); isOwn || s.config.Fleet.RBAC.TokenAudience == "" || !access.IsJWT(token) {
		caller, err := s.attempts.Try(c.RealIP(), token)
		return identityOf(caller, token, s.listener.tokens.Lookup), err
	}
	if s.runtime == nil {
		return auth.Identity{}, s.refusal(false)
	}
	ctx := c.Request().Context()
	caller, err := s.attempts.TryWith(ctx, s.kubernetesTokens, c.RealIP(), token)
	return identityOf(caller, token, func(token string) (access.Caller, bool) {
		now, err := s.kubernetesTokens.Caller(context.WithoutCancel(ctx), token)
		return now, err == nil
	}), err
}

// refuseKubernetesUsers is for the routes about all clusters. One cluster's word about a user counts in no other.
func refuseKubernetesUsers(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if auth.Caller(c).IsKubernetesUser() {
			return access.ErrOneClusterOnly
		}
		return next(c)
	}
}

var anonymous = auth.Identity{Caller: access.Caller{Name: "anonymous", Role: access.Viewer}, StillValid: func() bool { return true }}

// identifyByProxy lets a socket last as long as a session would, since the proxy is not asked again.
func (s *Server) identifyByProxy(c echo.Context) (auth.Identity, error) {
	caller, err := s.config.Proxy.Caller(c.Request())
	if err != nil && s.config.AnonymousViewers() && fault.From(err).Code == access.CodeNoRole {
		return anonymous, nil
	}
	expires := time.Now().Add(s.config.Sessions.Lifetime)
	return auth.Identity{Caller: caller, ByProxy: true, StillValid: func() bool { return time.Now().Before(expires) }}, err
}

// narrowByRBAC limits the caller to what Kubernetes lets them see. A socket ends once that has changed.
func (s *clusterServer) narrowByRBAC(next echo.HandlerFunc) echo.HandlerFunc {
	reviewer := s.runtime.Operations.RBAC
	if reviewer == nil {
		return next
	}
	return func(c echo.Context) error {
		ctx, signedIn := c.Request().Context(), auth.Of(c)
		identity := signedIn
		var err error
		identity.Caller, err = reviewer.Narrow(ctx, signedIn.Caller)
		identity.StillValid = func() bool {
			now, err := reviewer.Narrow(context.WithoutCancel(ctx), signedIn.Caller)
			return signedIn.StillValid() && err == nil && now == identity.Caller
		}
		auth.Set(c, identity)
		if err != nil {
			return err
		}
		return next(c)
	}
}

// identityOf stays valid for as long as the credential names the same caller.
func identityOf(caller access.Caller, credential string, lookup func(string) (access.Caller, bool)) auth.Identity {
	return auth.Identity{Caller: caller, StillValid: func() bool {
		now, valid := lookup(credential)
		return valid && now == caller
	}}
}

// authenticateEmbedLink looks at the link alone: a cookie or token beside it widens nothing.
func (s *clusterServer) authenticateEmbedLink(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		token := c.Param("token")
		link, err := s.runtime.Embeds.Open(token)
		if err != nil {
			return err
		}
		auth.Set(c, auth.Identity{Caller: link.Caller(), Link: &link, StillValid: func() bool {
			_, err := s.runtime.Embeds.Open(token)
			return err == nil
		}})
		return next(c)
	}
}

// authenticateAgent takes an agent's token and no other. It can't be guessed, so failures are not counted against the address.
func (s *clusterServer) authenticateAgent(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		token, _ := bearerToken(c)
		host, err := s.runtime.Hosts.Authenticate(token)
		if err != nil {
			return err
		}
		auth.Set(c, auth.Identity{Host: host})
		return next(c)
	}
}

func bearerToken(c echo.Context) (token string, sent bool) {
	scheme, token, _ := strings.Cut(c.Request().Header.Get(echo.HeaderAuthorization), " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}

// auditRefusal records a change that never reached a service. It names the route, since a path may hold a token.
func (s *clusterServer) auditRefusal(c echo.Context, cause error) {
	if c.Request().Method != http.MethodGet && s.runtime != nil {
		change := audit.Change{Action: c.Request().Method + " " + c.Path(), Target: c.Param("name"), Detail: "From " + c.RealIP() + "."}
		s.runtime.Audit.RecordRefusal(c.Request().Context(), audit.NotSignedIn, change, cause)
	}
}
