package plan

import (
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

// judgeLosses applies the consent to every Finding, and lists the losses.
func (p *Planner) judgeLosses(plan *Plan) {
	for _, pod := range plan.Pods {
		for i, finding := range pod.Findings {
			pod.Findings[i] = plan.Policy.Judge(p.model, pod.Pod, finding)
		}
		plan.Losses = append(plan.Losses, plan.Policy.LossesOf(p.model, pod.Pod, pod.Findings)...)
	}
	for _, warning := range plan.Warnings {
		plan.Losses = append(plan.Losses, plan.Policy.ForcedOutLosses(p.model, warning)...)
	}
}

// LossesOf joins the losses of a maintenance's steps.
func LossesOf(plans ...*Plan) (losses rules.Losses) {
	for _, plan := range plans {
		losses = append(losses, plan.Losses...)
	}
	return losses
}

// MakeFresh plans the drain of a node that was read from the API server, whose pods may be newer than the model's.
func MakeFresh(model *cluster.Model, node *cluster.Node, policy rules.Policy) *Plan {
	return NewPlanner(model).planFresh(node, policy)
}

func (p *Planner) planFresh(node *cluster.Node, policy rules.Policy) *Plan {
	plan := &Plan{Nodes: []*cluster.Node{node}, Policy: policy}
	if known := p.Node(node.Name); known != nil {
		plan = p.plan([]*cluster.Node{known}, policy, true)
	}
	present := sets.New[types.UID]()
	for _, pod := range node.Pods {
		present.Insert(pod.UID)
	}
	plan.Losses = plan.Losses.Where(func(loss rules.PodLoss) bool { return present.Has(loss.Pod.UID) })
	planned := sets.New[types.UID]()
	for _, pod := range plan.Pods {
		planned.Insert(pod.UID)
	}
	// A pod that is too new for the model has no fit, but what it would lose is known.
	newer := *node
	newer.Pods = lo.Reject(node.Pods, func(pod *cluster.Pod, _ int) bool { return planned.Has(pod.UID) })
	ofNewer := &Plan{Policy: policy, Pods: p.decide([]*cluster.Node{&newer}, policy)}
	p.judgeLosses(ofNewer)
	plan.Losses = append(plan.Losses, ofNewer.Losses...)
	return plan
}

// LossesOfEviction are those that need consent if one pod is evicted, and its node is left as it is.
func LossesOfEviction(model *cluster.Model, node *cluster.Node, pod *cluster.Pod, policy rules.Policy) rules.Losses {
	planner := NewPlanner(model)
	losses := planner.planFresh(node, policy.ForOnePod(pod.UID)).Losses.NeedingConsent()
	return losses.Where(func(loss rules.PodLoss) bool {
		return loss.Finding.Loss() != rules.LossPending || !planner.takesBack(node, loss.Pod)
	})
}

// takesBack reports whether a pod's replacement can run on the pod's own node.
func (p *Planner) takesBack(node *cluster.Node, pod *cluster.Pod) bool {
	return node.Ready() && !node.Cordoned() && p.snapshot.ReturnOf(pod) != scheduling.NoReturn
}

// sparingNothing is the policy of a what-if, in which every pod goes.
func sparingNothing() rules.Policy {
	policy, _ := rules.Options{Force: true, DeleteEmptyDirData: true, ProtectedPods: rules.EvictProtected}.Check() // These are valid.
	return policy
}
