package maintenance

import (
	"cmp"
	"net/http"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

const (
	callEvery = 2 * time.Second
	// maxFailures is how many calls in a row may fail before a person is asked.
	maxFailures = 3
	// agreementLasts is how long after the gate URL has agreed a node may start.
	agreementLasts = 10 * time.Second
)

// call is the latest call to the webhook or the gate URL for one node.
type call struct {
	// madeIn and try are the node's at the time. The call is forgotten once either has changed.
	madeIn NodeState
	try    int
	// While the next call is in flight, the other fields are still those of the last.
	inFlight bool
	reply    outbound.Reply
	err      error
	ended    time.Time
	failures int
}

// answered returns the call with its outcome.
func (c call) answered(reply outbound.Reply, err error, now time.Time) call {
	next := call{madeIn: c.madeIn, try: c.try, reply: reply, err: err, ended: now}
	if err != nil {
		next.failures = c.failures + 1
	}
	return next
}

// isFor takes nil for a node that an edit has removed.
func (c call) isFor(n *Node) bool { return n != nil && c.madeIn == n.State() && c.try == n.Work.Try }

// lastCall returns the latest call, if one was made in the node's present state.
func (s *step) lastCall(n *Node) (last call, called bool) {
	if last, found := s.observed.calls[n.Name]; found && last.isFor(n) {
		return last, true
	}
	return call{}, false
}

func (s *step) callIfDue(v verb, n *Node, last call) {
	if !last.inFlight && s.now.Sub(last.ended) >= callEvery {
		s.actions.requests = append(s.actions.requests, request{v, *n})
	}
}

func (s *step) awaitWebhook(n *Node) {
	switch last, _ := s.lastCall(n); {
	case fault.Is(last.err, fault.Conflict):
		n.Drain = "" // A retry has to drain the node again.
		s.fail(n, msgWebhookNotCalled, quote(last.err.Error()))
	case last.failures >= maxFailures:
		s.fail(n, msgWebhookFailed.With(phrase.Private(outbound.ErrorText(last.err))))
	case last.reply.Status == http.StatusAccepted:
		n.Work.Stage = WebhookAccepted
	case last.reply.Status == http.StatusOK:
		s.endWork(n)
	default:
		n.Message = phrase.Join(s.describeDrain(n), msgCallingWebhook)
		n.Work.Stage = WebhookCalled
		s.callIfDue(callWebhook, n, last)
	}
}

// awaitGateURLToStart reports whether the gate URL agrees that a queued node may be taken. A waiver lasts for one drain.
func (s *step) awaitGateURLToStart(n *Node, _ *cluster.Node) (agrees bool) {
	if s.observed.config.GateURL == "" || n.hasWaived(StepGate) {
		return true
	}
	n.Queueing.GateAsked = cmp.Or(n.Queueing.GateAsked, s.now)
	if s.awaitGateURL(n) {
		n.Queueing.GateAsked = time.Time{}
		return true
	}
	if n.Is(Queued) && s.isPast(n.Queueing.GateAsked.Add(s.state.returnTimeout())) {
		s.fail(n, msgGateTimedOut.With(phrase.Duration(s.state.returnTimeout())), n.Message)
	}
	return false
}

// awaitGateURL reports whether the gate URL has just agreed.
func (s *step) awaitGateURL(n *Node) (agrees bool) {
	last, _ := s.lastCall(n)
	if last.reply.Status == http.StatusOK && s.now.Sub(last.ended) < agreementLasts {
		return true
	}
	if last.failures >= maxFailures {
		s.fail(n, msgGateUnreachable.With(phrase.Private(outbound.ErrorText(last.err))))
		return false
	}
	n.Message = msgAskingGate
	if last.reply.Status != 0 && last.reply.Status != http.StatusOK && last.err == nil {
		n.Message = msgGateSaysNotYet.With(phrase.Private(phrase.Clip(last.reply.String(), 200)))
	}
	s.callIfDue(callGateURL, n, last)
	return false
}
