package handlers

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/sentforms"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/views/form"
)

// formValues are the fields of a form that was posted, or else those of the address. A link never consents, so it gives no tick.
func formValues(c echo.Context) url.Values {
	if c.Request().Method == http.MethodPost {
		return c.Request().PostForm
	}
	return form.WithoutConsent(c.QueryParams())
}

// previewOr serves a form that has a preview. The form is posted for that too, with ?dryRun=true, since its ticks stay out of addresses.
func previewOr(preview, act echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		dryRun, err := params.Flag(c, "dryRun")
		switch {
		case err != nil:
			return err
		case dryRun:
			return preview(c)
		}
		return act(c)
	}
}

// once does a form's work unless the same form has done it, and returns the page that the work leads to.
// Nothing is stored for a caller who lacks the permission, whom the work's service refuses.
func (p *Pages) once(c echo.Context, needs access.Permission, work sentforms.Work) (leadsTo string, err error) {
	request := c.Request()
	if !p.allows(c, needs) {
		return work(request.Context())
	}
	return p.Forms.Once(request.Context(), auth.Caller(c), sentforms.Form{Path: request.URL.Path, Values: request.PostForm}, work)
}

// typedName takes the first that is filled in, since a form can ask for the name in two places.
func typedName(c echo.Context) string {
	return strings.TrimSpace(cmp.Or(c.Request().PostForm["typedName"]...))
}

// confirmedName is the name that was typed to say that a machine is powered off.
func confirmedName(c echo.Context) string {
	return strings.TrimSpace(c.Request().PostForm.Get("confirm"))
}

// deletePodsTick reads the consent for the pods that an edit has Kubernetes delete, and for doing that in a freeze.
func deletePodsTick(c echo.Context) rules.Consent {
	return form.ReadTicks(c.Request().PostForm, rules.LossDeleted, rules.LossFreeze)
}

func despiteFreezeTick(c echo.Context) freeze.Override {
	return form.ReadTicks(c.Request().PostForm, rules.LossFreeze)[rules.LossFreeze]
}

// deletionsOf has the pods because of which an edit was refused, if it was.
func deletionsOf(err error) []nodes.PodDeletion {
	if refusal, found := errors.AsType[*nodes.DeletionsError](err); found {
		return refusal.Deletions
	}
	return nil
}

// editProblem is the message of a refused edit. The first list of the pods that it deletes is the form's next step, and no problem.
func editProblem(c echo.Context, err error) string {
	switch {
	case deletionsOf(err) == nil, fault.Is(err, fault.Conflict):
		return messageOf(err)
	case deletePodsTick(c) != nil:
		return "The pods are no longer those that were listed when you ticked the box. Look at them, and tick it again. Nothing was changed."
	}
	return ""
}
