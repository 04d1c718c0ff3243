package handlers

import (
	"cmp"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/visit"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/views"
)

// MaintenanceList lists maintenances.
func (p *Pages) MaintenanceList(c echo.Context) error {
	page, err := pageNumber(c)
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, views.Maintenances(views.PageOf(p.Maintenances.List(), page, rowsPerPage)))
}

// PreviewMaintenance shows the order, each step's plan, and the form that starts it.
func (p *Pages) PreviewMaintenance(c echo.Context) error {
	return p.previewMaintenance(c, views.ReadMaintenanceForm(c.QueryParams()), nil)
}

func (p *Pages) previewMaintenance(c echo.Context, form views.MaintenanceForm, refusal error) error {
	page := views.MaintenancePreviewPage{Form: form, HasWebhook: p.Maintenances.HasWebhook()}
	request, err := form.Request()
	if err == nil && (len(form.Nodes) > 0 || form.LabelSelector != "") {
		page.Preview, err = p.Maintenances.Preview(request)
	}
	page.Problem, page.Refusal = messageOf(err), messageOf(refusal)
	frame := p.frame(c)
	frame.Here = form.Path()
	return renderIn(c, frame, visit.StatusOf(cmp.Or(refusal, err)), views.MaintenancePreview(page))
}

// StartMaintenance starts a maintenance and leads to its page.
func (p *Pages) StartMaintenance(c echo.Context) error {
	caller, form := visit.Of(c).Caller, views.ReadMaintenanceForm(c.Request().PostForm)
	request, err := form.Request()
	if err != nil {
		return p.previewMaintenance(c, form, err)
	}
	request.Options.DisableEviction = false // The form has no typed confirmation for it.
	m, err := p.Maintenances.Start(c.Request().Context(), caller, request)
	switch {
	case err == nil:
		return p.redirect(c, views.MaintenancePath(m.ID))
	case p.Policy.Allows(caller, access.Operate):
		return p.previewMaintenance(c, form, err)
	}
	return err
}

// Maintenance shows one maintenance's board.
func (p *Pages) Maintenance(c echo.Context) error {
	m, err := p.Maintenances.Get(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, views.Maintenance(views.MaintenancePage{Maintenance: m, Down: p.Maintenances.Down}))
}

// CommandMaintenance returns the handler of one command.
func (p *Pages) CommandMaintenance(command maintenance.Command) echo.HandlerFunc {
	return func(c echo.Context) error {
		if _, err := p.Maintenances.Do(c.Request().Context(), visit.Of(c).Caller, c.Param("id"), command, c.Param("name")); err != nil {
			return err
		}
		return p.redirect(c, views.MaintenancePath(c.Param("id")))
	}
}
