package handlers

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/query"
	nodeviews "github.com/nodeyard/nodeyard/views/nodes"
	"github.com/nodeyard/nodeyard/views/ui"
)

// A list of more nodes than this has pages of half the size, which are quicker to draw each second.
const longList = 300

// nodeList shows the table or the map. A bad query keeps the filters on the page.
func (p *Pages) nodeList(c echo.Context) error {
	caller := auth.Caller(c)
	read := func(q query.NodeQuery) (*query.Listing, error) { return p.Query.Nodes(caller, q) }
	list, err := p.listNodes(c, read, nodeviews.NodeList{Query: params.Query[query.NodeQuery](c), Map: c.QueryParam("view") == "map", GroupBy: c.QueryParam("groupBy")})
	list.Problem = messageOf(err)
	list.Advice, list.Attention = p.Query.Advice(caller), p.Query.Attention(caller)
	return p.render(c, StatusOf(err), nodeviews.Nodes(list))
}

// listNodes fills in the nodes that a list asks for. With an error it returns the list as it was.
func (p *Pages) listNodes(c echo.Context, read func(query.NodeQuery) (*query.Listing, error), list nodeviews.NodeList) (nodeviews.NodeList, error) {
	page, err := pageNumber(c)
	if err != nil {
		return list, err
	}
	listing, err := read(list.Query)
	if err != nil {
		return list, err
	}
	size := rowsPerPage
	if len(listing.Nodes) > longList {
		size = rowsPerPage / 2
	}
	shown, paging := ui.PageOf(listing.Nodes, page, size)
	listing.MarkViewed(shown)
	if list.Map {
		if list.Groups, err = listing.GroupBy(list.GroupBy); err != nil {
			return list, err
		}
	} else {
		list.Rows = listing.Rows(shown)
		p.Query.AddCordonWarnings(auth.Caller(c), list.Rows)
		list.Paging = paging
	}
	list.Summary = &listing.Summary
	return list, nil
}

// syncing stands in for any page until the cluster has been read. The whole list of nodes can be shown before their pods are.
func (p *Pages) syncing(c echo.Context, status int) error {
	isWholeList := c.Path() == p.Site.Base+"/" && !params.Query[query.NodeQuery](c).Filtered()
	page, err := pageNumber(c)
	if p.Query == nil || !isWholeList || err != nil {
		return p.render(c, status, ui.Syncing())
	}
	all, areRead := p.Query.NodesBeforePods(auth.Caller(c))
	if !areRead {
		return p.render(c, status, ui.Syncing())
	}
	return p.render(c, http.StatusOK, nodeviews.NodesBeforePods(ui.PageOf(all, page, rowsPerPage/2)))
}

// node shows the node that has a name, or else the last that had it. With a time, it shows the one that had it then.
func (p *Pages) node(c echo.Context) error {
	if at := c.QueryParam("at"); at != "" {
		if err := p.deletedNode(c, at); !fault.Is(err, fault.NotFound) {
			return err
		}
	}
	report, err := p.Query.NodeReport(c.Request().Context(), auth.Caller(c), c.Param("name"), params.Query[query.NodeReportQuery](c))
	if fault.Is(err, fault.NotFound) {
		return p.deletedNode(c, "")
	}
	if err != nil {
		return err
	}
	page, err := pageNumber(c)
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, nodeviews.Node(nodeviews.NodePage{NodeReport: report, PodSort: c.QueryParam("sort"), Page: page}))
}

func (p *Pages) deletedNode(c echo.Context, at string) error {
	node, err := p.Query.DeletedNode(c.Request().Context(), auth.Caller(c), c.Param("name"), at)
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, nodeviews.DeletedNode(node))
}

// cordon cordons a node.
func (p *Pages) cordon(c echo.Context) error {
	asked := nodes.CordonRequest{Reason: reasonOf(c), KeepNode: keepNodeTick(c)}
	return p.backAfter(c, p.Nodes.Cordon(c.Request().Context(), auth.Caller(c), c.Param("name"), asked))
}

// keepNodeTick is nil unless ticked, since a form doesn't tell an empty box from none.
func keepNodeTick(c echo.Context) *bool {
	if c.FormValue("keepNode") != "true" {
		return nil
	}
	return new(true)
}

// uncordon uncordons a node.
func (p *Pages) uncordon(c echo.Context) error {
	return p.backAfter(c, p.Nodes.Uncordon(c.Request().Context(), auth.Caller(c), c.Param("name"), reasonOf(c)))
}

// markOutOfService declares a node powered off.
func (p *Pages) markOutOfService(c echo.Context) error {
	request := nodes.OutOfServiceRequest{Reason: reasonOf(c), Confirm: confirmedName(c), DespiteFreeze: despiteFreezeTick(c)}
	return p.backAfter(c, p.Nodes.MarkOutOfService(c.Request().Context(), auth.Caller(c), c.Param("name"), request))
}

// returnToService removes the out-of-service taint.
func (p *Pages) returnToService(c echo.Context) error {
	return p.backAfter(c, p.Nodes.ReturnToService(c.Request().Context(), auth.Caller(c), c.Param("name"), reasonOf(c)))
}

func reasonOf(c echo.Context) string { return strings.TrimSpace(c.FormValue("reason")) }

// backAfter returns to the page that a node's form was on.
func (p *Pages) backAfter(c echo.Context, err error) error {
	if err != nil {
		return err
	}
	return p.redirect(c, localPath(c.FormValue("return"), ui.NodePath(c.Param("name"))))
}
