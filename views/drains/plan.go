package drains

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/views/form"
	"github.com/nodeyard/nodeyard/views/ui"
)

// PlanPage is the confirmation of one node's drain.
type PlanPage struct {
	Plan *plan.Plan
	Form form.DrainForm
	// Running is the drain that is under way on the node, or nil.
	Running *drain.Summary
	// WasDrained is set if a drain of the node is on record.
	WasDrained bool
	Problem    string
}

func (p PlanPage) node() string { return p.Plan.Nodes[0].Name }

func nodeNames(p *plan.Plan) string {
	names := make([]string, len(p.Nodes))
	for i, node := range p.Nodes {
		names[i] = node.Name
	}
	return phrase.List(names, ", ")
}

// NameVerdict has the four words for a plan that every page uses. Red is for what no option of a drain can lift.
func NameVerdict(verdict plan.Verdict, needsOnlyConsent bool) (tone, text string) {
	switch {
	case needsOnlyConsent:
		return "warn", "Needs consent"
	case verdict == plan.Blocked:
		return "bad", "Blocked"
	case verdict == plan.Waits:
		return "warn", "Will wait"
	}
	return "good", "Can drain"
}

// DescribeVerdict gives the tone and the words that head a plan.
func DescribeVerdict(p *plan.Plan) (tone, text string) {
	tone, text = NameVerdict(p.Verdict, p.NeedsOnlyConsent)
	switch {
	case p.Verdict == plan.Waits && hasOutage(p):
		return tone, text + ", with an outage"
	case p.Verdict != plan.Ready:
		return tone, text
	case len(GateWarningsOf(p)) > 0:
		return "warn", text + ", but the cluster is at risk"
	case p.Count((*plan.Pod).LosesWork) > 0 || slices.ContainsFunc(p.Warnings, othersLoseWork):
		return "warn", text + ", but work is lost"
	case len(p.Losses.Of(rules.LossForcedOut)) > 0:
		return "warn", text + ", but pods are forced out"
	case len(p.Losses.Of(rules.LossNotMadeAgain))+len(p.Losses.Of(rules.LossPending)) > 0:
		return "warn", text + ", but not every pod runs again"
	case slices.ContainsFunc(p.Warnings, func(f rules.Finding) bool { return f.Code == rules.PodsLeftOut }):
		return "warn", text + ", but pods stay"
	case slices.ContainsFunc(p.Warnings, func(f rules.Finding) bool { return f.Code == rules.BeingRemoved }):
		return "warn", text + ", but the node is being removed"
	case p.FirstFinding() != nil && p.FirstFinding().IsOutage():
		return "warn", text + ", with an outage"
	case p.FirstFinding() != nil:
		return "warn", text + ", with unknowns"
	}
	return tone, text
}

func hasOutage(p *plan.Plan) bool {
	causesOne := func(pod *plan.Pod) bool { return slices.ContainsFunc(pod.Findings, rules.Finding.IsOutage) }
	return p.Count(causesOne) > 0 || slices.ContainsFunc(p.Warnings, rules.Finding.IsOutage)
}

func othersLoseWork(f rules.Finding) bool {
	others, isOthers := f.Arguments.(rules.OthersPods)
	return isOthers && others.LosesWork
}

// GateWarningsOf picks the guard's objections from a plan.
func GateWarningsOf(p *plan.Plan) []rules.Finding {
	return lo.Reject(p.Warnings, func(f rules.Finding, _ int) bool {
		return f.Code != rules.LastSchedulable && f.Code != rules.MemberOut
	})
}

func planCounts(p *plan.Plan) string {
	doing := func(action rules.Action) int {
		return p.Count(func(pod *plan.Pod) bool { return pod.Action == action }) + p.Others.ByAction[action]
	}
	parts := []string{phrase.Count(doing(rules.Evict), "pod") + " to evict"}
	if count := doing(rules.NeedsConsent); count > 0 {
		parts = append(parts, fmt.Sprint(count, " needing consent"))
	}
	if count := doing(rules.Wait); count > 0 {
		parts = append(parts, fmt.Sprint(count, " to wait for"))
	}
	parts = append(parts, fmt.Sprint(doing(rules.Skip), " skipped"))
	if p.Timeout == 0 {
		return strings.Join(parts, ", ") + ". No timeout."
	}
	timeout := ". Times out after " + ui.FormatDuration(p.Timeout)
	if doing(rules.Wait) > 0 && p.Policy.TimeoutSeconds == nil {
		timeout += ", not counting that wait"
	}
	return strings.Join(parts, ", ") + timeout + "."
}

// MostSevereFirst puts what needs a decision on top, and the skipped pods last.
func MostSevereFirst(pods []*plan.Pod) []*plan.Pod {
	rank := func(p *plan.Pod) rules.Severity {
		if !p.Leaves() {
			return -1
		}
		return p.Severity()
	}
	pods = slices.Clone(pods)
	slices.SortStableFunc(pods, func(a, b *plan.Pod) int { return cmp.Compare(rank(b), rank(a)) })
	return pods
}

func severityTone(severity rules.Severity) string {
	switch severity {
	case rules.Obstacle:
		return "bad"
	case rules.Warning, rules.Delay:
		return "warn"
	default:
		return "muted"
	}
}

func findingTone(finding rules.Finding) string {
	if finding.NeedsOnlyConsent() {
		return "warn"
	}
	return severityTone(finding.Severity)
}

func describeAction(action rules.Action) (tone, text string) {
	switch action {
	case rules.NeedsConsent:
		return "warn", "Needs consent"
	case rules.Skip:
		return "muted", "Skip"
	case rules.Wait:
		return "warn", "Wait"
	default:
		return "", "Evict"
	}
}

func describeFit(pod *plan.Pod) (tone, text string) {
	switch {
	case pod.Has(rules.ReturnsWithNode):
		return "warn", "Returns with the node"
	case pod.Has(rules.NeedsNewNode):
		return "warn", "A new node"
	case pod.Fit == plan.Yes:
		return "good", cmp.Or(pod.Destination, "Fits")
	case pod.Fit == plan.No:
		return "bad", "Nowhere"
	case pod.Destination != "":
		return "muted", "Unknown, perhaps " + pod.Destination
	}
	return "muted", "Unknown"
}

func afterMove(r *plan.Receiver, name corev1.ResourceName) allocation.Share {
	after := ui.Requested(r.Node, name)
	after.Part = r.Node.Requests.Plus(r.Added).Get(name)
	return after
}

// StepLine sums a plan up in a line: its first reason, or else how many pods have a warning.
func StepLine(p *plan.Plan) string {
	line := phrase.Count(p.Count(func(pod *plan.Pod) bool { return pod.Evicted() && pod.Replaced })+p.Others.Moved, "pod") + " to move"
	if ended := p.Count((*plan.Pod).EndsForGood) + p.Others.Ended; ended > 0 {
		line += fmt.Sprint(", ", ended, " not made again")
	}
	line += "."
	if first := p.FirstFinding(); first != nil {
		line += " " + first.Message()
	}
	if warned := p.Count(func(pod *plan.Pod) bool { return pod.Severity() == rules.Warning }); warned > 0 {
		line += " " + phrase.Count(warned, "warning") + "."
	}
	return line
}

// shownPods has all the pods of one node, since that plan is the page on which a person consents.
func shownPods(p *plan.Plan) []*plan.Pod {
	if len(p.Nodes) == 1 {
		return MostSevereFirst(p.Pods)
	}
	return ui.FirstRows(MostSevereFirst(p.Pods))
}
