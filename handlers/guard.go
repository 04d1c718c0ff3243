package handlers

import (
	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	maintenanceviews "github.com/nodeyard/nodeyard/views/maintenances"
)

func (p *Pages) maintenanceNotices(c echo.Context) (notices maintenanceviews.MaintenanceNotices, err error) {
	if notices.Members, err = p.Query.Members(auth.Caller(c)); err != nil {
		return notices, err
	}
	notices.Marks, err = p.Query.Marks(auth.Caller(c))
	return notices, err
}

// forgetMember takes an admin's word that a member of the control plane is gone for good.
func (p *Pages) forgetMember(c echo.Context) error {
	if err := p.Disruptions.ForgetMember(c.Request().Context(), auth.Caller(c), c.Param("name"), reasonOf(c)); err != nil {
		return err
	}
	return p.redirect(c, "/maintenances")
}

// clearMarks clears those of a maintenance that the store doesn't know.
func (p *Pages) clearMarks(c echo.Context) error {
	if err := p.Maintenances.ClearMarks(c.Request().Context(), auth.Caller(c), c.Param("id"), reasonOf(c)); err != nil {
		return err
	}
	return p.redirect(c, localPath(c.FormValue("return"), "/maintenances"))
}
