package handlers

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/visit"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/health"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/inventory"
	"github.com/nodeyard/nodeyard/services/textfile"
	"github.com/nodeyard/nodeyard/views"
)

// HostList lists hosts. A bad query keeps the filters on the page.
func (p *Pages) HostList(c echo.Context) error {
	number, err := pageNumber(c)
	if err != nil {
		return err
	}
	page := views.HostsPage{Query: visit.HostQuery(c), Orphans: len(p.Hosts.Orphans()), Advice: p.Health.Advice()}
	found, err := p.Hosts.List(page.Query)
	page.Hosts, page.Paging = views.PageOf(found, number, rowsPerPage)
	page.Problem = messageOf(err)
	return p.render(c, visit.StatusOf(err), views.Hosts(page))
}

// Host shows one host.
func (p *Pages) Host(c echo.Context) error {
	v, err := p.Hosts.Get(c.Param("name"))
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, views.Host(views.HostPage{View: v, Advice: p.adviceOn(v.Node)}))
}

func (p *Pages) adviceOn(node *cluster.Node) []health.Advice {
	return slices.DeleteFunc(slices.Clone(p.Health.Advice()), func(a health.Advice) bool { return node == nil || a.Node != node.Name })
}

// asAdmin keeps a page of forms from those who could not use them.
func (p *Pages) asAdmin(c echo.Context) error {
	return p.Policy.Check(visit.Of(c).Caller, access.ManageHosts)
}

// HostForm shows the form for a new host, or for the named one.
func (p *Pages) HostForm(c echo.Context) error {
	form := views.HostForm{Fields: inventory.FieldsOf(inventory.Spec{Roles: []inventory.Role{inventory.Compute}})}
	if name := c.Param("name"); name != "" {
		v, err := p.Hosts.Get(name)
		if err != nil {
			return err
		}
		form = views.HostForm{Fields: inventory.FieldsOf(v.Spec), Version: v.Version}
	}
	if err := p.asAdmin(c); err != nil {
		return err
	}
	return p.render(c, http.StatusOK, views.EditHost(form))
}

// SaveHost adds a host, or changes the named one.
func (p *Pages) SaveHost(c echo.Context) error {
	ctx, caller, name := c.Request().Context(), visit.Of(c).Caller, c.Param("name")
	text := func(field string) *string { return new(c.FormValue(field)) }
	form := views.HostForm{Fields: inventory.Fields{
		Name: cmp.Or(name, c.FormValue("name")), InternalIP: text("internalIP"), ExternalIP: text("externalIP"),
		Roles: new(strings.Join(c.Request().PostForm["roles"], " ")), Labels: text("labels"), CPU: text("cpu"), Memory: text("memory"),
	}}
	form.Version, _ = strconv.ParseInt(c.FormValue("version"), 10, 64) // A missing one conflicts.
	draft, err := form.Draft()
	if err == nil && name == "" {
		err = p.Hosts.Create(ctx, caller, draft)
	} else if err == nil {
		err = p.Hosts.Update(ctx, caller, name, hosts.Patch{Draft: draft, Version: &form.Version})
	}
	if err == nil {
		return p.redirect(c, views.HostPath(inventory.NormalName(draft.Name)))
	}
	if p.asAdmin(c) != nil {
		return err
	}
	if now, missing := p.Hosts.Get(name); missing == nil && now.Version != form.Version {
		form.Theirs, form.Version = new(inventory.FieldsOf(now.Spec)), now.Version
	}
	form.Problem = messageOf(err)
	return p.render(c, visit.StatusOf(err), views.EditHost(form))
}

// actOnHost makes a change that takes only the host's name, and leads to a page.
func (p *Pages) actOnHost(c echo.Context, act func(context.Context, access.Caller, string) error, then string) error {
	if err := act(c.Request().Context(), visit.Of(c).Caller, c.Param("name")); err != nil {
		return err
	}
	return p.redirect(c, then)
}

func hostPath(c echo.Context) string { return views.HostPath(c.Param("name")) }

// DeleteHost removes a host.
func (p *Pages) DeleteHost(c echo.Context) error { return p.actOnHost(c, p.Hosts.Delete, "/hosts") }

// RevokeToken ends a host's token.
func (p *Pages) RevokeToken(c echo.Context) error {
	return p.actOnHost(c, p.Hosts.RevokeToken, hostPath(c))
}

// IssueToken shows a new token, once.
func (p *Pages) IssueToken(c echo.Context) error {
	token, err := p.Hosts.IssueToken(c.Request().Context(), visit.Of(c).Caller, c.Param("name"))
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, views.AgentToken(c.Param("name"), token, p.Site.URL(c.Request(), "")))
}

// AdoptNodes makes hosts of the named Nodes, or of all that have none.
func (p *Pages) AdoptNodes(c echo.Context) error {
	adopted, err := p.Hosts.Adopt(c.Request().Context(), visit.Of(c).Caller, c.Request().PostForm["node"])
	if err != nil {
		return err
	}
	if len(adopted) == 1 {
		return p.redirect(c, views.HostPath(adopted[0].Name))
	}
	return p.redirect(c, "/hosts")
}

// ImportForm asks for a file.
func (p *Pages) ImportForm(c echo.Context) error {
	if err := p.asAdmin(c); err != nil {
		return err
	}
	return p.render(c, http.StatusOK, views.ImportHosts(views.ImportPage{}))
}

// ImportHosts previews a file or typed text, and imports the text that was previewed.
func (p *Pages) ImportHosts(c echo.Context) error {
	content := []byte(c.FormValue("text"))
	if file, header, err := c.Request().FormFile("file"); err == nil && header.Size > 0 {
		content, _ = io.ReadAll(file) // The body is in memory.
	}
	var page views.ImportPage
	page.Text, _ = textfile.Decode(content) // The import says what is wrong with it.
	page.Digest = fmt.Sprintf("%x", sha256.Sum256([]byte(page.Text)))
	dryRun := c.FormValue("previewed") != page.Digest
	result, err := p.Hosts.Import(c.Request().Context(), visit.Of(c).Caller, content, dryRun)
	switch {
	case err == nil && !dryRun:
		return p.redirect(c, "/hosts")
	case p.asAdmin(c) != nil:
		return err
	}
	if page.Problem = messageOf(err); err == nil {
		page.Hosts = result
	}
	return p.render(c, visit.StatusOf(err), views.ImportHosts(page))
}
