package handlers

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/handlers/visit"
	"github.com/nodeyard/nodeyard/services/fault"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/views"
)

func (p *Pages) editPage(c echo.Context) views.EditPage {
	form, _ := c.FormParams() // The middleware has read it.
	return views.EditPage{
		Nodes: sets.List(sets.New(form["node"]...)), Action: nodes.Action(cmp.Or(form.Get("action"), string(nodes.Editing))),
		Labels: form.Get("labels"), Taints: form.Get("taints"), Reason: reasonOf(c),
	}
}

// ConfirmEdit shows the form for one action on the ticked nodes.
func (p *Pages) ConfirmEdit(c echo.Context) error {
	page := p.editPage(c)
	if err := cmp.Or(p.Policy.Check(visit.Of(c).Caller, page.Action.Needs()), nodes.Bulk{Nodes: page.Nodes, Action: nodes.Cordoning}.Check()); err != nil {
		return err
	}
	return p.showEdit(c, page, nil)
}

func (p *Pages) showEdit(c echo.Context, page views.EditPage, cause error) error {
	for _, name := range page.Nodes {
		if p.Drains.RunningOn(name) != nil {
			page.Draining = append(page.Draining, name)
		}
	}
	return p.render(c, visit.StatusOf(cause), views.Edit(page))
}

// Edit acts on the nodes. What is wrong, or would delete pods, comes back on the form first.
func (p *Pages) Edit(c echo.Context) error {
	caller, page := visit.Of(c).Caller, p.editPage(c)
	edit, badTaints := nodes.ParseTaints(page.Taints)
	patch, badLabels := nodes.ParseLabels(page.Labels)
	edit.Labels = patch
	bulk := nodes.Bulk{Nodes: page.Nodes, Action: page.Action, Edit: edit, Reason: page.Reason}
	// A caller who may not act at all hears that from the service, which records it.
	if p.Policy.Allows(caller, page.Action.Needs()) {
		if page.LabelsProblem, page.TaintsProblem = messageOf(badLabels), messageOf(badTaints); badLabels != nil || badTaints != nil {
			return p.showEdit(c, page, cmp.Or(badLabels, badTaints))
		}
		if err := bulk.Check(); err != nil {
			page.Problem = messageOf(err)
			return p.showEdit(c, page, err)
		}
		// The tick holds the taints that were shown, so changing them asks again.
		if page.Victims = p.Nodes.Victims(page.Nodes, edit); len(page.Victims) > 0 && !slices.Equal(nodes.Words(c.FormValue("accept")), nodes.Words(page.Taints)) {
			return p.showEdit(c, page, fault.New(fault.NeedsConsent, "needs-confirmation", ""))
		}
	}
	results, err := p.Nodes.Each(c.Request().Context(), caller, bulk)
	switch {
	case err != nil:
		return err
	case len(results) > 1:
		return p.render(c, http.StatusOK, views.EditResults(page, results))
	case results[0].Err != nil:
		page.Problem = messageOf(results[0].Err)
		return p.showEdit(c, page, results[0].Err)
	}
	return p.redirect(c, views.NodePath(results[0].Node)+"#facts")
}
