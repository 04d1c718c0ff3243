package drain

import (
	"fmt"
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
	if s.HeldForWindow() {
		return false
	}
	if !s.anyRemains() {
		return s.awaited() == "" && !s.awaitsVolumes() && !s.awaitsOutcomes()
	}
	// Once a pod is stuck the drain will fail, so protected pods and those of a later group are left running.
	stuck, stuckGroup := false, ownGroup
	for i := range s.Pods {
		if s.Pods[i].State == Stuck {
			stuck, stuckGroup = true, min(stuckGroup, s.Pods[i].EvictionGroup)
		}
	}
	return len(s.inFlight) == 0 && !s.anyPod(func(p *Pod) bool {
		return p.State == Terminating || p.Remains() && p.State != Stuck && (p.State != Waiting || !stuck) && p.EvictionGroup <= stuckGroup
	})
}

// awaited says what an empty node must still wait for before it counts as drained, or is empty.
func (s *step) awaited() string {
	if s.anyPod(s.mayYetReturn) {
		return "Waiting to see where pods that tolerate the cordon land."
	}
	if s.policy.WaitForReplacements && s.anyPod((*Pod).awaitsReplacement) {
		return "Waiting for the replacements to be Ready."
	}
	if s.anyPod(s.awaitsNewNode) {
		return "Waiting for the replacements that may need a new node to be Ready."
	}
	return ""
}

func (s *step) awaitsNewNode(p *Pod) bool {
	return s.policy.WaitForNewNodes && p.AtRisk && !p.Pinned && p.awaitsReplacement()
}

// awaitsOutcomes lets the drain's last words name a Job that fails or a pod that stays Pending. Pods that are certain to fit are not waited for.
func (s *step) awaitsOutcomes() bool {
	return !s.overdue() && s.anyPod(func(p *Pod) bool {
		undecided := p.Result.Cause == causeStarting && (p.Replacement == nil || p.Replacement.Node == "")
		return p.AtRisk && p.State == Gone && undecided && s.now.Sub(p.GoneAt) < outcomeWait
	})
}

// mayYetReturn holds until the scheduler has placed the replacement, or has found no place for it.
func (s *step) mayYetReturn(p *Pod) bool {
	undecided := p.Replacement == nil || p.Replacement.State == Removed || p.Replacement.State == Unscheduled && p.Replacement.Message == ""
	return p.MayReturn && p.State == Gone && (undecided || s.returnedUnlisted(p.Replacement)) && s.now.Sub(p.GoneAt) < returnWait
}

// returnedUnlisted reports whether the model shows a replacement on the node that came after the node's pods were read.
func (s *step) returnedUnlisted(replacement *Replacement) bool {
	return replacement.State == Returned && !s.anyPod(func(p *Pod) bool { return p.UID == replacement.UID })
}

func (s *step) progressMessage() message {
	switch {
	case s.HeldForWindow():
		return nameless(heldMessage)
	case s.anyPod(func(p *Pod) bool { return p.State == Pending }) && s.parallelRoom() <= 0 && len(s.inFlight) == 0:
		return s.parallelMessage()
	case !s.WaitingSince.IsZero() && s.anyPod(func(p *Pod) bool { return p.Remains() && p.State != Waiting }):
		return nameless(s.describeRemoval() + " ").plus(s.waitMessage())
	case !s.WaitingSince.IsZero():
		return s.waitMessage()
	}
	return nameless(s.describeStage())
}

func (s *step) describeStage() string {
	switch {
	case s.anyRemains():
		return s.describeRemoval()
	case s.awaited() != "":
		return "The pods are gone. " + s.awaited()
	case s.awaitsOutcomes():
		return "The pods are gone. Waiting to see what becomes of their workloads."
	case s.awaitsVolumes():
		return "The pods are gone. Waiting for their volumes to detach."
	}
	return "Checking the node with the API server."
}

func (s *step) describeRemoval() string {
	if s.anyPod(func(p *Pod) bool { return p.State == Blocked }) && !s.anyPod(func(p *Pod) bool { return p.State == Terminating }) {
		return "Held up by pods that can't be removed yet."
	}
	return "Removing pods."
}

func (s *step) parallelMessage() message {
	var awaited []string
	for i := range s.Pods {
		if entry := &s.Pods[i]; s.takesParallelPlace(entry) {
			awaited = append(awaited, entry.Key())
		}
	}
	waiting := "Waiting for replacements: only " + phrase.Count(s.policy.MaxParallel, "pod") + " may go at a time."
	return message{waiting + " The next follows " + phrase.List(awaited, ", ") + ".", waiting}
}

func (s *step) successMessage() message {
	removed := s.countPods(func(p *Pod) bool { return p.State == Gone })
	leftOut := s.anyPod(func(p *Pod) bool { return p.LeftOut })
	unconfirmed := s.countUnconfirmed()
	state := "is drained and cordoned"
	switch {
	case unconfirmed > 0:
		state = "was not reporting"
	case s.NodeDeleted:
		state = "has been deleted, after its pods were confirmed gone"
	case leftOut:
		state = "is cordoned, and holds none of the selected pods"
	}
	text := fmt.Sprintf("%s %s: %s removed", s.Node, state, phrase.Count(removed, "pod"))
	if skipped := len(s.Pods) - removed; skipped > 0 {
		text += fmt.Sprintf(", %d skipped", skipped)
	}
	text += "."
	if leftOut {
		text += " Pods outside the pod selector were left running."
	}
	if unconfirmed > 0 {
		text += " Its kubelet did not confirm the stop of " + phrase.Count(unconfirmed, "pod") + ". Unless the machine is off, containers may still run."
	} else if s.hasNoGracePeriod() && removed > 0 {
		text += " With no grace period, the kubelet did not confirm that they stopped."
	}
	success := nameless(text)
	if len(s.Volumes) > 0 {
		success = success.plus(nameless(" ")).plus(stillAttached(s.Volumes)).plus(nameless(" Check the storage driver before you power off."))
	}
	if removed > 0 && !s.model.Readable(cluster.Attachments) {
		success = success.plus(nameless(" Nodeyard may not list " + string(cluster.Attachments) + ", so it doesn't know whether a volume is still attached."))
	}
	return success
}
