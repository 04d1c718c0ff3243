package drain

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

const (
	// maxPasses is how often a workload's pods are evicted before their return is called a failure.
	maxPasses   = 3
	maxArrivals = 500
	// overdueAfter allows for the kubelet's last report, and for clock skew.
	overdueAfter = 3 * time.Second
)

// newEntry describes a pod before any request is made for it.
func (s *step) newEntry(pod *cluster.Pod, arrived bool) Pod {
	entry := Pod{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Workload: pod.Workload(), Team: s.observed.model.OwnerNameOf(pod.PodMeta), Arrived: arrived}
	decision := s.decide(pod)
	if rules.IsReplaced(pod) && !rules.RunsOnce(pod) {
		entry.Owner, entry.JobIndex = pod.Owner, pod.JobIndex()
		entry.MayReturn = scheduling.IgnoresCordon(s.observed.model, pod)
		entry.Before = currentMark(s.observed.model, pod.Owner)
	}
	entry.ServesNode = rules.ServesOwnNode(pod)
	entry.Unowned = pod.Active() && entry.Owner == nil && !entry.ServesNode
	s.observeFacts(&entry, pod)
	if decision.Restart != nil {
		entry.Restart = Restart{Deployment: decision.Restart.Name, UID: decision.Restart.UID, At: s.now, Before: decision.Restart.RestartedAt}
	}
	switch {
	case s.observed.config.Self == types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}:
		entry.EvictionGroup = ownGroup
	case pod.Spec.Critical() && pod.Active():
		entry.EvictionGroup = criticalGroup
	}
	entry.setStatus(entry.statusBeforeRequest(decision))
	return entry
}

// decide also holds back a pod whose work would be lost, if that has come about since the plan.
func (s *step) decide(pod *cluster.Pod) rules.Decision {
	decision := s.observed.policy.Decide(s.observed.model, pod)
	if decision.Action != rules.Evict || !rules.IsReplaced(pod) || !rules.RunsToEnd(pod) {
		return decision
	}
	finding, _ := s.observed.policy.Forecast(s.observed.model, []*cluster.Pod{pod}).Of(pod)
	if finding.LosesWork() && s.observed.policy.Judge(s.observed.model, pod, finding).Severity == rules.Obstacle {
		decision.Action, decision.Findings = rules.NeedsConsent, append(decision.Findings, finding)
	}
	return decision
}

// observeFacts notes what can change while a pod waits for its turn.
func (s *step) observeFacts(entry *Pod, pod *cluster.Pod) {
	if entry.Evicted || entry.Failed {
		return
	}
	entry.LeftOut = s.observed.policy.LeavesOut(s.observed.model, pod)
	if _, protected := s.observed.policy.ProtectionOf(pod); protected {
		entry.Protected = true
	}
	wasRunning := !entry.Finished && (entry.Owner != nil || entry.Unowned)
	switch {
	case pod.Phase == corev1.PodFailed && pod.Deletion == nil && wasRunning && rules.RunsToEnd(pod):
		entry.Failed, entry.GoneAt, entry.MayReturn = true, s.now, false
	// A kubelet also gives a deleted pod a last phase, which says nothing of its work.
	case pod.Finished() && (pod.Deletion == nil || pod.Phase == corev1.PodSucceeded && rules.RunsToEnd(pod)):
		entry.Finished, entry.Owner, entry.MayReturn = true, nil, false
	}
}

func (p *Pod) statusBeforeRequest(decision rules.Decision) podStatus {
	var arrived phrase.Message
	if p.Arrived {
		arrived = msgArrived
	}
	switch {
	case decision.Action == rules.Skip:
		return podStatus{state: Skipped, message: quote(decision.Explanation())}
	case decision.Action == rules.NeedsConsent:
		return podStatus{Stuck, phrase.Join(arrived, msgNeedsConsent, quote(decision.Explanation())), msgRetryWith.With(phrase.Text(strings.Join(decision.Missing(), " and ")))}
	case decision.Action == rules.Wait:
		return podStatus{state: Waiting, message: phrase.Join(arrived, quote(decision.Explanation()))}
	case p.EvictionGroup < ordinaryGroup:
		return podStatus{state: Pending, message: msgHardToPlace}
	case p.EvictionGroup == ownGroup:
		return podStatus{state: Pending, message: phrase.Join(arrived, msgOwnPod)}
	case p.EvictionGroup == criticalGroup:
		return podStatus{state: Pending, message: phrase.Join(arrived, msgCritical)}
	}
	return podStatus{state: Pending, message: phrase.Join(arrived, msgAwaitsTurn)}
}

// observePods compares the entries with a node's pods, by UID. fresh says that the node came from the API server
// and not the model. It reports whether a pod is missing from the model without ever having been in it.
func (s *step) observePods(node *cluster.Node, fresh bool) (unconfirmed bool) {
	unmatched := make(map[types.UID]*cluster.Pod, len(node.Pods))
	for _, pod := range node.Pods {
		unmatched[pod.UID] = pod
		if !fresh {
			s.state.seen.Insert(pod.UID)
		}
	}
	for i := range s.state.Pods {
		entry := &s.state.Pods[i]
		pod := unmatched[entry.UID]
		delete(unmatched, entry.UID)
		// The model may still show a pod that a fresh read found gone.
		if s.observed.inFlight.has(entry.UID) || entry.State == Gone && !fresh || pod == nil && !entry.Remains() {
			continue
		}
		switch {
		case pod != nil:
			s.observePod(node, entry, pod)
		case fresh || s.state.seen.Has(entry.UID):
			s.markGone(node, entry)
		default:
			unconfirmed = true
		}
	}
	for _, pod := range node.Pods {
		if unmatched[pod.UID] != nil {
			s.addArrival(pod)
		}
	}
	s.observeReplacements()
	s.observeVolumes(node)
	s.trackWait()
	return unconfirmed
}

func (s *step) observePod(node *cluster.Node, entry *Pod, pod *cluster.Pod) {
	s.observeFacts(entry, pod)
	decision := s.decide(pod)
	answered := entry.Evicted || entry.NonRetryable || entry.Restart.Sent || entry.State == Blocked && decision.Action == rules.Evict
	switch {
	case entry.Failed:
		s.setPodStatus(entry, podStatus{state: Skipped, message: phrase.Join(msgFailedByItself, msgLeftForLogs)})
	case decision.Action == rules.Skip && !entry.Evicted:
		s.setPodStatus(entry, podStatus{state: Skipped, message: quote(decision.Explanation())})
	case pod.Deletion != nil && !entry.NonRetryable:
		s.setPodStatus(entry, s.terminatingStatus(node, entry, pod))
	case s.restartWasUndone(entry, pod):
		entry.NonRetryable = true
		s.setPodStatus(entry, podStatus{Stuck, msgRestartUndone, msgRetryWithoutRestart})
	case !answered:
		s.setPodStatus(entry, entry.statusBeforeRequest(decision))
	}
}

func (s *step) terminatingStatus(node *cluster.Node, entry *Pod, pod *cluster.Pod) podStatus {
	overdue := s.now.Sub(pod.Deletion.Due) > overdueAfter
	switch {
	case node.Readiness.Status == corev1.ConditionUnknown && pod.Deletion.GraceSeconds > 0:
		return podStatus{Terminating, msgKubeletSilent,
			msgBringNodeBack}
	case overdue && len(pod.Deletion.Finalizers) > 0:
		return podStatus{Terminating, msgHeldByFinalizer.With(phrase.Private(strings.Join(pod.Deletion.Finalizers, ", "))),
			msgCheckFinalizer}
	case overdue:
		return podStatus{Terminating, msgOverdue,
			msgCheckKubelet}
	case entry.Evicted:
		return s.evictedStatus(pod)
	}
	return podStatus{state: Terminating, message: msgTerminating}
}

func (s *step) evictedStatus(pod *cluster.Pod) podStatus {
	return podStatus{state: Terminating, message: msgStopping.With(s.state.evictedOrDeleted(), phrase.Duration(s.observed.policy.Grace(pod)))}
}

func (d *Drain) evictedOrDeleted() phrase.Argument {
	if d.Options.DisableEviction {
		return phrase.Nested(msgDeleted)
	}
	return phrase.Nested(msgEvicted)
}

func (d *Drain) hasNoGracePeriod() bool {
	return d.Options.GracePeriodSeconds != nil && *d.Options.GracePeriodSeconds == 0
}

func (s *step) markGone(node *cluster.Node, entry *Pod) {
	status := s.state.noteGone(node, entry, s.now)
	entry.Result = s.state.observeResult(s.observed.model, entry, s.now)
	s.setPodStatus(entry, status)
}

// noteGone returns the status of a pod that has just gone. The node is nil if it was deleted.
func (d *Drain) noteGone(node *cluster.Node, entry *Pod, now time.Time) podStatus {
	outOfService := node != nil && node.OutOfService()
	kubeletSilent := node == nil || node.Readiness.Status == corev1.ConditionUnknown
	entry.Unconfirmed, entry.GoneAt = !entry.Finished && (outOfService || kubeletSilent), now
	message := msgGone
	switch {
	case entry.Evicted && d.hasNoGracePeriod():
		message = msgGoneWithoutGrace.With(d.evictedOrDeleted())
	case outOfService:
		message = msgGoneOutOfService
	case entry.Unconfirmed:
		message = msgGoneUnconfirmed
	case entry.Restart.Sent:
		message = msgGoneByRollout
	case entry.Evicted:
		message = msgRemovedAndGone.With(d.evictedOrDeleted())
	}
	return podStatus{state: Gone, message: message}
}

// addArrival adds a pod that came after the drain began, under the same rules as the rest.
func (s *step) addArrival(pod *cluster.Pod) {
	entry := s.newEntry(pod, true)
	tooMany := s.state.countPods(func(p *Pod) bool { return p.Arrived }) >= maxArrivals
	if entry.State == Skipped && tooMany {
		return
	}
	if entry.State == Pending && (tooMany || s.keepsComingBack(&entry)) {
		entry.NonRetryable = true
		entry.setStatus(podStatus{Stuck,
			msgKeepsComingBack.With(phrase.Private(cmp.Or(entry.Workload, "This pod"))),
			msgNarrowTolerations})
	}
	s.addPod(entry)
}

func (s *step) keepsComingBack(arrival *Pod) bool {
	// A rollout is restarted only once.
	if arrival.restarts() && s.state.anyPod(func(p *Pod) bool { return p.Restart.UID == arrival.Restart.UID }) {
		return true
	}
	sameWorkload := func(p *Pod) bool {
		return p.Namespace == arrival.Namespace && cmp.Or(p.Workload, p.Name) == cmp.Or(arrival.Workload, arrival.Name)
	}
	original := s.state.countPods(func(p *Pod) bool { return sameWorkload(p) && !p.Arrived })
	returned := s.state.countPods(func(p *Pod) bool { return sameWorkload(p) && p.Arrived })
	return returned >= (maxPasses-1)*max(original, 1)
}

func (s *step) observeReplacements() {
	finder := newReplacementFinder(s.observed.model, s.observed.pairings, &s.state.Drain, true)
	for i := range s.state.Pods {
		entry := &s.state.Pods[i]
		before := *entry
		entry.Replacement = finder.replacementOf(entry)
		if entry.leaving() {
			entry.Result = s.state.observeResult(s.observed.model, entry, s.now)
		}
		switch {
		case entry.Replacement != nil && (before.Replacement == nil || *before.Replacement != *entry.Replacement):
			s.addPodEvent(entry, entry.Replacement.describe())
		case entry.Result.Cause != before.Result.Cause && (entry.hasEnded() || entry.Result.Cause == causeJobFailed):
			s.addPodEvent(entry, entry.Result.Message)
		}
	}
	s.observeNewNodes()
}
