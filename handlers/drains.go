package handlers

import (
	"net/http"

	"github.com/labstack/echo/v4"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/query"
	drainviews "github.com/nodeyard/nodeyard/views/drains"
	"github.com/nodeyard/nodeyard/views/form"
	"github.com/nodeyard/nodeyard/views/ui"
)

// drainList lists drains, of one node if asked.
func (p *Pages) drainList(c echo.Context) error {
	page, err := pageNumber(c)
	if err != nil {
		return err
	}
	drains, total, err := p.Query.Drains(c.Request().Context(), auth.Caller(c), query.DrainQuery{Node: c.QueryParam("node")}, storedPage(page))
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, drainviews.Drains(c.QueryParam("node"), drains, ui.PagingOf(total, page, rowsPerPage)))
}

// drain shows one drain.
func (p *Pages) drain(c echo.Context) error {
	report, err := p.Query.DrainReport(c.Request().Context(), auth.Caller(c), c.Param("id"), drainviews.EventsShown)
	if err != nil {
		return err
	}
	return p.render(c, http.StatusOK, drainviews.Drain(drainviews.DrainPage{DrainReport: report}))
}

// isUnexplainedByPage is false if the drain has only moved on since the button was drawn.
func isUnexplainedByPage(err error) bool {
	return err != nil && (!fault.Is(err, fault.Conflict) || fault.From(err).Code == freeze.CodeFrozen)
}

// cancelDrain cancels a drain. If it ended first, its page says how.
func (p *Pages) cancelDrain(c echo.Context) error {
	if _, err := p.Drains.Cancel(c.Request().Context(), auth.Caller(c), c.Param("id")); isUnexplainedByPage(err) {
		return err
	}
	return p.redirect(c, ui.DrainPath(c.Param("id")))
}

// resumeDrain lets a drain go on. If it no longer waits, its page says how it stands.
func (p *Pages) resumeDrain(c echo.Context) error {
	_, err := p.Drains.Resume(c.Request().Context(), auth.Caller(c), c.Param("id"), drain.ResumeRequest{DespiteFreeze: despiteFreezeTick(c)})
	if isUnexplainedByPage(err) {
		return err
	}
	return p.redirect(c, ui.DrainPath(c.Param("id")))
}

// evictProtected evicts the protected pods that the tick named. If the drain ended first, its page says how.
func (p *Pages) evictProtected(c echo.Context) error {
	pods := rules.SplitUIDs(c.FormValue("pods"))
	if _, err := p.Drains.EvictProtected(c.Request().Context(), auth.Caller(c), c.Param("id"), pods); isUnexplainedByPage(err) {
		return err
	}
	return p.redirect(c, ui.DrainPath(c.Param("id")))
}

func evictionOf(c echo.Context) drain.Eviction {
	return drain.Eviction{
		Namespace: c.FormValue("namespace"), Name: c.FormValue("name"), UID: types.UID(c.FormValue("uid")), Reason: reasonOf(c),
		Options: form.ReadDrainForm(formValues(c)).ConsentOptions(), TypedName: typedName(c), DespiteFreeze: despiteFreezeTick(c),
	}
}

// confirmEvict says what evicting one pod would lose.
func (p *Pages) confirmEvict(c echo.Context) error { return p.showEviction(c, nil) }

func (p *Pages) showEviction(c echo.Context, refusal error) error {
	typed := evictionOf(c)
	preview, err := p.Query.PreviewEviction(auth.Caller(c), c.Param("name"), typed)
	if err != nil {
		return err
	}
	page := drainviews.EvictPage{EvictionPreview: preview, Reason: typed.Reason, Ticked: form.ReadDrainForm(formValues(c)).Ticked, Problem: messageOf(refusal)}
	return p.render(c, StatusOf(refusal), drainviews.ConfirmEvict(page))
}

// evict evicts one pod.
func (p *Pages) evict(c echo.Context) error {
	err := p.Drains.Evict(c.Request().Context(), auth.Caller(c), c.Param("name"), evictionOf(c))
	if fault.Is(err, fault.Conflict) || fault.Is(err, fault.NeedsConsent) {
		return p.showEviction(c, err)
	}
	return p.backAfter(c, err)
}
