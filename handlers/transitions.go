package handlers

import (
	"cmp"
	"context"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/views/form"
	hostviews "github.com/nodeyard/nodeyard/views/hosts"
)

// confirmDown shows what taking a host down would do.
func (p *Pages) confirmDown(c echo.Context) error {
	return p.showDown(c, form.ReadDrainForm(formValues(c)), nil)
}

func (p *Pages) showDown(c echo.Context, typed form.DrainForm, refusal error) error {
	if err := p.checkManagesHosts(c); err != nil {
		return err
	}
	host, err := p.Query.Host(auth.Caller(c), c.Param("name"))
	if err != nil {
		return err
	}
	page := hostviews.DownPage{View: host, Form: typed}
	if page.Objections, err = p.Query.DownObjections(auth.Caller(c), host); err != nil {
		return err
	}
	options, badField := typed.Options()
	options.DeletesNode = true
	if host.Node != nil {
		page.Plan, err = p.Query.Plan(c.Request().Context(), auth.Caller(c), []string{host.Node.Name}, options)
	}
	err = cmp.Or(refusal, err)
	page.Problem = messageOf(err)
	frame := p.frame(c)
	frame.Here = form.DownPath(host.Name, page.Form)
	return renderIn(c, frame, StatusOf(cmp.Or(err, badField)), hostviews.ConfirmDown(page))
}

// takeHostDown starts a down.
func (p *Pages) takeHostDown(c echo.Context) error {
	form := form.ReadDrainForm(formValues(c))
	options, err := form.Options()
	if err == nil {
		request := hosts.TransitionRequest{
			Reason: form.Reason, Options: options, Confirm: confirmedName(c), Despite: strings.Fields(c.FormValue("despite")), TypedName: typedName(c),
			DespiteFreeze: despiteFreezeTick(c),
		}
		err = p.startTransition(c, p.Hosts.TakeDown, request)
	}
	if err != nil {
		return p.showDown(c, form, err)
	}
	return p.redirect(c, hostPath(c))
}

// bringHostUp starts an up. If that would delete pods, it asks first.
func (p *Pages) bringHostUp(c echo.Context) error {
	request := hosts.TransitionRequest{Reason: reasonOf(c), Consent: deletePodsTick(c)}
	err := p.startTransition(c, p.Hosts.BringUp, request)
	if deletions := deletionsOf(err); deletions != nil {
		page := hostviews.UpPage{Host: c.Param("name"), Reason: request.Reason, Deletions: deletions, Problem: editProblem(c, err)}
		return p.render(c, StatusOf(err), hostviews.ConfirmUp(page))
	}
	if err != nil {
		return err
	}
	return p.redirect(c, hostPath(c))
}

func (p *Pages) startTransition(c echo.Context, start func(context.Context, access.Caller, string, hosts.TransitionRequest) error, request hosts.TransitionRequest) error {
	_, err := p.once(c, access.ManageHosts, func(ctx context.Context) (string, error) {
		return hostPath(c), start(ctx, auth.Caller(c), c.Param("name"), request)
	})
	return err
}

// resumeTransition lets a down or an up from a backup go on.
func (p *Pages) resumeTransition(c echo.Context) error {
	return p.actOnHost(c, p.Hosts.ResumeTransition, hostPath(c))
}

// cancelTransition ends a down or an up from a backup.
func (p *Pages) cancelTransition(c echo.Context) error {
	return p.actOnHost(c, p.Hosts.CancelTransition, hostPath(c))
}
