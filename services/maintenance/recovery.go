package maintenance

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance/ability"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// A pod that has been started anew counts once it has been Ready for so long. Right after a reboot its status may
// still be that of the last boot, and one that crashes as it starts can be Ready for a moment.
const steadyAfter = 10 * time.Second

// losses is empty for a nil node.
func (s *step) losses(n *Node, node *cluster.Node) []ability.Loss {
	if node == nil {
		return nil
	}
	return n.Recovery.Ability.Losses(s.observed.model, node)
}

// isUnsteady reports whether one of some pods was started anew, and the node has been healthy for only a moment since.
func (s *step) isUnsteady(n *Node, node *cluster.Node, counts func(ability.Pod) bool) bool {
	if node == nil || !slices.ContainsFunc(n.Recovery.Ability.Restarted(node, node.Status.NodeInfo.BootID != n.Before.BootID), counts) {
		return false
	}
	return s.now.Sub(cmp.Or(n.Recovery.HealthySince, s.now)) < min(steadyAfter, s.state.returnTimeout()/3)
}

// isCheckedBeforeUncordon is false for a node that is given back without the work.
func (n *Node) isCheckedBeforeUncordon() bool {
	return n.Phase == Recovering && n.Holding && n.Recovery.GivenBack.IsZero() && !n.hasWaived(StepAbility)
}

// criticalLosses are those that keep a node cordoned after its work.
func (s *step) criticalLosses(n *Node, node *cluster.Node) []ability.Loss {
	if !n.isCheckedBeforeUncordon() {
		return nil
	}
	return lo.Filter(s.losses(n, node), func(loss ability.Loss, _ int) bool { return loss.Critical })
}

// whyNotUncordon says nothing of a node that is fit for pods.
func (s *step) whyNotUncordon(n *Node, node *cluster.Node) phrase.Message {
	if losses := s.criticalLosses(n, node); len(losses) > 0 {
		return phrase.Join(ability.Describe(losses), msgNotUncordoned)
	}
	if n.isCheckedBeforeUncordon() && s.isUnsteady(n, node, func(pod ability.Pod) bool { return pod.NodeCritical }) {
		return msgCriticalUnsteady
	}
	return phrase.Message{}
}

func (s *step) awaitCriticalAbility(n *Node, node *cluster.Node) (passed bool) {
	if !n.isCheckedBeforeUncordon() {
		return true
	}
	n.Recovery.HealthySince = cmp.Or(n.Recovery.HealthySince, s.now)
	if len(s.criticalLosses(n, node)) > 0 {
		n.Recovery.HealthySince = time.Time{}
	}
	why := s.whyNotUncordon(n, node)
	if why.IsZero() {
		return true
	}
	n.Message = why
	if s.isLate(n) {
		s.fail(n, msgNotAsAble.With(phrase.Duration(s.state.returnTimeout())), why)
	}
	return false
}

// awaitUncordon passes only in the reconcile after the one that has lifted the hold.
func (s *step) awaitUncordon(n *Node, node *cluster.Node) (passed bool) {
	switch {
	case !n.Holding:
		return true
	// The pod could still reboot the node.
	case s.runsActionPod(node):
		s.await(WaitWork)
		s.awaitOrFail(n, msgAwaitsPodToStop)
	default:
		s.uncordon(n)
	}
	return false
}

// uncordon is also for a node that was skipped. If that can't be uncordoned, it stays cordoned, and the headline says so.
func (s *step) uncordon(n *Node) {
	r, answered := s.ask(liftHold, n)
	if !answered {
		return
	}
	if r.err == nil {
		n.Holding, s.found = false, finding{}
		if !n.finished() {
			n.Since = s.now
		}
		s.audit("uncordon", n.Name, audit.Succeeded, "Its own hold was lifted.")
		return
	}
	n.Message = phrase.Join(msgUncordonRefused, quoteError(r.err))
	switch {
	case fault.Is(r.err, fault.Unavailable) && !s.hasOutlasted(n.Wait):
	case n.finished():
		n.Holding, s.found = false, finding{}
		s.audit("uncordon", n.Name, audit.Failed, n.Message.String())
	default:
		s.fail(n, n.Message)
	}
}

// awaitRecovery waits for the node and its workloads, then for the soak time, then for the gate URL. One deadline covers all three.
func (s *step) awaitRecovery(n *Node, _ *cluster.Node) (passed bool) {
	soak := time.Duration(s.state.SoakSeconds) * time.Second
	switch missing := s.unrecovered(n); {
	case !missing.IsZero():
		n.Recovery.HealthySince = time.Time{}
		n.Message = phrase.Join(n.Recovery.GivenBack, n.describeDeletion(), missing)
	case !n.Recovery.GivenBack.IsZero():
		s.requeue(n)
	default:
		s.awaitSoak(n, soak)
	}
	if limit := s.state.returnTimeout() + soak; n.Is(Recovering) && s.isPast(n.Since.Add(limit)) {
		s.fail(n, msgNotRecovered.With(phrase.Duration(limit)), n.Message)
	}
	return n.finished()
}

// unrecovered says what is not yet as it was before the cordon, or nothing.
func (s *step) unrecovered(n *Node) phrase.Message {
	node := s.machine(n)
	// No pod is placed on the node until these taints are lifted.
	if node != nil && (!node.Ready() || slices.ContainsFunc(node.Spec.Taints, disruption.IsLifecycleTaint) && !node.Cordoned()) {
		return msgAwaitsNode
	}
	if losses := s.losses(n, node); len(losses) > 0 && n.Recovery.GivenBack.IsZero() {
		return ability.Describe(losses)
	}
	return s.describeShort(n)
}

// describeShort names the first of the displaced workloads that lacks Ready pods, or says nothing.
func (s *step) describeShort(n *Node) phrase.Message {
	short := unmet(s.observed.model, n.Recovery.Expected)
	if len(short) == 0 {
		return phrase.Message{}
	}
	first := short[0].shortfall(s.observed.model)
	return msgAwaitsWorkload.With(first.argument(), phrase.Number(first.Ready), phrase.Number(first.Wanted))
}

func (s *step) awaitSoak(n *Node, soak time.Duration) {
	n.Recovery.HealthySince = cmp.Or(n.Recovery.HealthySince, s.now)
	if s.isUnsteady(n, s.machine(n), func(ability.Pod) bool { return true }) {
		n.Message = msgUnsteady
		return
	}
	if ends := later(n.Recovery.HealthySince, n.Since).Add(soak); s.now.Before(ends) {
		n.Message, s.found.Until = msgSoaking.With(phrase.Duration(soak)), ends
		return
	}
	if s.observed.config.GateURL != "" && !s.awaitGateURL(n) {
		return
	}
	// Whatever was lacking before, or a person has let pass, has now been seen to hold.
	if s.machine(n) != nil || s.state.AfterDrain == Replace {
		n.makeGood(StepAbility)
		n.makeGood(StepUncordon)
		n.makeGood(StepRecovery)
	}
	s.complete(n, phrase.Message{})
}

// complete records what the node has now. A deleted one is done only through a replacement that has what is expected, or if it was to be replaced.
func (s *step) complete(n *Node, message phrase.Message) {
	if waiver, waived := n.Waivers.Of(StepWork); waived && s.state.AfterDrain == RunAction {
		message = phrase.Join(msgActionWaived.With(phrase.Person(waiver.By)), message)
	}
	node := s.machine(n)
	wasToGo := s.state.AfterDrain == Replace && n.Deletion != nil && n.Deletion.InTurn
	if n.Deletion == nil || wasToGo || node != nil && !s.state.Expect.IsZero() {
		s.enter(n, Done, n.describeDeletion(), message)
	} else {
		s.enter(n, Deleted, n.describeDeletion(), message)
	}
	if node != nil && !wasToGo {
		n.After = factsOf(node)
	}
}
