package maintenance

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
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
		{"which always goes alone", given(func(s *simulation) { s.state.Limit = 2 }), aDrains, ""},
		{"then up to the limit", given(func(s *simulation) { s.twoAtATime() }), "running a:draining! b:draining!", ""},
		{"none of the next zone", given(func(s *simulation) {
			s.twoAtATime()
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
			s.twoAtATime()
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
		}, "running a:deleted b:queued~", "counted against the 1 that may be out: a."},
		{"no member while one outside the selection is deleted", func(s *simulation) {
			s.controlPlane("a", "b", "c")
			s.twoAtATime()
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
			s.twoAtATime()
			s.anotherMaintenanceTakes("c")
			s.start()
			s.endDrain("a", drain.Succeeded)
			s.after(time.Minute)
		}, aWaits, "b waits for maintenance other. b is the last schedulable node."},
		{"never the last schedulable one", func(s *simulation) {
			s.SetNode("c", clustertest.Cordoned)
			s.twoAtATime()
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
		{"it succeeded", ended(drain.Succeeded), aWaits, "needs a person. a: Drained. Do the work, then confirm."},
		{"it succeeded without seeing its pods stop", func(s *simulation) {
			s.start()
			s.drains["drain-a"] = &drain.Summary{State: drain.Succeeded, Unconfirmed: true, Headline: phrase.StoredText("Not confirmed stopped: 1 pod.")}
			s.after(time.Second)
		}, aWaits, "needs a person. a: Its pods are gone, but not confirmed stopped. Do the work, then confirm."},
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
		}, "running a:deleted b:draining!", "Deleted, and not worked on: a."},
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
		{"skip a waiting node", after(waiting, Skip, "a"), "running a:skipped! b:draining!", "The node was left cordoned"},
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
		}, Cancel, ""), "cancelled a:skipped b:skipped", "Someone has uncordoned the node"},
		{"the end names what is out, whoever took it out", after(func(s *simulation) {
			after(after(waiting, Pause, ""), ConfirmWork, "a")(s)
			s.SetNode("a", clustertest.Cordoned)
			s.SetNode("b", notReady)
		}, Skip, "b"), "succeeded a:done! b:skipped", "Still cordoned: a. Not Ready: b. Left out: b. 1 node done, 1 skipped."},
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
