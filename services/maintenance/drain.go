package maintenance

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance/ability"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

const (
	// Budgets and the scheduler take a moment to notice the last node's return, so a blocked plan pauses only after this long.
	blockedFor = 3 * time.Second
	// A drain that has just been stored takes a moment to show in the summaries.
	drainShowsWithin = time.Minute
)

// checkPlan plans the node again, together with those that are being drained.
func (s *step) checkPlan(n *Node, _ *cluster.Node) (passed bool) {
	p, err := plan.MakeWith(s.observed.model, append(s.draining(), n.Name), s.state.drainPolicy(n, s.now))
	if err != nil {
		s.holdBack(n, quoteError(err), nil)
		return false
	}
	if p.Verdict == plan.Blocked {
		verdict := msgPlanBlocked
		if p.NeedsOnlyConsent {
			verdict = msgPlanNeedsConsent
		}
		s.holdBack(n, phrase.Join(verdict, quote(p.FirstFinding().Message())), p.Losses)
		return false
	}
	delete(s.state.blockedSince, n.Name)
	return !s.deferIfBusy(n, p)
}

// draining names the nodes that are being drained, and still exist.
func (s *step) draining() []string {
	return slices.DeleteFunc(s.state.names(Draining), func(name string) bool { return s.observed.model.Node(name) == nil })
}

// holdBack fails or defers a node that stays blocked. While other nodes are under way, they may be all that blocks it.
func (s *step) holdBack(n *Node, why phrase.Message, losses rules.Losses) {
	if s.state.anyUnderWay() || s.state.blockedSince[n.Name].IsZero() {
		s.state.blockedSince[n.Name] = s.now
	}
	n.Message = why
	if s.now.Sub(s.state.blockedSince[n.Name]) > blockedFor {
		delete(s.state.blockedSince, n.Name)
		s.deferOrFail(n, why)
	}
	n.noteObstacles(losses)
}

// beginDrain has the drain stored in the same commit as the node's new phase. The drain cordons the node.
func (s *step) beginDrain(n *Node, node *cluster.Node) (passed bool) {
	r, answered := s.ask(prepareDrain, n)
	if !answered {
		return false
	}
	if r.err != nil {
		s.noteDrainRefused(n, r.err)
		return false
	}
	s.enter(n, Draining)
	n.Drain, n.Holding = r.prepared.Drain.ID, true
	n.Taken, n.Delayed = s.now, false
	n.Before = cmp.Or(n.Before, factsOf(node))
	n.Drains = append(slices.Clip(lo.Subset(n.Drains, 1-maxDrainsKept, maxDrainsKept)), n.Drain)
	n.Work.BootID, n.Work.ExcludedSince = node.Status.NodeInfo.BootID, time.Time{}
	// A retry drains a node that the work may have changed, so the first record stays.
	if n.Recovery.Ability.At.IsZero() {
		n.Recovery.Ability, n.Recovery.Peers = ability.Of(s.observed.model, node, s.now), s.peersOf(node)
	}
	n.Recovery.Expected = addExpectations(s.observed.model, n.Recovery.Expected, node)
	s.actions.startDrain = r.prepared.Ops
	s.audit("drain", n.Name, audit.Accepted, "Drain "+n.Drain+".")
	s.announceStart(n)
	return true
}

func (s *step) noteDrainRefused(n *Node, err error) {
	switch refusal := fault.From(err); {
	case fault.Is(err, fault.Unavailable) && !s.hasOutlasted(s.state.Wait):
		n.Message = quoteError(err)
	case refusal.Code == rbac.CodeDenied:
		s.fail(n, msgRightsMissing.With(phrase.Text(refusal.Message)))
	default:
		s.fail(n, quoteError(err))
	}
	// The fresh read can show a pod that the plan did not.
	if refusal, lacksConsent := errors.AsType[*rules.ConsentError](err); lacksConsent {
		n.noteObstacles(refusal.Missing)
	}
}

func (s *step) awaitDrain(n *Node, node *cluster.Node) (passed bool) {
	s.observeExclusion(n, node)
	switch d := s.observed.drain(n.Drain); {
	case d == nil:
		if s.isPast(n.Since.Add(drainShowsWithin)) {
			s.fail(n, msgDrainUnknown)
		}
	case d.State == drain.Running:
		s.followDrain(n, node, d)
	case d.State == drain.Succeeded:
		return true
	case d.State == drain.Cancelled:
		// A person has stopped it, so no policy goes on by itself.
		s.pauseFor(n, msgDrainEnded.With(phrase.Text(string(d.State))), d.Message)
	case d.State == drain.Failed && s.state.OnBlocked == Defer && n.Queueing.DrainReturns == 0 && s.anyBehind(n, true):
		n.Queueing.DrainReturns++
		s.giveBack(n, phrase.Join(msgDrainFailed, d.Message))
	default:
		s.fail(n, msgDrainEnded.With(phrase.Text(string(d.State))), d.Message)
	}
	return false
}

func (s *step) followDrain(n *Node, node *cluster.Node, d *drain.Summary) {
	// A reboot counts only if it comes after the drain.
	n.Work.BootID = node.Status.NodeInfo.BootID
	switch {
	case d.HeldForWindow || d.Standstill == drain.Paused:
		n.Delayed, s.found = true, finding{}
	case d.WaitsForProtected && s.state.isByPolicy():
		s.fail(n, d.Message)
		return
	case d.WaitsForProtected:
		n.Delayed = true
		s.await(WaitProtectedPods, aboutNode(n, d.Message))
		// With defer, such a drain is begun only when no other node is left to try.
		s.found.tellAtOnce = s.state.OnBlocked == Defer
	case d.Held > 0:
		s.await(WaitDrain, aboutNode(n, d.Message))
	}
	s.found.Limit = d.Deadline
	if s.scheduleOpen && !d.HeldForWindow && s.state.Announced == announcedWindowClosed {
		s.announceStart(n)
	}
}

// awaitVolumes keeps the work from a node whose volumes other nodes still wait for. A reboot could leave them attached for good.
func (s *step) awaitVolumes(n *Node, node *cluster.Node) (passed bool) {
	attached := drain.UnusedVolumes(s.observed.model, node)
	if len(attached) == 0 || s.state.AfterDrain == None || n.hasWaived(StepVolumes) {
		return true
	}
	n.Delayed = true
	s.awaitInDrainingPhase(n, msgAwaitsVolumes.With(phrase.Private(phrase.List(attached, ", ")), phrase.Number(len(attached))))
	return false
}

// awaitInDrainingPhase is awaitOrFail for the steps that follow the drain, whose time does not count against them.
func (s *step) awaitInDrainingPhase(n *Node, what phrase.Message) {
	n.Message = what
	if s.hasOutlasted(n.Wait) {
		s.fail(n, msgWaitedFor.With(phrase.Duration(s.state.returnTimeout())), what)
	}
}

func (s *step) endDrain(n *Node, _ *cluster.Node) (passed bool) {
	// Others begin the work once they see the node waiting, so the alert gate comes first.
	othersDoTheWork := s.state.AfterDrain == Confirm || s.state.AfterDrain == Reboot
	if othersDoTheWork && !s.alertsAllowWork(n, later(n.Since, s.observed.drain(n.Drain).Ended)) {
		return false
	}
	s.enter(n, Waiting)
	return true
}

// describeDrain says "Drained." only if the drain has seen every pod stop.
func (s *step) describeDrain(n *Node) phrase.Message {
	switch d := s.observed.drain(n.Drain); {
	case n.Drain == "":
		return msgNotDrained
	case d != nil && d.Unconfirmed:
		return msgDrainedUnconfirmed
	}
	return msgDrained
}
