package maintenance

import (
	"cmp"
	"time"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// awaitUncordon passes only in the reconcile after the one that has lifted the hold.
func (s *step) awaitUncordon(n *Node, _ *cluster.Node) (passed bool) {
	if !n.Holding {
		return true
	}
	s.uncordon(n)
	return false
}

// uncordon is also for a node that was skipped.
func (s *step) uncordon(n *Node) {
	// The pod could still reboot the node.
	if s.runsActionPod(s.current(n)) && !n.finished() {
		s.awaitOrFail(n, msgAwaitsPodToStop)
		return
	}
	r, answered := s.ask(liftHold, n)
	if !answered {
		return
	}
	if r.err == nil {
		n.Holding = false
		s.audit("uncordon", n.Name, audit.Succeeded, "Its own hold was lifted.")
		return
	}
	n.Message = phrase.Join(msgUncordonRefused, quoteError(r.err))
	if fault.Is(r.err, fault.Unavailable) {
		return
	}
	if !n.finished() {
		s.fail(n, n.Message)
		return
	}
	n.Holding = false
	s.audit("uncordon", n.Name, audit.Failed, n.Message.String())
}

// awaitRecovery waits for the node and its workloads, then for the soak time, then for the gate URL. One deadline covers all three.
func (s *step) awaitRecovery(n *Node, node *cluster.Node) (passed bool) {
	soak := time.Duration(s.state.SoakSeconds) * time.Second
	switch missing := unrecovered(s.observed.model, n.Recovery.Expected, node); {
	case !missing.IsZero():
		n.Recovery.HealthySince = time.Time{}
		n.Message = phrase.Join(n.Recovery.GivenBack, missing)
	case !n.Recovery.GivenBack.IsZero():
		s.requeue(n)
	default:
		s.awaitSoak(n, node, soak)
	}
	if limit := s.state.returnTimeout() + soak; n.Is(Recovering) && s.now.Sub(n.Since) > limit {
		s.fail(n, msgNotRecovered.With(phrase.Duration(limit)), n.Message)
	}
	return n.Is(Done)
}

func (s *step) awaitSoak(n *Node, node *cluster.Node, soak time.Duration) {
	n.Recovery.HealthySince = cmp.Or(n.Recovery.HealthySince, s.now)
	if s.now.Sub(n.Recovery.HealthySince) < soak {
		n.Message = msgSoaking.With(phrase.Duration(soak))
		return
	}
	if s.observed.config.GateURL != "" && !s.awaitGateURL(n) {
		return
	}
	if node == nil {
		s.complete(n, msgNodeDeleted)
	} else {
		s.complete(n, phrase.Message{})
	}
}

// complete records what the node has now.
func (s *step) complete(n *Node, message phrase.Message) {
	if waiver, waived := s.state.actionWaiver(n); waived {
		message = phrase.Join(msgActionWaived.With(phrase.Person(waiver.By)), message)
	}
	s.enter(n, Done, message)
	if node := s.current(n); node != nil {
		n.After = factsOf(node)
	}
}
