package readiness

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// These bound a report where each of 150,000 pods is a workload of its own. The first keeps one team from using up the second, and the second keeps mild rows from crowding out blockers.
const (
	maxRowsOfAKind     = 1000
	maxRowsOfASeverity = 10_000
)

// Builder gathers the plans of single nodes, in the order of their names, into a Report. It is for one goroutine.
type Builder struct {
	model   *cluster.Model
	planner *plan.Planner
	now     time.Time
	// evicting is the policy under which a protected pod is planned like any other.
	evicting rules.Policy
	// manyZones is true if the nodes are in more than one.
	manyZones bool

	previous   map[rowKey]*Row
	rows       map[rowKey]*Row
	counts     map[kindKey]int
	severities map[Severity]int
	warnings   sets.Set[string]
	truncated  sets.Set[Severity]
	// concentrated caches the spread's code for the controllers that have one.
	concentrated map[types.UID]rules.Code
	// previousByWorkload lists the keys of the last report's rows.
	previousByWorkload map[workloadKey][]rowKey
}

type workloadKey struct{ namespace, workload string }

type rowKey struct {
	workloadKey
	code rules.Code
}

type kindKey struct {
	namespace string
	code      rules.Code
}

// NewBuilder takes the planner that makes the plans, and the last report, whose rows keep their Since.
func NewBuilder(model *cluster.Model, planner *plan.Planner, previous *Report, now time.Time) *Builder {
	b := &Builder{
		model: model, planner: planner, now: now.UTC().Truncate(time.Second),
		previous: map[rowKey]*Row{}, rows: map[rowKey]*Row{}, counts: map[kindKey]int{}, severities: map[Severity]int{}, warnings: sets.New[string](),
		truncated:    sets.New[Severity](),
		concentrated: map[types.UID]rules.Code{}, previousByWorkload: map[workloadKey][]rowKey{},
	}
	b.evicting, _ = rules.Options{ProtectedPods: rules.EvictProtected}.Check() // These are valid.
	b.evicting.Now = now
	for i := range previous.Rows {
		row := &previous.Rows[i]
		key := rowKey{workloadKey{row.Namespace, row.Workload}, row.Code}
		b.previous[key] = row
		b.previousByWorkload[key.workloadKey] = append(b.previousByWorkload[key.workloadKey], key)
	}
	zones := sets.New[string]()
	for _, node := range planner.Nodes() {
		zones.Insert(node.Zone)
	}
	b.manyZones = len(zones.Delete("")) > 1
	return b
}

// Add takes the plan of one node, made with the default options.
func (b *Builder) Add(planned *plan.Plan) {
	node, byDefault := planned.Nodes[0], planned.Policy
	// Most tools that upgrade a cluster wait for no pod, so the report also says what an eviction would do.
	if planned.Count(func(pod *plan.Pod) bool { return pod.Protected }) > 0 {
		planned = b.planner.Check(node, b.evicting)
	}
	for _, warning := range planned.Warnings {
		if warning.Code == rules.Unreadable {
			b.warnings.Insert(warning.Message())
		} else if c, found := nodeCause(node, warning); found {
			b.record(workloadKey{}, node.Name, c, func() Row { return Row{Message: warning.Message()} })
		}
	}
	for _, pod := range planned.Pods {
		if pod.Leaves() && pod.Active() {
			b.addPod(pod, byDefault)
		}
	}
}

func (b *Builder) addPod(pod *plan.Pod, byDefault rules.Policy) {
	findings := pod.Findings
	if pod.Protected {
		isOtherCode := func(f rules.Finding) bool { return f.Code != rules.Protected }
		findings = slices.Concat(findings, slices.DeleteFunc(byDefault.Decide(b.model, pod.Pod).Findings, isOtherCode))
	}
	s, spread := b.subjectOf(pod), b.spreadOf(pod)
	for _, finding := range findings {
		if _, unreadable := finding.Arguments.(rules.UnreadableResource); unreadable {
			b.warnings.Insert(finding.Message())
		} else if c, found := s.causeOf(finding); found && (!c.mayBeTransient || !s.rollingOut) {
			own := finding.Narrow(func(namespace string) bool { return namespace == pod.Namespace })
			b.recordPod(s, c, func() string { return "Pod " + pod.Name + ": " + own.Message() })
		}
	}
	if spread != "" && !s.rollingOut {
		b.recordPod(s, s.spreadCause(spread), func() string { return s.spreadMessage(spread) })
	}
	if names := b.model.HostPathsOf(pod.Pod); len(names) > 0 {
		b.recordPod(s, s.hostPathCause(), func() string {
			return fmt.Sprintf("Pod %s: What it writes to %s stays on the node when it moves.", pod.Name, strings.Join(names, ", "))
		})
	}
	if s.rollingOut {
		b.keepPrevious(s)
	}
}

// keepPrevious leaves a workload's rows as they were before its rollout, which hides some causes and feigns others.
func (b *Builder) keepPrevious(s subject) {
	for _, key := range b.previousByWorkload[s.key()] {
		if b.rows[key] == nil {
			kept := *b.previous[key]
			kept.Nodes, kept.AcceptedFor = nil, s.acceptanceOf(key.code)
			b.rows[key] = &kept
		}
		b.rows[key].addNode(s.Node)
	}
}

func (b *Builder) recordPod(s subject, c cause, message func() string) {
	b.record(s.key(), s.Node, c, func() Row {
		return Row{Owner: b.model.OwnerNameOf(s.PodMeta), Message: message(), AcceptedFor: s.acceptanceOf(c.code)}
	})
}

// record calls describe only for a new row, or one whose severity rises.
func (b *Builder) record(workload workloadKey, node string, c cause, describe func() Row) {
	key, kind := rowKey{workload, c.code}, kindKey{workload.namespace, c.code}
	row := b.rows[key]
	if row == nil {
		if b.counts[kind] == maxRowsOfAKind || b.severities[c.severity] == maxRowsOfASeverity {
			b.truncated.Insert(c.severity)
			return
		}
		b.counts[kind]++
		b.severities[c.severity]++
		row = &Row{Namespace: workload.namespace, Workload: workload.workload, Code: c.code, Since: b.now}
		if before := b.previous[key]; before != nil {
			row.Since = before.Since
		}
		b.rows[key] = row
	}
	if row.Severity == "" || c.severity.rank() < row.Severity.rank() {
		described := describe()
		row.Severity, row.Title, row.Owner, row.Message, row.Fix = c.severity, c.title, described.Owner, described.Message, c.fix()
		row.AcceptedFor = described.AcceptedFor
	}
	if !c.since.IsZero() && c.since.Before(row.Since) {
		row.Since = c.since.UTC()
	}
	row.addNode(node)
}

func (r *Row) addNode(name string) {
	if len(r.Nodes) == 0 || r.Nodes[len(r.Nodes)-1] != name {
		r.Nodes = append(r.Nodes, name)
	}
}

// Report ends the building.
func (b *Builder) Report() *Report {
	report := &Report{Checked: b.now, Warnings: sets.List(b.warnings), Incomplete: len(b.warnings) > 0, Truncated: sets.List(b.truncated)}
	if len(report.Truncated) > 0 {
		report.Warnings = append(report.Warnings,
			fmt.Sprintf("Some rows are left out. The report holds %d for one cause in one namespace, and %d of one severity.", maxRowsOfAKind, maxRowsOfASeverity))
	}
	for row := range maps.Values(b.rows) {
		report.Rows = append(report.Rows, *row)
	}
	Sort(report.Rows)
	return report
}
