package api

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// PlanRequest asks what draining some nodes together would do.
type PlanRequest struct {
	Nodes   []string      `json:"nodes"`
	Options rules.Options `json:"options"`
}

// Plan is what draining some nodes together would do.
type Plan struct {
	Verdict plan.Verdict `json:"verdict"`
	// NeedsOnlyConsent is true if consent would lift all that blocks it.
	NeedsOnlyConsent bool         `json:"needsOnlyConsent"`
	Pods             []PlannedPod `json:"pods"`
	Warnings         []Reason     `json:"warnings"`
	Budgets          []BudgetUse  `json:"budgets"`
	Receivers        []Receiver   `json:"receivers"`
	TimeoutSeconds   int64        `json:"timeoutSeconds"`
	// OtherPods counts the pods of other tenants, which Pods leaves out.
	OtherPods int `json:"otherPods"`
}

// PlannedPod is one pod's part in a plan.
type PlannedPod struct {
	Namespace   string       `json:"namespace"`
	Name        string       `json:"name"`
	UID         types.UID    `json:"uid"`
	Node        string       `json:"node"`
	Action      rules.Action `json:"action"`
	Replaced    bool         `json:"replaced"`
	Protected   bool         `json:"protected"`
	Fit         plan.Fit     `json:"fit"`
	Destination *string      `json:"destination"`
	Budgets     []string     `json:"budgets"`
	Reasons     []Reason     `json:"reasons"`
}

// Reason is a finding, put into words.
type Reason struct {
	Code    rules.Code `json:"code"`
	Message string     `json:"message"`
	// Blocks is true if the plan is blocked for this reason.
	Blocks bool `json:"blocks"`
}

// BudgetUse is what the whole plan asks of one budget.
type BudgetUse struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Pods      int    `json:"pods"`
	Allowed   int32  `json:"allowed"`
}

// Receiver is a node that is likely to take pods.
type Receiver struct {
	Node           string  `json:"node"`
	Pods           int     `json:"pods"`
	RequestsBefore Amounts `json:"requestsBefore"`
	RequestsAfter  Amounts `json:"requestsAfter"`
}

func (a *API) makePlan(r request, body PlanRequest) (Plan, error) {
	p, err := a.Query.Plan(r.ctx(), r.caller(), body.Nodes, body.Options)
	if err != nil {
		return Plan{}, err
	}
	return planOf(p), nil
}

func planOf(p *plan.Plan) Plan {
	return Plan{
		Verdict: p.Verdict, NeedsOnlyConsent: p.NeedsOnlyConsent, Pods: each(p.Pods, plannedPodOf), Warnings: each(p.Warnings, reasonOf), TimeoutSeconds: int64(p.Timeout.Seconds()), OtherPods: p.Others.Count,
		Budgets: each(p.Budgets, func(u *rules.BudgetUse) BudgetUse {
			return BudgetUse{u.Namespace, u.Name, len(u.Pods), u.DisruptionsAllowed}
		}),
		Receivers: each(p.Receivers, func(r *plan.Receiver) Receiver {
			return Receiver{r.Node.Name, r.Pods, amountsOf(r.Node.Requests), amountsOf(r.Node.Requests.Plus(r.Added))}
		}),
	}
}

func plannedPodOf(pod *plan.Pod) PlannedPod {
	return PlannedPod{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Node: pod.Node, Action: pod.Action,
		Replaced: pod.Replaced, Protected: pod.Protected, Fit: pod.Fit, Destination: orNull(pod.Destination), Reasons: each(pod.Findings, reasonOf),
		Budgets: each(pod.Budgets, func(b *cluster.Budget) string { return b.Name }),
	}
}

func reasonOf(r rules.Finding) Reason {
	return Reason{r.Code, r.Message(), r.Severity == rules.Obstacle}
}
