// Package handlers serves the pages. Each handler parses a request, calls a
// service and renders a view.
package handlers

import (
	"errors"
	"math"
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/workpool"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/ui"
)

const rowsPerPage = 100

// Pages holds the page handlers.
type Pages struct {
	// Services is empty until the cluster has joined. Only the routes of the whole server are served until then.
	fleet.Services
	Fleet *query.Fleet
	// Cluster is the one that these pages are about.
	Cluster query.Cluster
	Site    route.Site
	// Policy chooses what to show: a form, or the refusal. The services decide again on every change.
	Policy access.Policy

	Attempts *access.Attempts
	Sessions *access.Sessions
	// OIDC is nil if no identity provider is configured.
	OIDC *access.OIDC
}

func (p *Pages) allows(c echo.Context, permission access.Permission) bool {
	return p.Policy.Allows(auth.Caller(c), permission)
}

// prefix names the cluster if there are several, so that a form posts to its own cluster whichever is the home by then.
// An embed link keeps its address, which may be the only one that a proxy lets through.
func (p *Pages) prefix(c echo.Context) string {
	if len(p.Fleet.Clusters(auth.Caller(c))) > 1 {
		return route.ClusterPrefix(p.Cluster.Context)
	}
	return route.Prefix(c.Request())
}

// url is the full address of one of the cluster's paths.
func (p *Pages) url(c echo.Context, path string) string {
	return p.Site.Origin(c.Request()) + p.Site.Base + p.prefix(c) + path
}

func (p *Pages) frame(c echo.Context) ui.Frame {
	identity := auth.Of(c)
	frame := ui.Frame{
		Status: p.Fleet.Status(identity.Caller, p.Cluster.Context), Caller: identity.Caller, Grants: p.Policy.Grants(identity.Caller), ReadOnly: p.Policy.ReadOnly,
		Root: p.Site.Base, Base: p.Site.Base + p.prefix(c), Here: strings.TrimPrefix(c.Request().URL.RequestURI(), p.Site.Base), ByProxy: identity.ByProxy,
	}
	for _, cluster := range p.Fleet.Clusters(identity.Caller) {
		frame.Clusters = append(frame.Clusters, ui.ClusterLink{Cluster: cluster, Prefix: route.ClusterPrefix(cluster.Context)})
	}
	if frame.Grants.Allows(access.SeeServerProblems) {
		frame.TokensProblem = p.Sessions.TokensProblem()
	}
	if p.Query != nil {
		frame.OverridableFreezes = p.Query.OverridableFreezes(identity.Caller)
	}
	if identity.Link != nil {
		frame.Embed = &ui.EmbedFrame{Theme: identity.Link.Theme, Path: ui.EmbedPath(c.Param("token"))}
	}
	return frame
}

func (p *Pages) render(c echo.Context, status int, page templ.Component) error {
	return renderIn(c, p.frame(c), status, page)
}

// renderWithPools is for a page that offers the pools to pick from.
func (p *Pages) renderWithPools(c echo.Context, status int, page templ.Component) error {
	frame := p.frame(c)
	frame.Pools = p.Query.Pools(auth.Caller(c))
	return renderIn(c, frame, status, page)
}

// poolOrSelector reads a field that takes a pool's name as well as a label selector.
func (p *Pages) poolOrSelector(c echo.Context, text string) string {
	return p.Query.PoolOrSelector(auth.Caller(c), text)
}

// renderIn buffers the page, so that an error midway can still become an error page.
func renderIn(c echo.Context, frame ui.Frame, status int, page templ.Component) error {
	html := templ.GetBuffer()
	defer templ.ReleaseBuffer(html)
	if err := page.Render(ui.WithFrame(c.Request().Context(), frame), html); err != nil {
		return err
	}
	return c.HTMLBlob(status, html.Bytes())
}

func (p *Pages) redirect(c echo.Context, path string) error {
	return c.Redirect(http.StatusSeeOther, p.Site.Base+p.prefix(c)+path)
}

// localPath keeps a form from sending the browser to another site.
func localPath(path, fallback string) string {
	parsed, err := url.Parse(path)
	if err != nil || !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") ||
		strings.Contains(parsed.Path, `\`) || strings.Contains(parsed.Path, "/..") || strings.Contains(parsed.Path, "/./") {
		return fallback
	}
	return path
}

func pageNumber(c echo.Context) (int, error) { return params.Number(c, "page", 1, 1, math.MaxInt32) }

// messageOf is for an error that a page shows beside the form that caused it.
func messageOf(err error) string {
	if err == nil {
		return ""
	}
	if refusal, lacksConsent := errors.AsType[*rules.ConsentError](err); lacksConsent {
		return refusal.WithoutOptions()
	}
	return fault.From(err).Message
}

// CodeNotJoined is the code of the error for a cluster that has not answered since the server's start.
const CodeNotJoined = "cluster-not-joined"

// Problem renders any error as a page.
func (p *Pages) Problem(c echo.Context, status int, title string, cause *fault.Error) error {
	switch {
	case cause.Code == "syncing":
		c.Response().Header().Set("Refresh", "1")
		if auth.Of(c).Link == nil {
			return p.syncing(c, status)
		}
		return p.render(c, status, ui.Problem("One moment", "Nodeyard is reading the cluster.", ""))
	case (cause.Code == rbac.CodeUnanswered || cause.Code == CodeNotJoined) && c.Request().Method == http.MethodGet:
		c.Response().Header().Set("Refresh", c.Response().Header().Get(echo.HeaderRetryAfter))
	case cause.Code == workpool.BusyCode && c.Request().Method == http.MethodGet:
		c.Response().Header().Set("Refresh", c.Response().Header().Get(echo.HeaderRetryAfter))
		return p.render(c, status, ui.Problem("One moment", "Nodeyard is busy with other plans, previews and exports. This page tries again by itself.", ""))
	case cause.Code == "workload-not-found":
		// An open page comes back once the workload is made again.
		c.Response().Header().Set("Refresh", "10")
	case cause.Code == "link-invalid":
		title = "This link has ended"
	case cause.Kind == fault.Unauthenticated:
		return p.showLogin(c, cause)
	}
	return p.render(c, status, ui.Problem(title, cause.Message, phrase.Clip(c.Request().PostForm.Get("reason"), 2000)))
}

// storedPage is the page with a number, of a list that is read from the store.
func storedPage(number int) query.Page { return pageOfSize(number, rowsPerPage) }

func pageOfSize(number, size int) query.Page {
	return query.Page{Offset: (number - 1) * size, Limit: size, OrLast: true}
}
