package drain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// answerWait bounds each wait of a drain that is ending: for removals in flight, and for its last requests.
const answerWait = 2 * time.Second

// ending is a drain on its way to Failed or Cancelled. It waits for the removals in flight, reads the
// node once more and releases its claim, so that its account of the pods is as true as can be had.
type ending struct {
	outcome State
	why     string
	since   time.Time
}

func (s *step) timeOut(outage error) {
	why := fmt.Sprintf("Timed out after %s.", s.Deadline.Sub(s.Started)-s.Waited)
	if outage != nil {
		why += " " + outage.Error()
	}
	s.beginEnding(Failed, why)
}

// abort ends a drain that can't go on. One that has not touched the node is a refusal of the request.
func (s *step) abort(cause *fault.Error) {
	if s.Cordoned {
		s.beginEnding(Failed, cause.Message)
		return
	}
	s.Refusal = &Refusal{Code: cause.Code, Forbidden: cause.Kind == fault.Forbidden}
	s.finish(Failed, nameless(cause.Message))
}

func (s *step) beginEnding(outcome State, why string) {
	s.ending = &ending{outcome: outcome, why: why, since: s.now}
	s.awaitAnswers()
}

func (s *step) continueEnding() {
	switch s.reply.verb {
	case readNode:
		if fault.Is(s.applyFreshRead(), fault.Unavailable) {
			s.finishEnding(" The pods are shown as they were last seen.")
			return
		}
		s.request = nodeRequest{verb: releaseClaim, timeout: answerWait}
	case releaseClaim:
		// An error doesn't matter: the hold may be gone, and otherwise the claim lapses.
		s.finishEnding("")
	default:
		s.awaitAnswers()
	}
}

func (s *step) awaitAnswers() {
	if len(s.inFlight) > 0 && s.now.Sub(s.ending.since) < answerWait {
		return
	}
	for i := range s.Pods {
		if entry := &s.Pods[i]; s.inFlight.has(entry.UID) {
			s.setPodStatus(entry, podStatus{Blocked, "Its eviction was sent and had no answer yet, so it may still go.", "Check the pod."})
		}
	}
	if s.Cordoned {
		s.request = nodeRequest{verb: readNode, timeout: answerWait}
	} else {
		s.finishEnding("")
	}
}

func (s *step) finishEnding(note string) {
	var remaining, unreplaced, causes []string
	for i := range s.Pods {
		entry := &s.Pods[i]
		if entry.Remains() {
			s.setPodStatus(entry, entry.statusAtEnd())
			remaining = append(remaining, entry.Key()+": "+entry.Message)
		} else if s.awaitsNewNode(entry) || s.policy.WaitForReplacements && (entry.awaitsReplacement() || entry.Result.Cause == causeJobFailed) {
			unreplaced = append(unreplaced, entry.Key())
			causes = append(causes, entry.Result.Message)
		}
	}
	last := nameless(s.ending.why + note)
	if len(remaining) > 0 {
		left := " " + phrase.Count(len(remaining), "pod") + " left on the node."
		last = last.plus(message{left + " " + phrase.List(remaining, " "), left})
	}
	if len(unreplaced) > 0 {
		const lead = " No Ready replacement for "
		last = last.plus(message{lead + phrase.List(unreplaced, ", ") + ". " + phrase.List(slices.Compact(causes), " "), lead + phrase.Count(len(unreplaced), "pod") + "."})
	}
	s.finish(s.ending.outcome, last)
}

// statusAtEnd gives a pod that remains a cause and a next step.
func (p *Pod) statusAtEnd() podStatus {
	const retry = "Retry the drain."
	switch {
	case p.State == Pending && p.EvictionGroup > ordinaryGroup:
		return podStatus{Pending, "Not evicted: it goes after the other pods, and the drain ended first.", retry}
	case p.State == Waiting:
		return podStatus{Waiting, "Not evicted: it is protected, and had not finished.", "Retry the drain once it has, or have it evicted."}
	case p.State == Pending:
		return podStatus{Pending, "Not evicted: the drain ended before its turn.", retry}
	case p.NextStep != "":
		return podStatus{p.State, p.Message, p.NextStep}
	case p.State == Terminating:
		return podStatus{Terminating, "It was still stopping when the drain ended.", "Wait for it to stop, then retry the drain to be sure."}
	}
	return podStatus{p.State, strings.TrimSuffix(p.Message, tryingAgain), retry}
}

func (s *step) finish(outcome State, last message) {
	s.State, s.Ended = outcome, s.now
	s.Message, s.WithoutNames = last.full, last.withoutNames
	s.WaitingSince, s.WindowClosedSince, s.Restored = time.Time{}, time.Time{}, false
	s.Following = s.anyPod((*Pod).unresolved)
	s.addEvent(last)
}
