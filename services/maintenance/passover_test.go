package maintenance

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
)

// byPolicy has a policy start the maintenance, in a window that closes in two hours.
func byPolicy(s *simulation) {
	s.nightly("03:00", "05:00")
	s.state.Policy, s.state.OnBlocked = PolicyRun{Name: "nightly", Ends: s.now.Add(2 * time.Hour)}, Defer
}

func settles(s *simulation) {
	for range 4 {
		s.after(4 * time.Second)
	}
}

func TestWhichNodesAPolicyPassesOver(t *testing.T) {
	const aPassedOver, aLast = "succeeded a:skipped b:done", "succeeded b:done a:skipped"
	blocked := func(s *simulation) {
		s.Run("db", "a", "c")
		s.SetBudget("db", 0)
	}
	busy := func(s *simulation) {
		s.SetPod("batch-0", clustertest.On("a"), func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever })
	}
	ends := func(outcome drain.State) event { return func(s *simulation) { s.endDrain("a", outcome) } }
	finishesB := story(settles, drains("b"), settles)
	upgrades := story(becomes("a", clustertest.ControlPlane), func(s *simulation) { s.state.Expect.KubeletVersion = "v2" })
	testTransitions(t, []transition{
		{"a blocked one", story(byPolicy, blocked, starts, finishesB), aLast, "Passed over, and still due: a. 1 node done, 1 passed over."},
		{"a busy one", story(byPolicy, busy, starts, finishesB), aLast, "Passed over. It is busy with shop/batch-0."},
		{"one that is not Ready, which holds up no other", story(byPolicy, becomes("a", notReady), starts, finishesB), aPassedOver, "Passed over. It is not Ready."},
		{"one that someone has cordoned", story(byPolicy, becomes("a", clustertest.Cordoned), starts, finishesB), "succeeded a:skipped! b:done", "cordoned for another reason"},
		{"one that other work has", story(byPolicy, func(s *simulation) { s.anotherMaintenanceTakes("a") }, starts, finishesB), aPassedOver, "a is in the hands of maintenance other."},
		{"one with a frozen namespace", story(byPolicy, runsWeb("a", "c"), freezes(clustertest.Namespace), starts, finishesB), aPassedOver, "Passed over. Namespace shop is frozen"},
		{"one whose drain fails, which is given back", story(byPolicy, starts, ends(drain.Failed), finishesB), aPassedOver, "Passed over. It was given back without the work. Its drain failed."},
		{"also if it is the last", story(byPolicy, func(s *simulation) { s.startOn("a") }, ends(drain.Failed)), "succeeded a:skipped", "uncordon a succeeded"},
		{"one whose drain meets a protected pod", story(byPolicy, starts, func(s *simulation) { s.drains["drain-a"].WaitsForProtected = true }, finishesB), aPassedOver, "given back"},
		{"those that the window leaves", story(byPolicy, starts, passes(2*time.Hour)), "running a:draining! b:skipped", "The window closed before its turn."},
		{"those that are not likely to finish in it", story(byPolicy, starts, passes(70*time.Minute), drains("a")), "succeeded a:done b:skipped", "not likely to finish"},
		{"those that a freeze has kept from it", story(byPolicy, starts, freezes(""), passes(2*time.Hour)), "succeeded a:skipped b:skipped", "before its turn. omar has frozen the cluster."},
		{"no worker's kubelet is upgraded past a member that was", story(byPolicy, upgrades, blocked, starts, settles), "succeeded a:skipped b:skipped", "no kubelet may be newer"},
		{"a drain that a person has cancelled pauses it", story(byPolicy, starts, ends(drain.Cancelled)), aFailed, "Its drain ended as cancelled."},
		{"a pause outlasts the window", story(byPolicy, starts, told(Pause, ""), drains("a"), passes(30*time.Hour)), "paused a:done b:queued", ""},
		{"and then nothing more is taken", story(byPolicy, starts, told(Pause, ""), drains("a"), passes(24*time.Hour), told(Resume, "")), "succeeded a:done b:skipped", ""},
	})
}

func TestTheChecksBeforeAndAfterANodesTurn(t *testing.T) {
	const rebootOfA = " made a:reboot"
	checks := story(byPolicy, func(s *simulation) {
		s.runs(action.Action{Name: "reboot", Reboot: true, Check: "true"})
		s.state.Policy.Checks = true
	})
	says := func(node string, verdict action.Verdict) event {
		return func(s *simulation) { s.verdicts[node] = verdict }
	}
	worked := func(afterwards action.Verdict) event {
		return story(checks, says("a", action.Due), says("b", action.Due), starts, drains("a"), says("a", afterwards), passes(time.Second))
	}
	comesBack := story(becomes("a", rebooted), passes(time.Second))
	checked := func(nodes ...string) event {
		return func(s *simulation) {
			if !slices.Equal(s.checked, nodes) {
				s.t.Errorf("the checks ran on %q, want %q", s.checked, nodes)
			}
		}
	}
	testTransitions(t, []transition{
		{"no node is taken before its check has answered", story(checks, starts, checked("a")), "running a:queued~ b:queued~", "waits for check"},
		{"one that is no longer due is left alone", story(checks, says("a", action.NotDue), says("b", action.NotDue), starts), "succeeded a:skipped b:skipped", "0 nodes done, 2 no longer due."},
		{"a broken check is no verdict", story(checks, says("a", action.Unknown), says("b", action.Due), starts), "running a:skipped b:draining!", "Passed over. Its check has given no verdict."},
		{"a node is done once it is no longer due", story(worked(action.NotDue), comesBack, checked("a", "a", "b")), bDrains + rebootOfA, ""},
		{"one that is still due has failed", story(worked(action.Due), comesBack, passes(30*time.Hour)), "paused a:failed b:queued" + rebootOfA, "its check says that it is still due"},
		{"a check that stays broken afterwards fails it too", story(worked(action.Unknown), comesBack, passes(11*time.Minute)), "paused a:failed b:queued~" + rebootOfA, "no verdict"},
		{"one that breaks once is run again", story(worked(action.Unknown), comesBack, says("a", action.NotDue), passes(5*time.Minute)), bDrains + rebootOfA, ""},
		{"in a freeze the node is uncordoned, and no check runs", story(worked(action.NotDue), freezes(""), comesBack, passes(time.Hour), checked("a")),
			"running a:recovering b:queued" + rebootOfA, "Its check runs when the freeze has ended."},
	})
}

func TestWhichEndsLeaveDoubtsAboutTheWork(t *testing.T) {
	failed := story(byPolicy, (*simulation).patches, starts, drains("a"), func(s *simulation) { s.podIs(action.Status{Phase: corev1.PodFailed}) })
	for name, c := range map[string]struct {
		happens event
		want    string
	}{
		"all done":                     {story(byPolicy, starts, drains("a"), drains("b")), ""},
		"a cancel with no failure":     {story(byPolicy, starts, told(Cancel, "")), ""},
		"a cancel after a failure":     {story(failed, told(Cancel, "")), "The work failed on a."},
		"a failure that is skipped":    {story(failed, passes(3*time.Hour), told(Skip, "a")), ""},
		"a node that is down later on": {story(byPolicy, starts, told(Pause, ""), drains("a"), becomes("a", notReady), told(Resume, ""), passes(2*time.Hour)), "Not Ready since the work: a."},
	} {
		s := newSimulation(t)
		if c.happens(s); !s.state.Over() || s.state.DoubtsAboutWork().String() != c.want {
			t.Errorf("%s: %s, with the doubts %q", name, s, s.state.DoubtsAboutWork())
		}
	}
}
