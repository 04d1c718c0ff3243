package plan_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func (s fixture) planOf(node string, options rules.Options, inMaintenance bool) *plan.Plan {
	policy, err := options.Check()
	labtest.Must(s.t, err)
	policy.InMaintenance = inMaintenance
	p, err := plan.MakeWith(s.Model, []string{node}, policy)
	labtest.Must(s.t, err)
	return p
}

func pinnedTo(node string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{corev1.LabelHostname: node} }
}

func TestWhichPodsMayReturnWithTheirNodeInAMaintenance(t *testing.T) {
	apart := func(spec *corev1.PodSpec) {
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: small().Selector(), TopologyKey: corev1.LabelHostname}},
		}}
	}
	for name, c := range map[string]struct {
		arrange func(fixture)
		want    plan.Verdict
	}{
		"one replica on each node": {func(s fixture) { s.run(small().With(apart), "a", "b") }, plan.Ready},
		"pinned to the node":       {func(s fixture) { s.run(small().With(pinnedTo("a")), "a") }, plan.Ready},
		"the only replica, with no room elsewhere": {func(s fixture) {
			s.node(lab.Machine{Name: "b", CPU: "50m"})
			s.run(small(), "a")
		}, plan.Blocked},
		"its own node would not take it back": {func(s fixture) {
			s.node(lab.Machine{Name: "a", Taints: []corev1.Taint{{Key: "retired", Effect: corev1.TaintEffectNoSchedule}}})
			s.run(small().With(apart), "a", "b")
		}, plan.Blocked},
	} {
		s := newFixture(t)
		c.arrange(s)
		rolling, alone := s.planOf("a", rules.Options{}, true), s.planOf("a", rules.Options{}, false)
		if rolling.Verdict != c.want || rolling.Pods[0].ReturnsWithNode != (c.want == plan.Ready) || alone.Verdict != plan.Blocked {
			t.Errorf("%s: %s in a maintenance and %s alone: %s", name, rolling.Verdict, alone.Verdict, rolling.Pods[0].Explanation())
		}
	}
}

func TestALaterOrdinalWaitsForAnEarlierOneThatFindsNoNode(t *testing.T) {
	s := newFixture(t)
	app := lab.NewApp("shop", "db", "1", "64Mi")
	set := app.StatefulSet(2)
	set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
	s.node(lab.Machine{Name: "b", CPU: "500m"})
	s.put(set)
	for _, name := range []string{"db-0", "db-1"} {
		clustertest.PutPod(s.Model, app.Pod(), "a", clustertest.ControlledBy("apps/v1", "StatefulSet", set), func(pod *corev1.Pod) { pod.Name = name })
	}
	p := s.planOf("a", rules.Options{}, false)
	if first, second := p.Pods[0], p.Pods[1]; first.Fit != plan.No || second.Replaced || !strings.Contains(second.Explanation(), "not made again until db-0 is Ready") {
		t.Errorf("db-0: %s; db-1: %s", first.Explanation(), second.Explanation())
	}
}

func TestAPodSelectorThatLeavesPodsIsWarnedOf(t *testing.T) {
	s := newFixture(t)
	s.run(small(), "a", "b")
	if first := s.planOf("a", rules.Options{PodSelector: "app=none"}, false).FirstFinding(); first == nil || !strings.Contains(first.Message(), "matches no pod") {
		t.Errorf("a selector that matches nothing gives %+v", first)
	}
	if first := s.planOf("a", rules.Options{PodSelector: "app=web"}, false).FirstFinding(); first != nil {
		t.Errorf("a selector that matches all gives %s", first.Message())
	}
}

func TestANodeWithMorePodsThanADrainHoldsIsBlocked(t *testing.T) {
	s := newFixture(t)
	for i := range rules.MaxPods + 1 {
		clustertest.PutPod(s.Model, small().Pod(), "a", func(pod *corev1.Pod) { pod.Name, pod.Status.Phase = fmt.Sprintf("done-%05d", i), corev1.PodSucceeded })
		if i == rules.MaxPods-1 && s.planOf("a", rules.Options{}, false).Verdict != plan.Ready {
			t.Error("a node at the limit is not ready")
		}
	}
	if p := s.planOf("a", rules.Options{}, false); p.Verdict != plan.Blocked || p.FirstFinding().Code != rules.TooManyPods {
		t.Errorf("the verdict is %s", p.Verdict)
	}
}
