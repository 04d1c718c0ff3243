package plan

import (
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

// forecast asks, for each pod that is evicted, whether anything will make it again.
func (p *Planner) forecast(pods []*Pod, policy rules.Policy) {
	evicted := make([]*cluster.Pod, 0, len(pods))
	for _, pod := range pods {
		if pod.Evicted() {
			evicted = append(evicted, pod.Pod)
		}
	}
	forecast := policy.Forecast(p.model, evicted)
	for _, pod := range pods {
		pod.Replaced = pod.Evicted() && rules.IsReplaced(pod.Pod)
		if !pod.Replaced {
			continue
		}
		pod.waitsForQuota = forecast.WaitsForQuota(pod.Pod)
		if finding, found := forecast.Of(pod.Pod); found {
			pod.Findings = append(pod.Findings, finding)
			pod.Replaced = !finding.PreventsReplacement()
		}
	}
}

// removeFailedJobs takes out the pods that a failing Job has on other nodes. Their room is freed, and no affinity can count on them.
func (p *Planner) removeFailedJobs(fork *scheduling.Snapshot, pods []*Pod) {
	for _, pod := range pods {
		if slices.ContainsFunc(pod.Findings, rules.Finding.EndsJob) {
			fork.RemovePods(p.model.PodsOwnedBy(pod.Owner.UID)...)
		}
	}
}

// withdrawUncertainFits keeps a Yes from promising a pod that may never be made.
func withdrawUncertainFits(pods []*Pod) {
	for _, pod := range pods {
		if pod.Fit == Yes && pod.Has(rules.MayNotBeReplaced) {
			pod.Fit = Unknown
		}
	}
}

// holdBackLaterOrdinals finds the pods of ordered StatefulSets that wait for an earlier one of this plan, which will not be Ready.
func (p *Planner) holdBackLaterOrdinals(pods []*Pod) {
	ofSets := lo.Filter(pods, func(pod *Pod, _ int) bool { return pod.Owner.Is(appsv1.GroupName, "StatefulSet") })
	bySet := lo.GroupBy(ofSets, func(pod *Pod) types.UID { return pod.Owner.UID })
	for _, earlier := range ofSets {
		if !earlier.Evicted() || !earlier.Active() || earlier.Replaced && earlier.Fit == Yes {
			continue
		}
		if set, _ := p.model.WorkloadOf(earlier.PodMeta); set == nil || !set.Ordered {
			continue
		}
		for _, later := range bySet[earlier.Owner.UID] {
			if later.Replaced && rules.Ordinal(later.Name) > rules.Ordinal(earlier.Name) {
				later.waitFor(earlier)
			}
		}
	}
}

func (p *Pod) waitFor(earlier *Pod) {
	// A pod that is down until its node returns anyway loses nothing more by the wait.
	if p.ReturnsWithNode {
		return
	}
	// The drain of another node may come to the earlier pod only after this one has been made again.
	if earlier.Replaced && earlier.Fit == Unknown || earlier.Node != p.Node {
		if p.Fit == Yes {
			p.Fit = Unknown
		}
		if !p.Has(rules.MayNotBeReplaced) {
			p.Findings = append(p.Findings, rules.MayWaitFor(p.Pod, earlier.Name))
		}
		return
	}
	p.Findings = slices.DeleteFunc(p.Findings, func(f rules.Finding) bool { return f.Code == rules.MayNotBeReplaced })
	finding := rules.WaitsFor(p.Pod, earlier.Name)
	p.Replaced, p.Fit, p.Destination = false, Unknown, ""
	p.Findings = append(slices.DeleteFunc(p.Findings, isAboutFit), finding)
}

func isAboutFit(finding rules.Finding) bool {
	_, about := finding.Arguments.(rules.Placement)
	return about
}

// markNewNodes turns a lack of room into a wait if an autoscaler is expected to add nodes, and else says that one might.
// A new node is no help to a pod that is bound to its own.
func (p *Planner) markNewNodes(plan *Plan) {
	for _, pod := range plan.Pods {
		if !pod.Stranded() {
			continue
		}
		switch node := p.Node(pod.Node); {
		case scheduling.SelectsNodeByName(node, pod.Pod):
			pod.Pinned = pod.Has(rules.FitsNowhere)
		case plan.Policy.WaitForNewNodes:
			pod.Fit = Unknown
			pod.Findings = slices.DeleteFunc(pod.Findings, func(f rules.Finding) bool { return isAboutFit(f) || isLackOfRoom(f) })
			pod.Findings = append(pod.Findings, rules.AboutPod(pod.Pod, rules.NeedsNewNode, rules.Delay, nil))
		default:
			pod.Findings[slices.IndexFunc(pod.Findings, isLackOfRoom)].NewNodeFrom = node.Autoscaler()
		}
	}
}

// markReturns finds the pods that no other node takes, and that run again once their own is uncordoned. In a maintenance,
// which does uncordon it, that is no obstacle if the pod is bound to the node by design or its workload keeps a Ready replica.
func (p *Planner) markReturns(plan *Plan) {
	for _, pod := range plan.Pods {
		if !pod.Has(rules.ReturnsWithNode) && !pod.Has(rules.FitsNowhere) {
			continue
		}
		if plan.Policy.LosesNode(p.Node(pod.Node)) {
			pod.loseNode()
			continue
		}
		pod.ReturnsWithNode = pod.Has(rules.ReturnsWithNode)
		if !pod.Has(rules.FitsNowhere) || pod.Restart != nil {
			continue
		}
		returns := p.snapshot.ReturnOf(pod.Pod)
		byDesign := returns == scheduling.ReturnsByDesign
		tolerable := byDesign || returns == scheduling.ReturnsForLackOfRoom && p.keepsReadyReplica(plan, pod)
		if tolerable && plan.Policy.InMaintenance {
			pod.ReturnsWithNode = true
			pod.Findings = append(slices.DeleteFunc(pod.Findings, isAboutFit), rules.Returns(pod.Pod, byDesign))
		}
	}
}

// loseNode takes back that the pod returns with its node.
func (p *Pod) loseNode() {
	for i, finding := range p.Findings {
		if finding.Code == rules.ReturnsWithNode {
			p.Findings[i].Code, p.Findings[i].Severity = rules.FitsNowhere, rules.Obstacle
		}
	}
}

func (p *Planner) keepsReadyReplica(plan *Plan, pod *Pod) bool {
	return p.model.AnyPodOwnedBy(pod.Owner.UID, func(sibling *cluster.Pod) bool {
		return sibling.Ready && sibling.Active() && !slices.ContainsFunc(plan.Nodes, func(node *cluster.Node) bool { return node.Name == sibling.Node })
	})
}
