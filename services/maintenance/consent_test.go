package maintenance

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func TestGoingAheadAcceptsWhatWasShownAndNothingElse(t *testing.T) {
	const aDrains, aFailed = "running a:draining! b:queued~", "paused a:failed~ b:queued~"
	withEmptyDir := func(pod *corev1.Pod) { lab.EmptyDir(&pod.Spec) }
	runsOnce := func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever }
	// goAhead lets the node fail on a pod, and has something happen before a person goes ahead.
	goAhead := func(meanwhile func(*simulation)) func(*simulation) {
		return func(s *simulation) {
			s.SetPod("bare", clustertest.On("a"), withEmptyDir)
			s.start()
			s.after(4 * time.Second)
			if obstacles := s.state.Nodes[0].describeObstacles(); obstacles != "unmanaged of shop/bare, emptyDir of shop/bare" {
				s.t.Errorf("the obstacles are %q", obstacles)
			}
			meanwhile(s)
			s.do(Proceed, "a")
			s.after(4 * time.Second)
		}
	}
	testTransitions(t, []transition{
		{"a bare pod with an emptyDir", goAhead(func(*simulation) {}), aDrains, ""},
		{"another bare pod has come", goAhead(func(s *simulation) { s.SetPod("late", clustertest.On("a")) }), aFailed, "Its plan needs consent. shop/late"},
		{"a budget has closed", goAhead(func(s *simulation) {
			s.Run("db", "a", "c")
			s.SetBudget("db", 0)
		}), aFailed, "PodDisruptionBudget db"},
		{"a run has begun, which is waited for", func(s *simulation) {
			goAhead(func(s *simulation) { s.SetPod("batch-0", clustertest.On("a"), runsOnce) })(s)
			run := s.Node("a").Pods[1]
			if decision := s.state.drainPolicy(&s.state.Nodes[0], s.now).Decide(s.Model, run); run.Name != "batch-0" || decision.Action != rules.Wait {
				s.t.Errorf("%s: %s", run.Name, decision.Action)
			}
		}, aDrains, ""},
		{"the node has failed anew since the person looked", func(s *simulation) {
			goAhead(func(s *simulation) { s.SetPod("late", clustertest.On("a")) })(s)
			stale := instruction{Order: Order{Command: Proceed, Node: "a", FailedAt: s.now.Add(-5 * time.Second)}, granted: access.Operate}
			if _, _, err := applyCommand(s.state.Maintenance, stale, s.observed, s.now); err == nil || !strings.Contains(err.Error(), "failed anew") {
				s.t.Errorf("got %v", err)
			}
		}, aFailed, ""},
	})
}

func TestLettingAMaintenanceGoOnTakesWhatStartingItTakes(t *testing.T) {
	failed := &Node{Phase: Queued, Failure: &Failure{Step: StepPlan}}
	for name, c := range map[string]struct {
		m    Maintenance
		want access.Permission
	}{
		"plain":           {Maintenance{}, access.Operate},
		"disableEviction": {Maintenance{Options: rules.Options{DisableEviction: true}}, access.BypassBudget},
		"an action":       {Maintenance{AfterDrain: RunAction}, access.RunActions},
	} {
		got := []access.Permission{c.m.Needs(Resume, nil), c.m.Needs(Retry, failed), c.m.Needs(Proceed, failed), c.m.Needs(Skip, failed)}
		if slices.ContainsFunc(got, func(p access.Permission) bool { return p != c.want }) {
			t.Errorf("%s: going on takes %v", name, got)
		}
		if c.m.Needs(Pause, nil) != access.Operate || c.m.Needs(Cancel, nil) != access.Operate {
			t.Errorf("%s: an operator can't stop it", name)
		}
	}
}
