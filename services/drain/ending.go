package drain

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

// answerWait bounds each wait of a drain that is ending: for removals in flight, and for its last requests.
const answerWait = 2 * time.Second

// ending is a drain on its way to Failed or Cancelled. It waits for the removals in flight, reads the
// node once more and releases its claim, so that its account of the pods is as true as can be had.
type ending struct {
	outcome State
	why     phrase.Message
	since   time.Time
}

func (s *step) timeOut(outage error) {
	why := msgTimedOut.With(phrase.Duration(s.state.Deadline.Sub(s.state.Started) - s.state.Waited))
	if outage != nil {
		why = phrase.Join(why, msgError.With(phrase.Text(outage.Error())))
	}
	s.beginEnding(Failed, phrase.Join(why, s.autoscalersRefusal()))
}

// abort ends a drain that can't go on. One that has not touched the node is a refusal of the request.
func (s *step) abort(cause *fault.Error) {
	if s.state.Cordoned {
		s.beginEnding(Failed, msgError.With(phrase.Text(cause.Message)))
		return
	}
	s.state.Refusal = &Refusal{Code: cause.Code, Forbidden: cause.Kind == fault.Forbidden}
	s.finish(Failed, msgError.With(phrase.Text(cause.Message)))
}

func (s *step) beginEnding(outcome State, why phrase.Message) {
	s.state.ending = &ending{outcome: outcome, why: why, since: s.now}
	s.awaitAnswers()
}

func (s *step) continueEnding() {
	switch s.observed.reply.verb {
	case readNode:
		if fault.Is(s.applyFreshRead(), fault.Unavailable) {
			s.finishEnding(msgAsLastSeen)
			return
		}
		s.actions.request = nodeRequest{verb: releaseClaim, timeout: answerWait}
	case releaseClaim:
		// After an error the hold may be gone, and otherwise the claim lapses. Other work speaks of its own hold.
		if s.observed.reply.err == nil && s.state.Holder.Kind == "" {
			s.finishEnding(msgStaysCordoned.With(phrase.Text(s.state.Node)))
		} else {
			s.finishEnding()
		}
	default:
		s.awaitAnswers()
	}
}

func (s *step) awaitAnswers() {
	if len(s.observed.inFlight) > 0 && s.now.Sub(s.state.ending.since) < answerWait {
		return
	}
	for i := range s.state.Pods {
		if entry := &s.state.Pods[i]; s.observed.inFlight.has(entry.UID) {
			entry.Unanswered = true
			s.setPodStatus(entry, podStatus{Blocked, msgUnanswered, msgCheckPod})
		}
	}
	if s.state.Cordoned {
		s.actions.request = nodeRequest{verb: readNode, timeout: answerWait}
	} else {
		s.finishEnding()
	}
}

func (s *step) finishEnding(lastWords ...phrase.Message) {
	var unreplaced, causes []string
	for i := range s.state.Pods {
		entry := &s.state.Pods[i]
		if entry.Remains() {
			s.setPodStatus(entry, entry.statusAtEnd())
		} else if s.awaitsNewNode(entry) || s.observed.policy.WaitForReplacements && (entry.awaitsReplacement() || entry.Result.Cause == causeJobFailed) {
			unreplaced = append(unreplaced, entry.Key())
			causes = append(causes, entry.Result.Message.String())
		}
	}
	last := phrase.Join(s.state.ending.why, s.state.describeRemaining())
	if len(unreplaced) > 0 {
		why := phrase.List(slices.Compact(causes), " ")
		last = phrase.Join(last, msgUnreplaced.With(phrase.Private(phrase.List(unreplaced, ", ")), phrase.Private(why), phrase.Number(len(unreplaced))))
	}
	s.finish(s.state.ending.outcome, phrase.Join(last, phrase.Join(lastWords...)))
}

// describeRemaining says nothing if no pod remains.
func (d *Drain) describeRemaining() phrase.Message {
	remaining := lo.Filter(d.Pods, func(p Pod, _ int) bool { return p.Remains() })
	if len(remaining) == 0 {
		return phrase.Message{}
	}
	causes := lo.Map(lo.PartitionBy(remaining, func(p Pod) phrase.Message { return p.Message }), func(alike []Pod, _ int) string {
		keys := lo.Map(alike, func(p Pod, _ int) string { return p.Key() })
		return phrase.List(keys, ", ") + ": " + alike[0].Message.String()
	})
	return msgPodsLeft.With(phrase.Number(len(remaining)), phrase.Private(phrase.Sentence(phrase.List(causes, " "))))
}

// statusAtEnd gives a pod that remains a cause and a next step.
func (p *Pod) statusAtEnd() podStatus {
	switch {
	case p.State == Pending && p.EvictionGroup > ordinaryGroup:
		return podStatus{Pending, msgEndedBeforeItsGroup, msgRetry}
	case p.State == Waiting:
		return podStatus{Waiting, msgEndedWhileProtected, msgRetryWhenFinished}
	case p.State == Pending:
		return podStatus{Pending, msgEndedBeforeItsTurn, msgRetry}
	case !p.NextStep.IsZero():
		return podStatus{p.State, p.Message, p.NextStep}
	case p.State == Terminating:
		return podStatus{Terminating, msgEndedWhileStopping, msgRetryWhenStopped}
	}
	return podStatus{p.State, p.Message.Without(msgTryingAgain), msgRetry}
}

func (s *step) finish(outcome State, last phrase.Message) {
	s.state.State, s.state.Ended = outcome, s.now
	s.state.Message = last
	s.state.WaitingSince, s.state.WindowClosedSince, s.state.Restored = time.Time{}, time.Time{}, false
	s.state.Standstill, s.state.StoppedBy, s.state.TimeoutPausedSince = "", nil, time.Time{}
	s.state.Following = s.state.anyPod((*Pod).unresolved)
	s.addEvent(last)
}
