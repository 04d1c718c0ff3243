package plan_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/planning/plan"
)

func TestWhatADrainWouldDoToAWorkload(t *testing.T) {
	web := func(c *clustertest.Cluster, cpu string, nodes ...string) {
		clustertest.PutReplicaSet(c.Model, lab.NewApp(clustertest.Namespace, "web", cpu, "").Pod(), nodes...)
	}
	for name, test := range map[string]struct {
		given func(*clustertest.Cluster)
		want  plan.Effect
	}{
		"spread, with room":     {func(c *clustertest.Cluster) { web(c, "1", "a", "b") }, plan.EffectSurvives},
		"spread, with no room":  {func(c *clustertest.Cluster) { web(c, "3", "a", "b") }, plan.EffectReduced},
		"one replica":           {func(c *clustertest.Cluster) { web(c, "1", "a") }, plan.EffectOutage},
		"two on one node":       {func(c *clustertest.Cluster) { web(c, "1", "a", "a") }, plan.EffectOutage},
		"two, with a budget":    {func(c *clustertest.Cluster) { web(c, "1", "a", "a"); c.SetBudget("web", 1) }, plan.EffectSurvives},
		"a budget that is shut": {func(c *clustertest.Cluster) { web(c, "1", "a", "b"); c.SetBudget("web", 0) }, plan.EffectBlocks},
		"no controller":         {func(c *clustertest.Cluster) { c.SetPod("web", clustertest.On("a")) }, plan.EffectLost},
		"no node":               {func(c *clustertest.Cluster) { web(c, "1", "") }, ""},
		"a static pod": {func(c *clustertest.Cluster) {
			clustertest.PutPod(c.Model, lab.NewApp(clustertest.Namespace, "web", "1", "").Annotated(corev1.MirrorPodAnnotationKey, "x").Pod(), "a")
		}, plan.EffectStays},
		"another scheduler": {func(c *clustertest.Cluster) {
			app := lab.NewApp(clustertest.Namespace, "web", "1", "").With(func(spec *corev1.PodSpec) { spec.SchedulerName = "other" })
			clustertest.PutReplicaSet(c.Model, app.Pod(), "a", "b")
		}, plan.EffectUnknown},
	} {
		c := clustertest.New("a", "b")
		test.given(c)
		pods := append([]*cluster.Pod{}, c.Node("a").Pods...)
		pods = append(append(pods, c.Node("b").Pods...), c.Unscheduled()...)
		// Another workload's loss is not this one's.
		c.SetPod("bare", clustertest.On("a"))
		if got := plan.NewPlanner(c.Model).Survival(pods); got.Effect != test.want {
			t.Errorf("%s: got %+v, want %q", name, got, test.want)
		}
	}
}
