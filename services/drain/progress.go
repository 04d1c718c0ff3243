package drain

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

const (
	// returnWait bounds the wait to see where the replacement of a pod that ignores cordons lands.
	returnWait = 15 * time.Second
	// outcomeWait bounds the wait to see what becomes of a pod that the plan was not sure of.
	outcomeWait = 10 * time.Second
)

func (d *Drain) countPods(test func(*Pod) bool) (count int) {
	for i := range d.Pods {
		if test(&d.Pods[i]) {
			count++
		}
	}
	return count
}

func (d *Drain) anyPod(test func(*Pod) bool) bool { return d.countPods(test) > 0 }

func (d *Drain) anyRemains() bool { return d.anyPod((*Pod).Remains) }

func (d *Drain) entryOf(uid types.UID) *Pod {
	return &d.Pods[slices.IndexFunc(d.Pods, func(p Pod) bool { return p.UID == uid })]
}

// settled reports whether waiting can change nothing more.
func (s *step) settled() bool {
	if s.state.HeldForWindow() {
		return false
	}
	if !s.state.anyRemains() {
		return s.awaited().IsZero() && !s.awaitsVolumes() && !s.awaitsOutcomes()
	}
	// Once a pod is stuck the drain will fail, so protected pods and those of a later group are left running.
	stuck, stuckGroup := false, ownGroup
	for i := range s.state.Pods {
		if s.state.Pods[i].State == Stuck {
			stuck, stuckGroup = true, min(stuckGroup, s.state.Pods[i].EvictionGroup)
		}
	}
	return len(s.observed.inFlight) == 0 && !s.state.anyPod(func(p *Pod) bool {
		return p.State == Terminating || p.Remains() && p.State != Stuck && (p.State != Waiting || !stuck) && p.EvictionGroup <= stuckGroup
	})
}

// awaited says what an empty node must still wait for before it counts as drained, or nothing.
func (s *step) awaited() phrase.Message {
	if s.state.anyPod(s.mayYetReturn) {
		return msgAwaitsLanding
	}
	if s.observed.policy.WaitForReplacements && s.state.anyPod((*Pod).awaitsReplacement) {
		return msgAwaitsReplacements
	}
	if s.state.anyPod(s.awaitsNewNode) {
		return msgAwaitsNewNodes
	}
	return phrase.Message{}
}

// awaitsOutcomes lets the drain's last words name a Job that fails or a pod that stays Pending. Pods that are certain to fit are not waited for.
func (s *step) awaitsOutcomes() bool {
	return !s.overdue() && s.state.anyPod(func(p *Pod) bool {
		undecided := p.Result.Cause == causeStarting && (p.Replacement == nil || p.Replacement.Node == "")
		return (p.AtRisk && p.State == Gone || p.Failed) && undecided && s.now.Sub(p.GoneAt) < outcomeWait
	})
}

// mayYetReturn holds until the scheduler has placed the replacement, or has found no place for it.
func (s *step) mayYetReturn(p *Pod) bool {
	undecided := p.Replacement == nil || p.Replacement.State == Removed || p.Replacement.State == Unscheduled && p.Replacement.Message.IsZero()
	return p.MayReturn && p.State == Gone && (undecided || s.returnedUnlisted(p.Replacement)) && s.now.Sub(p.GoneAt) < returnWait
}

// returnedUnlisted reports whether the model shows a replacement on the node that came after the node's pods were read.
func (s *step) returnedUnlisted(replacement *Replacement) bool {
	return replacement.State == Returned && !s.state.anyPod(func(p *Pod) bool { return p.UID == replacement.UID })
}

func (s *step) progressMessage() phrase.Message {
	switch {
	case s.state.Standstill != "":
		return s.describeStandstill()
	case s.state.HeldForWindow():
		return msgWindowClosed
	case s.state.anyPod(func(p *Pod) bool { return p.State == Pending }) && s.parallelRoom() <= 0 && len(s.observed.inFlight) == 0:
		return s.parallelMessage()
	case s.state.anyRemains() && s.awaitsFirstNode():
		return msgAwaitsFirstNode
	case !s.state.WaitingSince.IsZero() && s.state.anyPod(func(p *Pod) bool { return p.Remains() && p.State != Waiting }):
		return phrase.Join(s.describeRemoval(), s.waitMessage())
	case !s.state.WaitingSince.IsZero():
		return s.waitMessage()
	}
	return s.describeStage()
}

func (s *step) describeStage() phrase.Message {
	switch {
	case s.state.anyRemains():
		return s.describeRemoval()
	case !s.awaited().IsZero():
		return phrase.Join(msgPodsGone, s.awaited())
	case s.awaitsOutcomes():
		return phrase.Join(msgPodsGone, msgAwaitsOutcomes)
	case s.awaitsVolumes():
		return phrase.Join(msgPodsGone, msgAwaitsVolumes)
	}
	return msgVerifying
}

func (s *step) describeRemoval() phrase.Message {
	if s.state.anyPod(func(p *Pod) bool { return p.State == Blocked }) && !s.state.anyPod(func(p *Pod) bool { return p.State == Terminating }) {
		return msgHeldUp
	}
	return msgRemoving
}

func (s *step) parallelMessage() phrase.Message {
	var awaited []string
	for i := range s.state.Pods {
		if entry := &s.state.Pods[i]; s.takesParallelPlace(entry) {
			awaited = append(awaited, entry.Key())
		}
	}
	return phrase.Join(msgAtMaxParallel.With(phrase.Number(s.observed.policy.MaxParallel)), msgNextFollows.With(phrase.Private(phrase.List(awaited, ", "))))
}

func (s *step) successMessage() phrase.Message {
	removed := s.state.countPods(func(p *Pod) bool { return p.State == Gone })
	leftOut := s.state.anyPod(func(p *Pod) bool { return p.LeftOut })
	unconfirmed := s.state.countUnconfirmed()
	state := msgDrained
	switch node := s.observed.model.Node(s.state.Node); {
	case unconfirmed > 0:
		state = msgNotReporting
	case s.state.NodeDeleted:
		state = msgDrainedAndDeleted
	case leftOut:
		state = msgSelectedPodsGone
	case node != nil && node.BeingRemoved():
		state = msgDrainedAndLeaving
	}
	counts := msgRemoved.With(phrase.Number(removed))
	if skipped := len(s.state.Pods) - removed; skipped > 0 {
		counts = msgRemovedAndSkipped.With(phrase.Number(removed), phrase.Number(skipped))
	}
	parts := []phrase.Message{state.With(phrase.Text(s.state.Node), phrase.Nested(counts))}
	if leftOut {
		parts = append(parts, msgLeftOut)
	}
	if unconfirmed > 0 {
		parts = append(parts, msgUnconfirmed.With(phrase.Number(unconfirmed)))
	} else if s.state.hasNoGracePeriod() && removed > 0 {
		parts = append(parts, msgNoGracePeriod)
	}
	if len(s.state.Volumes) > 0 {
		parts = append(parts, stillAttached(s.state.Volumes), msgCheckDriver)
	}
	if removed > 0 && !s.observed.model.Readable(cluster.Attachments) {
		parts = append(parts, msgAttachmentsUnknown)
	}
	return phrase.Join(parts...)
}
