package api

import (
	"time"

	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/patching"
	"github.com/nodeyard/nodeyard/services/query"
)

// Patching is how patching stands now, and what it has done in a period.
type Patching struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Due and Unknown are as of now. Unchecked counts the nodes whose check has yet to run.
	Due       []DueNode     `json:"due"`
	Unknown   []UnknownNode `json:"unknown"`
	Unchecked int           `json:"unchecked"`
	// Turns is the page that limit and offset ask for, the latest first. Teams sums all Total of them.
	Turns []PatchingTurn `json:"turns"`
	Total int            `json:"total"`
	Teams []TeamCost     `json:"teams"`
}

// PatchingTurn is what has come of one node's turn. Node is null for a window in which a policy could start nothing.
type PatchingTurn struct {
	Time        time.Time             `json:"time"`
	Node        *string               `json:"node"`
	Pool        *string               `json:"pool"`
	Outcome     patching.Outcome      `json:"outcome"`
	Why         *string               `json:"why"`
	Before      *maintenance.Versions `json:"before"`
	After       *maintenance.Versions `json:"after"`
	ReplacedBy  *string               `json:"replacedBy"`
	Maintenance *string               `json:"maintenance"`
	Policy      *string               `json:"policy"`
}

// TeamCost is what patching has cost one team. Team is null for workloads with no owner label.
type TeamCost struct {
	Team      *string `json:"team"`
	Evictions int     `json:"evictions"`
	// OutageSeconds sums the time for which each of its workloads had no Ready replica.
	OutageSeconds int64 `json:"outageSeconds"`
}

func (a *API) getPatching(r request) (Patching, error) {
	report, err := a.Query.Patching(r.ctx(), r.caller(), params.Query[query.PatchingQuery](r))
	if err != nil {
		return Patching{}, err
	}
	turns, err := pageOf(r, report.Turns, func(t patching.Turn) PatchingTurn {
		return PatchingTurn{
			t.At, orNull(t.Node), orNull(t.Pool), t.Outcome, orNull(t.Why.String()), orNull(t.Before), orNull(t.After), orNull(t.ReplacedBy), orNull(t.Maintenance), orNull(t.Policy),
		}
	})
	return Patching{
		Since: report.Since, Until: report.Until, Due: each(report.Due, dueNodeOf), Unknown: each(report.Unknown, unknownNodeOf), Unchecked: report.Unchecked,
		Turns: turns.Items, Total: turns.Total,
		Teams: each(report.Teams, func(c patching.TeamCost) TeamCost { return TeamCost{orNull(c.Team), c.Evictions, c.OutageSeconds()} }),
	}, err
}

func (a *API) exportPatching(r request) (csvFile, error) {
	report, err := a.Query.Patching(r.ctx(), r.caller(), params.Query[query.PatchingQuery](r))
	return csvFile{"patching.csv", report.Sheet()}, err
}
