// Package workloads draws workloads, and how each is doing.
package workloads

import (
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/query"
)

// describeDrainOf says what a drain did to a workload, going by the pod of it that fared worst.
func describeDrainOf(w *query.Workload, d *drain.Summary) (tone, label, sentence string) {
	pod := d.WorstOf(w.Namespace + "/" + w.Name)
	if pod.State != drain.Gone {
		return describeUnfinishedMove(w, d, pod)
	}
	outcome, message := pod.Outcome()
	removed := "A drain of " + d.Node + " removed " + pod.Pod + ". "
	if !pod.Evicted {
		removed = pod.Pod + " went during a drain of " + d.Node + ", which did not evict it. "
	}
	if pod.Outdated {
		return "muted", "No longer followed", removed + "When last seen: " + message
	}
	removed += message
	switch {
	case outcome == drain.OutcomeReplaced && pod.Returned:
		return "good", "Back on its node", removed
	case outcome == drain.OutcomeReplaced && !pod.Evicted:
		return "good", "Replaced", removed
	case outcome == drain.OutcomeReplaced:
		return "good", "Moved", "A drain moved it off " + d.Node
	case outcome == drain.OutcomeFinished:
		return "good", "Finished", "It had finished when a drain of " + d.Node + " removed " + pod.Pod
	case outcome == drain.OutcomeLost:
		return "bad", "Lost", removed
	case outcome == drain.OutcomeReturnsWithNode:
		return "warn", "Returns with the node", removed
	case outcome == drain.OutcomePending && pod.Harmed():
		return "warn", "Pending", removed
	case outcome == drain.OutcomePending:
		return "muted", "Not Ready yet", removed
	case outcome == drain.OutcomeNotReplaced && pod.Harmed():
		return "bad", "Not made again", removed
	case outcome == drain.OutcomeNotReplaced:
		return "muted", "Not needed", removed
	}
	return "muted", "Unknown", removed
}

func describeUnfinishedMove(w *query.Workload, d *drain.Summary, pod drain.MovedPod) (tone, label, sentence string) {
	stillThere := slices.ContainsFunc(w.Pods, func(p *cluster.Pod) bool { return p.Name == pod.Pod && p.Deletion != nil })
	switch {
	case pod.State == drain.Terminating && !pod.Evicted:
		return "muted", "Not evicted", "A drain of " + d.Node + " found " + pod.Pod + " terminating"
	case pod.State == drain.Terminating && stillThere:
		return "warn", "Evicted, still there", "A drain evicted " + pod.Pod + ", which has not left " + d.Node
	case pod.State == drain.Terminating:
		return "muted", "Evicted", "A drain of " + d.Node + " evicted " + pod.Pod + ", and did not see what followed"
	case pod.State == drain.Waiting:
		return "busy", "Waiting", "A drain of " + d.Node + " waits for " + pod.Pod
	case pod.State == drain.Blocked || pod.State == drain.Stuck:
		return "warn", "Held up", "A drain of " + d.Node + " can't remove " + pod.Pod + " now"
	case strings.HasPrefix(w.Name, "Pod/"):
		return "busy", "Running", "A drain of " + d.Node + " removes it, and nothing starts it again"
	}
	return "busy", "Running", "A drain of " + d.Node + " has yet to remove " + pod.Pod
}
