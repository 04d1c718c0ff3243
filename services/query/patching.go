package query

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/textfile"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/patching"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
)

const defaultPatchingPeriod = 30 * 24 * time.Hour

// PatchingQuery selects a period and a pool. Since and Until are as in a TimelineQuery. Since is 30 days before the end by default.
type PatchingQuery struct {
	Since string `schema:"since"`
	Until string `schema:"until"`
	Pool  string `schema:"pool"`
}

// PatchingReport is how patching stands now, and what it has done in a period.
type PatchingReport struct {
	Since, Until time.Time
	// HasPolicies is false if nothing would say that a node is due.
	HasPolicies bool
	// Due has each node once, with the policy that found it first. Due and Unknown are as of now, whatever the period. Unchecked counts the nodes whose check has yet to run.
	Due       []policy.DueNode
	Unknown   []policy.UnknownNode
	Unchecked int
	// Turns has the latest first.
	Turns []patching.Turn
	Teams []patching.TeamCost
}

// Patching reads the store. A tenant gets the costs in their own namespaces.
func (s *Service) Patching(ctx context.Context, caller access.Caller, q PatchingQuery) (report PatchingReport, err error) {
	if report.Since, report.Until, err = q.period(time.Now()); err != nil {
		return report, err
	}
	turns, err := s.from.Patching.Between(ctx, report.Since, report.Until)
	if err != nil {
		return report, err
	}
	isInPool := func(pool string) bool { return q.Pool == "" || pool == q.Pool }
	report.Turns = narrowEach(caller, lo.Filter(turns, func(t patching.Turn, _ int) bool { return isInPool(t.Pool) }))
	report.Teams = patching.CostsByTeam(report.Turns)
	for _, status := range s.Policies(caller) {
		if !*status.Spec.Enabled {
			continue
		}
		report.HasPolicies = true
		report.Due = append(report.Due, lo.Filter(status.Due, func(n policy.DueNode, _ int) bool { return isInPool(n.Pool) })...)
		report.Unknown = append(report.Unknown, lo.Filter(status.Unknown, func(n policy.UnknownNode, _ int) bool { return isInPool(n.Pool) })...)
		report.Unchecked += lo.CountBy(status.Unchecked, func(name string) bool {
			node := s.from.Model.Node(name)
			return node != nil && isInPool(node.Pool())
		})
	}
	slices.SortStableFunc(report.Due, func(a, b policy.DueNode) int { return a.Since.Compare(b.Since) })
	report.Due = lo.UniqBy(report.Due, func(n policy.DueNode) string { return n.Name })
	return report, nil
}

func (q PatchingQuery) period(now time.Time) (since, until time.Time, err error) {
	if since, until, err = parsePeriod(q.Since, q.Until, now); err != nil {
		return since, until, err
	}
	until = cmp.Or(until, now)
	if q.Since == "" {
		since = until.Add(-defaultPatchingPeriod)
	}
	if since.After(until) {
		return since, until, badParameter("since must not be after until, but is %q.", q.Since)
	}
	return since.UTC(), until.UTC(), nil
}

// Sheet is the report as CSV: a row for each node that is due, for each turn, and for each team. The first column says which.
func (r PatchingReport) Sheet() []byte {
	type row struct {
		kind, node, pool, policy, maintenance, replacedBy, why, team, evictions, outage string
		at                                                                              time.Time
		before, after                                                                   maintenance.Versions
	}
	var rows []row
	for _, n := range r.Due {
		rows = append(rows, row{kind: "due", node: n.Name, pool: n.Pool, at: n.Since, policy: n.Policy})
	}
	for _, n := range r.Unknown {
		rows = append(rows, row{kind: "unknown", node: n.Name, pool: n.Pool, at: n.Since, policy: n.Policy, why: n.Cause})
	}
	for _, t := range r.Turns {
		rows = append(rows, row{
			kind: string(t.Outcome), node: t.Node, pool: t.Pool, at: t.At, policy: t.Policy, maintenance: t.Maintenance,
			before: t.Before, after: t.After, replacedBy: t.ReplacedBy, why: t.Why.String(),
		})
	}
	for _, cost := range r.Teams {
		rows = append(rows, row{kind: "team", team: cost.Team, evictions: strconv.Itoa(cost.Evictions), outage: strconv.FormatInt(cost.OutageSeconds(), 10)})
	}
	cells := [][]string{{
		"kind", "node", "pool", "time", "policy", "maintenance", "kernel before", "kernel after", "OS before", "OS after", "kubelet before", "kubelet after",
		"replaced by", "why", "team", "evictions", "seconds with no Ready replica",
	}}
	for _, r := range rows {
		cells = append(cells, []string{
			r.kind, r.node, r.pool, textfile.TimeCell(r.at), r.policy, r.maintenance, r.before.KernelVersion, r.after.KernelVersion, r.before.OSImage, r.after.OSImage,
			r.before.KubeletVersion, r.after.KubeletVersion, r.replacedBy, r.why, r.team, r.evictions, r.outage,
		})
	}
	return textfile.Sheet(cells)
}
