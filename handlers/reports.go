package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/query"
	reportviews "github.com/nodeyard/nodeyard/views/reports"
	timelineviews "github.com/nodeyard/nodeyard/views/timeline"
	"github.com/nodeyard/nodeyard/views/ui"
	workloadviews "github.com/nodeyard/nodeyard/views/workloads"
)

const workloadsPerPage = 20

// capacity shows where the room is. A bad question keeps the rest of the page.
func (p *Pages) capacity(c echo.Context) error {
	q := params.Query[query.CapacityQuery](c)
	q.Lose, q.On = p.poolOrSelector(c, q.Lose), p.poolOrSelector(c, q.On)
	capacity, err := p.Query.Capacity(c.Request().Context(), auth.Caller(c), q)
	if capacity == nil {
		return err
	}
	return p.renderWithPools(c, StatusOf(err), reportviews.Capacity(q, capacity, messageOf(err)))
}

// removable searches for nodes that could go. A bad question stays in its field.
func (p *Pages) removable(c echo.Context) error {
	q := params.Query[query.RemovableQuery](c)
	q.LabelSelector = p.poolOrSelector(c, q.LabelSelector)
	answer, err := p.Query.Removable(c.Request().Context(), auth.Caller(c), q)
	if err != nil && !fault.Is(err, fault.Invalid) {
		return err
	}
	return p.renderWithPools(c, StatusOf(err), reportviews.Removable(q, answer, messageOf(err)))
}

// readiness shows what would get in the way of an upgrade. A bad filter stays in its field.
func (p *Pages) readiness(c echo.Context) error {
	page, err := pageNumber(c)
	if err != nil {
		return err
	}
	q := params.Query[query.ReadinessQuery](c)
	q.LabelSelector = p.poolOrSelector(c, q.LabelSelector)
	found, err := p.Query.Readiness(auth.Caller(c), q)
	if err != nil && !fault.Is(err, fault.Invalid) {
		return err
	}
	return p.renderWithPools(c, StatusOf(err), reportviews.Readiness(reportviews.NewReadinessPage(q, found, page, rowsPerPage), messageOf(err)))
}

// workloads searches for workloads. A bad selector stays in its field.
func (p *Pages) workloads(c echo.Context) error {
	page, err := pageNumber(c)
	if err != nil {
		return err
	}
	q := params.Query[query.WorkloadQuery](c)
	shown, total, err := p.Query.Workloads(c.Request().Context(), auth.Caller(c), q, pageOfSize(page, workloadsPerPage))
	if err != nil && !fault.Is(err, fault.Invalid) {
		return err
	}
	if q.IsZero() && auth.Caller(c).Scope.Namespaces.All() && err == nil {
		namespaces, paging := ui.PageOf(p.Query.Namespaces(auth.Caller(c)), page, rowsPerPage)
		return p.render(c, http.StatusOK, workloadviews.Namespaces(namespaces, paging))
	}
	return p.render(c, StatusOf(err), workloadviews.Workloads(q, shown, ui.PagingOf(total, page, workloadsPerPage), messageOf(err)))
}

// workload shows one workload.
func (p *Pages) workload(c echo.Context) error {
	namespace, name := params.WorkloadName(c)
	report, err := p.Query.WorkloadReport(c.Request().Context(), auth.Caller(c), namespace, name)
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, workloadviews.Workload(report))
}

// timeline shows what has happened. A bad filter stays in its field.
func (p *Pages) timeline(c echo.Context) error {
	q := params.Query[query.TimelineQuery](c)
	found, err := p.Query.Timeline(c.Request().Context(), auth.Caller(c), q)
	if err != nil && !fault.Is(err, fault.Invalid) {
		return err
	}
	return p.renderWithPools(c, StatusOf(err), timelineviews.Timeline(q, found, messageOf(err)))
}

// auditLog searches the audit log.
func (p *Pages) auditLog(c echo.Context) error {
	page, err := pageNumber(c)
	if err != nil {
		return err
	}
	q := params.Query[query.AuditQuery](c)
	shown, total, err := p.Query.AuditEntries(c.Request().Context(), auth.Caller(c), q, storedPage(page))
	if err != nil && !fault.Is(err, fault.Invalid) {
		return err
	}
	return p.render(c, StatusOf(err), reportviews.Audit(q, shown, ui.PagingOf(total, page, rowsPerPage), messageOf(err)))
}
