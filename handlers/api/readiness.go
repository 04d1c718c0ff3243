package api

import (
	"regexp"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
	"github.com/nodeyard/nodeyard/services/query"
)

// Readiness is a part of the readiness report.
type Readiness struct {
	List[ReadinessRow]
	Checked time.Time `json:"checked"`
	// Warnings say what could not be checked. Incomplete is true if a permission is missing for any check.
	Warnings   []string `json:"warnings"`
	Incomplete bool     `json:"incomplete"`
	// Truncated has the severities of which the report can't hold every row.
	Truncated []readiness.Severity `json:"truncated"`
}

// ReadinessRow is one cause in one workload. A cause in the nodes themselves has no namespace or workload.
type ReadinessRow struct {
	Namespace *string            `json:"namespace"`
	Workload  *string            `json:"workload"`
	Owner     *string            `json:"owner"`
	Code      string             `json:"code"`
	Severity  readiness.Severity `json:"severity"`
	Nodes     []string           `json:"nodes"`
	Since     time.Time          `json:"since"`
	Message   string             `json:"message"`
	Fix       string             `json:"fix"`
	// Snippet is a strategic merge patch in YAML.
	Snippet *string `json:"snippet"`
	// Accepted is the reason for which the workload's team has accepted it.
	Accepted *string `json:"accepted"`
}

func readinessRowOf(row readiness.Row) ReadinessRow {
	return ReadinessRow{
		Namespace: orNull(row.Namespace), Workload: orNull(row.Workload), Owner: orNull(row.Owner), Code: string(row.Code), Severity: row.Severity,
		Nodes: row.Nodes, Since: row.Since, Message: row.Message, Fix: row.Fix.Advice, Snippet: orNull(row.Fix.Snippet), Accepted: orNull(row.Acceptance()),
	}
}

func (a *API) getReadiness(r request) (Readiness, error) {
	found, err := a.Query.CheckedReadiness(r.caller(), params.Query[query.ReadinessQuery](r))
	if err != nil {
		return Readiness{}, err
	}
	rows, err := pageOf(r, found.Rows, readinessRowOf)
	return Readiness{
		List: rows, Checked: found.Checked, Warnings: each(found.Warnings, same), Incomplete: found.Incomplete, Truncated: each(found.Truncated, same),
	}, err
}

func (a *API) exportReadinessCSV(r request) (csvFile, error) {
	found, err := a.Query.CheckedReadiness(r.caller(), params.Query[query.ReadinessQuery](r))
	return csvFile{a.readinessFileName(r) + ".csv", found.Sheet()}, err
}

func (a *API) exportReadinessMarkdown(r request) (markdownFile, error) {
	found, err := a.Query.CheckedReadiness(r.caller(), params.Query[query.ReadinessQuery](r))
	return markdownFile{a.readinessFileName(r) + ".md", found.Markdown(a.Query.Status(r.caller()).Cluster)}, err
}

var notInFileName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// readinessFileName tells the exports of several clusters and teams apart.
func (a *API) readinessFileName(r request) string {
	q := params.Query[query.ReadinessQuery](r)
	name := notInFileName.ReplaceAllString(strings.Join([]string{"readiness", a.Query.Status(r.caller()).Cluster, q.Owner, q.Namespace, string(q.Severity)}, " "), "-")
	return strings.TrimSuffix(name[:min(len(name), 150)], "-")
}
