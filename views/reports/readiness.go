// Package reports draws capacity, readiness and the audit log.
package reports

import (
	"cmp"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/planning/readiness"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/ui"
)

// ReadinessPage is one page of the report, with what blocks first.
type ReadinessPage struct {
	query.Readiness
	Query query.ReadinessQuery
	// Groups has the rows of this page, by their effect.
	Groups [][]readiness.Row
	Paging ui.Paging
}

// NewReadinessPage cuts a page out of the report.
func NewReadinessPage(q query.ReadinessQuery, found query.Readiness, number, size int) ReadinessPage {
	shown, paging := ui.PageOf(found.Rows, number, size)
	return ReadinessPage{Readiness: found, Query: q, Groups: lo.PartitionBy(shown, effectOf), Paging: paging}
}

const acceptedEffect = "accepted"

func effectOf(row readiness.Row) string {
	return lo.Ternary(row.Acceptance() == "", string(row.Severity), acceptedEffect)
}

var severityTones = map[readiness.Severity]string{readiness.Blocks: "bad", readiness.Outage: "warn", readiness.Loss: "warn", readiness.Slows: "muted"}

func (p ReadinessPage) queryFor(group readiness.Group) query.ReadinessQuery {
	q := p.Query
	q.Owner = cmp.Or(group.Owner, query.NoOwner)
	return q
}

// readinessRowID lets an opened snippet stay open while the page refreshes.
func readinessRowID(row readiness.Row) string {
	if row.Workload == "" {
		return "cause-" + string(row.Code) + "-" + row.Nodes[0]
	}
	return "cause-" + string(row.Code) + "-" + row.Subject()
}
