package maintenance

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/base/phrase"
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

func (c call) isFor(n *Node) bool { return c.madeIn == n.State && c.try == n.Try }

// lastCall returns the latest call, if one was made in the node's present state.
func (s *step) lastCall(n *Node) (last call, called bool) {
	if last, found := s.calls[n.Name]; found && last.isFor(n) {
		return last, true
	}
	return call{}, false
}

func (s *step) callIfDue(v verb, n *Node, last call) {
	if !last.inFlight && s.now.Sub(last.ended) >= callEvery {
		s.requests = append(s.requests, request{v, *n})
	}
}

func (s *step) awaitWebhook(n *Node) {
	switch last, _ := s.lastCall(n); {
	case fault.Is(last.err, fault.Conflict):
		n.Drain = "" // A retry has to drain it again.
		s.fail(n, "The webhook was not called. "+last.err.Error())
	case last.failures >= maxFailures:
		s.fail(n, "The webhook failed: "+outbound.ErrorText(last.err)+".")
	case last.reply.Status == http.StatusAccepted:
		n.Accepted = true
	case last.reply.Status == http.StatusOK:
		n.Confirmed = true
		s.endWork(n, "")
	default:
		n.Message = s.describeDrain(n) + " Calling the webhook."
		n.Called = true
		s.callIfDue(callWebhook, n, last)
	}
}

// HeldByGateURL reports whether the node has not started because the gate URL has not agreed.
func (n *Node) HeldByGateURL() bool { return n.stage() == Queued && !n.GateAsked.IsZero() }

// awaitGateURLToStart reports whether the gate URL agrees that a queued node may be taken.
func (s *step) awaitGateURLToStart(n *Node) (agrees bool) {
	n.GateAsked = cmp.Or(n.GateAsked, s.now)
	if s.awaitGateURL(n) {
		n.GateAsked = time.Time{}
		return true
	}
	if n.State == Queued && s.now.Sub(n.GateAsked) > s.returnTimeout() {
		s.fail(n, fmt.Sprintf("The gate has not agreed after %s. %s", s.returnTimeout(), n.Message))
	}
	s.wait = Wait{Code: WaitGate, Message: n.Name + ": " + n.Message}
	return false
}

// awaitGateURL reports whether the gate URL has just agreed.
func (s *step) awaitGateURL(n *Node) (agrees bool) {
	last, _ := s.lastCall(n)
	if last.reply.Status == http.StatusOK && s.now.Sub(last.ended) < agreementLasts {
		return true
	}
	if last.failures >= maxFailures {
		s.fail(n, "The gate can't be asked: "+outbound.ErrorText(last.err)+".")
		return false
	}
	n.Message = "Asking the gate."
	if last.reply.Status != 0 && last.reply.Status != http.StatusOK && last.err == nil {
		n.Message = "The gate says not yet: " + phrase.Clip(last.reply.String(), 200)
	}
	s.callIfDue(callGateURL, n, last)
	return false
}
