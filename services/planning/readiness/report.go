// Package readiness lists what would get in the way of draining the nodes one by one: one row for each workload and cause. It is pure.
package readiness

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Severity is what a cause does.
type Severity string

// The severities.
const (
	Blocks Severity = "blocks"
	Outage Severity = "outage"
	Loss   Severity = "loss"
	Slows  Severity = "slows"
)

// Severities are in the order in which rows are listed.
var Severities = []Severity{Blocks, Outage, Loss, Slows}

// Title says it in a few words.
func (s Severity) Title() string {
	return map[Severity]string{Blocks: "Blocks a drain", Outage: "Causes an outage", Loss: "Loses work or data", Slows: "Slows a drain"}[s]
}

func (s Severity) rank() int { return slices.Index(Severities, s) }

// The codes of the rows that no plan has a Finding for.
const (
	OneNode     rules.Code = "oneNode"
	OneZone     rules.Code = "oneZone"
	HostPath    rules.Code = "hostPath"
	KubeletSkew rules.Code = "kubeletSkew"
)

// Row is one cause in one workload. A cause in the nodes themselves has no namespace, workload or owner.
type Row struct {
	// Workload is Kind/name.
	Namespace, Workload, Owner string
	Code                       rules.Code
	Severity                   Severity
	// Title is the cause in a few words. Message describes it on the first of the Nodes, which are by name.
	Title, Message string
	Nodes          []string
	// Since is the earliest time at which the cause is known to have held.
	Since time.Time
	Fix   Fix
	// AcceptedFor is the reason in the workload's annotation that accepts the cause, or empty.
	AcceptedFor string
}

// Acceptance is the reason for which the row is accepted, or empty. What blocks a drain can't be accepted.
func (r Row) Acceptance() string {
	if r.Severity == Blocks {
		return ""
	}
	return r.AcceptedFor
}

// AcceptCommand lacks the reason, and so accepts nothing as it stands. It is empty for a row that can't be accepted.
func (r Row) AcceptCommand() string {
	if r.Severity == Blocks || r.Workload == "" {
		return ""
	}
	return fmt.Sprintf("kubectl annotate --overwrite --namespace %s %s %s%s=''", r.Namespace, strings.ToLower(r.Workload), cluster.AcceptPrefix, r.Code)
}

// Fix is what to do about a cause.
type Fix struct {
	Advice string
	// Snippet is a strategic merge patch in YAML, or empty if no one edit would do.
	Snippet string
}

// PatchCommand applies a Snippet that has been saved as fix.yaml.
const PatchCommand = "kubectl patch --filename fix.yaml --patch-file fix.yaml"

// Report is the rows of one moment. It is immutable.
type Report struct {
	// Checked is when the cluster was looked at. It is zero until the first check has ended.
	Checked time.Time
	Rows    []Row
	// Warnings say what could not be checked.
	Warnings []string
	// Incomplete is set if a permission is missing for some check.
	Incomplete bool
	// Truncated has the severities of which some rows are left out.
	Truncated []Severity
}

// SaysTheSame reports whether two reports differ in nothing but their time.
func (r *Report) SaysTheSame(other *Report) bool {
	return r.Checked.IsZero() == other.Checked.IsZero() && slices.Equal(r.Warnings, other.Warnings) && reflect.DeepEqual(r.Rows, other.Rows)
}

// Sort puts the most severe first, and those that are accepted last.
func Sort(rows []Row) {
	slices.SortStableFunc(rows, func(a, b Row) int {
		return cmp.Or(a.rank()-b.rank(), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload), cmp.Compare(a.Code, b.Code))
	})
}

func (r Row) rank() int {
	if r.Acceptance() != "" {
		return len(Severities) + r.Severity.rank()
	}
	return r.Severity.rank()
}

// Group is the rows of one owner.
type Group struct {
	// Owner is empty for the rows that have none.
	Owner string
	Rows  []Row
}

// Name is what a heading calls the group.
func (g Group) Name() string { return cmp.Or(g.Owner, "No owner") }

// Count is how many of its rows have a severity, and are not accepted.
func (g Group) Count(severity Severity) (count int) {
	for i := range g.Rows {
		if g.Rows[i].Severity == severity && g.Rows[i].Acceptance() == "" {
			count++
		}
	}
	return count
}

// ByOwner keeps the order of each owner's rows. The rows that have no owner come last.
func ByOwner(rows []Row) (groups []Group) {
	byOwner := map[string][]Row{}
	for _, row := range rows {
		byOwner[row.Owner] = append(byOwner[row.Owner], row)
	}
	for _, owner := range slices.Sorted(maps.Keys(byOwner)) {
		groups = append(groups, Group{Owner: owner, Rows: byOwner[owner]})
	}
	if len(byOwner[""]) > 0 {
		return slices.Concat(groups[1:], groups[:1])
	}
	return groups
}
