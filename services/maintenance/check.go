package maintenance

import (
	"context"
	"time"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	// A check before a node's turn counts for so long.
	checkLasts = 10 * time.Minute
	// A check after the work that has given no verdict is run again so long after it was asked for.
	recheckEvery = action.CheckTimeout + time.Minute
)

// checkSince reports whether the node has a result from its present boot, and from a time on. If not, it has the check run.
func (s *step) checkSince(n *Node, node *cluster.Node, since time.Time) (hasResult bool) {
	counts := func(result action.Result) bool {
		return result.Verdict != "" && !result.At.Before(since) && result.BootID == node.Status.NodeInfo.BootID
	}
	last := s.observed.checks[n.Name]
	if counts(last.value) {
		n.Check = last.value
	}
	switch {
	case counts(n.Check):
		return true
	case last.inFlight:
	case s.isFrozen():
		s.holdForFreeze(n, s.freezes, msgCheckFrozen)
	case s.now.Sub(last.asked) >= readPodEvery:
		s.actions.requests = append(s.actions.requests, request{runCheck, *n})
	}
	return false
}

// awaitCheckSaysDue is for the node that is next. One that has been worked on is tried again whatever its check says.
func (s *step) awaitCheckSaysDue(n *Node, node *cluster.Node) (passed bool) {
	if !s.state.Policy.Checks || n.takenOut() || n.Work.Try > 0 {
		return true
	}
	switch {
	case !s.checkSince(n, node, s.now.Add(-checkLasts)):
		n.Message = msgChecking
	case n.Check.Verdict == action.NotDue:
		n.Before = factsOf(node)
		s.enter(n, Complied, msgNoLongerDue)
	case n.Check.Verdict == action.Unknown:
		s.fail(n, msgCheckUnknown)
	default:
		n.Message = n.Message.Without(msgChecking)
		return true
	}
	return false
}

// awaitCheckSaysNotDue comes after the uncordon, since no check runs in a freeze and the node is fit for pods.
func (s *step) awaitCheckSaysNotDue(n *Node, node *cluster.Node) (passed bool) {
	if !s.state.Policy.Checks || node == nil || !n.Recovery.GivenBack.IsZero() || n.hasWaived(StepRecheck) {
		return true
	}
	since, awaited := n.Since, msgCheckingAgain
	if n.Check.Verdict == action.Unknown {
		since, awaited = later(since, s.now.Add(-recheckEvery)), msgCheckUnknown
	}
	switch {
	case !node.Ready():
		s.awaitOrFail(n, msgAwaitsNode)
	case !s.checkSince(n, node, since):
		if s.found.Code != WaitFreeze {
			s.awaitOrFail(n, awaited)
		}
	case n.Check.Verdict == action.Unknown:
		s.awaitOrFail(n, msgCheckUnknown)
	case n.Check.Verdict == action.Due:
		n.After = factsOf(node)
		s.fail(n, msgStillDue)
	default:
		return true
	}
	return false
}

// RunCheck runs an action's check on a node. It fails only if the check has not run to its end: in a freeze, or because the term is over.
func (s *Service) RunCheck(ctx context.Context, term controller.Term, actionName string, node *cluster.Node) (result action.Result, err error) {
	result = action.Result{Verdict: action.Unknown, At: s.config.Clock.Now().UTC(), BootID: node.Status.NodeInfo.BootID}
	a, _ := s.Actions().Find(actionName)
	if a.Check == "" {
		result.Cause = "This server has no action " + actionName + " with a check."
		return result, nil
	}
	if err := action.CheckSystem(node.Node); err != nil {
		result.Cause = phrase.Sentence(err.Error())
		return result, nil
	}
	result.Verdict, result.Cause, err = s.actions.RunCheck(ctx, a, node.Node, func() error {
		if !term.Valid() {
			return controller.ErrTermOver
		}
		if s.freezes.IsClusterFrozen() {
			return errFrozen
		}
		return nil
	})
	if err != nil {
		return action.Result{}, err
	}
	return result, nil
}
