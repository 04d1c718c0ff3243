package maintenance

import (
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
)

func TestEveryWaitSaysWhyAndEndsWithAPerson(t *testing.T) {
	const queued = "running a:queued~ b:queued~"
	taintFails := func(err error) event { return func(s *simulation) { s.taintErr = err } }
	fails := func(v verb, err error) event { return func(s *simulation) { s.errs[v] = err } }
	cutOff := func(err error) event { return func(s *simulation) { s.observed.outage = err } }
	ready := clustertest.Readiness(corev1.ConditionTrue)
	hasNoTimeout := func(s *simulation) { s.drains["drain-a"].Deadline = time.Time{} }
	needsPerson := func(times int) event { return hasSaid("needs a person", times) }
	gatesTakeTurns := func(s *simulation) {
		s.state.AlertGate, s.observed.config.GateURL, s.statuses[callGateURL] = true, "http://gate.example", http.StatusServiceUnavailable
		s.start()
		for range 4 {
			s.firing = []alerts.Alert{{Name: "Flapping", State: alerts.Firing}}
			s.after(2 * time.Minute)
			s.firing = nil
			s.after(2 * time.Minute)
		}
	}
	testTransitions(t, []transition{
		{"a taint that can't be placed", story(taintFails(errOutage), starts), untouched, "can't be changed. No answer. | waits for cluster"},
		{"pauses past the limit", story(taintFails(errOutage), starts, passes(tooLong)), "paused a:queued b:queued", "is paused. It has waited for 10m0s. The taint that steers"},
		{"until a resume", story(taintFails(errOutage), starts, passes(tooLong), taintFails(nil), told(Resume, "")), aDrains, ""},
		{"one that can't be removed at a cancel", story(starts, taintFails(errOutage), told(Cancel, ""), passes(time.Hour), needsPerson(1)), "running a:skipped b:skipped~", "Cancelling. The taint"},
		{"a drain that can't be begun", story(fails(prepareDrain, errOutage), starts), queued, "a: No answer. | waits for cluster"},
		{"pauses past the limit", story(fails(prepareDrain, errOutage), starts, passes(tooLong)), "paused a:failed~ b:queued~", "is paused. a: No answer."},
		{"an uncordon", story(fails(liftHold, errOutage), works(None), starts, drains("a")), aCordoned, "It can't be uncordoned. No answer. | waits for cluster"},
		{"pauses past the limit", story(fails(liftHold, errOutage), works(None), starts, drains("a"), passes(tooLong)), aFailed, "The uncordon failed on a."},
		{"or is given up at a cancel", story(fails(liftHold, errOutage), starts, told(Cancel, ""), passes(tooLong)), "cancelled a:skipped! b:skipped", "Still cordoned: a."},
		{"a drain that never stops", story(fails(liftHold, errHoldInUse), starts, told(Cancel, ""), passes(time.Hour), needsPerson(1)), "running a:skipped! b:skipped", ""},
		{"a drain with no timeout", story(starts, hasNoTimeout, passes(9*time.Minute), needsPerson(0), passes(time.Hour), needsPerson(1)), aDrains, "a: It is being drained. | waits for drain"},
		{"a drain that waits for a Job", story(starts, hasNoTimeout, func(s *simulation) { s.drains["drain-a"].WaitsForProtected = true }, passes(time.Hour), needsPerson(1)), aDrains, "waits for protectedPods"},
		{"another maintenance that keeps its node", story(func(s *simulation) { s.controlPlane("a", "b", "c"); s.anotherMaintenanceTakes("c") }, starts, passes(time.Hour), needsPerson(1)), queued, "waits for guard"},
		{"two gates that take turns", story(gatesTakeTurns, needsPerson(1)), queued, ""},
		{"a confirmation is asked for once", story(starts, drains("a"), restartsAfter(time.Minute), passes(time.Hour), needsPerson(1)), aWaits, "waits for confirmation"},
		{"a stall is told once across a restart", story(becomes("b", notReady), starts, cutOff(errOutage), restartsAfter(time.Second), cutOff(nil), passes(time.Hour), needsPerson(1)), queued, "waits for nodes"},
		{"and again when it comes again", story(works(None), becomes("b", notReady), starts, becomes("b", ready), becomes("b", notReady), drains("a"), hasSaid("b is not Ready", 2)), "running a:done b:queued~", ""},
		{"a cluster that is away with no node out", story(func(s *simulation) { s.nightly("03:00", "09:00") }, cutOff(errOutage), starts, passes(3*time.Hour), needsPerson(1)), untouched, "It waits for the cluster to answer. No answer."},
		{"but not before the window", story(func(s *simulation) { s.nightly("22:00", "23:00") }, cutOff(errOutage), starts, passes(3*time.Hour), needsPerson(0)), untouched, ""},
	})
}

func TestAForecastSaysBeforehandThatItNeedsAPerson(t *testing.T) {
	endless := func(s *simulation) {
		s.SetPod("batch", clustertest.On("b"), func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever })
		s.state.Options.Force = true
	}
	for name, c := range map[string]struct {
		arrange event
		want    string
	}{
		"nothing":                    {story(), ""},
		"a confirmation":             {works(Confirm), "Each node waits until someone confirms its work."},
		"a cordoned node":            {becomes("b", clustertest.Cordoned), "counted against the 1 that may be out: b."},
		"which a wider limit allows": {story(becomes("b", clustertest.Cordoned), (*simulation).twoAtATime), ""},
		"a node that is not Ready":   {story(becomes("b", notReady), (*simulation).twoAtATime), "b is not Ready"},
		"a member that is out":       {story(becomes("c", notReady), func(s *simulation) { s.controlPlane("a", "c") }), "a waits for c."},
		"a pod that runs to an end":  {endless, "It waits for the protected pods on b, which may never finish."},
	} {
		s := newSimulation(t)
		s.state.AfterDrain, s.state.NotBefore = Reboot, s.now.Add(time.Hour)
		c.arrange(s)
		s.start()
		got := phrase.Join(s.state.needsOfPerson(s.observed.guard)...).String()
		if !strings.Contains(got, c.want) || c.want == "" && got != "" || !strings.HasSuffix(strings.TrimSpace(s.said[0]), got) {
			t.Errorf("%s: it foresees %q, and has said %q", name, got, s.said)
		}
	}
}
