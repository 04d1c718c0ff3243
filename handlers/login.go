package handlers

import (
	"cmp"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	siteviews "github.com/nodeyard/nodeyard/views/site"
	"github.com/nodeyard/nodeyard/views/ui"
)

// loginForm shows the form, or signs in with the token of the link that the server printed.
func (p *Pages) loginForm(c echo.Context) error {
	if c.QueryParams().Has("token") {
		return p.login(c)
	}
	return p.showLogin(c, nil)
}

func (p *Pages) showLogin(c echo.Context, cause error) error {
	page := siteviews.LoginPage{OIDC: p.OIDC != nil, Next: localPath(c.FormValue("next"), "")}
	here := p.frame(c).Here
	if c.Request().Method == http.MethodGet && !strings.HasPrefix(here, "/login") {
		page.Next = localPath(route.Prefix(c.Request())+here, "")
	}
	if c.Request().Method == http.MethodPost && !strings.HasPrefix(here, "/login") {
		page.DroppedForm, page.DroppedReason = true, phrase.Clip(c.Request().PostFormValue("reason"), 2000)
		page.Next = localPath(route.Prefix(c.Request())+c.Request().PostFormValue("return"), "")
	}
	if prefix := route.Prefix(c.Request()); page.Next == "" && prefix != "" {
		page.Next = prefix + "/"
	}
	if cause != nil && fault.From(cause).Code != "sign-in-required" {
		page.Problem = messageOf(cause)
	}
	return p.render(c, StatusOf(cause), siteviews.Login(page))
}

// login trades a token for a session.
func (p *Pages) login(c echo.Context) error {
	token := strings.TrimSpace(c.FormValue("token"))
	caller, err := p.Attempts.Try(c.RealIP(), token)
	if err != nil {
		return p.showLogin(c, err)
	}
	session, err := p.Sessions.BeginWithToken(token)
	if err != nil {
		return err
	}
	slog.Info("signed in", "actor", caller.Name, "role", caller.Role, "address", c.RealIP())
	return p.startSession(c, session, c.FormValue("next"))
}

func (p *Pages) startSession(c echo.Context, session, next string) error {
	p.setCookie(c, p.Sessions.CookieName(), session, p.Sessions.Lifetime())
	return c.Redirect(http.StatusSeeOther, p.Site.Base+localPath(next, "/"))
}

// logout ends the session everywhere. The browser forgets it even if the store can't be told.
func (p *Pages) logout(c echo.Context) error {
	if cookie, err := c.Cookie(p.Sessions.CookieName()); err == nil {
		p.setCookie(c, cookie.Name, "", -time.Second)
		if err := p.Sessions.End(c.Request().Context(), cookie.Value); err != nil {
			return err
		}
	}
	return c.Redirect(http.StatusSeeOther, p.Site.Base+"/login")
}

// caller lets an open page find out whether it was made for someone else, or for another role.
func (p *Pages) caller(c echo.Context) error {
	return c.String(http.StatusOK, ui.CallerKey(auth.Caller(c)))
}

var errNoProvider = fault.New(fault.NotFound, "not-found", "This Nodeyard has no identity provider. Sign in with a token.")

// beginOIDC sends the browser to the identity provider.
func (p *Pages) beginOIDC(c echo.Context) error {
	if p.OIDC == nil {
		return errNoProvider
	}
	address, flow, err := p.OIDC.Begin(c.Request().Context(), phrase.Clip(c.QueryParam("next"), 1000))
	if err != nil {
		return p.oidcFailed(c, err)
	}
	p.setCookie(c, p.OIDC.CookieName(), flow, access.FlowLifetime)
	return c.Redirect(http.StatusSeeOther, address)
}

// finishOIDC takes the provider's answer.
func (p *Pages) finishOIDC(c echo.Context) error {
	if p.OIDC == nil {
		return errNoProvider
	}
	var flow string
	if cookie, err := c.Cookie(p.OIDC.CookieName()); err == nil {
		flow = cookie.Value
	}
	p.setCookie(c, p.OIDC.CookieName(), "", -time.Second)
	session, next, err := p.OIDC.Finish(c.Request().Context(), flow, c.QueryParams())
	if err != nil {
		return p.oidcFailed(c, err)
	}
	return p.startSession(c, session, next)
}

func (p *Pages) oidcFailed(c echo.Context, err error) error {
	slog.Warn("a single sign-on failed", "message", err.Error(), "cause", fault.From(err).Cause)
	return p.showLogin(c, err)
}

func (p *Pages) setCookie(c echo.Context, name, value string, lifetime time.Duration) {
	c.SetCookie(&http.Cookie{ //nolint:gosec // Secure is set wherever users reach Nodeyard by HTTPS.
		Name: name, Value: value, Path: cmp.Or(p.Site.Base, "/"), MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(p.Site.Origin(c.Request()), "https:"),
	})
}
