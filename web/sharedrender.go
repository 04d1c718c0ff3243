package web

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/query"
)

const (
	editionHeader     = "Nodeyard-Edition"
	renderingLifetime = 2 * time.Second
)

// renderKey is all that the live parts of a shared page depend on.
type renderKey struct {
	revision          query.Revision
	address, encoding string
}

// recordedResponse is a response held in memory.
type recordedResponse struct {
	header http.Header
	status int
	bytes.Buffer
}

func (r *recordedResponse) Header() http.Header    { return r.header }
func (r *recordedResponse) WriteHeader(status int) { r.status = status }

// sharedRender renders and compresses a page once for all with the same grants who refresh it after the same change.
// A refresh uses only the live parts, so the caller's name is left out.
func (s *clusterServer) sharedRender(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		request := c.Request()
		identity := auth.Of(c)
		revision, shareable := s.runtime.Query.Revision(identity.Caller, request.Header.Get(editionHeader))
		if !shareable || c.IsWebSocket() {
			return next(c)
		}
		key := renderKey{revision, request.RequestURI, request.Header.Get(echo.HeaderAcceptEncoding)}
		page := &recordedResponse{header: http.Header{}}
		// The rendering goes on for as long as anyone waits for it, so it gets a context of its own.
		detached := c.Echo().NewContext(request.Clone(request.Context()), page)
		detached.SetPath(c.Path())
		detached.SetParamNames(c.ParamNames()...)
		detached.SetParamValues(c.ParamValues()...)
		detached.Set(shareKey, shareOf(c))
		identity.Caller.Name = ""
		auth.Set(detached, identity)
		shared, err := s.renderings.Get(request.Context(), key, func(ctx context.Context) (*recordedResponse, error) {
			detached.SetRequest(detached.Request().WithContext(ctx))
			return page, recoverPanics()(next)(detached)
		})
		if err != nil {
			return err
		}
		maps.Copy(c.Response().Header(), shared.header)
		return c.Blob(shared.status, shared.header.Get(echo.HeaderContentType), shared.Bytes())
	}
}
