package web

import (
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/nodeyard/nodeyard/handlers"
	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/static"
)

// RouteTable lists every route of the pages and the API, for those who walk them. Its handlers must not be called.
func RouteTable() []route.Route { return routes(&handlers.Pages{}, &api.API{}) }

// routes joins the tables of the pages and the API.
func routes(pages *handlers.Pages, apiHandlers *api.API) []route.Route {
	assets := route.Route{Method: http.MethodGet, Path: "/static/:name", Auth: auth.None, WholeServer: true, Handle: serveAsset}
	return slices.Concat([]route.Route{assets}, pages.Routes(), apiHandlers.Routes())
}

// middlewareOf lists what runs before a route's handler, outermost first.
func (s *clusterServer) middlewareOf(r route.Route, compress echo.MiddlewareFunc) []echo.MiddlewareFunc {
	switch {
	case r.WholeServer && r.Auth == auth.User:
		return []echo.MiddlewareFunc{s.authenticateUser, refuseKubernetesUsers, checkQuery, s.admit(r), s.readBody(maxBodyBytes), compress}
	case !r.WholeServer && s.runtime == nil:
		return s.refuse(r.Auth)
	}
	var chain []echo.MiddlewareFunc
	switch r.Auth {
	case auth.Agent:
		return []echo.MiddlewareFunc{s.authenticateAgent, checkQuery, s.admit(r), s.readBody(maxBodyBytes)}
	case auth.None:
		return []echo.MiddlewareFunc{checkQuery, s.readBody(maxSmallBodyBytes), compress}
	case auth.User:
		chain = append(chain, s.authenticateUser, s.requireSynced, s.narrowByRBAC)
	case auth.EmbedLink:
		chain = append(chain, s.authenticateEmbedLink, s.requireSynced)
	}
	chain = append(chain, checkQuery)
	if r.SharedRender {
		chain = append(chain, s.sharedRender)
	}
	limit := int64(maxBodyBytes)
	if r.Import {
		limit = maxImportBytes
	}
	return append(chain, s.admit(r), s.readBody(limit), compress)
}

// refuse takes the place of a route's middleware while there is no runtime.
func (s *clusterServer) refuse(kind auth.Kind) []echo.MiddlewareFunc {
	answer := func(echo.HandlerFunc) echo.HandlerFunc {
		return func(echo.Context) error { return s.refusal(kind == auth.User) }
	}
	if kind == auth.User {
		return []echo.MiddlewareFunc{s.authenticateUser, answer}
	}
	return []echo.MiddlewareFunc{answer}
}

func (s *clusterServer) router() http.Handler {
	base := s.listener.site.Base
	e := echo.New()
	e.HTTPErrorHandler = s.answerError
	e.IPExtractor = s.ipExtractor()
	e.Use(s.metrics.timeRequests, recoverPanics(), s.secureHeaders, s.refuseCrossSite())
	compress := middleware.GzipWithConfig(compression)
	for _, r := range routes(s.pages, s.api) {
		chain := s.middlewareOf(r, compress)
		if !r.Streams {
			chain = slices.Insert(chain, 0, withDeadline)
		}
		e.Add(r.Method, base+r.Path, r.Handle, chain...)
	}
	// Scrapes and profiles must work while the cluster is still being read.
	if s.runtime == nil {
		e.GET(base+"/metrics", s.scrape, s.refuse(auth.User)...)
		e.GET(base+"/debug/pprof/:profile", s.profile, s.refuse(auth.User)...)
	} else {
		e.GET(base+"/metrics", s.scrape, s.authenticateUser, compress)
		e.GET(base+"/debug/pprof/:profile", s.profile, s.authenticateUser, s.narrowByRBAC)
	}
	// Probes don't know the base path.
	for _, prefix := range []string{"", base} {
		e.GET(prefix+"/healthz", answerOK)
		e.GET(prefix+"/readyz", s.ready)
	}
	if base != "" {
		e.GET(base, func(c echo.Context) error {
			address := *c.Request().URL
			address.Path += "/"
			return c.Redirect(http.StatusFound, address.RequestURI())
		})
	}
	return e
}

func answerOK(c echo.Context) error { return c.String(http.StatusOK, "ok\n") }

// ready stays true while a cluster is unreachable, since pages then still say so. An address that names no cluster asks whether any has been read.
func (s *clusterServer) ready(c echo.Context) error {
	isReady := s.runtime != nil && s.runtime.Model.Freshness().Synced
	if route.Prefix(c.Request()) == "" {
		isReady = slices.ContainsFunc(s.fleet.Members, func(member *fleet.Member) bool { return member.Status().Freshness.Synced })
	}
	if !isReady {
		return c.String(http.StatusServiceUnavailable, "reading the cluster\n")
	}
	return answerOK(c)
}

func serveAsset(c echo.Context) error {
	asset, found := static.Find(c.Param("name"))
	if !found {
		return fault.New(fault.NotFound, "not-found", "There is no such file. Reload the page.")
	}
	c.Response().Header().Set(echo.HeaderCacheControl, "public, max-age=31536000, immutable")
	return c.Blob(http.StatusOK, asset.ContentType, asset.Content)
}
