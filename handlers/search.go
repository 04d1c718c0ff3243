package handlers

import (
	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/base/fault"
	siteviews "github.com/nodeyard/nodeyard/views/site"
)

// search finds pages, pools, nodes and workloads. The search box of every page shows its results.
func (p *Pages) search(c echo.Context) error {
	text := c.QueryParam("q")
	matches, err := p.Query.Search(c.Request().Context(), auth.Caller(c), text)
	if err != nil && !fault.Is(err, fault.Invalid) {
		return err
	}
	return p.renderWithPools(c, StatusOf(err), siteviews.Search(siteviews.SearchPage{Text: text, Matches: matches, Problem: messageOf(err)}))
}
