package handlers

import (
	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/query"
	siteviews "github.com/nodeyard/nodeyard/views/site"
)

// clusters shows all clusters, and searches them. A bad search stays in its field.
func (p *Pages) clusters(c echo.Context) error {
	ctx, caller := c.Request().Context(), auth.Caller(c)
	page := siteviews.ClustersPage{Search: c.QueryParam("q")}
	var err error
	if page.Rows, err = p.Fleet.Overviews(ctx, caller); err != nil {
		return err
	}
	if page.Matches, err = p.Fleet.Search(ctx, caller, page.Search); err != nil && !fault.Is(err, fault.Invalid) {
		return err
	}
	page.Problem = messageOf(err)
	frame := p.frame(c)
	frame.Status, frame.Base, frame.AllClusters = query.Status{Cluster: "All clusters", Store: frame.Store}, frame.Root, true
	return renderIn(c, frame, StatusOf(err), siteviews.Clusters(page))
}
