// Package plan says what a drain would do to each pod, and where the pod would
// fit. It joins the rules of drainability with the results of scheduling, and changes nothing.
package plan

import (
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

// Verdict sums a plan up.
type Verdict string

// The verdicts.
const (
	Ready   Verdict = "ready"
	Waits   Verdict = "waits"
	Blocked Verdict = "blocked"
)

// Fit says whether a pod's replacement will find a node.
type Fit = scheduling.Fit

// Yes and No hold whatever order and nodes the scheduler picks, provided that the drain keeps to the waves.
const (
	Yes     = scheduling.Yes
	No      = scheduling.No
	Unknown = scheduling.Unknown
)

// Plan is what draining some nodes together would do.
type Plan struct {
	Nodes   []*cluster.Node
	Policy  rules.Policy
	Verdict Verdict
	// NeedsOnlyConsent is set if it is Blocked by nothing that a repair of the cluster would lift.
	NeedsOnlyConsent bool
	Pods             []*Pod
	// Losses are the Findings that a person has accepted, or could.
	Losses rules.Losses
	// Warnings are about the nodes or the plan as a whole.
	Warnings  []rules.Finding
	Budgets   []*rules.BudgetUse
	Receivers []*Receiver
	Timeout   time.Duration
	// Others are the pods that Narrow has left out.
	Others OtherPods
}

// Pod is one pod's part in a plan.
type Pod struct {
	*cluster.Pod
	rules.Decision
	// Replaced is false if nothing will start another; Fit is then Unknown.
	Replaced bool
	// Protected is true for a pod that runs to an end, or asks not to be evicted.
	Protected bool
	// ReturnsWithNode is true if its replacement is expected to wait until the node is uncordoned.
	ReturnsWithNode bool
	// Pinned is true if it fits on no other node, and selects its own by name.
	Pinned bool
	// Wave, if above 0, has the pod evicted and its replacement scheduled ahead of those with a higher wave or none.
	Wave int
	Fit  Fit
	// Destination is the likely node, or empty.
	Destination string
	Budgets     []*cluster.Budget

	// predecessor is the nearest earlier pod of its ordered StatefulSet that is evicted too, or nil.
	predecessor *Pod
	// prerequisite is the nearest such pod that is sure to be evicted before it, or nil.
	prerequisite *Pod
	// waitsForQuota is set if its replacement may be admitted only once other pods are gone.
	waitsForQuota bool
	// deadlocked is set if its budget holds back the pods that must leave before a replacement fits.
	deadlocked bool
}

// Receiver is a node that is likely to take pods.
type Receiver = scheduling.Receiver

// Leaves reports whether the pod goes, given any consent that it needs.
func (p *Pod) Leaves() bool { return p.Action != rules.Skip }

// Evicted reports whether the pod leaves by an eviction, and not by finishing first.
func (p *Pod) Evicted() bool {
	return p.Leaves() && (p.Action != rules.Wait || !rules.RunsToEnd(p.Pod))
}

// EndsForGood reports whether a running pod is evicted, and nothing makes it again.
func (p *Pod) EndsForGood() bool {
	return p.Evicted() && p.Active() && !p.Replaced && !p.Has(rules.ServesNode)
}

// NeedsNode reports whether the pod's replacement can run only on the same node.
func (p *Pod) NeedsNode() bool { return p.ReturnsWithNode || p.Pinned }

// MayGetNewNode reports whether a pod lacks room that an autoscaler may add, if the drain were to wait for that.
func (p *Plan) MayGetNewNode() bool {
	return slices.ContainsFunc(p.Pods, func(pod *Pod) bool {
		return slices.ContainsFunc(pod.Findings, func(f rules.Finding) bool { return f.NewNodeFrom != "" })
	})
}

// AddWarning adds a Finding that the planner can't know of, and has it bear on the verdict.
func (p *Plan) AddWarning(finding rules.Finding) {
	p.Warnings = append(p.Warnings, finding)
	switch {
	case finding.Severity == rules.Obstacle:
		p.Verdict, p.NeedsOnlyConsent = Blocked, false
	case finding.Severity == rules.Delay && p.Verdict == Ready:
		p.Verdict = Waits
	}
}

// Count is the number of pods that pass a test.
func (p *Plan) Count(test func(*Pod) bool) int {
	count := 0
	for _, pod := range p.Pods {
		if test(pod) {
			count++
		}
	}
	return count
}

// Stranded reports whether the pod's replacement is expected to stay Pending for want of a node.
func (p *Pod) Stranded() bool { return slices.ContainsFunc(p.Findings, isLackOfRoom) }

func isLackOfRoom(f rules.Finding) bool {
	return f.Code == rules.FitsNowhere || f.Code == rules.Crowded || f.Code == rules.NoRoomBeside
}

// Severity is the severity of the pod's most severe Finding.
func (p *Pod) Severity() rules.Severity {
	severity := rules.Note
	for _, finding := range p.Findings {
		severity = max(severity, finding.Severity)
	}
	return severity
}

// LosesWork holds for a pod that the drain ends for good, also where a person has consented to that.
func (p *Pod) LosesWork() bool {
	return slices.ContainsFunc(p.Findings, func(f rules.Finding) bool {
		return f.LosesWork() || p.Evicted() && f.Loss() == rules.LossUnmanaged
	})
}

// FirstFinding is the most severe Finding that bears on whether the drain goes
// through, or nil. Among equals, one that consent can't lift comes first.
func (p *Plan) FirstFinding() *rules.Headline {
	var first *rules.Finding
	consider := func(findings []rules.Finding) {
		for i := range findings {
			if findings[i].BearsOnOutcome() && (first == nil || outranks(findings[i], *first)) {
				first = &findings[i]
			}
		}
	}
	consider(p.Warnings)
	for _, pod := range p.Pods {
		consider(pod.Findings)
	}
	if first == nil {
		return nil
	}
	return &rules.Headline{Finding: *first}
}

func outranks(a, b rules.Finding) bool {
	if a.Severity != b.Severity {
		return a.Severity > b.Severity
	}
	if a.Loss().IsInherent() != b.Loss().IsInherent() {
		return b.Loss().IsInherent()
	}
	return a.Severity == rules.Warning && harmOf(a) > harmOf(b)
}

// harmOf puts lost work before an outage, and an outage before a doubt.
func harmOf(f rules.Finding) int {
	switch {
	case f.LosesWork():
		return 2
	case f.IsOutage():
		return 1
	}
	return 0
}
