package handlers

import (
	"cmp"
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/query"
	drainviews "github.com/nodeyard/nodeyard/views/drains"
	"github.com/nodeyard/nodeyard/views/form"
	"github.com/nodeyard/nodeyard/views/ui"
)

// plan shows what draining the ticked nodes together would do.
func (p *Pages) plan(c echo.Context) error {
	names := c.QueryParams()["node"]
	if len(names) == 0 {
		return fault.New(fault.Invalid, "no-nodes", "No node is ticked. Tick the nodes to plan in the list of nodes.")
	}
	planned, err := p.Query.Plan(c.Request().Context(), auth.Caller(c), names, rules.Options{})
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, drainviews.Plan(planned))
}

// confirmDrain shows one node's plan and the form that starts it.
func (p *Pages) confirmDrain(c echo.Context) error {
	return p.showDrainForm(c, form.ReadDrainForm(formValues(c)), nil)
}

// showDrainForm plans with the fields that can be used. The page names the others.
func (p *Pages) showDrainForm(c echo.Context, typed form.DrainForm, refusal error) error {
	name := c.Param("name")
	options, badField := typed.Options()
	planned, err := p.Query.Plan(c.Request().Context(), auth.Caller(c), []string{name}, options)
	if err != nil {
		return err
	}
	frame := p.frame(c)
	frame.Here = form.PlanPath(name, typed)
	page := drainviews.PlanPage{Plan: planned, Form: typed, Running: p.Query.RunningDrain(auth.Caller(c), name), Problem: messageOf(refusal)}
	// The count needs no read of the store, and so can't fail.
	_, earlierDrains, _ := p.Query.Drains(c.Request().Context(), auth.Caller(c), query.DrainQuery{Node: name}, query.Page{})
	page.WasDrained = earlierDrains > 0
	return renderIn(c, frame, StatusOf(cmp.Or(refusal, badField)), drainviews.ConfirmDrain(page))
}

// startDrain starts a drain and leads to its page.
func (p *Pages) startDrain(c echo.Context) error {
	form := form.ReadDrainForm(formValues(c))
	options, err := form.Options()
	// A caller who may not drain at all hears that from the service, which records it.
	mayDrain := p.allows(c, access.Operate)
	if err != nil && mayDrain {
		return p.showDrainForm(c, form, nil)
	}
	request := drain.Request{Node: c.Param("name"), Reason: form.Reason, Options: options, TypedName: typedName(c), DespiteFreeze: despiteFreezeTick(c)}
	next, err := p.once(c, access.Operate, func(ctx context.Context) (string, error) {
		started, err := p.Drains.Start(ctx, auth.Caller(c), request)
		if err != nil {
			return "", err
		}
		return ui.DrainPath(started.ID), nil
	})
	switch {
	case err == nil:
		return p.redirect(c, next)
	case fault.Is(err, fault.Internal), fault.Is(err, fault.Forbidden) && !mayDrain:
		return err
	}
	return p.showDrainForm(c, form, err)
}
