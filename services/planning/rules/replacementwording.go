package rules

import (
	"fmt"

	"github.com/nodeyard/nodeyard/services/base/phrase"
)

func (a Protection) message(f Finding) string {
	switch {
	case a.RunsToEnd && f.Loss() != "":
		return "It runs to an end, and evicting it would stop that work."
	case a.RunsToEnd:
		return "It runs to an end, so the drain waits for it to finish."
	case a.Until.IsZero():
		return fmt.Sprintf("It asks not to be evicted (%s), and never ends by itself.", a.Annotation)
	case f.Loss() != "":
		return fmt.Sprintf("It asks not to be evicted until %s (%s).", a.Until.Format(clockTime), a.Annotation)
	}
	return fmt.Sprintf("It asks not to be evicted until %s (%s), so the drain waits until then.", a.Until.Format(clockTime), a.Annotation)
}

const clockTime = "Jan 2 15:04 MST"

func (a OwnedBy) message(f Finding) string {
	if f.Code == RunLost {
		return fmt.Sprintf("It runs once, for %s. Evicting it loses its work, and Kubernetes doesn't run it again.", kindAndName(a.Workload))
	}
	return fmt.Sprintf("Nodeyard can't follow %s, so it can't tell whether that will make the pod again.", kindAndName(a.Workload))
}

func (a UnreadableResource) message(Finding) string {
	return fmt.Sprintf("Nodeyard may not list %s, so it can't tell whether the pod will be made again.", a.Resource)
}

func (a NoLongerWanted) message(Finding) string {
	why := map[Unwanted]string{OwnerDeleted: "is deleted, or being deleted", ScaledDown: "is being scaled down", JobInactive: "starts no more pods"}[a.Why]
	return fmt.Sprintf("It is not made again: %s %s.", kindAndName(a.Workload), why)
}

func (a ReplicaFailure) message(f Finding) string {
	if f.Code == NotAdmitted {
		return fmt.Sprintf("It is not made again, since %s already fails to create pods: %s", kindAndName(a.Workload), phrase.Sentence(a.Message))
	}
	return fmt.Sprintf("It may not be made again, since %s already fails to create pods: %s", kindAndName(a.Workload), phrase.Sentence(a.Message))
}

func (a NeedsNode) message(Finding) string {
	if a.ByDesign {
		return "It returns with the node: it is bound to this one. It is down until then."
	}
	return fmt.Sprintf("It returns with the node: no other can take it. %s keeps another Ready replica meanwhile.", kindAndName(a.Workload))
}

func (a Predecessor) message(f Finding) string {
	if f.Code == MayNotBeReplaced {
		return fmt.Sprintf("It is made again only while %s is Ready, which is not certain once that pod is evicted too.", a.Pod.Name)
	}
	return fmt.Sprintf("It is not made again until %s is Ready, since its StatefulSet starts pods in order.", a.Pod.Name)
}

func (a JobForecast) message(Finding) string {
	job := kindAndName(a.Job)
	switch a.Effect {
	case NotCounted:
		return fmt.Sprintf("%s starts its work again from the beginning, and its podFailurePolicy uses no retry for that.%s", job, a.deadline())
	case UsesRetry:
		return fmt.Sprintf("%s starts its work again from the beginning. This drain uses %d of the %s that it has left.%s", job, a.Evictions, retries(a.RetriesLeft), a.deadline())
	case DependsOnExitCode:
		return fmt.Sprintf("%s may fail: by its podFailurePolicy, that depends on the code that the pod exits with.", job)
	case OtherController:
		return fmt.Sprintf("%s is managed by another controller, so Nodeyard can't tell whether it will be tried again.", job)
	case OutOfRetries:
		return fmt.Sprintf("This Job will fail: an eviction counts as a failure, this evicts %s of %s, and it has %s left.", phrase.Count(a.Evictions, "pod"), job, retries(a.RetriesLeft))
	case IndexOutOfRetries:
		return fmt.Sprintf("This Job will fail: an eviction counts as a failure, and index %s of %s has no retries left.", a.Index, job)
	case PolicyFailsJob:
		return fmt.Sprintf("This Job will fail: the podFailurePolicy of %s ends it when a pod is stopped this way.", job)
	case PolicyFailsIndex:
		return fmt.Sprintf("This Job will fail: the podFailurePolicy of %s gives up index %s when its pod is stopped this way.", job, a.Index)
	default:
		return fmt.Sprintf("This Job will fail: %s reaches its deadline in %s, before another pod would start.", job, a.TimeLeft)
	}
}

func (a JobForecast) deadline() string {
	if a.TimeLeft == 0 {
		return ""
	}
	return fmt.Sprintf(" It fails unless that is done within %s, its deadline.", a.TimeLeft)
}

func retries(count int) string {
	switch count {
	case 0:
		return "no retries"
	case 1:
		return "1 retry"
	}
	return fmt.Sprint(count, " retries")
}
