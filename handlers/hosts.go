package handlers

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/sentforms"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
	"github.com/nodeyard/nodeyard/views/form"
	hostviews "github.com/nodeyard/nodeyard/views/hosts"
	"github.com/nodeyard/nodeyard/views/ui"
)

// hostList lists hosts. A bad query keeps the filters on the page.
func (p *Pages) hostList(c echo.Context) error {
	number, err := pageNumber(c)
	if err != nil {
		return err
	}
	caller := auth.Caller(c)
	page := hostviews.ListPage{Query: params.Query[hosts.Query](c), NodesWithoutHost: p.Query.CountNodesWithoutHost(caller), Advice: p.Query.Advice(caller)}
	found, err := p.Query.Hosts(caller, page.Query)
	page.Hosts, page.Paging = ui.PageOf(found, number, rowsPerPage)
	page.Problem = messageOf(err)
	return p.render(c, StatusOf(err), hostviews.Hosts(page))
}

// host shows one host.
func (p *Pages) host(c echo.Context) error {
	report, err := p.Query.HostReport(c.Request().Context(), auth.Caller(c), c.Param("name"))
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, hostviews.Host(hostviews.HostPage{HostReport: report}))
}

// checkManagesHosts keeps a page of forms from those who could not use them.
func (p *Pages) checkManagesHosts(c echo.Context) error {
	return p.Policy.Check(auth.Caller(c), access.ManageHosts)
}

// hostForm shows the form for a new host, or for the named one.
func (p *Pages) hostForm(c echo.Context) error {
	form := hostviews.HostForm{Fields: inventory.FieldsOf(inventory.Spec{Roles: []inventory.Role{inventory.Compute}})}
	if name := c.Param("name"); name != "" {
		host, err := p.Query.Host(auth.Caller(c), name)
		if err != nil {
			return err
		}
		form = hostviews.HostForm{Fields: inventory.FieldsOf(host.Spec), Version: host.Version}
	}
	if err := p.checkManagesHosts(c); err != nil {
		return err
	}
	return p.render(c, http.StatusOK, hostviews.EditHost(form))
}

// typedHost is the host's form as it is sent. A missing version conflicts.
type typedHost struct {
	Version    int64    `schema:"version"`
	Name       string   `schema:"name"`
	InternalIP string   `schema:"internalIP"`
	ExternalIP string   `schema:"externalIP"`
	Roles      []string `schema:"roles"`
	Labels     string   `schema:"labels"`
	CPU        string   `schema:"cpu"`
	Memory     string   `schema:"memory"`
}

func readHostForm(c echo.Context) hostviews.HostForm {
	typed := form.Decode[typedHost](formValues(c))
	return hostviews.HostForm{Version: typed.Version, Fields: inventory.Fields{
		Name: cmp.Or(c.Param("name"), typed.Name), InternalIP: &typed.InternalIP, ExternalIP: &typed.ExternalIP,
		Roles: new(strings.Join(typed.Roles, " ")), Labels: &typed.Labels, CPU: &typed.CPU, Memory: &typed.Memory,
	}}
}

// saveHost adds a host, or changes the named one.
func (p *Pages) saveHost(c echo.Context) error {
	form := readHostForm(c)
	draft, err := form.Draft()
	if err != nil {
		return p.showRefusedHost(c, form, err)
	}
	ctx, caller, consent := c.Request().Context(), auth.Caller(c), deletePodsTick(c)
	if name := c.Param("name"); name == "" {
		err = p.Hosts.Create(ctx, caller, draft, consent)
	} else {
		err = p.Hosts.Update(ctx, caller, name, hosts.Patch{Draft: draft, Version: &form.Version, Consent: consent})
	}
	if err != nil {
		return p.showRefusedHost(c, form, err)
	}
	return p.redirect(c, ui.HostPath(inventory.NormalName(draft.Name)))
}

// showRefusedHost shows the form again, with what someone else has saved meanwhile.
func (p *Pages) showRefusedHost(c echo.Context, form hostviews.HostForm, refusal error) error {
	if !p.allows(c, access.ManageHosts) {
		return refusal
	}
	if stored, err := p.Query.Host(auth.Caller(c), c.Param("name")); err == nil && stored.Version != form.Version {
		form.Theirs = new(inventory.FieldsOf(stored.Spec))
		form.Version = stored.Version
	}
	form.Problem, form.Deletions = editProblem(c, refusal), deletionsOf(refusal)
	return p.render(c, StatusOf(refusal), hostviews.EditHost(form))
}

// actOnHost makes a change that takes only the host's name, and leads to a page.
func (p *Pages) actOnHost(c echo.Context, act func(context.Context, access.Caller, string) error, then string) error {
	if err := act(c.Request().Context(), auth.Caller(c), c.Param("name")); err != nil {
		return err
	}
	return p.redirect(c, then)
}

func hostPath(c echo.Context) string { return ui.HostPath(c.Param("name")) }

// deleteHost removes a host.
func (p *Pages) deleteHost(c echo.Context) error { return p.actOnHost(c, p.Hosts.Delete, "/hosts") }

// revokeToken ends a host's token.
func (p *Pages) revokeToken(c echo.Context) error {
	return p.actOnHost(c, p.Hosts.RevokeToken, hostPath(c))
}

// issueToken shows a new token.
func (p *Pages) issueToken(c echo.Context) error {
	token, err := p.tokenFor(c)
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, hostviews.AgentToken(c.Param("name"), token, p.url(c, "")))
}

// tokenFor gives a form the same token each time that it is sent, as long as that is still the host's.
func (p *Pages) tokenFor(c echo.Context) (token string, err error) {
	name, seed := c.Param("name"), c.FormValue(sentforms.KeyField)
	_, err = p.once(c, access.ManageHosts, func(ctx context.Context) (leadsTo string, err error) {
		token, err = p.Hosts.IssueToken(ctx, auth.Caller(c), name, seed)
		return hostPath(c), err
	})
	if err != nil || token != "" {
		return token, err
	}
	host, err := p.Query.Host(auth.Caller(c), name)
	if err != nil {
		return "", err
	}
	token = hosts.TokenFrom(name, seed)
	if host.TokenHash != hosts.HashToken(token) {
		return "", fault.New(fault.Conflict, "token-changed",
			"The token of %s was replaced or revoked after this form was sent, and stays as it is. For a new one, go to the host's page.", name)
	}
	return token, nil
}

// adoptNodes makes hosts of the named Nodes, or of all that have none.
func (p *Pages) adoptNodes(c echo.Context) error {
	adopted, err := p.Hosts.Adopt(c.Request().Context(), auth.Caller(c), c.Request().PostForm["node"])
	if err != nil {
		return err
	}
	if len(adopted) == 1 {
		return p.redirect(c, ui.HostPath(adopted[0].Name))
	}
	return p.redirect(c, "/hosts")
}
