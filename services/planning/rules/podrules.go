package rules

import "github.com/nodeyard/nodeyard/services/cluster"

// podRule looks at one pod alone. The running drain applies these rules too.
type podRule func(Policy, *cluster.Model, *cluster.Pod) (Finding, bool)

// filterRules are tried in order. The first that applies decides the pod's action.
var filterRules = []struct {
	rule   podRule
	action Action
}{
	{notSelectedRule, Skip},
	{mirrorPodRule, Skip},
	{actionPodRule, Skip},
	{finishedRule, Evict},
	{ignoredDaemonSetRule, Skip},
	{refusedDaemonSetRule, NeedsConsent},
	{terminatingRule, Evict},
	{awaitedRunRule, Wait},
}

// lossRules all apply to a pod that no filter decided. Each Finding needs consent.
var lossRules = []podRule{
	unmanagedRule,
	orphanedRule,
	emptyDirRule,
}

func notSelectedRule(policy Policy, _ *cluster.Model, pod *cluster.Pod) (Finding, bool) {
	if policy.selects(pod) {
		return Finding{}, false
	}
	return AboutPod(pod, NotSelected, Note, nil), true
}

func mirrorPodRule(_ Policy, _ *cluster.Model, pod *cluster.Pod) (Finding, bool) {
	if !pod.Spec.Mirror {
		return Finding{}, false
	}
	return AboutPod(pod, Mirror, Note, nil), true
}

func actionPodRule(_ Policy, model *cluster.Model, pod *cluster.Pod) (Finding, bool) {
	if !model.IsActionPod(pod) {
		return Finding{}, false
	}
	return AboutPod(pod, RunsAction, Note, nil), true
}

func finishedRule(_ Policy, _ *cluster.Model, pod *cluster.Pod) (Finding, bool) {
	if !pod.Finished() {
		return Finding{}, false
	}
	return AboutPod(pod, Finished, Note, nil), true
}

func ignoredDaemonSetRule(policy Policy, model *cluster.Model, pod *cluster.Pod) (Finding, bool) {
	if !hasDaemonSet(model, pod) || !policy.leavesDaemonSetPod(model, pod) {
		return Finding{}, false
	}
	return AboutPod(pod, DaemonSet, Note, owningDaemonSet(pod)), true
}

func refusedDaemonSetRule(policy Policy, model *cluster.Model, pod *cluster.Pod) (Finding, bool) {
	if !hasDaemonSet(model, pod) || policy.leavesDaemonSetPod(model, pod) {
		return Finding{}, false
	}
	return AboutPod(pod, DaemonSet, Obstacle, owningDaemonSet(pod)), true
}

func terminatingRule(_ Policy, _ *cluster.Model, pod *cluster.Pod) (Finding, bool) {
	if pod.Deletion == nil {
		return Finding{}, false
	}
	return AboutPod(pod, Terminating, Note, nil), true
}

func unmanagedRule(policy Policy, model *cluster.Model, pod *cluster.Pod) (Finding, bool) {
	if pod.Owner != nil {
		return Finding{}, false
	}
	return policy.Judge(model, pod, AboutPod(pod, Unmanaged, Obstacle, nil)), true
}

func orphanedRule(policy Policy, model *cluster.Model, pod *cluster.Pod) (Finding, bool) {
	if !namesDaemonSet(pod) || hasDaemonSet(model, pod) {
		return Finding{}, false
	}
	return policy.Judge(model, pod, AboutPod(pod, Orphaned, Obstacle, owningDaemonSet(pod))), true
}

func emptyDirRule(policy Policy, model *cluster.Model, pod *cluster.Pod) (Finding, bool) {
	names := pod.Spec.EmptyDirs()
	if len(names) == 0 {
		return Finding{}, false
	}
	return policy.Judge(model, pod, AboutPod(pod, EmptyDir, Obstacle, EmptyDirs{Names: names})), true
}

func (p Policy) leavesDaemonSetPod(model *cluster.Model, pod *cluster.Pod) bool {
	return p.IgnoresDaemonSets() || p.Consent.Covers(model, pod, LossDaemonSet)
}

func namesDaemonSet(pod *cluster.Pod) bool { return pod.Owner != nil && pod.Owner.Kind == "DaemonSet" }

// hasDaemonSet reports whether the pod's DaemonSet exists. One that can't be looked up is assumed to.
func hasDaemonSet(model *cluster.Model, pod *cluster.Pod) bool {
	if !namesDaemonSet(pod) {
		return false
	}
	workload, known := model.WorkloadOf(pod.PodMeta)
	return !known || workload != nil
}

func owningDaemonSet(pod *cluster.Pod) OwningDaemonSet {
	return OwningDaemonSet{DaemonSet: Object{Kind: pod.Owner.Kind, Namespace: pod.Namespace, Name: pod.Owner.Name}}
}
