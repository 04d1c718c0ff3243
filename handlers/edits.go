package handlers

import (
	"cmp"
	"net/http"

	"github.com/labstack/echo/v4"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/query"
	nodeviews "github.com/nodeyard/nodeyard/views/nodes"
	"github.com/nodeyard/nodeyard/views/ui"
)

func readEditForm(c echo.Context) nodeviews.EditPage {
	form, _ := c.FormParams() // The middleware has read it.
	return nodeviews.EditPage{
		Nodes: sets.List(sets.New(form["node"]...)), Action: nodes.Action(cmp.Or(form.Get("action"), string(nodes.Editing))),
		Labels: form.Get("labels"), Taints: form.Get("taints"), Reason: reasonOf(c), KeepNode: keepNodeTick(c) != nil,
		OldLabel: form.Get("oldLabel"), OldTaint: form.Get("oldTaint"),
	}
}

// confirmEdit shows the form for one action on the ticked nodes.
func (p *Pages) confirmEdit(c echo.Context) error {
	page := readEditForm(c)
	// Nothing is typed yet, so only the selection is checked: a cordon takes nothing else.
	selection := nodes.Bulk{Nodes: page.Nodes, Action: nodes.Cordoning}
	if err := p.Policy.Check(auth.Caller(c), page.Action.Needs()); err != nil {
		return err
	}
	if err := selection.Check(); err != nil {
		return err
	}
	return p.showEdit(c, page, nil)
}

func (p *Pages) showEdit(c echo.Context, page nodeviews.EditPage, cause error) error {
	for _, name := range page.Nodes {
		if p.Query.RunningDrain(auth.Caller(c), name) != nil {
			page.Draining = append(page.Draining, name)
		}
		if row, err := p.Query.Row(auth.Caller(c), name); err == nil && page.Action == nodes.Uncordoning && row.Cordoned() {
			page.Cordoned = append(page.Cordoned, row)
		}
	}
	if page.Action == nodes.Cordoning {
		page.Warnings = p.Query.CordonWarnings(auth.Caller(c), page.KeepNode, page.Nodes...)
	}
	return p.render(c, StatusOf(cause), nodeviews.Edit(page))
}

// edit acts on the nodes. What is wrong, or would delete pods, comes back on the form first.
func (p *Pages) edit(c echo.Context) error {
	page := readEditForm(c)
	edit, taintsErr := nodes.ParseTaints(page.Taints)
	patch, labelsErr := nodes.ParseLabels(page.Labels)
	edit.Labels = patch
	// A caller who may not act at all hears that from the service, which records it.
	mayAct := p.allows(c, page.Action.Needs())
	if err := cmp.Or(labelsErr, taintsErr); err != nil && mayAct {
		page.LabelsProblem, page.TaintsProblem = messageOf(labelsErr), messageOf(taintsErr)
		return p.showEdit(c, page, err)
	}

	old, err := replacedBy(page)
	if err != nil && mayAct {
		return err
	}

	bulk := nodes.Bulk{Nodes: page.Nodes, Action: page.Action, Edit: edit.Replacing(old), Reason: page.Reason, KeepNode: keepNodeTick(c), Consent: deletePodsTick(c)}
	results, err := p.Nodes.ApplyBulk(c.Request().Context(), auth.Caller(c), bulk)
	if err == nil && len(results) == 1 {
		err = results[0].Err
	}
	switch {
	case err != nil && !mayAct:
		return err
	case err != nil:
		page.Problem, page.Victims = editProblem(c, err), deletionsOf(err)
		return p.showEdit(c, page, err)
	case len(results) > 1 || len(results[0].NotFound) > 0:
		return p.render(c, http.StatusOK, nodeviews.EditResults(page, results))
	}
	return p.redirect(c, ui.NodeTabPath(results[0].Node, query.LabelsTab))
}

// replacedBy reads the label or taint that the form changes, if any.
func replacedBy(page nodeviews.EditPage) (nodes.Edit, error) {
	old, taintErr := nodes.ParseTaints(page.OldTaint)
	label, labelErr := nodes.ParseLabels(page.OldLabel)
	old.Labels = label
	return old, cmp.Or(labelErr, taintErr)
}
