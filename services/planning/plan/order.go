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

// canKeepOrder reports whether a drain could keep any order. Several nodes have a drain each, and those don't wait
// for one another. A node that is not Ready confirms no pod's end, which a replacement may have to wait for.
func canKeepOrder(nodes []*cluster.Node) bool { return len(nodes) == 1 && nodes[0].Ready() }

// canGoAhead reports whether a drain can evict all these pods at once, and see their replacements scheduled within its wait.
func (p *Planner) canGoAhead(plan *Plan, pods []*cluster.Pod) bool {
	for _, planned := range plan.Pods {
		if slices.Contains(pods, planned.Pod) && !p.isReplacedPromptly(planned) {
			return false
		}
	}
	return plan.Policy.EvictsAtOnce(p.model, pods) && rules.JobsRetryInTime(p.model, pods)
}

func (p *Planner) isReplacedPromptly(pod *Pod) bool {
	goesLast := pod.Spec.Critical() || p.model.AnyPodOwnedBy(pod.Owner.UID, p.model.IsOwnPod)
	return !goesLast && pod.Action != rules.Wait && !pod.mayNotBeMade() && pod.predecessor == nil
}

// markDoubtful tells the simulation which replacements depend on more than their own pod's eviction. It takes the same pods as evict did.
func markDoubtful(pods []*Pod, simulation *scheduling.Simulation) {
	replaced := lo.Filter(pods, func(pod *Pod, _ int) bool { return pod.Replaced })
	places := make(map[*Pod]int, len(replaced))
	for i, pod := range replaced {
		places[pod] = i
	}
	for i, pod := range replaced {
		earlier, isEarlierReplaced := places[pod.predecessor]
		if pod.mayNotBeMade() || pod.predecessor != nil && !isEarlierReplaced {
			simulation.MayNotBeMade(i)
		} else if pod.predecessor != nil {
			simulation.MadeAfter(i, earlier)
		}
		if prerequisite, isReplaced := places[pod.prerequisite]; isReplaced {
			simulation.NotMadeBefore(i, prerequisite)
		}
	}
}

func (p *Pod) mayNotBeMade() bool {
	return p.Restart != nil || p.waitsForQuota || p.Has(rules.MayNotBeReplaced) || p.Has(rules.OwnerUnknown)
}

// linkOrdinals gives each evicted pod of an ordered StatefulSet its predecessor.
func (p *Planner) linkOrdinals(pods []*Pod) {
	bySet := map[types.UID][]*Pod{}
	for _, pod := range pods {
		if !pod.Evicted() || !pod.Owner.Is(appsv1.GroupName, "StatefulSet") {
			continue
		}
		if set, _ := p.model.WorkloadOf(pod.PodMeta); set != nil && set.Ordered {
			bySet[set.UID] = append(bySet[set.UID], pod)
		}
	}
	for _, members := range bySet {
		slices.SortFunc(members, func(a, b *Pod) int { return rules.Ordinal(a.Name) - rules.Ordinal(b.Name) })
		for i := 1; i < len(members); i++ {
			members[i].predecessor = members[i-1]
		}
	}
}

// linkSequences gives each evicted pod of a rules.Sequence its prerequisite.
func (p *Planner) linkSequences(plan *Plan) {
	latest := map[rules.Sequence]*Pod{}
	for _, pod := range plan.Pods {
		if sequence, inSequence := plan.Policy.SequenceOf(p.model, pod.Pod); inSequence && pod.Evicted() {
			pod.prerequisite = latest[sequence]
			latest[sequence] = pod
		}
	}
}
