package handlers

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/views/form"
	maintenanceviews "github.com/nodeyard/nodeyard/views/maintenances"
	"github.com/nodeyard/nodeyard/views/ui"
)

// maintenanceList lists maintenances.
func (p *Pages) maintenanceList(c echo.Context) error {
	page, err := pageNumber(c)
	if err != nil {
		return err
	}
	shown, total, err := p.Query.Maintenances(c.Request().Context(), auth.Caller(c), storedPage(page))
	if err != nil {
		return err
	}
	notices, err := p.maintenanceNotices(c)
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, maintenanceviews.Maintenances(shown, ui.PagingOf(total, page, rowsPerPage), notices))
}

// previewMaintenance shows the order, each step's plan, and the form that starts it.
func (p *Pages) previewMaintenance(c echo.Context) error {
	return p.showMaintenanceForm(c, form.ReadMaintenanceForm(formValues(c)), nil)
}

func (p *Pages) showMaintenanceForm(c echo.Context, form form.MaintenanceForm, refusal error) error {
	setup, err := p.Query.MaintenanceSetup(auth.Caller(c))
	if err != nil {
		return err
	}
	preview, err := p.previewOf(c, form)
	page := maintenanceviews.MaintenancePreviewPage{Form: form, Preview: preview, MaintenanceSetup: setup}
	if err == nil && preview != nil {
		page.UnderWay = p.Query.MaintenancesBeside(auth.Caller(c), preview.Maintenance)
	}
	page.Problem, page.Refusal = messageOf(err), messageOf(refusal)
	frame := p.frame(c)
	frame.Here = form.Path()
	return renderIn(c, frame, StatusOf(cmp.Or(refusal, err)), maintenanceviews.MaintenancePreview(page))
}

// previewOf is nil until the form selects nodes.
func (p *Pages) previewOf(c echo.Context, form form.MaintenanceForm) (*maintenance.Preview, error) {
	request, err := form.Request()
	if err != nil || !form.SelectsNodes() {
		return nil, err
	}
	return p.Query.PreviewMaintenance(c.Request().Context(), auth.Caller(c), request)
}

// startMaintenance starts a maintenance and leads to its page.
func (p *Pages) startMaintenance(c echo.Context) error {
	form := form.ReadMaintenanceForm(formValues(c))
	request, err := form.Request()
	if err != nil {
		return p.showMaintenanceForm(c, form, err)
	}
	request.DespiteFreeze = despiteFreezeTick(c)
	next, err := p.once(c, access.Operate, func(ctx context.Context) (string, error) {
		started, err := p.Maintenances.Start(ctx, auth.Caller(c), request)
		if err != nil {
			return "", err
		}
		return ui.MaintenancePath(started.ID), nil
	})
	switch {
	case err == nil:
		return p.redirect(c, next)
	case p.allows(c, access.Operate):
		return p.showMaintenanceForm(c, form, err)
	}
	return err
}

// maintenance shows one maintenance's board.
func (p *Pages) maintenance(c echo.Context) error {
	report, err := p.Query.MaintenanceReport(c.Request().Context(), auth.Caller(c), c.Param("id"))
	if err != nil {
		return err
	}
	page := maintenanceviews.MaintenancePage{MaintenanceReport: report}
	if page.Page, err = params.Number(c, "page", 0, 1, math.MaxInt32); err != nil {
		return err
	}
	if page.Logs, err = p.Query.ActionLogs(c.Request().Context(), auth.Caller(c), report.Maintenance, maintenanceviews.ShowsOutput); err != nil {
		return err
	}
	return p.render(c, http.StatusOK, maintenanceviews.Maintenance(page))
}

// maintenanceEditForm shows what can still be changed.
func (p *Pages) maintenanceEditForm(c echo.Context) error { return p.showMaintenanceEdit(c, nil, nil) }

// showMaintenanceEdit fills the form from the maintenance, unless it has been typed.
func (p *Pages) showMaintenanceEdit(c echo.Context, typed *form.EditForm, refusal error) error {
	if err := p.Policy.Check(auth.Caller(c), access.Operate); err != nil {
		return err
	}
	m, err := p.Query.Maintenance(c.Request().Context(), auth.Caller(c), c.Param("id"))
	if err != nil {
		return err
	}
	if err := p.Policy.Check(auth.Caller(c), m.Needs(maintenance.Resume, nil)); err != nil {
		return err
	}
	page := maintenanceviews.EditPage{Maintenance: m, Form: lo.FromPtrOr(typed, form.EditFormOf(m, time.Now())), Problem: messageOf(refusal)}
	if lack, found := errors.AsType[*rules.ConsentError](refusal); found {
		page.Losses = lack.Missing
	}
	return p.render(c, StatusOf(refusal), maintenanceviews.EditMaintenance(page))
}

// editMaintenance changes a maintenance and leads to its page.
func (p *Pages) editMaintenance(c echo.Context) error {
	typed := form.ReadEditForm(formValues(c))
	edit, err := typed.Edit()
	if err == nil {
		_, err = p.Maintenances.Edit(c.Request().Context(), auth.Caller(c), c.Param("id"), edit)
	}
	if err != nil {
		return p.showMaintenanceEdit(c, &typed, err)
	}
	return p.redirect(c, ui.MaintenancePath(c.Param("id")))
}

// actionOutput shows what the action has printed on one node.
func (p *Pages) actionOutput(c echo.Context) error {
	m, text, err := p.Query.ActionLog(c.Request().Context(), auth.Caller(c), c.Param("id"), c.Param("name"))
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, maintenanceviews.ActionOutput(maintenanceviews.ActionOutputPage{Maintenance: m, Node: c.Param("name"), Text: text}))
}

// commandMaintenance returns the handler of one command.
func (p *Pages) commandMaintenance(command maintenance.Command) echo.HandlerFunc {
	return func(c echo.Context) error {
		order := maintenance.Order{Command: command, Node: c.Param("name"), Reason: reasonOf(c)}
		if shown := c.FormValue("failedAt"); shown != "" && order.FailedAt.UnmarshalText([]byte(shown)) != nil {
			return fault.New(fault.Invalid, "bad-form", "The form is damaged. Reload the page.")
		}
		if _, err := p.Maintenances.Do(c.Request().Context(), auth.Caller(c), c.Param("id"), order); err != nil {
			return err
		}
		return p.redirect(c, ui.MaintenancePath(c.Param("id")))
	}
}
