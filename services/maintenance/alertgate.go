package maintenance

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
)

const (
	askAlertsEvery = 5 * time.Second
	// A drained node is given back after so long, since an alert or Prometheus itself may be waiting for it.
	giveBackAfter = 5 * time.Minute
	// After it has been given back so often, a person is asked.
	maxAlertReturns = 2
	// The chat is told of alerts that have held the next node back for so long.
	announceAlertsAfter = 15 * time.Minute
)

// awaitNoAlerts reports whether Prometheus has just said that nothing fires. Only a question asked from since on counts.
// Otherwise objection says what it last answered, and says nothing if that is still to be seen.
func (s *step) awaitNoAlerts(n *Node, since time.Time) (healthy bool, objection phrase.Message) {
	last := s.observed.alerts
	if last.asked.IsZero() || last.asked.Before(since) {
		s.actions.askAlerts = !last.inFlight
		return false, objection
	}
	objection = s.objectionOfAlerts(n)
	if objection.IsZero() && s.now.Sub(last.asked) < agreementLasts {
		return true, objection
	}
	if !last.inFlight && s.now.Sub(last.asked) >= askAlertsEvery {
		s.actions.askAlerts = true
	}
	return false, objection
}

func (s *step) objectionOfAlerts(n *Node) phrase.Message {
	if s.observed.alerts.err != nil {
		return msgAlertsUnknown.With(phrase.Private(phrase.Sentence(phrase.Clip(s.observed.alerts.err.Error(), 300))))
	}
	firing := slices.Clone(s.observed.alerts.value)
	for i := range s.state.Nodes {
		other := &s.state.Nodes[i]
		if node := s.observed.model.Node(other.Name); node != nil && (other == n || other.takenOut()) {
			firing = slices.DeleteFunc(firing, func(alert alerts.Alert) bool { return alert.IsAbout(node.Node) })
		}
	}
	names := sets.New[string]()
	for _, alert := range firing {
		names.Insert(phrase.Clip(alert.Name, 100))
	}
	if len(names) == 0 {
		return phrase.Message{}
	}
	return msgAlertsFiring.With(phrase.Private(phrase.List(sets.List(names), ", ")))
}

// alertsAllowCordon reports whether a queued node may be taken. It waits for as long as it takes.
func (s *step) alertsAllowCordon(n *Node, _ *cluster.Node) bool {
	if !s.state.AlertGate {
		return true
	}
	healthy, objection := s.awaitNoAlerts(n, s.lastReturn())
	if objection.IsZero() {
		s.state.alertsSince, s.state.alertsAnnounced = time.Time{}, false
		return healthy
	}
	s.wait = Wait{Code: WaitAlerts, Message: phrase.Join(msgTakesNoNode, objection)}
	n.Queueing.GateAsked = time.Time{} // The gate URL is not asked meanwhile, so its deadline begins anew.
	s.state.alertsSince = cmp.Or(s.state.alertsSince, s.now)
	if !s.state.alertsAnnounced && s.now.Sub(s.state.alertsSince) >= announceAlertsAfter {
		s.state.alertsAnnounced = true
		s.actions.messages = append(s.actions.messages, needsPersonUnlessItEnds+s.wait.Message.String())
	}
	return false
}

// lastReturn is when a node last came back. An earlier answer can't show what the work on it has caused.
func (s *step) lastReturn() (last time.Time) {
	for i := range s.state.Nodes {
		if n := &s.state.Nodes[i]; !n.Taken.IsZero() && !n.takenOut() {
			last = later(last, n.Since)
		}
	}
	return last
}

// alertsAllowWork reports whether the work on a node that was drained at a time may begin. If that takes long, it gives the node back.
func (s *step) alertsAllowWork(n *Node, drained time.Time) bool {
	if !s.state.AlertGate || n.Waivers.Has(StepAlertsAfterDrain) {
		return true
	}
	healthy, objection := s.awaitNoAlerts(n, drained)
	if healthy {
		return true
	}
	n.Message = msgAskingPrometheus
	if objection.IsZero() {
		return false
	}
	n.Message, n.Delayed = phrase.Join(msgWorkNotBegun, objection), true
	s.wait = Wait{Code: WaitAlerts, Message: aboutNode(n, n.Message)}
	if s.now.Sub(drained) > min(giveBackAfter, s.state.returnTimeout()) {
		n.Queueing.AlertReturns++
		s.giveBack(n, objection)
	}
	return false
}

// checkAlertReturns reports false for a node whose drain seems to be what keeps the alert gate closed.
func (s *step) checkAlertReturns(n *Node, _ *cluster.Node) (mayStart bool) {
	if n.Queueing.AlertReturns < maxAlertReturns || n.Waivers.Has(StepAlertsAfterDrain) {
		return true
	}
	s.deferOrFail(n, msgKeepsAlertGateClosed)
	return false
}
