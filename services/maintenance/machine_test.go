package maintenance

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

const (
	aDrains  = "running a:draining! b:queued~"
	aWaits   = "running a:waiting! b:queued~"
	aRecover = "running a:recovering b:queued~"
	aFailed  = "paused a:failed! b:queued~"
	bDrains  = "running a:done b:draining!"
)

var notReady = clustertest.Readiness(corev1.ConditionFalse)

func rebooted(node *corev1.Node) { node.Status.NodeInfo.BootID += "next" }

func (s *simulation) controlPlane(nodes ...string) {
	for _, name := range nodes {
		s.SetNode(name, clustertest.ControlPlane)
	}
}

func (s *simulation) anotherMaintenanceTakes(node string) {
	s.observed.guard = s.observed.guard.With(disruption.Reservation{Holder: cluster.Holder{Kind: cluster.ByMaintenance, ID: "other"}, Out: []string{node}})
}

// blocked starts with a budget that keeps node a from being drained, and waits until that pauses it.
func (s *simulation) blocked() {
	s.Run("db", "a", "c")
	s.SetBudget("db", 0)
	s.start()
	s.after(4 * time.Second)
}

func TestWhichNodeIsTakenNext(t *testing.T) {
	given := func(arrange func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			arrange(s)
			s.start()
		}
	}
	testTransitions(t, []transition{
		{"the first", (*simulation).start, aDrains, "drain a accepted"},
		{"up to the limit", given(func(s *simulation) { s.state.Limit = 2 }), "running a:draining! b:draining!", ""},
		{"none of the next zone", given(func(s *simulation) {
			s.state.Limit = 2
			s.SetNode("b", func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = "other" })
		}), aDrains, ""},
		{"one that is cordoned already, since it counts against the limit", given(func(s *simulation) {
			s.SetNode("b", clustertest.Cordoned)
		}), "running a:queued~ b:draining!", ""},
		{"none while others use up the limit", given(func(s *simulation) {
			s.SetNode("a", clustertest.Cordoned)
			s.SetNode("b", notReady)
		}), "running a:queued!~ b:queued~", "needs a person. Down for other reasons, and counted against the 1 that may be out: a, b."},
		{"none that is not Ready", given(func(s *simulation) { s.SetNode("b", notReady) }), "running a:queued~ b:queued~", "b is not Ready, so it can't be drained."},
		{"one member of the control plane at a time", given(func(s *simulation) {
			s.state.Limit = 2
			s.controlPlane("a", "b")
		}), aDrains, ""},
		{"no member while one outside the selection is down", given(func(s *simulation) {
			s.controlPlane("a", "b", "c")
			s.SetNode("c", notReady)
		}), "running a:queued~ b:queued~", "waits for c. Only one member of the control plane or of etcd may be out, and c is not Ready."},
		{"no member while a deleted one is not replaced", func(s *simulation) {
			s.controlPlane("a", "b", "c")
			s.drained(Confirm)
			s.DeleteNode("a")
			s.after(time.Second)
		}, "running a:done b:queued~", "counted against the 1 that may be out: a."},
		{"no member while one outside the selection is deleted", func(s *simulation) {
			s.controlPlane("a", "b", "c")
			s.state.Limit = 2
			s.drained(Confirm)
			s.do(Pause, "")
			s.do(ConfirmWork, "a")
			s.DeleteNode("c")
			s.do(Resume, "")
		}, "running a:done b:queued~", "needs a person. b waits for c. Only one member of the control plane or of etcd may be out, and c was deleted"},
		{"no member while another maintenance has one, which needs no person", func(s *simulation) {
			s.controlPlane("a", "b", "c")
			s.anotherMaintenanceTakes("c")
			s.start()
			s.after(time.Minute)
			if s.state.Stalled() || len(s.said) > 0 {
				s.t.Errorf("it said %q", s.said)
			}
		}, "running a:queued~ b:queued~", "a waits for maintenance other."},
		{"not the last node beside another maintenance's", func(s *simulation) {
			s.state.Limit = 2
			s.anotherMaintenanceTakes("c")
			s.start()
			s.endDrain("a", drain.Succeeded)
			s.after(time.Minute)
		}, aWaits, "b waits for maintenance other. b is the last schedulable node."},
		{"never the last schedulable one", func(s *simulation) {
			s.SetNode("c", clustertest.Cordoned)
			s.state.Limit = 2
			s.start()
			s.after(time.Minute)
		}, aDrains, "b is the last schedulable node"},
		{"none whose plan is blocked, for a moment", func(s *simulation) {
			s.Run("db", "a", "c")
			s.SetBudget("db", 0)
			s.start()
			s.after(3 * time.Second)
		}, "running a:queued~ b:queued~", "Its plan is blocked."},
		{"a plan that stays blocked pauses it", (*simulation).blocked, "paused a:failed~ b:queued~", "is paused. a: Its plan is blocked."},
		{"a drain that is refused pauses it", given(func(s *simulation) { s.errs[prepareDrain] = errForbidden }), "paused a:failed~ b:queued~", "No patch."},
		{"an outage is waited out", given(func(s *simulation) { s.errs[prepareDrain] = errOutage }), "running a:queued~ b:queued~", "No answer."},
		{"none until the queue is tainted", given(func(s *simulation) { s.taintErr = errForbidden }), "running a:queued b:queued", "The taint that steers pods away can't be changed. No patch."},
		{"none while the model is stale", given(func(s *simulation) { s.observed.outage = errOutage }), "running a:queued b:queued", "It waits for the cluster to answer."},
	})
}

func TestWhatFollowsANodesDrain(t *testing.T) {
	ended := func(outcome drain.State) func(*simulation) {
		return func(s *simulation) {
			s.start()
			s.endDrain("a", outcome)
		}
	}
	testTransitions(t, []transition{
		{"it succeeded", ended(drain.Succeeded), aWaits, "needs a person: a is drained."},
		{"it succeeded without seeing its pods stop", func(s *simulation) {
			s.start()
			s.drains["drain-a"] = &drain.Summary{State: drain.Succeeded, Unconfirmed: true, Headline: "Not confirmed stopped: 1 pod."}
			s.after(time.Second)
		}, aWaits, "needs a person: a: Not confirmed stopped: 1 pod. Do the work, then confirm. | 0 of 2 nodes done. | Its pods are gone, but not confirmed stopped."},
		{"it failed", ended(drain.Failed), aFailed, "Its drain ended as failed. So it ended."},
		{"it was cancelled", ended(drain.Cancelled), aFailed, "Its drain ended as cancelled."},
		{"its record is gone", func(s *simulation) {
			s.start()
			clear(s.drains)
			s.after(61 * time.Second)
		}, aFailed, "no longer on record"},
		{"the node was deleted", func(s *simulation) {
			s.start()
			s.DeleteNode("a")
			s.after(time.Second)
		}, bDrains, "The node was deleted."},
	})
}

func TestHowTheWorkIsKnownToBeDone(t *testing.T) {
	drained := func(how AfterDrain, wait time.Duration, edits ...func(*corev1.Node)) func(*simulation) {
		return func(s *simulation) {
			s.drained(how)
			s.SetNode("a", edits...)
			s.after(wait)
		}
	}
	arrival := func(err error) func(*simulation) {
		return func(s *simulation) {
			s.drained(Confirm)
			s.errs[checkDrained] = err
			s.Run("web", "a")
			s.after(time.Second)
		}
	}
	testTransitions(t, []transition{
		{"a pod that can't be checked", arrival(errOutage), aWaits, "Do no work on it yet."},
		{"a pod, once the drain has expired", arrival(fault.New(fault.NotFound, "drain-not-found", "No drain.")), aFailed, "Do no work on it. No drain."},
		{"none", drained(None, 0), bDrains, "uncordon a succeeded"},
		{"confirm has no deadline", drained(Confirm, 59*time.Minute), aWaits, "Drained. Do the work, then confirm."},
		{"no reboot yet", drained(Reboot, 600*time.Second), aWaits, "Waiting for it to reboot."},
		{"no reboot in time", drained(Reboot, 601*time.Second), aFailed, "It is not back after 10m0s."},
		{"rebooted, not Ready", drained(Reboot, 0, rebooted, notReady), aWaits, "Rebooted. Waiting for it to be Ready."},
		{"rebooted", drained(Reboot, 0, rebooted), bDrains, ""},
		{"a reboot during the drain doesn't count", func(s *simulation) {
			s.state.AfterDrain = Reboot
			s.start()
			s.SetNode("a", rebooted)
			s.after(time.Second)
			s.endDrain("a", drain.Succeeded)
		}, aWaits, "Waiting for it to reboot."},
		{"uncordoned first", drained(Confirm, 0, clustertest.Holds()), "paused a:failed b:queued~", "Someone uncordoned it"},
		{"a pod has come", arrival(fault.New(fault.Conflict, "not-empty", "Pod web-0 has come.")), aFailed, "Do no work on it. Pod web-0 has come."},
		{"a pod that only the model shows", func(s *simulation) {
			s.state.AfterDrain = Webhook
			s.start()
			s.drains["drain-a"].State = drain.Succeeded
			s.SetPod("web-0", clustertest.On("a"))
			s.after(time.Second)
		}, aWaits, "Calling the webhook."},
		{"another member of the control plane went down", func(s *simulation) {
			s.controlPlane("a", "c")
			s.drained(Confirm)
			s.SetNode("c", notReady)
			s.after(time.Second)
		}, aFailed, "Do no work on it yet. Only one member of the control plane or of etcd may be out, and c is not Ready."},
		{"every other node went down", func(s *simulation) {
			s.drained(Confirm)
			s.SetNode("b", notReady)
			s.SetNode("c", notReady)
			s.after(time.Second)
		}, aFailed, "Do no work on it yet. a is the last schedulable node."},
	})
}

func TestWhatTheWebhookAndTheGateDecide(t *testing.T) {
	// answering has each call answered so, and checks how many are made within ten seconds.
	answering := func(v verb, status int, err error, calls int) func(*simulation) {
		return func(s *simulation) {
			s.statuses[v], s.errs[v] = status, err
			if v == callGateURL {
				s.state.AfterDrain = None
				s.start()
				s.observed.config.GateURL = "https://gate.example"
				s.endDrain("a", drain.Succeeded)
			} else {
				s.drained(Webhook)
			}
			for range 10 {
				s.after(time.Second)
			}
			if s.calls != calls {
				s.t.Errorf("it made %d calls, want %d", s.calls, calls)
			}
		}
	}
	refused := errors.New("it answered 403")
	paused := func(s *simulation) {
		s.state.AfterDrain = Webhook
		s.start()
		s.do(Pause, "")
		s.endDrain("a", drain.Succeeded)
		s.after(30 * time.Minute)
	}
	testTransitions(t, []transition{
		{"the webhook is slow", answering(callWebhook, 0, nil, 1), aWaits, "Calling the webhook."},
		{"the webhook is done", answering(callWebhook, http.StatusOK, nil, 1), bDrains, ""},
		{"the webhook accepts", answering(callWebhook, http.StatusAccepted, nil, 1), aWaits, "The webhook has accepted it."},
		{"the webhook fails", answering(callWebhook, http.StatusForbidden, refused, 3), aFailed, "The webhook failed: it answered 403."},
		{"the node is no longer drained", answering(callWebhook, 0, fault.New(fault.Conflict, "not-empty", "A pod has come."), 1), aFailed, "The webhook was not called. A pod has come."},
		{"a pause holds the webhook back", paused, "paused a:waiting! b:queued~", "The webhook is called when the maintenance resumes."},
		{"and its deadline, also where no resume ends the pause", func(s *simulation) {
			s.state.AfterDrain, s.state.Limit = Webhook, 2
			s.start()
			s.endDrain("b", drain.Failed)
			s.endDrain("a", drain.Succeeded)
			s.after(30 * time.Minute)
			s.do(Skip, "b")
		}, "running a:waiting! b:skipped", "Calling the webhook."},
		{"a pause and a resume don't repeat a call", func(s *simulation) {
			s.drained(Webhook)
			s.do(Pause, "")
			s.do(Resume, "")
			s.after(time.Minute)
			if s.calls != 1 {
				s.t.Errorf("it made %d calls", s.calls)
			}
		}, aWaits, "Calling the webhook."},
		{"a retry calls again", func(s *simulation) {
			answering(callWebhook, http.StatusForbidden, refused, 3)(s)
			s.statuses[callWebhook], s.errs[callWebhook] = http.StatusOK, nil
			s.do(Retry, "a")
		}, bDrains, ""},
		{"the gate agrees", answering(callGateURL, http.StatusOK, nil, 2), bDrains, ""},
		{"the gate says not yet", answering(callGateURL, http.StatusServiceUnavailable, nil, 6), aRecover, "The gate says not yet: 503"},
		{"the gate refuses Nodeyard", answering(callGateURL, http.StatusForbidden, refused, 3), "paused a:failed b:queued~", "The gate can't be asked: it answered 403."},
	})
}

func TestTheGateURLIsAskedBeforeANodeIsTaken(t *testing.T) {
	const untouched = "running a:queued~ b:queued~"
	answering := func(status int, err error, seconds int) func(*simulation) {
		return func(s *simulation) {
			s.observed.config.GateURL = "https://gate.example"
			s.statuses[callGateURL], s.errs[callGateURL] = status, err
			s.start()
			for range seconds / 2 {
				s.after(2 * time.Second)
			}
		}
	}
	gaveUp := answering(http.StatusServiceUnavailable, nil, 602)
	testTransitions(t, []transition{
		{"it agrees", answering(http.StatusOK, nil, 0), aDrains, ""},
		{"it has not answered", answering(0, nil, 10), untouched, "a: Asking the gate."},
		{"it says not yet", answering(http.StatusServiceUnavailable, nil, 600), untouched, "a: The gate says not yet: 503"},
		{"for too long", gaveUp, "paused a:failed~ b:queued~", "The gate has not agreed after 10m0s."},
		{"it can't be asked", answering(0, errors.New("refused"), 6), "paused a:failed~ b:queued~", "The gate can't be asked: refused."},
		{"a retry asks again", func(s *simulation) {
			gaveUp(s)
			s.do(Retry, "a")
		}, untouched, "The gate says not yet"},
		{"going ahead leaves the gate out", func(s *simulation) {
			gaveUp(s)
			s.do(Proceed, "a")
		}, aDrains, ""},
		{"but not the plan", func(s *simulation) {
			s.Run("db", "a", "c")
			s.SetBudget("db", 0)
			gaveUp(s)
			s.do(Proceed, "a")
		}, untouched, "Its plan is blocked."},
		{"an agreement from before a pause is not used", func(s *simulation) {
			s.errs[prepareDrain] = errOutage
			answering(http.StatusOK, nil, 0)(s)
			s.do(Pause, "")
			s.statuses[callGateURL], s.errs[prepareDrain] = http.StatusServiceUnavailable, nil
			s.after(time.Minute)
			s.do(Resume, "")
		}, untouched, "The gate says not yet"},
	})
}

func TestHowANodeRecovers(t *testing.T) {
	displaced := func(wait time.Duration, then func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.Run("web", "a", "c")
			s.drained(None)
			then(s)
			s.after(wait)
		}
	}
	nothing := func(*simulation) {}
	soaked := func(wait time.Duration) func(*simulation) {
		return func(s *simulation) {
			s.state.SoakSeconds = 60
			s.drained(None)
			s.after(wait)
		}
	}
	uncordonFails := func(err error) func(*simulation) {
		return func(s *simulation) {
			s.errs[liftHold] = err
			s.drained(None)
		}
	}
	testTransitions(t, []transition{
		{"a workload is a pod short", displaced(600*time.Second, nothing), aRecover, "Waiting for shop/ReplicaSet/web: 1 of 2 pods Ready."},
		{"for too long", displaced(601*time.Second, nothing), "paused a:failed b:queued~", "It has not recovered after 10m0s."},
		{"it is whole again", displaced(0, func(s *simulation) { s.SetPod("web-2", clustertest.On("c")) }), bDrains, ""},
		{"an owner of an unknown kind is not waited for", func(s *simulation) {
			s.SetPod("db-0", clustertest.On("a"), func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "Database" })
			s.drained(None)
		}, bDrains, ""},
		{"it was scaled down", displaced(0, func(s *simulation) { s.SetReplicas("web", 1) }), bDrains, ""},
		{"the node is not Ready", displaced(0, func(s *simulation) { s.SetNode("a", notReady) }), aRecover, "Waiting for the node to be Ready."},
		{"soaking", soaked(59 * time.Second), aRecover, "Soaking for 1m0s."},
		{"soaked", soaked(60 * time.Second), bDrains, ""},
		{"a relapse starts the soak again", func(s *simulation) {
			soaked(50 * time.Second)(s)
			s.SetNode("a", notReady)
			s.after(time.Second)
			s.SetNode("a", clustertest.Readiness(corev1.ConditionTrue))
			s.after(time.Second)
			s.after(59 * time.Second)
		}, aRecover, "Soaking"},
		{"the uncordon meets an outage", uncordonFails(errOutage), "running a:recovering! b:queued~", "It can't be uncordoned. No answer."},
		{"the uncordon is refused", uncordonFails(errForbidden), aFailed, "It can't be uncordoned. No patch."},
		{"the last node ends it", func(s *simulation) {
			s.drained(None)
			s.endDrain("b", drain.Succeeded)
		}, "succeeded a:done b:done", "maintenance-ended maintenance/own succeeded | 2 nodes done."},
		{"the end leads with a drain that harmed a workload", func(s *simulation) {
			s.drained(None)
			s.drains["drain-a"].Harmed, s.drains["drain-a"].Headline = true, "Drained. 1 Job failed."
			s.endDrain("b", drain.Succeeded)
			if !slices.Equal(s.state.HarmedOn, []string{"a"}) {
				s.t.Errorf("it notes harm on %v", s.state.HarmedOn)
			}
		}, "succeeded a:done b:done", "ended as succeeded. a: Drained. 1 Job failed. 2 nodes done."},
	})
}

func TestWhatACommandDoes(t *testing.T) {
	after := func(arrange func(*simulation), command Command, node string) func(*simulation) {
		return func(s *simulation) {
			arrange(s)
			s.do(command, node)
		}
	}
	started, blocked := (*simulation).start, (*simulation).blocked
	waiting := func(s *simulation) { s.drained(Confirm) }
	drainFailed := func(s *simulation) {
		s.start()
		s.endDrain("a", drain.Failed)
	}
	late := func(s *simulation) {
		s.drained(Reboot)
		s.after(11 * time.Minute)
	}
	unrecovered := func(s *simulation) {
		s.Run("web", "a")
		s.drained(None)
		s.after(11 * time.Minute)
	}
	restored := func(s *simulation) {
		after(after(waiting, Pause, ""), ConfirmWork, "a")(s)
		s.state.PausedBy = ""
		s.state.suspend()
		s.after(time.Second)
	}
	restoredWaiting := func(s *simulation) {
		waiting(s)
		s.state.suspend()
		s.after(time.Second)
	}
	interrupted := func(s *simulation) {
		s.start()
		s.now = s.now.Add(2 * time.Hour)
		s.endDrain("a", drain.Failed)
	}
	testTransitions(t, []transition{
		{"confirm", after(waiting, ConfirmWork, "a"), bDrains, ""},
		{"a restore takes back that a node is drained", restoredWaiting, "paused a:waiting! b:queued~", "It may no longer be drained."},
		{"and so does an interruption", func(s *simulation) { waiting(s); s.after(2 * time.Hour) }, "paused a:waiting! b:queued~", "It may no longer be drained."},
		{"a resume looks again", after(restoredWaiting, Resume, ""), aWaits, "Drained. Do the work"},
		{"pause starts no further node", after(after(waiting, Pause, ""), ConfirmWork, "a"), "paused a:done b:queued~", "omar has paused it."},
		{"resume", after(after(after(waiting, Pause, ""), ConfirmWork, "a"), Resume, ""), bDrains, ""},
		{"retry a drain", after(drainFailed, Retry, "a"), aDrains, ""},
		{"resume retries", after(drainFailed, Resume, ""), aDrains, ""},
		{"retry the wait", after(late, Retry, "a"), aWaits, "Waiting for it to reboot."},
		{"retry the wait of a node that was uncordoned", after(func(s *simulation) {
			late(s)
			s.SetNode("a", clustertest.Holds())
		}, Retry, "a"), aDrains, ""},
		{"retry the recovery", after(unrecovered, Retry, "a"), aRecover, "Waiting for shop/"},
		{"go ahead despite the plan", after(blocked, Proceed, "a"), aDrains, ""},
		{"go ahead after a failed drain", after(drainFailed, Proceed, "a"), aWaits, "Not drained, but told to go ahead. Do the work"},
		{"go ahead though it is late", after(late, Proceed, "a"), bDrains, ""},
		{"go ahead though it has not recovered", after(unrecovered, Proceed, "a"), bDrains, "though it had not recovered"},
		{"skip a queued node", after(started, Skip, "b"), "running a:draining! b:skipped", "Skipped by omar."},
		{"skip a draining node", after(started, Skip, "a"), "running a:skipped b:draining!", "uncordon a succeeded"},
		{"skip a waiting node", after(waiting, Skip, "a"), "running a:skipped! b:draining!", "It was left cordoned"},
		{"skip a node that is down after its turn", after(func(s *simulation) {
			after(after(waiting, Pause, ""), ConfirmWork, "a")(s)
			s.SetNode("a", notReady)
			s.do(Resume, "")
		}, Skip, "a"), bDrains, "said not to count it as down"},
		{"cancel", after(started, Cancel, ""), "cancelled a:skipped b:skipped", "omar has cancelled it. 0 nodes done, 2 skipped."},
		{"cancel leaves a waiting node cordoned", after(waiting, Cancel, ""), "cancelled a:skipped! b:skipped", "Still cordoned: a."},
		{"cancel says so if someone has uncordoned that node", after(func(s *simulation) {
			waiting(s)
			s.SetNode("a", clustertest.Holds())
		}, Cancel, ""), "cancelled a:skipped b:skipped", "Someone has uncordoned it"},
		{"the end names what is out, whoever took it out", after(func(s *simulation) {
			after(after(waiting, Pause, ""), ConfirmWork, "a")(s)
			s.SetNode("a", clustertest.Cordoned)
			s.SetNode("b", notReady)
		}, Skip, "b"), "succeeded a:done! b:skipped", "1 node done, 1 skipped. Still cordoned: a. Not Ready: b."},
		{"cancel waits for the drain to stop", after(func(s *simulation) {
			s.start()
			s.errs[liftHold] = errHoldInUse
		}, Cancel, ""), "running a:skipped! b:skipped", "Cancelling."},
		{"cancel ends though the uncordon is refused", after(func(s *simulation) {
			s.start()
			s.errs[liftHold] = errForbidden
		}, Cancel, ""), "cancelled a:skipped! b:skipped", "uncordon a failed"},
		{"one from a backup takes no node", restored, "paused a:done b:queued~", "It is from a backup"},
		{"until it is resumed", after(restored, Resume, ""), bDrains, ""},
		{"or cancelled", after(restored, Cancel, ""), "cancelled a:done b:skipped", ""},
		{"a long interruption", interrupted, "paused a:draining! b:queued~", "is paused. Nodeyard was away"},
		{"resume after it drains again", after(interrupted, Resume, ""), aDrains, "drain a accepted | is paused. Nodeyard was away or cut off for a long time, so it waits for a person. Check the nodes, then resume. | maintenance-paused maintenance/own failed | drain a accepted"},
		{"cancel after it", after(interrupted, Cancel, ""), "cancelled a:skipped b:skipped", ""},
	})
}

func TestACommandThatDoesNotApplyIsRefused(t *testing.T) {
	s := newSimulation(t)
	s.start()
	refused := func(command Command, node, want string) {
		t.Helper()
		before := s.String()
		if err := s.try(command, node); err == nil || !strings.Contains(err.Error(), want) || s.String() != before {
			t.Errorf("%s %s gives %v, and %s", command, node, err, s)
		}
	}
	refused(ConfirmWork, "a", "a is draining, so confirm doesn't apply")
	refused(Retry, "b", "b is queued")
	refused(Skip, "c", `has no node named "c"`)
	refused(Skip, "", `has no node named ""`)
	refused(Resume, "", "is not paused")

	s.endDrain("a", drain.Failed)
	asOperator := instruction{Order: Order{Command: Proceed, Node: "a"}, granted: access.Operate}
	if _, _, err := applyCommand(s.state.Maintenance, asOperator, s.observed, s.now); !fault.Is(err, fault.Conflict) {
		t.Errorf("going ahead after a failed drain with an operator's permission gives %v", err)
	}
	s.do(Proceed, "a")
	s.do(ConfirmWork, "a")
	s.do(Cancel, "")
	refused(Pause, "", "has ended or is being cancelled")
	if err := s.try(ConfirmWork, "a"); err != nil {
		t.Errorf("a second confirmation gives %v", err)
	}
}

func TestTheChatHearsOfAnObstacleOnce(t *testing.T) {
	s := newSimulation(t)
	s.SetNode("b", notReady)
	s.start()
	s.after(time.Minute)
	if len(s.said) != 1 || !s.state.Stalled() {
		t.Errorf("it said %q, and stalled is %t", s.said, s.state.Stalled())
	}
}

func TestAReplyFromBeforeACommandIsNotUsed(t *testing.T) {
	s := newSimulation(t)
	s.errs[prepareDrain] = errOutage
	s.start()
	s.observed.replies["a"] = reply{request: request{prepareDrain, s.state.Nodes[0]}, err: errForbidden}
	if err := errors.Join(s.try(Pause, ""), s.try(Resume, "")); err != nil {
		t.Fatal(err)
	}
	clear(s.errs)
	s.after(0)
	if s.String() != aDrains {
		t.Errorf("got %s", s)
	}
}

func TestNoAuditEntryIsLostWhenManyNodesChangeAtOnce(t *testing.T) {
	const count = 200
	s := newSimulation(t)
	for i := range count {
		name := fmt.Sprint("n", i)
		s.SetNode(name, clustertest.Holds(cluster.Hold{Kind: cluster.ByMaintenance, Holder: s.state.holder()}))
		n := newNode(s.Node(name))
		n.Phase, n.Holding = Draining, true
		s.state.Nodes = append(s.state.Nodes, n)
	}
	s.do(Cancel, "")
	if audited := s.heard("uncordon n"); audited != count || s.state.State != Cancelled {
		t.Errorf("%d uncordons are audited, and the maintenance is %s", audited, s.state.State)
	}
}
