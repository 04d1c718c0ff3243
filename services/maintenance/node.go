package maintenance

import (
	"fmt"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
)

const (
	maxMessageLength = 1000
	// A drain that has just been stored takes a moment to show in the summaries.
	drainShowsWithin = time.Minute
	nodeDeleted      = "The node was deleted."
)

// reconcileNode moves a node at most one state on, so that each state is stored before anything is done in it.
func (s *step) reconcileNode(n *Node) {
	if n.Holding && (n.finished() || n.State == Recovering) {
		s.uncordon(n)
		return
	}
	if n.finished() {
		return
	}
	switch node := s.current(n); {
	case s.CancelledBy != "":
		s.skip(n, "The maintenance was cancelled.")
	case node == nil && n.stage() != Recovering:
		s.noteDeleted(n)
	case n.State == Queued:
		s.skipIfComplying(n, node, s.now)
	case n.State == Draining:
		s.awaitDrain(n, node)
	case n.State == Waiting:
		s.awaitWork(n, node)
	case n.State == Recovering:
		s.awaitRecovery(n, node)
	}
}

// current is nil if the node was deleted, also if another has since taken its name.
func (s *step) current(n *Node) *cluster.Node {
	if node := s.model.Node(n.Name); node != nil && node.UID == n.UID {
		return node
	}
	return nil
}

// skip leaves a node cordoned if work on it may be under way.
func (s *step) skip(n *Node, message string) {
	actionMayStillRun := n.stage() == Recovering && n.Holding && s.runsActionPod(s.current(n))
	if n.stage() == Waiting || actionMayStillRun {
		n.Holding = false
		if node := s.current(n); node != nil && node.Cordoned() {
			message += " It was left cordoned, since work on it may be under way."
		} else if node != nil {
			message += " Someone has uncordoned it, though work on it may be under way."
		}
	}
	s.enter(n, Skipped, message)
}

// noteDeleted still waits for the workloads that the node ran.
func (s *step) noteDeleted(n *Node) {
	if len(n.Expected) > 0 || n.Holding {
		s.enter(n, Recovering, nodeDeleted)
	} else {
		s.enter(n, Done, nodeDeleted)
	}
}

func (s *step) uncordon(n *Node) {
	// The pod could still reboot the node.
	if s.runsActionPod(s.current(n)) && !n.finished() {
		n.Message = "Waiting for the action's pod to stop."
		s.failIfLate(n)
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
	n.Message = "It can't be uncordoned. " + fault.From(r.err).Message
	if fault.Is(r.err, fault.Unavailable) {
		return
	}
	if !n.finished() {
		s.fail(n, n.Message)
		return
	}
	n.Holding = false
	s.audit("uncordon", n.Name, audit.Failed, n.Message)
}

func (s *step) awaitDrain(n *Node, node *cluster.Node) {
	d := s.drain(n.Drain)
	if d == nil {
		if s.now.Sub(n.Since) > drainShowsWithin {
			s.fail(n, "Its drain is no longer on record.")
		}
		return
	}
	switch {
	case d.State == drain.Running:
		// A reboot counts only if it comes after the drain.
		n.BootID = node.Status.NodeInfo.BootID
		if d.WaitsForProtected {
			n.Delayed = true
			s.wait = Wait{Code: WaitProtectedPods, Message: n.Name + ": " + d.Message}
			s.announceBusy(n)
		}
		if s.scheduleOpen && !d.HeldForWindow && s.Announced == announcedWindowClosed {
			s.announceStart(n)
		}
	case d.State == drain.Succeeded:
		s.endDrain(n, d)
	case d.State == drain.Failed && s.OnBlocked == Defer && n.DrainReturns == 0 && s.anyBehind(n, true):
		n.DrainReturns++
		s.giveBack(n, "Its drain failed. "+d.Message)
	default:
		s.fail(n, "Its drain ended as "+string(d.State)+". "+d.Message)
	}
}

func (s *step) endDrain(n *Node, d *drain.Summary) {
	// Others begin the work once they see the node waiting, so the alert gate comes first.
	if (s.AfterDrain == Confirm || s.AfterDrain == Reboot) && !s.alertsAllowWork(n, d.Ended) {
		return
	}
	s.enter(n, Waiting, "")
	if s.AfterDrain != Confirm || s.objections(n).Any() {
		return
	}
	drained := n.Name + " is drained."
	if d.Unconfirmed {
		drained = n.Name + ": " + d.Headline
	}
	s.messages = append(s.messages, "needs a person: "+drained+" Do the work, then confirm.")
}

// describeDrain says "Drained." only if the drain has seen every pod stop.
func (s *step) describeDrain(n *Node) string {
	switch d := s.drain(n.Drain); {
	case n.Drain == "":
		return "Not drained, but told to go ahead."
	case d != nil && d.Unconfirmed:
		return "Its pods are gone, but not confirmed stopped."
	}
	return "Drained."
}

// awaitRecovery waits for the node and its workloads, then for the soak time, then for the gate URL. The node may be nil.
func (s *step) awaitRecovery(n *Node, node *cluster.Node) {
	soak := time.Duration(s.SoakSeconds) * time.Second
	n.Message = unrecovered(s.model, n.Expected, node)
	switch {
	case n.Message != "":
		n.HealthySince = time.Time{}
		n.Message = strings.TrimSpace(n.GivenBack + " " + n.Message)
	case n.GivenBack != "":
		s.requeue(n)
	default:
		s.awaitSoak(n, node, soak)
	}
	if limit := s.returnTimeout() + soak; n.State == Recovering && s.now.Sub(n.Since) > limit {
		s.fail(n, fmt.Sprintf("It has not recovered after %s. %s", limit, n.Message))
	}
}

func (s *step) awaitSoak(n *Node, node *cluster.Node, soak time.Duration) {
	if n.HealthySince.IsZero() {
		n.HealthySince = s.now
	}
	if s.now.Sub(n.HealthySince) < soak {
		n.Message = fmt.Sprintf("Healthy. Soaking for %s.", soak)
		return
	}
	if s.config.GateURL != "" && !s.awaitGateURL(n) {
		return
	}
	if node == nil {
		s.complete(n, nodeDeleted)
	} else {
		s.complete(n, "")
	}
}

// complete records what the node has now.
func (s *step) complete(n *Node, message string) {
	if n.ActionWaivedBy != "" {
		message = strings.TrimSpace(n.ActionWaivedBy + " said to go ahead, though its action was not seen to succeed. " + message)
	}
	s.enter(n, Done, message)
	if node := s.current(n); node != nil {
		n.After = factsOf(node)
	}
}
