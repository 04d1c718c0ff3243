package handlers

import (
	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/views/form"
	maintenanceviews "github.com/nodeyard/nodeyard/views/maintenances"
)

// freezeList lists the freezes that have not ended, beside the form for one.
func (p *Pages) freezeList(c echo.Context) error {
	return p.showFreezes(c, form.ReadFreezeForm(formValues(c)), nil)
}

func (p *Pages) showFreezes(c echo.Context, typed form.FreezeForm, refusal error) error {
	page := maintenanceviews.FreezesPage{
		Freezes: p.Query.Freezes(auth.Caller(c)), Form: typed, MayFreezeNamespaces: p.Query.MayFreezeNamespaces(auth.Caller(c)), Problem: messageOf(refusal),
	}
	return p.render(c, StatusOf(refusal), maintenanceviews.Freezes(page))
}

// createFreeze returns to the page on which the button was pressed.
func (p *Pages) createFreeze(c echo.Context) error {
	typed := form.ReadFreezeForm(formValues(c))
	request, err := typed.Request()
	if err == nil {
		_, err = p.Freezes.Create(c.Request().Context(), auth.Caller(c), request)
	}
	if err != nil {
		return p.showFreezes(c, typed, err)
	}
	return p.redirect(c, localPath(c.FormValue("return"), "/freezes"))
}

func (p *Pages) liftFreeze(c echo.Context) error {
	if err := p.Freezes.Lift(c.Request().Context(), auth.Caller(c), c.Param("id")); err != nil {
		return err
	}
	return p.redirect(c, "/freezes")
}
