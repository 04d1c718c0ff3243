// Package reports draws capacity, readiness and the audit log.
package reports

import (
	"cmp"

	"github.com/nodeyard/nodeyard/services/planning/readiness"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/ui"
)

// ReadinessPage is one page of the report, by owner.
type ReadinessPage struct {
	query.Readiness
	Query query.ReadinessQuery
	// Groups has a group for each owner with a row on this page.
	Groups []ReadinessGroup
	Paging ui.Paging
}

// ReadinessGroup is all of an owner's rows, and those of them that are on this page.
type ReadinessGroup struct {
	readiness.Group
	Shown []readiness.Row
}

// NewReadinessPage cuts a page out of the report.
func NewReadinessPage(q query.ReadinessQuery, found query.Readiness, number, size int) ReadinessPage {
	p := ReadinessPage{Readiness: found, Query: q, Paging: ui.PagingOf(len(found.Rows), number, size)}
	from, to := p.Paging.First()-1, p.Paging.Last()
	for _, group := range readiness.ByOwner(found.Rows) {
		count := len(group.Rows)
		if from < count && to > 0 {
			p.Groups = append(p.Groups, ReadinessGroup{group, group.Rows[max(from, 0):min(to, count)]})
		}
		from, to = from-count, to-count
	}
	return p
}

var severityTones = map[readiness.Severity]string{readiness.Blocks: "bad", readiness.Outage: "warn", readiness.Loss: "warn", readiness.Slows: "muted"}

func (p ReadinessPage) markdownPathOf(group ReadinessGroup) string {
	q := p.Query
	q.Owner = cmp.Or(group.Owner, query.NoOwner)
	return ui.WithFilters("/api/v1/readiness.md", q)
}

// readinessRowID lets an opened snippet stay open while the page refreshes.
func readinessRowID(row readiness.Row) string {
	if row.Workload == "" {
		return "cause-" + string(row.Code) + "-" + row.Nodes[0]
	}
	return "cause-" + string(row.Code) + "-" + row.Subject()
}
