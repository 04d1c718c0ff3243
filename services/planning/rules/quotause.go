package rules

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// quotaCharge is what one pod's move does to the quotas of its namespace.
type quotaCharge struct {
	// next is the pod that its controller would make.
	next *cluster.Spec
	// replaced is false if, whatever the quotas say, no next pod comes.
	replaced bool
	// surges is true if the next pod starts while the old one still runs.
	surges bool
	// endsJob is true if its Job fails, and so deletes its pods on other nodes too.
	endsJob bool
}

func (f *Forecast) chargeOf(pod *cluster.Pod) quotaCharge {
	if charge, cached := f.charges[pod]; cached {
		return charge
	}
	charge := quotaCharge{next: f.model.NextSpec(pod)}
	if IsReplaced(pod) {
		forecast, _ := f.under(admissionRulesBeforeQuota, pod)
		restart, _ := replaceFirstRule(f.policy, f.model, pod)
		charge.replaced, charge.endsJob, charge.surges = !forecast.PreventsReplacement(), forecast.EndsJob(), restart.Code == ReplacedFirst
	}
	if f.charges == nil {
		f.charges = map[*cluster.Pod]quotaCharge{}
	}
	f.charges[pod] = charge
	return charge
}

type quotaEntry struct {
	quota *cluster.Quota
	name  corev1.ResourceName
}

// quotaUse is how much of one limit is used as the drain goes on.
type quotaUse struct {
	// lowest is with all evicted pods gone, and final with every replacement that has a chance too.
	lowest, final int64
	// awaited is the part of final that is for pods which controllers lack already.
	awaited int64
	// highest is with only those pods replaced that grow.
	highest int64
	// places has the pods that are in a quotaQueue, and whose replacements count in final.
	places map[*cluster.Pod]placeInQueue
}

// quotaQueue identifies pods of one owner and size, of which the first in the plan get what room the owner gets.
// Their replacements are either interchangeable, or made in that order.
type quotaQueue struct {
	owner    types.UID
	sequence Sequence
	needed   int64
}

// placeInQueue counts the pods of the same quotaQueue before a pod, and after it.
type placeInQueue struct{ before, after int }

func (f *Forecast) queueOf(pod *cluster.Pod, needed int64) (quotaQueue, bool) {
	sequence, inSequence := f.policy.SequenceOf(f.model, pod)
	return quotaQueue{pod.Owner.UID, sequence, needed}, inSequence || pod.Owner.Is(appsv1.GroupName, "ReplicaSet")
}

func (f *Forecast) quotaUse(namespace string, quota *cluster.Quota, limit cluster.QuotaLimit) quotaUse {
	key := quotaEntry{quota, limit.Name}
	if use, cached := f.quotaUses[key]; cached {
		return use
	}
	// The quota's status may not count the newest pods yet.
	lowest := max(limit.Used-f.freed(namespace, quota, limit), 0)
	use := quotaUse{lowest: lowest, final: lowest, highest: limit.Used, places: map[*cluster.Pod]placeInQueue{}}
	queues := map[quotaQueue][]*cluster.Pod{}
	for _, pod := range f.evictedIn(namespace) {
		charge := f.chargeOf(pod)
		old, needed := shareOf(pod.Spec, quota, limit), shareOf(charge.next, quota, limit)
		if !charge.replaced || needed > limit.Hard-lowest {
			continue
		}
		use.highest += max(needed-old, 0)
		use.final += needed
		if charge.surges {
			use.final -= old
		} else if queue, queued := f.queueOf(pod, needed); queued {
			queues[queue] = append(queues[queue], pod)
		}
	}
	// Controllers that wait for room compete only if the replacements need what the evicted pods free.
	if use.final-lowest > limit.Hard-limit.Used {
		use.awaited = f.awaited(namespace, quota, limit, limit.Hard-lowest)
		use.final += use.awaited
	}
	for _, pods := range queues {
		for i, pod := range pods {
			use.places[pod] = placeInQueue{before: i, after: len(pods) - 1 - i}
		}
	}
	if f.quotaUses == nil {
		f.quotaUses = map[quotaEntry]quotaUse{}
	}
	f.quotaUses[key] = use
	return use
}

// awaited adds up the shares of the pods that the namespace's controllers want and lack, and that could fit in the room.
func (f *Forecast) awaited(namespace string, quota *cluster.Quota, limit cluster.QuotaLimit, room int64) (total int64) {
	for _, workload := range f.model.WorkloadsIn(namespace) {
		existing := slices.DeleteFunc(f.model.PodsOwnedBy(workload.UID), (*cluster.Pod).Finished)
		missing := workload.Replicas - len(existing)
		if missing <= 0 || workload.Deleting {
			continue
		}
		if needed := shareOf(workload.Template, quota, limit); needed <= room {
			total += int64(missing) * needed
		}
	}
	return total
}

// freed adds up the shares of the evicted pods, and of the other pods of the Jobs that fail.
func (f *Forecast) freed(namespace string, quota *cluster.Quota, limit cluster.QuotaLimit) (total int64) {
	gone := map[types.UID]*cluster.Pod{}
	failedJobs := sets.New[types.UID]()
	for _, pod := range f.evictedIn(namespace) {
		charge := f.chargeOf(pod)
		if !charge.surges {
			gone[pod.UID] = pod
		}
		if charge.endsJob {
			failedJobs.Insert(pod.Owner.UID)
		}
	}
	for job := range failedJobs {
		for _, pod := range f.model.PodsOwnedBy(job) {
			if !pod.Finished() {
				gone[pod.UID] = pod
			}
		}
	}
	for _, pod := range gone {
		if !pod.Finished() || limit.Name == cluster.PodObjects {
			total += shareOf(pod.Spec, quota, limit)
		}
	}
	return total
}

func (f *Forecast) evictedIn(namespace string) []*cluster.Pod {
	if f.byNamespace == nil {
		f.byNamespace = map[string][]*cluster.Pod{}
		for _, pod := range f.evicted {
			f.byNamespace[pod.Namespace] = append(f.byNamespace[pod.Namespace], pod)
		}
	}
	return f.byNamespace[namespace]
}
