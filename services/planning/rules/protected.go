package rules

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// ProtectedPods says what a drain does with pods that run to an end, or that ask not to be evicted.
type ProtectedPods string

// The values of ProtectedPods.
const (
	EvictProtected  ProtectedPods = "evict"
	WaitProtected   ProtectedPods = "wait"
	RefuseProtected ProtectedPods = "refuse"
)

// Protection is why a pod is protected.
type Protection struct {
	// RunsToEnd is set for a pod that is not restarted once it has succeeded, such as a Job's.
	RunsToEnd bool
	// Annotation is the one by which it asks not to be evicted, as key=value. Until is when that expires, or zero.
	Annotation string
	Until      time.Time
}

// ProtectionOf reports whether a pod is protected now, and why.
func (p Policy) ProtectionOf(pod *cluster.Pod) (Protection, bool) {
	if !pod.Active() {
		return Protection{}, false
	}
	if RunsToEnd(pod) {
		return Protection{RunsToEnd: true}, true
	}
	protection := Protection{Annotation: pod.Spec.DoNotEvict}
	if pod.Spec.DoNotEvictFor == 0 {
		return protection, protection.Annotation != ""
	}
	// Karpenter counts from the pod's start, and protects one that has not started.
	started := p.Now
	if pod.Started != 0 {
		started = time.Unix(pod.Started, 0)
	}
	protection.Until = started.Add(pod.Spec.DoNotEvictFor).UTC()
	return protection, p.Now.Before(protection.Until)
}

// RunsToEnd reports whether a pod does a piece of work, as opposed to serving until it is stopped.
func RunsToEnd(pod *cluster.Pod) bool {
	// Some operators' pods are never restarted either, but have no end.
	if operator, _ := pod.Owner.Operator(); operator != nil {
		return false
	}
	return pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
}

// awaitedRunRule is for a pod that is left to finish. It is never evicted, so it loses nothing.
func awaitedRunRule(policy Policy, model *cluster.Model, pod *cluster.Pod) (Finding, bool) {
	finding, found := protectionRule(policy, model, pod)
	return finding, found && finding.Severity == Delay && RunsToEnd(pod)
}

// protectionRule gives a Delay where waiting ends the protection, and else a loss.
func protectionRule(policy Policy, model *cluster.Model, pod *cluster.Pod) (Finding, bool) {
	protection, protected := policy.ProtectionOf(pod)
	if !protected {
		return Finding{}, false
	}
	finding := policy.Judge(model, pod, AboutPod(pod, Protected, Obstacle, protection))
	waitingEndsIt := protection.RunsToEnd || !protection.Until.IsZero()
	switch {
	case finding.Accepted:
		return finding, true
	case policy.ProtectedPods == EvictProtected:
		return Finding{}, false
	case policy.ProtectedPods == WaitProtected && waitingEndsIt:
		finding.Severity = Delay
	}
	return finding, true
}
