package query

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/readiness"
)

// NoOwner is the owner to ask for to get the rows that have none. No label's value can be that.
const NoOwner = "(none)"

// ReadinessQuery narrows the readiness report. Any field may be empty.
type ReadinessQuery struct {
	// LabelSelector picks the nodes that are to be drained.
	LabelSelector string             `schema:"labelSelector"`
	Namespace     string             `schema:"namespace"`
	Owner         string             `schema:"owner"`
	Severity      readiness.Severity `schema:"severity"`
	// TargetVersion adds the kubelets that a control plane of that version would not support.
	TargetVersion string `schema:"targetVersion"`
}

func (q ReadinessQuery) matches(row *readiness.Row) bool {
	return (q.Namespace == "" || q.Namespace == row.Namespace) && (q.Owner == "" || q.Owner == cmp.Or(row.Owner, NoOwner)) &&
		(q.Severity == "" || q.Severity == row.Severity)
}

// Readiness is the report as one caller sees it.
type Readiness struct {
	readiness.Report
	OwnerLabel string
}

// Readiness returns the matching rows, the most severe first. Until the first check has ended, it has none and Checked is zero.
func (s *Service) Readiness(caller access.Caller, q ReadinessQuery) (Readiness, error) {
	selector, selectorErr := cluster.ParseSelector("label selector", q.LabelSelector)
	target, targetErr := readiness.ParseTarget(q.TargetVersion)
	if selectorErr != nil {
		return Readiness{}, selectorErr
	}
	if targetErr != nil {
		return Readiness{}, targetErr
	}
	if err := fault.CheckChoice("severity", q.Severity, readiness.Severities); err != nil {
		return Readiness{}, err
	}
	nodes := lo.Filter(s.from.Model.Nodes(), func(node *cluster.Node, _ int) bool { return selector.Matches(labels.Set(node.Labels)) })
	report, sees := *s.from.Drainable.Report(), caller.Scope.Namespaces.Matcher()
	report.Rows = keepRows(report.Rows, func(row *readiness.Row) bool { return sees(row.Namespace) && q.matches(row) })
	if !selector.Empty() {
		report.Rows = rowsOn(report.Rows, nodes)
	}
	if len(nodes) == 0 && !selector.Empty() {
		report.Warnings = slices.Concat(report.Warnings, []string{"No node matches the label selector."})
	}
	if target != nil && !report.Checked.IsZero() {
		skewed, warnings := readiness.Skew(nodes, s.from.Model.ServerVersion(), target, report.Checked)
		report.Rows, report.Warnings = slices.Concat(keepRows(skewed, q.matches), report.Rows), slices.Concat(report.Warnings, warnings)
	}
	return Readiness{Report: report, OwnerLabel: s.from.Model.OwnerLabel()}, nil
}

// CheckedReadiness refuses each request whose empty list a program would wrongly take for a ready cluster.
func (s *Service) CheckedReadiness(caller access.Caller, q ReadinessQuery) (Readiness, error) {
	found, err := s.Readiness(caller, q)
	switch visible := caller.Scope.Namespaces; {
	case err != nil:
	case !visible.All() && len(visible.List()) == 0:
		err = fault.New(fault.Forbidden, rbac.CodeDenied, "Kubernetes lets %s list pods in no namespace, so nothing can be checked.", caller.Name)
	case q.Namespace != "" && (!visible.Matcher()(q.Namespace) || !slices.Contains(s.from.Model.NamespaceNames(), q.Namespace)):
		err = fault.New(fault.NotFound, "namespace-not-found", "There is no namespace %q, or you may not list its pods.", phrase.Clip(q.Namespace, 64))
	case found.Checked.IsZero():
		err = fault.New(fault.Unavailable, "syncing", "Nodeyard is still planning each node's drain for the first time. Try again in a few seconds.")
	}
	return found, err
}

func keepRows(rows []readiness.Row, keep func(*readiness.Row) bool) (kept []readiness.Row) {
	for i := range rows {
		if keep(&rows[i]) {
			kept = append(kept, rows[i])
		}
	}
	return kept
}

// rowsOn changes the rows, but not the lists of nodes that they share with the report.
func rowsOn(rows []readiness.Row, nodes []*cluster.Node) []readiness.Row {
	names := sets.New[string]()
	for _, node := range nodes {
		names.Insert(node.Name)
	}
	for i := range rows {
		rows[i].Nodes = lo.Filter(rows[i].Nodes, func(name string, _ int) bool { return names.Has(name) })
	}
	return keepRows(rows, func(row *readiness.Row) bool { return len(row.Nodes) > 0 })
}

func (s *Service) readinessOf(w *Workload) readiness.Report {
	report := s.from.Drainable.Report()
	rows := keepRows(report.Rows, func(row *readiness.Row) bool { return row.Namespace == w.Namespace && row.Workload == w.Name })
	return readiness.Report{Checked: report.Checked, Rows: rows}
}
