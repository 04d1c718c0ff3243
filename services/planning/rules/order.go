package rules

import (
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// PlacementWait bounds a drain's wait for the replacement of a pod that goes first to be scheduled.
const PlacementWait = 30 * time.Second

// EvictsAtOnce reports whether no budget holds any of the pods back, if they are the first to go.
func (p Policy) EvictsAtOnce(model *cluster.Model, pods []*cluster.Pod) bool {
	if p.DisableEviction {
		return true
	}
	if !model.Readable(cluster.Budgets) {
		return false
	}
	evictions := map[types.NamespacedName]int32{}
	for _, pod := range pods {
		budgets := model.BudgetsOf(pod.PodMeta)
		if len(budgets) == 0 || ignoresBudgets(pod) || len(budgets) == 1 && BypassesBudget(pod, budgets[0]) {
			continue
		}
		budget := budgets[0]
		evictions[nameOf(budget)]++
		if len(budgets) > 1 || !budget.Processed || evictions[nameOf(budget)] > budget.DisruptionsAllowed {
			return false
		}
	}
	return true
}

// Sequence identifies pods of an ordered StatefulSet that a drain evicts in the order of their ordinals.
// Each of them is made again only once the replacements of those before it are Ready.
type Sequence struct {
	set  types.UID
	node string
	// A drain goes by name, and so takes db-10 before db-2.
	nameLength int
}

// SequenceOf reports false for a pod of another kind of owner, and for one that leaves at a time of its own.
func (p Policy) SequenceOf(model *cluster.Model, pod *cluster.Pod) (Sequence, bool) {
	set, _ := model.WorkloadOf(pod.PodMeta)
	if set == nil || !set.Ordered || !pod.Active() || model.IsOwnPod(pod) || p.Decide(model, pod).Action == Wait {
		return Sequence{}, false
	}
	return Sequence{set: set.UID, node: pod.Node, nameLength: len(pod.Name)}, true
}

// JobsRetryInTime reports whether each Job among the pods' owners is certain to replace them within PlacementWait.
func JobsRetryInTime(model *cluster.Model, pods []*cluster.Pod) bool {
	evictions := map[types.UID]int{}
	for _, pod := range pods {
		workload, _ := model.WorkloadOf(pod.PodMeta)
		if workload == nil || workload.Job == nil {
			continue
		}
		evictions[workload.UID]++
		failures := workload.Job.FailedPods + evictions[workload.UID]
		if workload.Job.BackoffLimitPerIndex != nil {
			failures = int(pod.IndexFailures) + 1
		}
		// A failure that the policy ignores lengthens the backoff too, and the Job's status doesn't count it.
		if ignoresSomeFailures(workload.Job) || backoffAfter(failures) >= PlacementWait {
			return false
		}
	}
	return true
}

func ignoresSomeFailures(job *cluster.Job) bool {
	return job.PodFailurePolicy != nil && slices.ContainsFunc(job.PodFailurePolicy.Rules, func(rule batchv1.PodFailurePolicyRule) bool {
		return rule.Action == batchv1.PodFailurePolicyActionIgnore
	})
}

// backoffAfter doubles with each failure, up to the Job controller's limit of about ten minutes.
func backoffAfter(failures int) time.Duration {
	const maxDoublings = 6
	return jobBackoff << min(max(failures-1, 0), maxDoublings)
}
