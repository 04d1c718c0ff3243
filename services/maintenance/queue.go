package maintenance

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// Budgets and the scheduler take a moment to notice the last node's return, so a blocked plan pauses only after this long.
const blockedFor = 3 * time.Second

// taintEdit adds the maintenance's taint to a node, or removes it.
type taintEdit struct {
	node string
	add  bool
}

// taintEdits lists what it takes for the taints to match the queue.
func (s *step) taintEdits() (edits []taintEdit) {
	taint := disruption.MaintenanceTaint(s.ID)
	for i := range s.Nodes {
		n := &s.Nodes[i]
		node := s.model.Node(n.Name)
		if node == nil {
			continue
		}
		// It stays until the drain's cordon has taken over. Between two windows it would crowd the day's pods onto the other nodes.
		wanted := n.stage() == Queued && s.scheduleOpen || n.State == Draining && !node.Cordoned()
		if wanted == slices.Contains(node.Spec.Taints, taint) || wanted && disruption.CheckNoForeignMaintenance(node.NodeState, s.known) != nil {
			continue
		}
		edits = append(edits, taintEdit{n.Name, wanted})
	}
	return edits
}

func (s *step) taintObstacle() string {
	if s.taintErr == nil || fault.Is(s.taintErr, fault.Unavailable) {
		return ""
	}
	return "The taint that steers pods away can't be changed. " + fault.From(s.taintErr).Message
}

// downForOtherReasons reports whether a node counts against the limit for a reason other than the maintenance's own work.
func (n *Node) downForOtherReasons(guard disruption.Guard) bool {
	return !n.takenOut() && n.State != Skipped && !n.Excused && guard.Unavailable(n.Name)
}

// draining names the nodes that are being drained, and still exist.
func (s *step) draining() []string {
	return slices.DeleteFunc(s.names(Draining), func(name string) bool { return s.model.Node(name) == nil })
}

// objections asks whether the node may be out beside the others that are.
func (s *step) objections(n *Node) disruption.Objections {
	return s.guard.With(s.reservation(s.config.Interruption)).Check(disruption.Request{Holder: s.holder(), Node: n.Name})
}

// currentZone is the nodes from the first unfinished one to the end of its zone.
func (s *step) currentZone() []*Node {
	left := slices.DeleteFunc(s.Queue(), (*Node).finished)
	if s.OnBlocked == Defer {
		// A node that is not Ready must not keep its zone current, or the later zones would wait for it.
		slices.SortStableFunc(left, func(a, b *Node) int { return cmp.Compare(s.urgency(a), s.urgency(b)) })
	}
	end := slices.IndexFunc(left, func(n *Node) bool { return n.Zone != left[0].Zone })
	if end < 0 {
		return left
	}
	return left[:end]
}

// urgency puts the nodes that are out first, so that no second zone is begun, and those that can't start last.
func (s *step) urgency(n *Node) int {
	switch {
	case n.takenOut():
		return 0
	case s.couldStart(n):
		return 1
	}
	return 2
}

func (m *Maintenance) anyUnderWay() bool { return m.Count(Draining, Waiting, Recovering) > 0 }

// startNextNode takes at most one node. If none may go and none is under way, it says why.
func (s *step) startNextNode() (obstacle string) {
	if !s.awaitSchedule() {
		return ""
	}
	var down []string
	unavailable := sets.New[string]()
	for i := range s.Nodes {
		if n := &s.Nodes[i]; n.downForOtherReasons(s.guard) {
			down = append(down, n.Name)
		} else if n.takenOut() {
			unavailable.Insert(n.Name)
		}
	}
	unavailable.Insert(down...)

	if s.limitNow() < s.Limit && s.anyUnderWay() {
		return ""
	}
	for _, n := range s.currentZone() {
		node := s.current(n)
		if n.State != Queued || node == nil {
			continue
		}
		if len(unavailable) > s.Limit || len(unavailable) == s.Limit && !unavailable.Has(n.Name) {
			obstacle = fmt.Sprintf("Down for other reasons, and counted against the %d that may be out: %s. Bring them back, or skip them.", s.Limit, phrase.List(down, ", "))
			continue
		}
		switch objections := s.objections(n); {
		case !node.Ready():
			obstacle = n.Name + " is not Ready, so it can't be drained. Bring it back, or skip it."
		case objections.WaitsFor != cluster.Holder{} && !n.Holding:
			n.Message = fmt.Sprintf("%s waits for %s. %s", n.Name, objections.WaitsFor, objections.Reason())
			s.wait = Wait{Code: WaitGuard, Message: n.Message}
		case len(objections.Peers) > 0 && !objections.LastSchedulable:
			obstacle = fmt.Sprintf("%s waits for %s. %s", n.Name, phrase.List(objections.PeerNames(), ", "), objections.Err())
		case objections.LastSchedulable:
			s.holdBack(n, objections.Err().Error(), nil)
			return ""
		default:
			s.startNode(n, node)
			return ""
		}
	}
	if s.anyUnderWay() {
		return ""
	}
	return obstacle
}

// holdBack fails or defers a node that stays blocked. While other nodes are under way, they may be all that blocks it.
func (s *step) holdBack(n *Node, why string, losses rules.Losses) {
	if s.anyUnderWay() || s.blockedSince[n.Name].IsZero() {
		s.blockedSince[n.Name] = s.now
	}
	n.Message = phrase.Clip(why, maxMessageLength)
	if s.now.Sub(s.blockedSince[n.Name]) > blockedFor {
		delete(s.blockedSince, n.Name)
		s.deferOrFail(n, why)
	}
	if n.State == Failed {
		n.Obstacles = obstaclesOf(losses)
	}
}

// startNode plans the node again, together with those that are being drained, and starts its drain.
func (s *step) startNode(n *Node, node *cluster.Node) {
	if !s.awaitTimeToFinish(n, node) || !s.checkAlertReturns(n) || !s.alertsAllowCordon(n) {
		return
	}
	if s.config.GateURL != "" && !n.GateWaived && !s.awaitGateURLToStart(n) {
		return
	}
	p, err := plan.MakeWith(s.model, append(s.draining(), n.Name), s.policy(n, s.now))
	if err != nil {
		s.holdBack(n, fault.From(err).Message, nil)
		return
	}
	if p.Verdict == plan.Blocked {
		verdict := "Its plan is blocked. "
		if p.NeedsOnlyConsent {
			verdict = "Its plan needs consent. "
		}
		s.holdBack(n, verdict+p.FirstFinding().Message(), p.Losses)
		return
	}
	delete(s.blockedSince, n.Name)
	if s.deferIfBusy(n, p) {
		return
	}
	r, answered := s.ask(prepareDrain, n)
	if !answered {
		return
	}
	switch {
	case fault.Is(r.err, fault.Unavailable):
		n.Message = fault.From(r.err).Message
	case r.err != nil && fault.From(r.err).Code == rbac.CodeDenied:
		s.fail(n, fault.From(r.err).Message+" Grant that and retry, or cancel the maintenance and have someone else start one.")
		n.BlockedBy = BlockedByRBAC
	case r.err != nil:
		s.fail(n, fault.From(r.err).Message)
		// The fresh read can show a pod that the plan did not.
		if refusal, lacksConsent := errors.AsType[*rules.ConsentError](r.err); lacksConsent {
			n.Obstacles = obstaclesOf(refusal.Missing)
		}
	default:
		s.enter(n, Draining, "")
		n.Drain, n.Holding = r.prepared.Drain.ID, true
		n.GateWaived = false
		n.BootID = node.Status.NodeInfo.BootID
		n.Taken, n.Delayed, n.Before = s.now, false, cmp.Or(n.Before, factsOf(node))
		n.Expected = addExpectations(s.model, n.Expected, node)
		s.startDrain = r.prepared.Ops
		s.audit("drain", n.Name, audit.Accepted, "Drain "+n.Drain+".")
		s.announceStart(n)
	}
}
