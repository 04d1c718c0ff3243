package handlers

import (
	"errors"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/views/form"
	hostviews "github.com/nodeyard/nodeyard/views/hosts"
)

// onboardForm is the wizard's first step, filled in from the host's last run.
func (p *Pages) onboardForm(c echo.Context) error {
	last, _ := p.Query.Onboarding(c.Request().Context(), auth.Caller(c), c.Param("name")) // There may be none.
	form := hostviews.OnboardForm{Address: last.Address, User: last.User}
	if last.State == onboard.Failed {
		form.Recipe = last.Recipe
	}
	return p.showOnboardForm(c, form, nil)
}

func (p *Pages) showOnboardForm(c echo.Context, form hostviews.OnboardForm, refusal error) error {
	if err := p.checkManagesHosts(c); err != nil {
		return err
	}
	host, err := p.Query.Host(auth.Caller(c), c.Param("name"))
	if err != nil {
		return err
	}
	form.Host = host
	form.OnboardingSetup = p.Query.OnboardingSetup(auth.Caller(c))
	form.Problem = messageOf(refusal)
	return p.render(c, StatusOf(refusal), hostviews.Onboard(form))
}

// typedLogin is the onboarding's form as it is sent.
type typedLogin struct {
	Recipe     string `schema:"recipe"`
	Address    string `schema:"address"`
	User       string `schema:"user"`
	HostKey    string `schema:"hostKey"`
	Password   string `schema:"password"`
	PrivateKey string `schema:"privateKey"`
	Passphrase string `schema:"passphrase"`
	Agent      bool   `schema:"agent"`
}

// startOnboarding asks for credentials only once the host's key is on the page, and never sends them back.
func (p *Pages) startOnboarding(c echo.Context) error {
	typed := form.Decode[typedLogin](formValues(c))
	login := onboard.SSH{
		Address: strings.TrimSpace(typed.Address), User: strings.TrimSpace(typed.User), HostKey: typed.HostKey,
		Password: typed.Password, PrivateKey: strings.TrimSpace(typed.PrivateKey), Passphrase: typed.Passphrase, Agent: typed.Agent,
	}
	request := onboard.Request{Recipe: typed.Recipe, SSH: login}
	_, err := p.Onboard.Start(c.Request().Context(), auth.Caller(c), c.Param("name"), request)
	if err == nil {
		return p.redirect(c, onboardingPath(c))
	}
	shown := hostviews.OnboardForm{Recipe: request.Recipe, Address: login.Address, User: login.User, SeenKey: login.HostKey}
	if seen, ok := errors.AsType[*onboard.SeenKeyError](err); ok && fault.Is(err, fault.NeedsConsent) {
		shown.SeenKey = seen.Fingerprint
		if login.HostKey == "" {
			err = nil // Showing the key is the wizard's next step, and no error.
		}
	}
	return p.showOnboardForm(c, shown, err)
}

func onboardingPath(c echo.Context) string { return hostPath(c) + "/onboarding" }

// onboarding shows a host's latest run.
func (p *Pages) onboarding(c echo.Context) error {
	o, err := p.Query.Onboarding(c.Request().Context(), auth.Caller(c), c.Param("name"))
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, hostviews.Onboarding(o))
}

// approveOnboarding lets a run go on after its survey.
func (p *Pages) approveOnboarding(c echo.Context) error {
	return p.actOnHost(c, p.Onboard.Approve, onboardingPath(c))
}

// cancelOnboarding stops a run.
func (p *Pages) cancelOnboarding(c echo.Context) error {
	return p.actOnHost(c, p.Onboard.Cancel, onboardingPath(c))
}

// forgetHostKey unpins a host's SSH key.
func (p *Pages) forgetHostKey(c echo.Context) error {
	return p.actOnHost(c, p.Onboard.ForgetKey, hostPath(c))
}
