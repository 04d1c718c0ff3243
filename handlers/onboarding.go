package handlers

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/visit"
	"github.com/nodeyard/nodeyard/services/fault"
	"github.com/nodeyard/nodeyard/services/onboard"
	"github.com/nodeyard/nodeyard/views"
)

// OnboardForm is the wizard's first step, filled in from the host's last run.
func (p *Pages) OnboardForm(c echo.Context) error {
	last, _ := p.Onboard.Get(c.Request().Context(), visit.Of(c).Caller, c.Param("name")) // There may be none.
	form := views.OnboardForm{Address: last.Address, User: last.User}
	if last.State == onboard.Failed {
		form.Recipe = last.Recipe
	}
	return p.onboardForm(c, form, nil)
}

func (p *Pages) onboardForm(c echo.Context, form views.OnboardForm, refusal error) (err error) {
	form.Host, err = p.Hosts.Get(c.Param("name"))
	if err = cmp.Or(p.asAdmin(c), err); err != nil {
		return err
	}
	form.Enabled, form.Recipes, form.Problem = p.Onboard.Enabled(), p.Onboard.Recipes(), messageOf(refusal)
	return p.render(c, visit.StatusOf(refusal), views.Onboard(form))
}

// StartOnboarding asks for credentials only once the host's key is on the page, and never sends them back.
func (p *Pages) StartOnboarding(c echo.Context) error {
	login := onboard.SSH{
		Address: strings.TrimSpace(c.FormValue("address")), User: strings.TrimSpace(c.FormValue("user")), HostKey: c.FormValue("hostKey"),
		Password: c.FormValue("password"), PrivateKey: strings.TrimSpace(c.FormValue("privateKey")), Passphrase: c.FormValue("passphrase"), Agent: c.FormValue("agent") == "true",
	}
	request := onboard.Request{Recipe: c.FormValue("recipe"), SSH: login, Review: true}
	_, err := p.Onboard.Start(c.Request().Context(), visit.Of(c).Caller, c.Param("name"), request)
	if err == nil {
		return p.redirect(c, onboardingPath(c))
	}
	form := views.OnboardForm{Recipe: request.Recipe, Address: login.Address, User: login.User, SeenKey: login.HostKey}
	if seen, ok := errors.AsType[*onboard.SeenKeyError](err); ok && fault.Is(err, fault.NeedsConsent) {
		if form.SeenKey = seen.Fingerprint; login.HostKey == "" {
			err = nil
		}
	}
	return p.onboardForm(c, form, err)
}

func onboardingPath(c echo.Context) string { return hostPath(c) + "/onboarding" }

// Onboarding shows a host's latest run.
func (p *Pages) Onboarding(c echo.Context) error {
	o, err := p.Onboard.Get(c.Request().Context(), visit.Of(c).Caller, c.Param("name"))
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, views.Onboarding(o))
}

// ApproveOnboarding lets a run go on after its survey.
func (p *Pages) ApproveOnboarding(c echo.Context) error {
	return p.actOnHost(c, p.Onboard.Approve, onboardingPath(c))
}

// CancelOnboarding stops a run.
func (p *Pages) CancelOnboarding(c echo.Context) error {
	return p.actOnHost(c, p.Onboard.Cancel, onboardingPath(c))
}

// ForgetHostKey unpins a host's SSH key.
func (p *Pages) ForgetHostKey(c echo.Context) error {
	return p.actOnHost(c, p.Onboard.ForgetKey, hostPath(c))
}
