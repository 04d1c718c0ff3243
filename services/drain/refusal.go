package drain

import (
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

const (
	// creationWait is ample for a controller other than a Job's to make a pod that is admitted.
	creationWait = 5 * time.Second
	// quotaWait allows for the backoff of a ReplicaSet that was refused all through a pod's grace period.
	quotaWait = 2 * time.Minute
)

// admissionDoubt is why the plan expects that the pod's replacement is refused, or may be. It is empty otherwise.
func admissionDoubt(pod *plan.Pod) string {
	for _, finding := range pod.Findings {
		switch finding.Arguments.(type) {
		case rules.Predecessor, rules.JobForecast:
			continue
		}
		if finding.Code == rules.NotAdmitted || finding.Code == rules.MayNotBeReplaced {
			return phrase.Clip(finding.Message(), maxMessageLength)
		}
	}
	return ""
}

// withQuotaRetry keeps a replacement pending while its ReplicaSet retries. A stopping pod still counts
// against a quota, so a full quota refuses the first tries even where the plan has found room.
func (p *Pod) withQuotaRetry(result Result, now time.Time) Result {
	refusedByQuota := result.Cause == causeNotCreated && strings.Contains(result.Message.String(), "exceeded quota")
	if !refusedByQuota || p.AdmissionDoubt != "" || p.State == Gone && now.Sub(p.GoneAt) >= quotaWait {
		return result
	}
	return Result{causeStarting, msgQuotaRetry.With(phrase.Private(p.Workload))}
}

// withRefusal stops calling a replacement pending once it is overdue, and the plan has said why it might be.
// StatefulSets and Jobs don't record a refused pod in their status, as ReplicaSets do.
func (p *Pod) withRefusal(result Result, now time.Time) Result {
	if p.AdmissionDoubt == "" || p.State != Gone || p.Replacement != nil || result.Cause != causeStarting {
		return result
	}
	wait := creationWait
	if p.Owner.Kind == "Job" {
		wait = rules.PlacementWait
	}
	if now.Sub(p.GoneAt) < wait {
		return result
	}
	return Result{causeNotCreated, msgNotAdmitted.With(phrase.Private(p.Workload), phrase.Private(p.AdmissionDoubt))}
}
