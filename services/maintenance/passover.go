package maintenance

import (
	"slices"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// This file has what is different in a maintenance that a policy has started. It leaves a node for the next window where another would ask a person.

func (s *step) passOver(n *Node, why ...phrase.Message) {
	s.enter(n, Skipped, msgPassedOver, phrase.Join(why...))
	n.PassedOver = true
}

// WhySkipped is a skipped node's message, for a reader who knows whether it was passed over.
func (n *Node) WhySkipped() phrase.Message { return n.Message.Without(msgPassedOver) }

// passOverIfWindowHasEnded also says what the maintenance was waiting for.
func (s *step) passOverIfWindowHasEnded(n *Node) {
	if s.now.Before(s.state.Policy.Ends) {
		return
	}
	why := msgWindowEnded
	if s.state.Policy.Withdrawn {
		why = msgPolicyWithdrawn
	}
	switch wait := s.state.Wait; {
	case s.isFrozen():
		s.passOver(n, why, s.freezes.Foremost().Describe())
	case wait.Code == WaitAlerts || wait.Code == WaitGuard || wait.Code == WaitNodes:
		s.passOver(n, why, wait.Message)
	default:
		s.passOver(n, why)
	}
}

// whyLeftAlone says why a policy doesn't take a node as it is, or nothing.
func (s *step) whyLeftAlone(n *Node, node *cluster.Node) phrase.Message {
	if !s.state.isByPolicy() || n.takenOut() {
		return phrase.Message{}
	}
	switch freezes, other := s.freezesOver(n, node), s.otherWorkOn(n.Name); {
	case len(freezes) > 0:
		return freezes.Foremost().Describe()
	case other != "":
		return msgInOtherWork.With(phrase.Text(n.Name), phrase.Text(other))
	case node.BeingRemoved():
		return msgIsLeaving
	case !node.Ready():
		return msgIsNotReady
	case node.Cordoned():
		return msgIsCordoned
	case s.observed.guard.LacksStaticPods(n.Name):
		return msgLacksStaticPods
	}
	return phrase.Message{}
}

// whyPassOver adds the reasons that lie in other nodes. It is for a time at which none is under way.
func (s *step) whyPassOver(n *Node, node *cluster.Node) phrase.Message {
	if why := s.whyLeftAlone(n, node); !why.IsZero() || !s.state.isByPolicy() || n.takenOut() || s.state.anyUnderWay() {
		return why
	}
	isLeftBehind := func(other Node) bool { return other.ControlPlane && other.PassedOver }
	if s.state.tierOf(n) > 0 && slices.ContainsFunc(s.state.Nodes, isLeftBehind) {
		return msgControlPlaneFirst
	}
	if objections := s.objections(n); objections.Any() && objections.WaitsFor == (cluster.Holder{}) {
		return objectionOf(objections)
	}
	return phrase.Message{}
}
