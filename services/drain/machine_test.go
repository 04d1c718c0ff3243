package drain

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

var (
	defaults     = rules.Options{}
	closedBudget = &obstacle{message: quote("PodDisruptionBudget web is closed."), nextStep: quote("Wait."), byBudget: true}
)

// startWeb starts a drain of one pod, whose eviction is then in flight.
func (s *simulation) startWeb(options rules.Options) {
	s.Run("web", "a")
	s.start(options)
}

func critical(pod *corev1.Pod) { pod.Spec.Priority = new(int32(2_000_000_000)) }

func toleratesAll(pod *corev1.Pod) {
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func TestHowADrainSucceeds(t *testing.T) {
	testTransitions(t, []transition{
		{"an empty node", func(s *simulation) { s.start(defaults) }, "succeeded", "a is drained and cordoned: 0 pods removed."},
		{"its pod is gone", func(s *simulation) {
			s.startWeb(defaults)
			s.remove("web-0")
		}, "succeeded web-0:gone", "1 pod removed. | Evicted and gone."},
		{"not while a fresh read shows a pod that the model lacks", func(s *simulation) {
			s.startWeb(defaults)
			s.evict("web-0")
			stillThere := s.Node("a")
			s.reply = func(reply *nodeReply) { reply.node = stillThere }
			s.DeletePod("web-0")
			s.after(time.Second)
		}, "running web-0:terminating", "Evicted; it has up to 30s"},
		{"not while the fresh read fails", func(s *simulation) {
			s.fail(readNode, errOutage)
			s.start(defaults)
		}, "running", "Waiting for the cluster. No answer."},
		{"not while the claim can't be released", func(s *simulation) {
			s.fail(releaseClaim, errOutage)
			s.start(defaults)
		}, "running", "Waiting for the cluster."},
		{"not if the node was uncordoned after the fresh read", func(s *simulation) {
			s.reply = func(reply *nodeReply) {
				if reply.verb == releaseClaim {
					s.SetNode("a", clustertest.Holds())
					reply.node = s.Node("a")
				}
			}
			s.start(defaults)
		}, "failed", "Someone uncordoned a"},
		{"with pods outside the selector", func(s *simulation) {
			s.startWeb(rules.Options{PodSelector: "app=db"})
		}, "succeeded web-0:skipped", "0 pods removed, 1 skipped. Pods outside the pod selector were left running."},
		{"with no grace period", func(s *simulation) {
			s.startWeb(rules.Options{GracePeriodSeconds: new(int64(0))})
			s.remove("web-0")
		}, "succeeded web-0:gone", "the kubelet did not confirm that they stopped"},
		{"after a restart, by a fresh read, when the model never showed the pod", func(s *simulation) {
			s.startWeb(defaults)
			s.evict("web-0")
			s.DeletePod("web-0")
			s.state = newState(s.state.Drain)
			s.after(time.Second)
			if !slices.Equal(s.asked, []nodeVerb{renewClaim, readNode, releaseClaim}) {
				s.t.Errorf("it asked %v", s.asked)
			}
		}, "succeeded web-0:gone", "1 pod removed"},
	})
}

func TestWhatAnEmptyNodeStillWaitsFor(t *testing.T) {
	replaced := func(edits ...func(*corev1.Pod)) func(*simulation) {
		return func(s *simulation) {
			s.startWeb(rules.Options{WaitForReplacements: true})
			s.remove("web-0")
			s.SetPod("web-1", append(edits, clustertest.On("b"))...)
			s.after(time.Second)
		}
	}
	attached := func(wait time.Duration) func(*simulation) {
		return func(s *simulation) {
			s.Put(&storagev1.VolumeAttachment{
				ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: storagev1.VolumeAttachmentSpec{NodeName: "a"}, Status: storagev1.VolumeAttachmentStatus{Attached: true},
			})
			s.start(defaults)
			s.after(wait)
		}
	}
	tolerant := func(wait time.Duration) func(*simulation) {
		return func(s *simulation) {
			s.Run("web", "a")
			s.SetPod("web-0", toleratesAll)
			s.start(defaults)
			s.remove("web-0")
			s.after(wait)
		}
	}
	testTransitions(t, []transition{
		{"a replacement that is not Ready", replaced(clustertest.Unready), "running web-0:gone", "Waiting for the replacements to be Ready."},
		{"not one that is", replaced(), "succeeded web-0:gone", "is drained"},
		{"not one that is no longer wanted", func(s *simulation) {
			replaced(clustertest.Unready)(s)
			s.DeletePod("web-1")
			s.SetReplicas("web", 0)
			s.after(time.Second)
		}, "succeeded web-0:gone", "is drained"},
		{"a volume", attached(29 * time.Second), "running", "Waiting for their volumes to detach."},
		{"a volume, but not for ever", attached(30 * time.Second), "succeeded", "Still attached: data."},
		{"a pod that may return", tolerant(14 * time.Second), "running web-0:gone", "Waiting to see where pods that tolerate the cordon land."},
		{"a pod that may return, but not for ever", tolerant(15 * time.Second), "succeeded web-0:gone", "is drained"},
		{"a pod that returns just after the node was read", func(s *simulation) {
			s.Run("web", "a")
			s.SetPod("web-0", toleratesAll)
			s.start(defaults)
			s.evict("web-0")
			s.DeletePod("web-0")
			s.reply = func(*nodeReply) { s.SetPod("web-1", clustertest.On("a"), toleratesAll) }
			s.after(time.Second)
		}, "running web-0:gone", "Waiting to see where pods that tolerate the cordon land."},
	})
}

func TestHowADrainFailsOrIsCancelled(t *testing.T) {
	blocked := func(then func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.startWeb(defaults)
			s.answer("web-0", closedBudget)
			then(s)
			s.after(time.Second)
		}
	}
	cancel := func(s *simulation) { s.observed.cancelledBy = "omar" }
	cancelInFlight := func(then func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.startWeb(defaults)
			cancel(s)
			s.after(0)
			then(s)
		}
	}
	testTransitions(t, []transition{
		{"cancelled", blocked(cancel), "cancelled web-0:blocked", "omar has cancelled it. 1 pod left on the node. shop/web-0: PodDisruptionBudget web is closed."},
		{"cancelled before its cordon", func(s *simulation) {
			s.Run("web", "a")
			cancel(s)
			s.start(defaults)
			if s.Node("a").Cordoned() {
				s.t.Error("the node is cordoned")
			}
		}, "cancelled web-0:pending", "the drain ended before its turn"},
		{"a cancel waits for an answer", cancelInFlight(func(s *simulation) { s.after(time.Second) }), "running web-0:pending", ""},
		{"a cancel reports that answer", cancelInFlight(func(s *simulation) { s.evict("web-0") }), "cancelled web-0:terminating", "still stopping when the drain ended"},
		{"a cancel says that none came", cancelInFlight(func(s *simulation) { s.after(2 * time.Second) }), "cancelled web-0:blocked", "had no answer yet, so it may still go"},
		{"cancelled during an outage", blocked(func(s *simulation) {
			cancel(s)
			s.fail(readNode, errOutage)
		}), "cancelled web-0:blocked", "The pods are shown as they were last seen."},
		{"timed out", blocked(func(s *simulation) { s.now = s.now.Add(11 * time.Minute) }), "failed web-0:blocked", "Timed out after 10m30s."},
		{"timed out during an outage", blocked(func(s *simulation) {
			s.observed.outage = errOutage
			s.now = s.now.Add(11 * time.Minute)
		}), "failed web-0:blocked", "Timed out after 10m30s. No answer."},
		{"timed out without a replacement", func(s *simulation) {
			s.startWeb(rules.Options{WaitForReplacements: true})
			s.remove("web-0")
			s.after(11 * time.Minute)
		}, "failed web-0:gone", "No Ready replacement for shop/web-0."},
		{"its holder was away too long", blocked(func(s *simulation) {
			s.state.Holder.Kind, s.observed.holderExpired = cluster.ByMaintenance, true
		}), "failed web-0:blocked", "Its maintenance was interrupted for a long time"},
		{"uncordoned", blocked(func(s *simulation) { s.SetNode("a", clustertest.Holds()) }), "failed web-0:blocked", "Someone uncordoned a"},
		{"cordoned anew by another", blocked(func(s *simulation) { s.SetNode("a", clustertest.Cordoned) }), "failed web-0:blocked", "It is now cordoned by omar."},
		{"the node was deleted", blocked(func(s *simulation) { s.DeleteNode("a") }), "failed web-0:blocked", "a was deleted during the drain"},
		{"the node registered again", blocked(func(s *simulation) {
			s.DeleteNode("a")
			s.SetNode("a")
		}), "failed web-0:blocked", "has registered again as a new node"},
		{"waiting won't help", func(s *simulation) {
			s.startWeb(defaults)
			s.answer("web-0", &obstacle{message: quote("Two budgets."), nextStep: quote("Fix them."), nonRetryable: true})
		}, "failed web-0:failed", "Waiting won't help. 1 pod left on the node. shop/web-0: Two budgets."},
		{"the cordon is refused", func(s *simulation) {
			s.fail(placeClaim, fault.New(fault.Forbidden, "missing-permission", "No patch."))
			s.startWeb(defaults)
			if refusal := s.state.Refusal; refusal == nil || *refusal != (Refusal{"missing-permission", true}) {
				s.t.Errorf("the refusal is %+v", refusal)
			}
		}, "failed web-0:pending", "No patch."},
	})
}

func TestHowAPodMovesThroughADrain(t *testing.T) {
	evicted := func(then func(*simulation), wait time.Duration) func(*simulation) {
		return func(s *simulation) {
			s.startWeb(defaults)
			s.evict("web-0")
			then(s)
			s.after(wait)
		}
	}
	nothing := func(*simulation) {}
	testTransitions(t, []transition{
		{"pending", func(s *simulation) { s.startWeb(defaults) }, "running web-0:pending sent:web-0", "Removing pods."},
		{"evicted", evicted(nothing, 0), "running web-0:terminating", "Evicted; it has up to 30s to stop."},
		{"deleted", func(s *simulation) {
			s.startWeb(rules.Options{DisableEviction: true})
			s.evict("web-0")
		}, "running web-0:terminating", "Deleted; it has up to 30s to stop."},
		{"overdue", evicted(nothing, 34*time.Second), "running web-0:terminating", "its grace period is over"},
		{"held by a finalizer", evicted(func(s *simulation) { s.terminate("web-0", "example.com/keep") }, 34*time.Second), "running web-0:terminating", "held by finalizer example.com/keep"},
		{"on a dead node", evicted(func(s *simulation) {
			s.SetNode("a", clustertest.Readiness(corev1.ConditionUnknown))
		}, 0), "running web-0:terminating", "kubelet has stopped reporting"},
		{"freed by the out-of-service taint", evicted(func(s *simulation) {
			s.SetNode("a", clustertest.Taints(corev1.Taint{Key: corev1.TaintNodeOutOfService}))
			s.DeletePod("web-0")
		}, time.Second), "succeeded web-0:gone", "since the node is out of service"},
		{"deleted by force on a dead node", evicted(func(s *simulation) {
			s.SetNode("a", clustertest.Readiness(corev1.ConditionUnknown))
			s.DeletePod("web-0")
		}, time.Second), "succeeded web-0:gone", "Unless the machine is off, containers may still run."},
		{"terminating already", func(s *simulation) {
			s.Run("web", "a")
			s.terminate("web-0")
			s.start(defaults)
		}, "running web-0:terminating", "Terminating."},
		{"terminating already, with a longer grace period than asked", func(s *simulation) {
			s.Run("web", "a")
			s.terminate("web-0")
			s.start(rules.Options{GracePeriodSeconds: new(int64(5))})
		}, "running web-0:terminating sent:web-0", ""},
		{"blocked, then removed by someone else", func(s *simulation) {
			s.startWeb(defaults)
			s.answer("web-0", closedBudget)
			s.DeletePod("web-0")
			s.after(time.Second)
		}, "succeeded web-0:gone", "| Gone."},
		{"it arrives midway", evicted(func(s *simulation) { s.Run("db", "a") }, 0), "running web-0:terminating db-0:pending sent:db-0", "It arrived during the drain."},
		{"it arrives without consent", evicted(func(s *simulation) { s.SetPod("bare", clustertest.On("a")) }, 0), "running web-0:terminating bare:failed", "Retry with force."},
		{"it keeps coming back", func(s *simulation) {
			s.startWeb(defaults)
			for i := range 3 {
				s.evict(fmt.Sprint("web-", i))
				s.DeletePod(fmt.Sprint("web-", i))
				s.SetPod(fmt.Sprint("web-", i+1), clustertest.On("a"))
				s.after(time.Second)
			}
		}, "failed web-0:gone web-1:gone web-2:gone web-3:failed", "ReplicaSet/web keeps coming back"},
		{"its rollout is restarted", func(s *simulation) {
			s.Run("web", "a")
			s.store(defaults)
			s.state.Pods[0].Restart.Deployment = "web"
			s.after(0)
			s.answer("web-0", nil)
			s.after(time.Minute)
		}, "running web-0:blocked", "Its rollout was restarted."},
	})
}

func TestWhenARemovalIsSent(t *testing.T) {
	refused := func(o *obstacle, times int, wait time.Duration) func(*simulation) {
		return func(s *simulation) {
			s.SetBudget("web", 0)
			s.startWeb(defaults)
			for range times - 1 {
				s.answer("web-0", o)
				s.after(30 * time.Second)
			}
			s.answer("web-0", o)
			s.after(wait)
		}
	}
	const waits, sent = "running web-0:blocked", "running web-0:blocked sent:web-0"
	failure := &obstacle{message: quote("No answer.")}
	groups := func(s *simulation) {
		s.observed.config.Self = types.NamespacedName{Namespace: clustertest.Namespace, Name: "nodeyard-0"}
		s.Run("nodeyard", "a")
		s.Run("dns", "a")
		s.SetPod("dns-0", critical)
		s.startWeb(defaults)
	}
	oneAtATime := func(s *simulation) {
		s.Run("web", "a", "a")
		s.start(rules.Options{MaxParallel: 1})
		s.remove("web-0")
	}
	testTransitions(t, []transition{
		{"not before its backoff", refused(failure, 2, 999*time.Millisecond), waits, ""},
		{"after its backoff", refused(failure, 2, time.Second), sent, ""},
		{"within five seconds of any failure", refused(failure, 9, 5*time.Second), sent, ""},
		{"not before Retry-After", refused(&obstacle{message: quote("Throttled."), retryAfter: 9 * time.Second}, 1, 8*time.Second), waits, ""},
		{"seldom while a budget is closed", refused(closedBudget, 9, 29*time.Second), waits, ""},
		{"at once when the budget opens", func(s *simulation) {
			refused(closedBudget, 9, 0)(s)
			s.SetBudget("web", 1)
			s.after(0)
		}, sent, ""},
		{"one at a time under one budget", func(s *simulation) {
			s.Run("db", "a", "a")
			s.SetBudget("db", 2)
			s.startWeb(defaults)
		}, "running db-0:pending db-1:pending web-0:pending sent:db-0,web-0", ""},
		{"not during an outage", func(s *simulation) {
			refused(failure, 1, 0)(s)
			s.observed.outage = errOutage
			s.after(time.Second)
		}, waits, "Waiting for the cluster."},
		{"not once the claim has lapsed", func(s *simulation) {
			refused(failure, 1, 0)(s)
			s.fail(renewClaim, errOutage)
			s.after(time.Minute)
			s.after(time.Millisecond)
		}, waits, ""},
		{"ordinary pods first", groups, "running dns-0:pending nodeyard-0:pending web-0:pending sent:web-0", "System-critical, so it goes after the others."},
		{"then critical ones", func(s *simulation) {
			groups(s)
			s.remove("web-0")
		}, "running dns-0:pending nodeyard-0:pending web-0:gone sent:dns-0", ""},
		{"Nodeyard's own last", func(s *simulation) {
			groups(s)
			s.remove("web-0")
			s.remove("dns-0")
		}, "running dns-0:gone nodeyard-0:pending web-0:gone sent:nodeyard-0", ""},
		{"no later group behind a stuck pod", func(s *simulation) {
			groups(s)
			s.answer("web-0", &obstacle{message: quote("Two budgets."), nonRetryable: true})
		}, "failed dns-0:pending nodeyard-0:pending web-0:failed", "it goes after the other pods, and the drain ended first"},
		{"not past maxParallel", oneAtATime, "running web-0:gone web-1:pending", "only 1 pod may go at a time."},
		{"when a replacement makes room", func(s *simulation) {
			oneAtATime(s)
			s.SetPod("web-2", clustertest.On("b"))
			s.after(0)
		}, "running web-0:gone web-1:pending sent:web-1", ""},
	})
}

func TestAtMostSixteenRemovalsAreInFlight(t *testing.T) {
	s := newSimulation(t)
	s.Run("web", slices.Repeat([]string{"a"}, 20)...)
	s.start(defaults)
	first := len(s.sent)
	s.evict("web-0")
	if first != 16 || len(s.sent) != 1 {
		t.Errorf("it sent %d, and %d after one answer", first, len(s.sent))
	}
}

func TestTheClaimIsRenewedAfterAThirdOfItsTimeAndReleasedAtTheEnd(t *testing.T) {
	s := newSimulation(t)
	s.startWeb(defaults)
	started := s.now
	for _, c := range []struct{ after, claimedFor time.Duration }{{14 * time.Second, 45 * time.Second}, {time.Second, time.Minute}} {
		s.after(c.after)
		if got := s.Node("a").Holds[0].ClaimedUntil.Sub(started); got != c.claimedFor {
			t.Errorf("after %s the claim ends at %s, want %s", s.now.Sub(started), got, c.claimedFor)
		}
	}
	s.remove("web-0")
	if holds := s.Node("a").Holds; len(holds) != 1 || !holds[0].ClaimedUntil.IsZero() {
		t.Errorf("the holds are %+v", holds)
	}
}
