package plan

import (
	"slices"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// OtherPods sums up the pods of other tenants in a plan.
type OtherPods struct {
	Count    int
	ByAction map[rules.Action]int
	// Moved and Ended are evicted, and are made again or not.
	Moved, Ended int
	Requests     allocation.Amounts
}

func (o *OtherPods) add(pod *Pod) {
	o.Count++
	o.ByAction[pod.Action]++
	if !pod.Finished() {
		o.Requests = o.Requests.Plus(pod.Spec.Requests)
	}
	switch {
	case pod.Evicted() && pod.Replaced:
		o.Moved++
	case pod.EndsForGood():
		o.Ended++
	}
}

// Narrow returns the plan as it is told to someone who sees only some namespaces. The verdict stays,
// and one warning stands for all that the other pods bring about.
func (p *Plan) Narrow(sees func(namespace string) bool) *Plan {
	narrowed := &Plan{Policy: p.Policy, Verdict: p.Verdict, NeedsOnlyConsent: p.NeedsOnlyConsent, Timeout: p.Timeout, Warnings: narrowFindings(p.Warnings, sees)}
	narrowed.Others.ByAction = map[rules.Action]int{}
	var hidden Plan
	for _, pod := range p.Pods {
		if sees(pod.Namespace) {
			narrowed.Pods = append(narrowed.Pods, pod.narrow(sees))
		} else {
			hidden.Pods = append(hidden.Pods, pod)
			narrowed.Others.add(pod)
		}
	}
	first := hidden.FirstFinding()
	if hidden.Count((*Pod).LosesWork) > 0 && (first == nil || first.Severity < rules.Delay) {
		narrowed.Warnings = append(narrowed.Warnings, rules.OthersLoseWork())
	} else if first != nil {
		narrowed.Warnings = append(narrowed.Warnings, first.Narrow(sees))
	}
	narrowed.Budgets = slices.DeleteFunc(slices.Clone(p.Budgets), func(use *rules.BudgetUse) bool { return !sees(use.Namespace) })
	narrowed.Nodes = narrowNodes(p.Nodes, sees)
	narrowed.Losses = p.Losses.Narrow(sees)
	for _, receiver := range p.Receivers {
		shown := *receiver
		shown.Node = receiver.Node.WithPodsIn(sees)
		narrowed.Receivers = append(narrowed.Receivers, &shown)
	}
	return narrowed
}

func (p *Pod) narrow(sees func(string) bool) *Pod {
	narrowed := *p
	narrowed.Findings = narrowFindings(p.Findings, sees)
	return &narrowed
}

func narrowFindings(findings []rules.Finding, sees func(string) bool) (narrowed []rules.Finding) {
	for _, finding := range findings {
		narrowed = append(narrowed, finding.Narrow(sees))
	}
	return narrowed
}

func narrowNodes(nodes []*cluster.Node, sees func(string) bool) (narrowed []*cluster.Node) {
	for _, node := range nodes {
		narrowed = append(narrowed, node.WithPodsIn(sees))
	}
	return narrowed
}

// Narrow returns the loss as it is told to someone who sees only some namespaces.
func (l *Loss) Narrow(sees func(namespace string) bool) *Loss {
	narrowed := *l
	narrowed.Nodes = narrowNodes(l.Nodes, sees)
	narrowed.Stranded, narrowed.Others.Stranded = narrowPods(l.Stranded, sees)
	narrowed.Unsure, narrowed.Others.Unsure = narrowPods(l.Unsure, sees)
	narrowed.Lost, narrowed.Others.Lost = narrowPods(l.Lost, sees)
	return &narrowed
}

func narrowPods(pods []*Pod, sees func(string) bool) (shown []*Pod, others int) {
	for _, pod := range pods {
		if sees(pod.Namespace) {
			shown = append(shown, pod.narrow(sees))
		}
	}
	return shown, len(pods) - len(shown)
}
