package maintenances

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/maintenance/patching"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/ui"
)

// PatchingPage is the report, and the filters as they were typed. With a Problem there is no report.
type PatchingPage struct {
	query.PatchingReport
	Query   query.PatchingQuery
	Problem string
}

func (p PatchingPage) turnsWith(outcomes ...patching.Outcome) []patching.Turn {
	return lo.Filter(p.Turns, func(t patching.Turn, _ int) bool { return slices.Contains(outcomes, t.Outcome) })
}

func (p PatchingPage) done() []patching.Turn {
	return p.turnsWith(patching.Patched, patching.Replaced, patching.Drained)
}

func (p PatchingPage) notDone() []patching.Turn {
	return p.turnsWith(patching.PassedOver, patching.Failed, patching.Deleted)
}

// summary counts turns, so a node that was patched twice counts twice.
func (p PatchingPage) summary() string {
	parts := []string{fmt.Sprint(len(p.turnsWith(patching.Patched)), " patched")}
	for _, outcome := range []patching.Outcome{patching.Replaced, patching.Drained, patching.PassedOver, patching.Failed, patching.Deleted} {
		if count := len(p.turnsWith(outcome)); count > 0 {
			_, text := describeOutcome(outcome)
			parts = append(parts, fmt.Sprint(count, " ", strings.ToLower(text)))
		}
	}
	return strings.Join(parts, ", ")
}

// monthPath is the same report for a calendar month in UTC, some months from this one.
func (p PatchingPage) monthPath(offset int) string {
	year, month, _ := time.Now().UTC().Date()
	first := time.Date(year, month+time.Month(offset), 1, 0, 0, 0, 0, time.UTC)
	return ui.WithFilters("/patching", query.PatchingQuery{Since: first.Format(time.DateOnly), Until: first.AddDate(0, 1, -1).Format(time.DateOnly), Pool: p.Query.Pool})
}

func describeOutcome(outcome patching.Outcome) (tone, text string) {
	switch outcome {
	case patching.Patched:
		return "good", "Patched"
	case patching.Replaced:
		return "good", "Replaced"
	case patching.Drained:
		return "muted", "Only drained"
	case patching.PassedOver:
		return "warn", "Passed over"
	case patching.Deleted:
		return "warn", "Deleted"
	default:
		return "bad", "Failed"
	}
}
