package plan

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

// MaxNodes bounds one plan.
const MaxNodes = 200

// maxCachedBudgets bounds the memory of checking every node, where each pod has labels of its own.
const maxCachedBudgets = 20_000

// Planner makes any number of plans over one snapshot of the cluster, each on a fork of it. It is for one goroutine.
type Planner struct {
	model    *cluster.Model
	snapshot *scheduling.Snapshot
	budgets  map[*cluster.PodMeta][]*cluster.Budget
}

// NewPlanner takes a snapshot of the model's nodes and pods.
func NewPlanner(model *cluster.Model) *Planner {
	return &Planner{model: model, snapshot: scheduling.NewSnapshot(model), budgets: map[*cluster.PodMeta][]*cluster.Budget{}}
}

// Nodes are the snapshot's nodes, by name.
func (p *Planner) Nodes() []*cluster.Node { return p.snapshot.Nodes() }

// Node is one of the snapshot's nodes, or nil.
func (p *Planner) Node(name string) *cluster.Node { return p.snapshot.Node(name) }

// Make plans the drain of the named nodes, all at once.
func Make(model *cluster.Model, names []string, options rules.Options) (*Plan, error) {
	policy, err := options.Check()
	if err != nil {
		return nil, err
	}
	return MakeWith(model, names, policy)
}

// MakeWith is Make for options that have been checked.
func MakeWith(model *cluster.Model, names []string, policy rules.Policy) (*Plan, error) {
	return NewPlanner(model).planNamed(names, policy)
}

func (p *Planner) planNamed(names []string, policy rules.Policy) (*Plan, error) {
	switch {
	case len(names) == 0:
		return nil, fault.New(fault.Invalid, "no-nodes", "The selection holds no node. Name at least one in \"nodes\".")
	case len(names) > MaxNodes:
		return nil, fault.New(fault.Invalid, "too-many-nodes", "A plan takes at most %d nodes, not %d. The capacity page estimates larger losses.", MaxNodes, len(names))
	}
	var nodes []*cluster.Node
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		node := p.Node(name)
		if node == nil {
			return nil, cluster.NoSuchNode(phrase.Clip(name, 253))
		}
		nodes = append(nodes, node)
	}
	return p.plan(nodes, policy, true), nil
}

// Check plans one node. To stay quick, it finds destinations only if some pod is not certain to fit.
func (p *Planner) Check(node *cluster.Node, policy rules.Policy) *Plan {
	p.snapshot.TrimCaches()
	if len(p.budgets) > maxCachedBudgets {
		clear(p.budgets)
	}
	return p.plan([]*cluster.Node{node}, policy, false)
}

// CheckTogether is Check for some of Nodes at once. To be quick, it may leave unknown what a plan would prove.
func (p *Planner) CheckTogether(nodes []*cluster.Node, policy rules.Policy) *Plan {
	p.snapshot.SearchBriefly()
	return p.plan(slices.SortedFunc(slices.Values(nodes), func(a, b *cluster.Node) int { return cmp.Compare(a.Name, b.Name) }), policy, false)
}

func (p *Planner) plan(nodes []*cluster.Node, policy rules.Policy, wantDestinations bool) *Plan {
	plan := &Plan{Nodes: nodes, Policy: policy, Pods: p.decide(nodes, policy)}

	cordoned := p.snapshot.Fork()
	cordoned.RemoveNodes(nodes...)
	drained := cordoned.Fork()
	p.removeFailedJobs(drained, plan.Pods)
	simulation := evict(drained, plan.Pods)
	p.linkOrdinals(plan.Pods)
	p.linkSequences(plan)
	markDoubtful(plan.Pods, simulation)
	if canKeepOrder(nodes) {
		simulation.AllowOrder(scheduling.Ordering{Cordoned: cordoned, CanGoAhead: func(pods []*cluster.Pod) bool { return p.canGoAhead(plan, pods) }})
	}
	allFit := simulation.Prove()
	if wantDestinations || !allFit {
		simulation.Place()
	}
	setResults(plan.Pods, simulation)
	plan.Receivers = drained.Receivers()

	for _, pod := range plan.Pods {
		if pod.Restart != nil && pod.Fit != No {
			pod.checkRoomBeside(cordoned)
		}
	}
	withdrawUncertainFits(plan.Pods)
	p.markNewNodes(plan)
	p.markReturns(plan)
	p.holdBackLaterOrdinals(plan.Pods)
	p.findDeadlocks(plan, cordoned)
	p.review(plan)
	p.judgeLosses(plan)
	first := plan.FirstFinding()
	plan.Verdict, plan.NeedsOnlyConsent = verdictOf(first), first != nil && first.NeedsOnlyConsent()
	return plan
}

func (p *Planner) decide(nodes []*cluster.Node, policy rules.Policy) []*Pod {
	var pods []*Pod
	for _, node := range nodes {
		for _, pod := range node.Pods {
			planned := &Pod{Pod: pod, Decision: policy.Decide(p.model, pod), Fit: Unknown}
			_, planned.Protected = policy.ProtectionOf(pod)
			pods = append(pods, planned)
		}
	}
	p.forecast(pods, policy)
	return pods
}

// evict removes the pods that leave from a fork, and prepares to schedule their replacements on it.
func evict(fork *scheduling.Snapshot, pods []*Pod) *scheduling.Simulation {
	replaced := make([]*cluster.Pod, 0, len(pods))
	for _, pod := range pods {
		if pod.Evicted() {
			fork.RemovePods(pod.Pod)
		}
		if pod.Replaced {
			replaced = append(replaced, pod.Pod)
		}
	}
	return fork.Simulate(replaced)
}

// setResults takes the same pods as evict did.
func setResults(pods []*Pod, simulation *scheduling.Simulation) {
	results := simulation.Results()
	for _, pod := range pods {
		if pod.Replaced {
			pod.setResult(results[0])
			results = results[1:]
		}
	}
}

// review applies the drainability rules that need the whole plan, and the pods' fits.
func (p *Planner) review(plan *Plan) {
	leaving := lo.Filter(plan.Pods, func(pod *Pod, _ int) bool { return pod.Evicted() })
	removals := make([]rules.Removal, len(leaving))
	for i, pod := range leaving {
		pod.Budgets = p.budgetsOf(pod.PodMeta)
		removals[i] = rules.Removal{
			Pod: pod.Pod, Decision: pod.Decision, Budgets: pod.Budgets,
			Unschedulable: pod.Fit == No || !pod.Replaced || pod.deadlocked, ToleratesCordon: pod.Replaced && p.snapshot.ToleratesCordon(pod.Pod),
			NeedsNode: pod.NeedsNode(),
		}
	}
	review := plan.Policy.Review(p.model, plan.Nodes, removals)
	for i, pod := range leaving {
		pod.Findings = append(pod.Findings, review.PodFindings(removals[i])...)
		// The scheduler would find a node, but the pod might not start there.
		if pod.Fit == Yes && (pod.Has(rules.SharesVolume) || pod.Has(rules.CannotMigrate)) {
			pod.Fit = Unknown
		}
	}
	plan.Timeout = review.Timeout
	plan.Budgets = review.Budgets
	plan.Warnings = review.Warnings()
}

func (p *Planner) budgetsOf(pod *cluster.PodMeta) []*cluster.Budget {
	budgets, cached := p.budgets[pod]
	if !cached {
		budgets = p.model.BudgetsOf(pod)
		p.budgets[pod] = budgets
	}
	return budgets
}

func verdictOf(first *rules.Headline) Verdict {
	switch {
	case first == nil || first.Severity < rules.Delay:
		return Ready
	case first.Severity == rules.Delay:
		return Waits
	}
	return Blocked
}
