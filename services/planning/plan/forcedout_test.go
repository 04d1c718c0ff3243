package plan_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func TestNoGracePeriodOnANodeThatIsNotReadyForcesPodsOut(t *testing.T) {
	ownGrace := func(seconds int64) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = &seconds }
	}
	terminating := func(pod *corev1.Pod) {
		clustertest.BeingDeleted(pod)
		pod.DeletionGracePeriodSeconds = new(int64(30))
	}
	finished := func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded }
	zero, five := new(int64(0)), new(int64(5))
	for name, test := range map[string]struct {
		ready   corev1.ConditionStatus
		grace   *int64
		pod     func(*corev1.Pod)
		verdict plan.Verdict
		warning rules.Code
	}{
		"a Ready node":                  {corev1.ConditionTrue, zero, ownGrace(0), plan.Ready, ""},
		"the option":                    {corev1.ConditionUnknown, zero, ownGrace(30), plan.Blocked, rules.ForcedOut},
		"the pod's own":                 {corev1.ConditionFalse, nil, ownGrace(0), plan.Blocked, rules.ForcedOut},
		"the option outranks the pod's": {corev1.ConditionUnknown, five, ownGrace(0), plan.Waits, rules.NodeNotReady},
		"a terminating pod":             {corev1.ConditionUnknown, nil, terminating, plan.Waits, rules.NodeNotReady},
		"a terminating pod, cut short":  {corev1.ConditionUnknown, zero, terminating, plan.Blocked, rules.ForcedOut},
		"a finished pod":                {corev1.ConditionUnknown, zero, finished, plan.Ready, rules.NodeNotReady},
	} {
		t.Run(name, func(t *testing.T) {
			c := clustertest.New("b")
			c.SetNode("a", clustertest.Readiness(test.ready))
			c.Run("db", "a")
			c.SetPod("db-0", test.pod)
			p, err := plan.Make(c.Model, []string{"a"}, rules.Options{GracePeriodSeconds: test.grace})
			if err != nil {
				t.Fatal(err)
			}
			var codes []string
			for _, warning := range p.Warnings {
				codes = append(codes, string(warning.Code))
			}
			if p.Verdict != test.verdict || strings.Join(codes, " ") != string(test.warning) {
				t.Errorf("the verdict is %s, with the warnings %v", p.Verdict, codes)
			}
		})
	}
}
