package maintenance

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
)

func TestWhatTheAlertGateHoldsBack(t *testing.T) {
	const queued = "running a:queued~ b:queued~"
	raises := func(alert alerts.Alert) func(*simulation) {
		alert.Name = "HighErrorRate"
		return func(s *simulation) { s.firing = []alerts.Alert{alert} }
	}
	fires := func(node model.LabelValue) func(*simulation) {
		return raises(alerts.Alert{State: alerts.Firing, Labels: model.Metric{"node": node}})
	}
	pendingFor := func(age time.Duration) func(*simulation) {
		return raises(alerts.Alert{State: alerts.Pending, Age: age})
	}
	restarts := func(warmUp time.Duration) func(*simulation) {
		return func(s *simulation) { s.warmAt = s.now.Add(warmUp) }
	}
	tells := func(times int) func(*simulation) {
		return func(s *simulation) {
			if s.heard("needs a person") != times {
				s.t.Errorf("it said %q", s.said)
			}
		}
	}
	silent := func(s *simulation) { s.alertsErr = errors.New("connection refused") }
	clears := func(s *simulation) {
		s.firing, s.alertsErr = nil, nil
		s.after(5 * time.Second)
	}
	gated := func(steps ...func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.state.AlertGate = true
			for _, step := range steps {
				step(s)
			}
		}
	}
	start := (*simulation).start
	work := func(how AfterDrain) func(*simulation) { return func(s *simulation) { s.state.AfterDrain = how } }
	drained := func(s *simulation) {
		s.after(time.Second)
		s.endDrain("a", drain.Succeeded)
	}
	wait := func(d time.Duration) func(*simulation) { return func(s *simulation) { s.pass(d) } }
	window := func(s *simulation) { s.nightly("03:00", "03:05") }
	notYet := func(s *simulation) {
		s.observed.config.GateURL, s.statuses[callGateURL] = "http://gate.example", http.StatusServiceUnavailable
	}
	agrees := func(s *simulation) { s.statuses[callGateURL] = http.StatusOK }
	// Prometheus runs only while node a takes pods.
	needsA := func(s *simulation) {
		silent(s)
		drained(s)
		s.after(301 * time.Second)
		clears(s)
	}
	testTransitions(t, []transition{
		{"nothing fires", gated(start), aDrains, ""},
		{"an alert", gated(fires(""), start), queued, "Alerts are firing: HighErrorRate. | waits for alerts"},
		{"is no failure, and is announced once", gated(fires(""), start, wait(3*time.Hour), tells(1)), queued, "It has waited since Fri 2026-01-02 03:00 UTC."},
		{"on time, across a restart", gated(fires(""), start, wait(8*time.Minute), func(s *simulation) { s.restart(time.Minute) }, tells(0), wait(time.Minute), tells(1)), queued, ""},
		{"until it clears", gated(fires(""), start, clears), aDrains, ""},
		{"no answer", gated(silent, start), queued, "Prometheus gives no answer on alerts: connection refused."},
		{"an alert that is accepted by name", gated(func(s *simulation) { s.state.IgnoreAlerts = []string{"HighErrorRate"} }, fires(""), start), aDrains, ""},
		{"an alert about the node that is next", gated(fires("a"), start), queued, "HighErrorRate"},
		{"one about the machine that began after it was taken", gated(start, fires("a"), drained), aWaits, "Do the work"},
		{"one that began before", gated(start, raises(alerts.Alert{State: alerts.Firing, Labels: model.Metric{"node": "a"}, Age: time.Minute}), drained), aDrains, "HighErrorRate"},
		{"one about a pod on it", gated(start, raises(alerts.Alert{State: alerts.Firing, Labels: model.Metric{"node": "a", "pod": "pg-0"}}), drained), aDrains, "HighErrorRate"},
		{"one about a node that is still to come", gated(start, fires("b"), drained), aDrains, "HighErrorRate"},
		{"one about a node that it has given back", gated(work(None), start, fires("a"), drained), "running a:done b:queued~", "HighErrorRate"},
		{"a pending alert from before the run", gated(pendingFor(time.Minute), start), aDrains, ""},
		{"one that began during the run", gated(work(None), start, pendingFor(time.Second), drained), "running a:done b:queued~", "Alerts are pending: HighErrorRate."},
		{"one that may have fired before Prometheus started", gated(raises(alerts.Alert{State: alerts.Pending, Age: time.Hour, MayBeOlder: true}), start), queued, "Alerts are pending"},
		{"a rule that is broken", gated(raises(alerts.Alert{State: alerts.Broken}), start), queued, "fails to evaluate these rules: HighErrorRate."},
		{"a Prometheus that has just started", gated(restarts(16*time.Minute), start, wait(15*time.Minute), tells(0)), queued, "its rules have not run for long enough"},
		{"until its rules have run", gated(restarts(16*time.Minute), start, wait(16*time.Minute)), aDrains, ""},
		{"one that restarts for ever", gated(restarts(time.Hour), start, wait(40*time.Minute), tells(1)), queued, ""},
		{"one that the drain has moved keeps its node drained", gated(work(Webhook), start, restarts(16*time.Minute), drained, wait(15*time.Minute)), aWaits, "The work has not begun."},
		{"and takes none of the work's time", gated(work(Webhook), start, restarts(16*time.Minute), drained, wait(20*time.Minute)), aWaits, "Calling the webhook."},
		{"an answer from before a node came back", gated(work(None), start, fires(""), drained), "running a:done b:queued~", "HighErrorRate"},
		{"a person is not told to begin", gated(start, fires(""), drained), aDrains, "The work has not begun. Alerts are firing"},
		{"until it clears", gated(start, fires(""), drained, clears), aWaits, "a: Drained. Do the work"},
		{"the webhook is not called", gated(work(Webhook), start, silent, drained, func(s *simulation) {
			if s.calls > 0 {
				s.t.Error("it was called")
			}
		}), aWaits, "The work has not begun."},
		{"nor after a pause", gated(work(Webhook), start, func(s *simulation) { s.do(Pause, "") }, drained, fires(""), func(s *simulation) { s.do(Resume, "") }), aWaits, "The work has not begun."},
		{"the action does not begin", gated((*simulation).patches, start, fires(""), drained), aWaits, "The work has not begun."},
		{"one that has begun is finished", gated((*simulation).patches, start, drained, silent, (*simulation).succeedsAndReboots), "running a:done b:queued~ made a:script,a:reboot", "gives no answer"},
		{"so is an accepted webhook", gated(work(Webhook), func(s *simulation) { s.statuses[callWebhook] = http.StatusAccepted }, start, drained, silent, wait(6*time.Minute)), aWaits, "has accepted"},
		{"and one that was called before a crash", gated(work(Webhook), start, drained, wait(6*time.Minute), silent, func(s *simulation) { s.restart(time.Second) }), aWaits, "Calling the webhook."},
		{"alerts don't use up the gate URL's time", gated(notYet, start, fires(""), wait(time.Minute), wait(time.Hour), agrees, clears), aDrains, ""},
		{"nor does a closed window", gated(window, notYet, start, wait(10*time.Minute), wait(23*time.Hour), agrees, wait(50*time.Minute)), aDrains, ""},
		{"last night's alert calls nobody", gated(window, fires(""), start, wait(time.Hour), clears, wait(23*time.Hour), tells(0)), aDrains, ""},
		{"a drained node is given back", gated(start, silent, drained, wait(301*time.Second)), queued, "It was given back without the work. Prometheus gives no answer"},
		{"and waits for its workloads first", gated(func(s *simulation) { s.Run("web", "a") }, start, silent, drained, wait(301*time.Second)), aRecover, "given back"},
		{"it is tried again", gated(start, needsA), aDrains, ""},
		{"but not for ever", gated(start, needsA, needsA), "paused a:failed~ b:queued~", "may need this node"},
		{"a person can let the work go ahead", gated(start, needsA, needsA, func(s *simulation) { s.do(Proceed, "a") }, silent, drained), aWaits, "Do the work"},
		{"a node that a failed try has changed is not given back", gated(scriptFails, silent, told(Retry, "a"), wait(301*time.Second)), aFailed + " made a:script", "it stays cordoned"},
		{"with defer the others go first", gated(func(s *simulation) { s.state.OnBlocked = Defer }, start, needsA), "running b:draining! a:queued~", ""},
		{"a node that is given back and then deleted", gated(start, silent, drained, func(s *simulation) { s.SetNode("a", notReady) }, wait(301*time.Second), func(s *simulation) {
			s.DeleteNode("a")
			s.SetNode("b", clustertest.Taints())
		}, clears), "running a:deleted b:draining!", "The node was deleted."},
	})
}
