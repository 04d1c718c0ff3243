package drain

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func TestADrainFollowsEveryPodThatItHasTouchedHoweverItEnded(t *testing.T) {
	cancel := func(s *simulation) {
		s.observed.cancelledBy = "omar"
		s.after(0)
		s.after(answerWait)
	}
	stopping := func(end, then func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.runJob()
			s.startWeb(losingWork)
			s.evict("web-0")
			s.evict("batch-0")
			end(s)
			then(s)
		}
	}
	timeOut := func(s *simulation) { s.after(s.state.Deadline.Sub(s.now) + time.Second) }
	bothGo := func(s *simulation) {
		s.DeletePod("web-0")
		s.DeletePod("batch-0")
		s.SetPod("web-1", clustertest.On("b"))
		s.setJob(jobFailed)
	}
	for name, c := range map[string]struct {
		happens        func(*simulation)
		gone           int
		following      bool
		headline, says string
	}{
		"still stopping": {stopping(cancel, func(*simulation) {}), 0, true, "Cancelled. 2 pods are still stopping.", "a stays cordoned."},
		"cancelled":      {stopping(cancel, bothGo), 2, false, "Cancelled. 1 Job failed.", "omar has cancelled it. a stays cordoned. Gone since it ended: 2 pods."},
		"timed out":      {stopping(timeOut, bothGo), 2, false, "Failed. 1 Job failed.", "Gone since it ended: 2 pods."},
		"one of two": {
			stopping(cancel, func(s *simulation) { s.DeletePod("web-0") }), 1, true,
			"Cancelled. 1 replacement is not Ready yet, 1 pod is still stopping.", "1 pod left on the node. shop/batch-0",
		},
		"a grace period of hours": {stopping(cancel, func(s *simulation) { s.now = s.now.Add(3 * time.Hour) }), 0, true, "Cancelled. 2 pods are still stopping.", ""},
		"pods that never stop": {
			stopping(cancel, func(s *simulation) { s.now = s.now.Add(followStoppingFor) }), 0, false, "Cancelled. When last seen: 2 pods are still stopping.", "",
		},
		"an eviction that had no answer": {func(s *simulation) {
			s.SetPod("bare", clustertest.On("a"))
			s.start(rules.Options{Force: true})
			cancel(s)
			s.DeletePod("bare")
		}, 1, false, "Cancelled. 1 pod is lost.", "Gone since it ended: 1 pod."},
		"a pod that it never touched": {func(s *simulation) {
			s.runJob()
			s.start(defaults)
			cancel(s)
			s.DeletePod("batch-0")
		}, 0, false, "Cancelled.", "1 pod left on the node."},
	} {
		s := newSimulation(t)
		c.happens(s)
		d := s.state.Drain
		if d.Following {
			d = followUp(d, s.Model, nil, s.now.Add(time.Second))
		}
		if got := d.Summary(); got.Gone != c.gone || got.Following != c.following || got.Headline.String() != c.headline || !strings.Contains(d.Message.String(), c.says) {
			t.Errorf("%s: %d gone, following is %t, %q, %q", name, got.Gone, got.Following, got.Headline, d.Message)
		}
	}
}

func TestARunThatFailsByItselfWhileTheDrainWaitsIsReportedAndKept(t *testing.T) {
	failed := func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }
	for name, c := range map[string]struct {
		arrange, then func(*simulation)
		pod           string
		outcome       Outcome
		headline      string
	}{
		"its Job fails":   {(*simulation).runJob, func(s *simulation) { s.setJob(jobFailed) }, "batch-0", OutcomeLost, "Drained. 1 Job failed."},
		"its Job retries": {(*simulation).runJob, func(s *simulation) { s.SetPod("batch-1", clustertest.On("b"), runOnce, ownedBy("batch/v1", "Job")) }, "batch-0", OutcomeReplaced, "Drained."},
		"a run of another tool": {
			func(s *simulation) {
				s.SetPod("ci-0", clustertest.On("a"), runOnce, ownedBy("ci.example.com/v1", "Run"))
			},
			func(*simulation) {}, "ci-0", OutcomeLost, "Drained. 1 pod failed.",
		},
	} {
		s := newSimulation(t)
		c.arrange(s)
		s.start(defaults)
		s.SetPod(c.pod, failed)
		s.after(time.Second)
		if len(s.sent) > 0 {
			t.Errorf("%s: it removes %s", name, s.sent)
		}
		c.then(s)
		s.after(time.Second)
		if d := s.state.Drain; d.Pods[0].State != Skipped || d.Pods[0].Outcome() != c.outcome || d.Headline().String() != c.headline {
			t.Errorf("%s: got %s, %q, %q", name, s, d.Pods[0].Outcome(), d.Headline())
		}
		s.checkNarrowed()
	}
}
