package drain

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

var losingWork = rules.Options{ProtectedPods: rules.EvictProtected, AllowUnreplaced: true}

func runOnce(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever }

func ownedBy(apiVersion, kind string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.OwnerReferences[0].APIVersion, pod.OwnerReferences[0].Kind = apiVersion, kind
	}
}

func selecting(key, value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{key: value} }
}

// refuseWeb has the ReplicaSet web report that it can't create a pod.
func (s *simulation) refuseWeb(message string) {
	failure := appsv1.ReplicaSetCondition{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Reason: "FailedCreate", Message: message}
	s.Put(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: clustertest.Namespace, Name: "web", UID: "web"},
		Status:     appsv1.ReplicaSetStatus{Conditions: []appsv1.ReplicaSetCondition{failure}},
	})
}

// runJob adds the Job batch with one pod on node a, and setJob edits it.
func (s *simulation) runJob() {
	s.setJob(func(*batchv1.JobStatus) {})
	s.SetPod("batch-0", clustertest.On("a"), runOnce, ownedBy("batch/v1", "Job"), func(pod *corev1.Pod) { pod.Labels[batchv1.JobCompletionIndexAnnotation] = "4" })
}

func (s *simulation) setJob(edit func(*batchv1.JobStatus)) {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: clustertest.Namespace, Name: "batch", UID: "batch"}, Spec: batchv1.JobSpec{BackoffLimit: new(int32(0))}}
	edit(&job.Status)
	s.Put(job)
}

func jobFailed(status *batchv1.JobStatus) {
	status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobFailureTarget, Status: corev1.ConditionTrue, Message: "Out of retries"}}
}

func succeeded(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded }

func unschedulable(pod *corev1.Pod) {
	pod.Status = corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/2 nodes are available."}}}
}

func TestEachPodsOutcomeAndTheHeadline(t *testing.T) {
	web := func(then func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.startWeb(defaults)
			s.remove("web-0")
			then(s)
		}
	}
	job := func(then func(*batchv1.JobStatus)) func(*simulation) {
		return func(s *simulation) {
			s.runJob()
			s.start(losingWork)
			s.remove("batch-0")
			s.setJob(then)
			s.after(time.Second)
		}
	}
	only := func(name string, options rules.Options, edits ...func(*corev1.Pod)) func(*simulation) {
		return func(s *simulation) {
			s.SetPod(name, append(edits, clustertest.On("a"))...)
			s.start(options)
			s.remove(name)
		}
	}
	for name, c := range map[string]struct {
		happens  func(*simulation)
		outcome  Outcome
		headline string
	}{
		"not gone yet":           {func(s *simulation) { s.startWeb(defaults) }, "", ""},
		"no replacement yet":     {web(func(*simulation) {}), OutcomePending, "Drained. 1 replacement is not Ready yet."},
		"a starting replacement": {web(func(s *simulation) { s.SetPod("web-1", clustertest.On("b"), clustertest.Unready) }), OutcomePending, "Drained. 1 replacement is not Ready yet."},
		"a Ready replacement":    {web(func(s *simulation) { s.SetPod("web-1", clustertest.On("b")) }), OutcomeReplaced, "Drained."},
		"one that fits nowhere":  {web(func(s *simulation) { s.SetPod("web-1", unschedulable) }), OutcomePending, "Drained. 1 pod is Pending."},
		"one that needs the node": {web(func(s *simulation) {
			s.state.Pods[0].ReturnsWithNode = true
			s.SetPod("web-1", unschedulable)
		}), OutcomeReturnsWithNode, "Drained. 1 pod returns with the node."},
		"and has lost it": {web(func(s *simulation) {
			s.state.Pods[0].ReturnsWithNode = true
			s.SetPod("web-1", unschedulable)
			s.DeleteNode("a")
		}), OutcomePending, "Drained. 1 pod is Pending."},
		"scaled down":                            {web(func(s *simulation) { s.SetReplicas("web", 0) }), OutcomeNotReplaced, "Drained."},
		"its controller is refused":              {web(func(s *simulation) { s.refuseWeb("forbidden") }), OutcomeNotReplaced, "Drained. 1 pod was not made again."},
		"a quota that still counted the old pod": {web(func(s *simulation) { s.refuseWeb("exceeded quota: cpu") }), OutcomePending, "Drained. 1 replacement is not Ready yet."},
		"a quota that goes on refusing": {web(func(s *simulation) {
			s.refuseWeb("exceeded quota: cpu")
			s.now = s.now.Add(quotaWait)
		}), OutcomeNotReplaced, "Drained. 1 pod was not made again."},
		"a quota that the plan found too small": {web(func(s *simulation) {
			s.state.Pods[0].AdmissionDoubt = "The quota has no room."
			s.refuseWeb("exceeded quota: cpu")
		}), OutcomeNotReplaced, "Drained. 1 pod was not made again."},
		"its Job failed":   {job(jobFailed), OutcomeLost, "Drained. 1 Job failed."},
		"its index failed": {job(func(status *batchv1.JobStatus) { status.FailedIndexes = new("1,3-5") }), OutcomeLost, "Drained. 1 Job failed."},
		"a bare pod":       {only("bare", rules.Options{Force: true}), OutcomeLost, "Drained. 1 pod is lost."},
		"a run-once pod":   {only("ci-0", losingWork, runOnce, ownedBy("ci.example.com/v1", "Run")), OutcomeLost, "Drained. 1 pod is lost."},
		"a finished pod":   {only("bare", defaults, succeeded), OutcomeFinished, "Drained."},
		"an unknown owner": {only("db-0", defaults, ownedBy("db.example.com/v1", "Cluster")), OutcomeUnknown, "Drained. 1 pod has no known replacement."},
		"left out":         {func(s *simulation) { s.startWeb(rules.Options{PodSelector: "app=db"}) }, "", "Not drained: the pod selector left 1 pod on the node."},
		"the worst first": {func(s *simulation) {
			s.runJob()
			s.startWeb(losingWork)
			s.SetPod("web-1", unschedulable)
			s.setJob(jobFailed)
			s.remove("web-0")
			s.remove("batch-0")
		}, OutcomeLost, "Drained. 1 Job failed, 1 pod is Pending."},
		"its node is out of service": {func(s *simulation) {
			s.SetPod("bare", clustertest.On("a"))
			s.start(rules.Options{Force: true})
			s.SetNode("a", clustertest.Taints(corev1.Taint{Key: corev1.TaintNodeOutOfService}))
			s.remove("bare")
		}, OutcomeLost, "Not confirmed stopped: 1 pod removed from a node that was not reporting. 1 pod is lost."},
	} {
		s := newSimulation(t)
		c.happens(s)
		d := s.state.Drain
		if d.Following {
			d = followUp(d, s.Model, nil, s.now)
		}
		if d.Pods[0].Outcome() != c.outcome || d.Headline().String() != c.headline {
			t.Errorf("%s: got %q, %q; want %q, %q", name, d.Pods[0].Outcome(), d.Headline(), c.outcome, c.headline)
		}
	}
}

func TestAnOutcomeIsFollowedUntilItIsFinalOrTimeIsUp(t *testing.T) {
	s := newSimulation(t)
	s.startWeb(defaults)
	s.remove("web-0")
	if soon, late := followUp(s.state.Drain, s.Model, nil, s.now.Add(time.Minute)), followUp(s.state.Drain, s.Model, nil, s.now.Add(followFor)); !soon.Following || late.Following {
		t.Errorf("following is %t after a minute, and %t when time is up", soon.Following, late.Following)
	}
	if headline := new(followUp(s.state.Drain, s.Model, nil, s.now.Add(followFor))).Headline().String(); headline != "Drained. When last seen: 1 replacement is not Ready yet." {
		t.Errorf("when time is up the headline is %q", headline)
	}
	s.SetPod("web-1", clustertest.On("b"))
	replaced := followUp(s.state.Drain, s.Model, nil, s.now)
	s.DeletePod("web-1")
	if later := followUp(replaced, s.Model, nil, s.now); replaced.Following || later.Pods[0].Outcome() != OutcomeReplaced {
		t.Errorf("following is %t, and a later rollout made the outcome %s", replaced.Following, later.Pods[0].Outcome())
	}
}

func TestHowADrainWaitsForProtectedPods(t *testing.T) {
	waiting := func(options rules.Options, then func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.runJob()
			s.startWeb(options)
			s.remove("web-0")
			s.after(time.Hour)
			then(s)
		}
	}
	nothing := func(*simulation) {}
	finishes := func(s *simulation) {
		s.SetPod("batch-0", succeeded)
		s.after(0)
	}
	withTimeout := defaults
	withTimeout.TimeoutSeconds = new(int64(600))
	testTransitions(t, []transition{
		{"past the default timeout", waiting(defaults, nothing), "running batch-0:waiting web-0:gone", "Waiting since Fri 2026-01-02 03:00 UTC for 1 protected pod: shop/batch-0."},
		{"until it finishes", waiting(defaults, func(s *simulation) {
			finishes(s)
			s.remove("batch-0")
			if outcome := s.state.Pods[0].Outcome(); outcome != OutcomeFinished {
				s.t.Errorf("its outcome is %s", outcome)
			}
		}), "succeeded batch-0:gone web-0:gone", ""},
		{"the default timeout then runs on", waiting(defaults, func(s *simulation) {
			finishes(s)
			s.answer("batch-0", &obstacle{message: quote("Refused.")})
			s.after(11 * time.Minute)
		}), "failed batch-0:blocked web-0:gone", "Timed out after 10m30s."},
		{"not past a timeout that was asked for", waiting(withTimeout, nothing), "failed batch-0:waiting web-0:gone", "Not evicted: it is protected"},
		{"until a person says to evict it", waiting(defaults, func(s *simulation) {
			s.observed.evictProtected = []types.UID{s.state.Pods[0].UID}
			s.after(0)
		}), "running batch-0:pending web-0:gone sent:batch-0", ""},
		{"which covers no other pod", waiting(defaults, func(s *simulation) {
			s.observed.evictProtected = []types.UID{"another"}
			s.after(0)
		}), "running batch-0:waiting web-0:gone", ""},
		{"critical pods don't wait for it", func(s *simulation) {
			s.runJob()
			s.SetPod("dns-0", clustertest.On("a"), critical)
			s.start(defaults)
		}, "running batch-0:waiting dns-0:pending sent:dns-0", ""},
		{"not once the drain is sure to fail", func(s *simulation) {
			s.runJob()
			s.startWeb(defaults)
			s.answer("web-0", &obstacle{message: quote("Two budgets."), nonRetryable: true})
		}, "failed batch-0:waiting web-0:failed", "Waiting won't help."},
	})
}

func TestWhatADrainDoesNotWaitFor(t *testing.T) {
	oneAtATime := func(edits ...func(*corev1.Pod)) func(*simulation) {
		return func(s *simulation) {
			s.SetNode("a", func(node *corev1.Node) { node.Labels["pool"] = "gpu" })
			s.SetPod("first-0", append(edits, clustertest.On("a"))...)
			s.SetReplicas("first", 1)
			options := losingWork
			options.MaxParallel = 1
			s.startWeb(options)
			s.remove("first-0")
		}
	}
	stalled := func(wait time.Duration) func(*simulation) {
		return func(s *simulation) {
			s.SetPod("dns-0", clustertest.On("a"), critical)
			s.startWeb(defaults)
			s.answer("web-0", &obstacle{message: quote("Closed."), retryAfter: time.Hour})
			s.after(wait)
		}
	}
	goesFirst := func(then func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.Run("big", "a")
			s.Run("web", "a")
			s.store(defaults)
			s.state.Pods[0].EvictionGroup = -1
			s.after(0)
			s.remove("big-0")
			then(s)
		}
	}
	const next = "running first-0:gone web-0:pending sent:web-0"
	testTransitions(t, []transition{
		{"the replacement of a run-once pod", oneAtATime(runOnce, ownedBy("ci.example.com/v1", "Run")), next, ""},
		{"that of an unknown owner", oneAtATime(ownedBy("db.example.com/v1", "Cluster")), next, ""},
		{"one that returns with the node", func(s *simulation) {
			s.SetPod("first-0", clustertest.On("a"))
			s.startWeb(rules.Options{MaxParallel: 1})
			s.state.Pods[0].ReturnsWithNode = true
			s.remove("first-0")
		}, next, ""},
		{"one that selects the node by name", oneAtATime(selecting(corev1.LabelHostname, "a")), next, ""},
		{"but one that a new node could take is waited for", oneAtATime(selecting("pool", "gpu")), "running first-0:gone web-0:pending", "The next follows shop/first-0."},
		{"that of a Job that has failed, which is no success", func(s *simulation) {
			s.runJob()
			options := losingWork
			options.WaitForReplacements = true
			s.start(options)
			s.setJob(jobFailed)
			s.remove("batch-0")
		}, "failed batch-0:gone", "No Ready replacement for shop/batch-0. Job/batch has failed: Out of retries."},
		{"a blocked pod holds a critical one up for a while", stalled(stallWait - time.Second), "running dns-0:pending web-0:blocked", ""},
		{"but not for ever", stalled(stallWait), "running dns-0:pending web-0:blocked sent:dns-0", ""},
		{"a pod that goes first holds the rest up", goesFirst(func(s *simulation) { s.SetPod("big-1", unschedulable) }), "running big-0:gone web-0:pending", ""},
		{"until its replacement has a node", goesFirst(func(s *simulation) {
			s.SetPod("big-1", clustertest.On("b"), clustertest.Unready)
			s.after(0)
		}), "running big-0:gone web-0:pending sent:web-0", ""},
		{"or the wait is over", goesFirst(func(s *simulation) { s.after(placementWait) }), "running big-0:gone web-0:pending sent:web-0", ""},
		{"a Node that is deleted once it is empty", func(s *simulation) {
			s.startWeb(rules.Options{WaitForReplacements: true})
			s.remove("web-0")
			s.DeleteNode("a")
			s.after(time.Minute)
			s.SetPod("web-1", clustertest.On("b"))
			s.after(time.Second)
		}, "succeeded web-0:gone", "a has been deleted, after its pods were confirmed gone: 1 pod removed."},
	})
}
