package handlers

import (
	"cmp"
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/form"
	maintenanceviews "github.com/nodeyard/nodeyard/views/maintenances"
	"github.com/nodeyard/nodeyard/views/ui"
)

// policyList lists policies, and the files that can't be used.
func (p *Pages) policyList(c echo.Context) error {
	return p.render(c, http.StatusOK, maintenanceviews.Policies(p.Query.Policies(auth.Caller(c)), p.Query.PolicyFileProblems(auth.Caller(c))))
}

// policy shows one policy, its due nodes and its last maintenances.
func (p *Pages) policy(c echo.Context) error {
	status, err := p.Query.Policy(auth.Caller(c), c.Param("name"))
	if err != nil {
		return err
	}
	page := maintenanceviews.PolicyPage{Status: status, Problems: p.Query.PolicyFileProblems(auth.Caller(c))}
	if page.Latest, err = p.Query.MaintenancesOf(c.Request().Context(), auth.Caller(c), status); err != nil {
		return err
	}
	return p.render(c, http.StatusOK, maintenanceviews.Policy(page))
}

// policyEditForm fills the form from the stored policy.
func (p *Pages) policyEditForm(c echo.Context) error {
	status, err := p.Query.Policy(auth.Caller(c), c.Param("name"))
	if err != nil {
		return err
	}
	return p.showPolicyForm(c, form.PolicyFormOf(status.Spec), nil)
}

// previewPolicy shows which nodes would be due, and the YAML.
func (p *Pages) previewPolicy(c echo.Context) error {
	return p.showPolicyForm(c, form.ReadPolicyForm(formValues(c)), nil)
}

func (p *Pages) showPolicyForm(c echo.Context, typed form.PolicyForm, refusal error) error {
	setup, err := p.Query.MaintenanceSetup(auth.Caller(c))
	if err != nil {
		return err
	}
	page := maintenanceviews.PolicyFormPage{Form: typed, MaintenanceSetup: setup, Edited: c.Param("name"), Refusal: messageOf(refusal)}
	if typed.IsComplete() {
		page.Preview, err = p.previewOfPolicy(c, typed)
	}
	page.Problem = messageOf(err)
	frame := p.frame(c)
	frame.Here = page.Path()
	return renderIn(c, frame, StatusOf(cmp.Or(refusal, err)), maintenanceviews.PolicyForm(page))
}

func (p *Pages) previewOfPolicy(c echo.Context, typed form.PolicyForm) (*policy.Status, error) {
	spec, err := typed.Spec()
	if err != nil {
		return nil, err
	}
	status, err := p.Query.PreviewPolicy(auth.Caller(c), spec)
	if err != nil {
		return nil, err
	}
	return &status, nil
}

// savePolicy makes a policy, or replaces the one that the address names.
func (p *Pages) savePolicy(c echo.Context) error {
	typed := form.ReadPolicyForm(formValues(c))
	spec, err := typed.Spec()
	if err != nil && p.allows(c, access.ManagePolicies) {
		return p.showPolicyForm(c, typed, err)
	}
	next, err := p.once(c, access.ManagePolicies, func(ctx context.Context) (string, error) {
		if name := c.Param("name"); name != "" {
			return ui.PolicyPath(name), p.Policies.Replace(ctx, auth.Caller(c), name, spec)
		}
		return ui.PolicyPath(spec.Name), p.Policies.Create(ctx, auth.Caller(c), spec)
	})
	switch {
	case err == nil:
		return p.redirect(c, next)
	case p.allows(c, access.ManagePolicies):
		return p.showPolicyForm(c, typed, err)
	}
	return err
}

func (p *Pages) deletePolicy(c echo.Context) error {
	if err := p.Policies.Delete(c.Request().Context(), auth.Caller(c), c.Param("name")); err != nil {
		return err
	}
	return p.redirect(c, "/policies")
}

func (p *Pages) resumePolicy(c echo.Context) error {
	if err := p.Policies.Resume(c.Request().Context(), auth.Caller(c), c.Param("name")); err != nil {
		return err
	}
	return p.redirect(c, ui.PolicyPath(c.Param("name")))
}

// patching answers what is due, and what patching has done and cost.
func (p *Pages) patching(c echo.Context) error {
	asked := params.Query[query.PatchingQuery](c)
	report, err := p.Query.Patching(c.Request().Context(), auth.Caller(c), asked)
	if err != nil && !fault.Is(err, fault.Invalid) {
		return err
	}
	return p.renderWithPools(c, StatusOf(err), maintenanceviews.Patching(maintenanceviews.PatchingPage{PatchingReport: report, Query: asked, Problem: messageOf(err)}))
}
