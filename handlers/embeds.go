package handlers

import (
	"context"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/query"
	nodeviews "github.com/nodeyard/nodeyard/views/nodes"
	siteviews "github.com/nodeyard/nodeyard/views/site"
	"github.com/nodeyard/nodeyard/views/ui"
)

// Each workload in a frame takes up to ten plans.
const workloadsPerFrame = 5

// embed shows what an embed link stands for. Of the address, only the order and the page count.
func (p *Pages) embed(c echo.Context) error {
	content, err := p.embedContent(c, auth.Of(c).Link.Spec)
	// The page stays live, so that a node which comes back is shown again.
	content.Problem = messageOf(err)
	return p.render(c, http.StatusOK, siteviews.Embed(content))
}

// embedContent reads as the holder of a link with the spec, also for an admin's preview.
func (p *Pages) embedContent(c echo.Context, spec embeds.Spec) (content siteviews.EmbedContent, err error) {
	reader := p.Query.Embed(spec)
	content.View, content.SelectsNoNode = spec.View, reader.SelectsNoNode()
	switch spec.View {
	case embeds.Nodes, embeds.Map, embeds.Totals:
		content.List, err = p.listNodes(c, reader.Nodes, nodeviews.NodeList{Query: query.NodeQuery{Sort: c.QueryParam("sort")}, Map: spec.View == embeds.Map})
	case embeds.Node:
		content.Node, err = reader.Node()
	case embeds.Devices:
		content.Devices = reader.Devices()
	case embeds.Drains:
		var page, total int
		if page, err = pageNumber(c); err == nil {
			content.Drains, total, err = reader.Drains(c.Request().Context(), storedPage(page))
			content.Paging = ui.PagingOf(total, page, rowsPerPage)
		}
	case embeds.Workloads:
		var page, total int
		if page, err = pageNumber(c); err == nil {
			content.Workloads, total, err = reader.Workloads(c.Request().Context(), pageOfSize(page, workloadsPerFrame))
			content.Paging = ui.PagingOf(total, page, workloadsPerFrame)
		}
	}
	return content, err
}

type embedForm struct {
	View          embeds.View `schema:"view"`
	Theme         string      `schema:"theme"`
	LabelSelector string      `schema:"labelSelector"`
	Node          string      `schema:"node"`
	Namespace     string      `schema:"namespace"`
	PodSelector   string      `schema:"podSelector"`
	HideTenants   string      `schema:"hideTenants"`
}

func (p *Pages) embedRequest(c echo.Context) embeds.Request {
	typed := params.Decode[embedForm](formValues(c))
	request := embeds.Request{Spec: embeds.Spec{
		View: typed.View, Theme: typed.Theme, LabelSelector: p.poolOrSelector(c, typed.LabelSelector),
		Node: typed.Node, Namespace: typed.Namespace, PodSelector: typed.PodSelector,
	}}
	if typed.HideTenants == "false" {
		request.HideTenants = new(false)
	}
	return request
}

// embedList shows the links, and the form for a new one with its preview.
func (p *Pages) embedList(c echo.Context) error { return p.showEmbeds(c, nil) }

func (p *Pages) showEmbeds(c echo.Context, refusal error) error {
	links, err := p.Query.EmbedLinks(auth.Caller(c))
	if err != nil {
		return err
	}
	page := siteviews.EmbedsPage{TTL: c.FormValue("ttlSeconds"), Ancestors: p.Site.FrameAncestors, Problem: messageOf(refusal)}
	for _, link := range links {
		page.Links = append(page.Links, siteviews.EmbedLink{Link: link.Link, URL: p.url(c, ui.EmbedPath(link.Token))})
	}
	page.Form, err = p.embedRequest(c).Check()
	page.AlwaysHidesTenants = p.Query.EmbedsHideTenants(auth.Caller(c))
	if page.AlwaysHidesTenants {
		page.Form.HideTenants = true
	}
	if err == nil {
		page.Preview, err = p.embedContent(c, page.Form)
	}
	page.Preview.Problem = messageOf(err)
	return p.renderWithPools(c, StatusOf(refusal), siteviews.Embeds(page))
}

// createEmbed makes a link.
func (p *Pages) createEmbed(c echo.Context) error {
	request := p.embedRequest(c)
	if ttl := c.FormValue("ttlSeconds"); ttl != "" {
		var err error
		if request.TTLSeconds, err = strconv.ParseInt(ttl, 10, 64); err != nil {
			request.TTLSeconds = -1 // The service refuses it, and states the bounds.
		}
	}
	next, err := p.once(c, access.ManageLinks, func(ctx context.Context) (string, error) {
		_, err := p.Embeds.Create(ctx, auth.Caller(c), request)
		return "/embeds", err
	})
	if err != nil {
		return p.showEmbeds(c, err)
	}
	return p.redirect(c, next)
}

// revokeEmbed ends a link.
func (p *Pages) revokeEmbed(c echo.Context) error {
	if err := p.Embeds.Revoke(c.Request().Context(), auth.Caller(c), c.Param("id")); err != nil {
		return err
	}
	return p.redirect(c, "/embeds")
}
