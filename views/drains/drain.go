// Package drains draws plans, drains and evictions.
package drains

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/views/ui"
)

// EventsShown is how much of a drain's history its page lists. The API has all of it.
const EventsShown = 500

// DrainPage is one drain.
type DrainPage struct{ query.DrainReport }

// sinceChanged says why a successful drain no longer describes the node, or is empty.
func (p DrainPage) sinceChanged() string {
	switch {
	case p.State != drain.Succeeded || p.NodeDeleted:
		return ""
	case p.Now == nil || p.Now.UID != p.NodeUID:
		return "The node that was drained has since been deleted."
	case !p.Now.Cordoned():
		return "The node has since been uncordoned, and may run pods again."
	case p.Arrival != "":
		return p.Arrival + " has come to the node since the drain ended."
	}
	return ""
}

// What holds the drain up comes first.
var podOrder = []drain.PodState{drain.Stuck, drain.Blocked, drain.Waiting, drain.Terminating, drain.Pending, drain.Gone, drain.Skipped}

func (p DrainPage) orderedPods() []drain.Pod {
	pods := p.ShownPods()
	slices.SortStableFunc(pods, func(a, b drain.Pod) int {
		return cmp.Compare(podRank(a), podRank(b))
	})
	return pods
}

// podRank puts a pod whose workload was harmed above all others.
func podRank(pod drain.Pod) int {
	if pod.Harmed() {
		return -1
	}
	return slices.Index(podOrder, pod.State)
}

func (p DrainPage) awaitedPods() []drain.Pod {
	return slices.DeleteFunc(p.WaitingFor(), func(pod drain.Pod) bool { return pod.IsOthers() })
}

// describeAwaited gives the value of the tick that evicts the pods, and the names beside it.
func describeAwaited(pods []drain.Pod) (uids, keys string) {
	allUIDs, allKeys := make([]types.UID, len(pods)), make([]string, len(pods))
	for i, pod := range pods {
		allUIDs[i], allKeys[i] = pod.UID, pod.Key()
	}
	return rules.JoinUIDs(allUIDs), phrase.List(allKeys, ", ")
}

// describeDrain is green only for a drain that emptied its node and harmed no workload.
func describeDrain(d *drain.Summary) (tone, text string) {
	switch {
	case d.Standstill == drain.Frozen:
		return "warn", "Frozen"
	case d.Restored || d.Standstill != "":
		return "warn", "Paused"
	}
	tone, text = DescribeState(d.State)
	if d.State == drain.Succeeded && (d.Harmed || d.Partial || d.Unconfirmed) {
		tone = "warn"
	}
	return tone, cmp.Or(d.Headline.String(), text)
}

// DescribeState gives the tone and the word for a drain's state.
func DescribeState(state drain.State) (tone, text string) {
	switch state {
	case drain.Succeeded:
		return "good", "Succeeded"
	case drain.Failed:
		return "bad", "Failed"
	case drain.Cancelled:
		return "warn", "Cancelled"
	default:
		return "busy", "Running"
	}
}

func describePodState(state drain.PodState) (tone, text string) {
	switch state {
	case drain.Stuck:
		return "bad", "Failed"
	case drain.Blocked:
		return "warn", "Held up"
	case drain.Waiting:
		return "warn", "Protected"
	case drain.Terminating:
		return "busy", "Terminating"
	case drain.Gone:
		return "good", "Gone"
	case drain.Skipped:
		return "muted", "Skipped"
	default:
		return "muted", "Pending"
	}
}

// describeOutcome goes by the replacement as it is now, unless the pod's outcome says more.
func describeOutcome(pod drain.Pod) (tone, text, detail string) {
	switch outcome := pod.Outcome(); {
	case outcome == drain.OutcomeLost:
		return "bad", "Lost", pod.OutcomeMessage()
	case outcome == drain.OutcomeFinished:
		return "good", "Finished", ""
	case outcome == drain.OutcomeReturnsWithNode:
		return "warn", "Returns with the node", pod.OutcomeMessage()
	case outcome == drain.OutcomeNotReplaced && pod.Harmed():
		return "bad", "Not made again", pod.OutcomeMessage()
	case pod.Replacement != nil:
		tone, text = describeReplacement(pod.Replacement)
		return tone, text, pod.Replacement.Message.String()
	case outcome == drain.OutcomePending:
		return "muted", "Not made yet", ""
	case outcome == drain.OutcomeUnknown:
		return "muted", "Unknown", pod.OutcomeMessage()
	}
	return "", "", ""
}

func describeReplacement(r *drain.Replacement) (tone, text string) {
	switch r.State {
	case drain.Ready:
		return "good", "Ready on " + r.Node
	case drain.Starting:
		return "muted", "Starting on " + r.Node
	case drain.Unscheduled:
		return "warn", "Pending"
	case drain.Returned:
		return "bad", "Came back"
	case drain.Removed:
		return "muted", "Since removed"
	default:
		return "muted", "Not needed"
	}
}

func progress(d *drain.Summary) allocation.Share {
	if d.Total == 0 && d.State == drain.Succeeded {
		return allocation.Share{Part: 1, Whole: 1}
	}
	return allocation.Share{Part: int64(d.Gone), Whole: int64(d.Total)}
}

func elapsed(d *drain.Summary) string {
	return ui.FormatDuration(cmp.Or(d.Ended, time.Now()).Sub(d.Started))
}
