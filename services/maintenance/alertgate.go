package maintenance

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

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
)

// holdingAlerts returns those of a survey that hold the maintenance.
func (m *Maintenance) holdingAlerts(model *cluster.Model, survey poll[alerts.Survey]) []alerts.Alert {
	return lo.Reject(survey.value.Alerts, func(alert alerts.Alert, _ int) bool {
		// A series that is no alert of Prometheus' own has no age. The gate was open at each cordon, so it is younger than those.
		began := survey.asked.Add(-alert.Age)
		isOldNews := alert.State == alerts.Pending && began.Before(m.Started) && !alert.MayBeOlder
		return isOldNews || slices.Contains(m.IgnoreAlerts, alert.Name) || m.hasCaused(model, alert, began)
	})
}

// hasCaused reports whether an alert is about a machine that the maintenance has out, and began after it was taken.
func (m *Maintenance) hasCaused(model *cluster.Model, alert alerts.Alert, began time.Time) bool {
	for i := range m.Nodes {
		n := &m.Nodes[i]
		if !n.takenOut() || began.Before(cmp.Or(n.Recovery.Ability.At, n.Taken)) {
			continue
		}
		if node := model.Node(n.Name); node != nil && alert.IsAboutMachine(node) {
			return true
		}
	}
	return false
}

// objectionOfAlerts says nothing if the survey opens the gate.
func (m *Maintenance) objectionOfAlerts(model *cluster.Model, survey poll[alerts.Survey]) phrase.Message {
	if survey.err != nil {
		return msgAlertsUnknown.With(phrase.Private(phrase.Sentence(phrase.Clip(survey.err.Error(), 300))))
	}
	holding := m.holdingAlerts(model, survey)
	named := func(wording phrase.Wording, state alerts.State) phrase.Message {
		names := namesOf(lo.Filter(holding, func(alert alerts.Alert, _ int) bool { return alert.State == state }))
		if len(names) == 0 {
			return phrase.Message{}
		}
		return wording.With(phrase.Private(phrase.List(names, ", ")))
	}
	objection := phrase.Join(named(msgAlertsFiring, alerts.Firing), named(msgAlertsPending, alerts.Pending), named(msgRulesBroken, alerts.Broken))
	if objection.IsZero() && survey.value.WarmingUp {
		return msgWarmingUp
	}
	return objection
}

func namesOf(some []alerts.Alert) []string {
	return slices.Compact(slices.Sorted(slices.Values(lo.Map(some, func(alert alerts.Alert, _ int) string { return alert.Name }))))
}

// awaitNoAlerts reports whether Prometheus has just opened the gate. Only a question asked from since on counts.
// Otherwise objection says what it last answered, and says nothing if that is still to be seen.
func (s *step) awaitNoAlerts(since time.Time) (open bool, objection phrase.Message) {
	last := s.observed.alerts
	isOutdated := last.asked.IsZero() || last.asked.Before(since)
	if !isOutdated {
		objection = s.state.objectionOfAlerts(s.observed.model, last)
	}
	if !isOutdated && objection.IsZero() && s.now.Sub(last.asked) < agreementLasts {
		return true, objection
	}
	s.actions.askAlerts = s.actions.askAlerts || !last.inFlight && (isOutdated || s.now.Sub(last.asked) >= askAlertsEvery)
	s.await(WaitAlerts)
	s.found.unanswered = objection.IsZero()
	if objection == msgWarmingUp && last.value.WarmIn > 0 {
		// A whole minute keeps each answer from changing the record.
		s.found.Until = last.asked.Add(last.value.WarmIn + time.Minute).Truncate(time.Minute).UTC()
	}
	return false, objection
}

// alertsAllowCordon reports whether a queued node may be taken. It waits for as long as it takes.
func (s *step) alertsAllowCordon(n *Node, _ *cluster.Node) bool {
	if !s.state.AlertGate {
		return true
	}
	open, objection := s.awaitNoAlerts(s.lastReturn())
	if !objection.IsZero() {
		s.found.Message = phrase.Join(msgTakesNoNode, objection)
		n.Queueing.GateAsked = time.Time{} // The gate URL is not asked meanwhile, so its deadline begins anew.
	}
	return open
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
	open, objection := s.awaitNoAlerts(drained)
	if open {
		return true
	}
	if objection.IsZero() {
		n.Message = cmp.Or(n.Message, msgAskingPrometheus)
		return false
	}
	n.Message, n.Delayed = phrase.Join(msgWorkNotBegun, objection), true
	since := drained
	if n.Wait.Code == WaitAlerts {
		since = n.Wait.Since
	}
	limit := later(since, drained).Add(min(giveBackAfter, s.state.returnTimeout()))
	// A Prometheus that the drain has moved needs only time, and not the node.
	if objection == msgWarmingUp {
		limit = limit.Add(maxPostponement)
	}
	if s.isPast(limit) {
		n.Queueing.AlertReturns++
		s.turnStep = StepAlertsAfterDrain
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
