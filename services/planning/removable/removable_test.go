package removable_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/planning/removable"
)

// fixture has nodes of 4 CPUs, which take the zones 0, 1 and 2 in turn.
type fixture struct{ *cluster.Model }

func newFixture(nodes string) fixture {
	f := fixture{cluster.NewModel()}
	for i, name := range strings.Fields(nodes) {
		f.node(lab.Machine{Name: name, CPU: "4", Labels: labels.Set{corev1.LabelTopologyZone: fmt.Sprint(i % 3)}})
	}
	return f
}

func (f fixture) put(objects ...clustertest.Object) { clustertest.PutObjects(f.Model, objects...) }

func (f fixture) node(machine lab.Machine, edits ...func(*corev1.Node)) {
	node := machine.Node()
	for _, edit := range edits {
		edit(node)
	}
	f.put(node)
}

func (f fixture) run(app *lab.App, nodes string) {
	clustertest.PutReplicaSet(f.Model, app.Pod(), strings.Fields(nodes)...)
}

func (f fixture) find(t *testing.T, zones bool) *removable.Answer {
	return removable.Find(t.Context(), f.Model, removable.Question{Selector: labels.Everything(), ZoneHeadroom: zones})
}

func app(name, cpu string) *lab.App { return lab.NewApp("shop", name, cpu, "") }

func onePerNode(a *lab.App) *lab.App {
	return a.With(func(spec *corev1.PodSpec) {
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: a.Selector(), TopologyKey: corev1.LabelHostname}},
		}}
	})
}

func reasonFor(answer *removable.Answer, node string) string {
	if at := slices.IndexFunc(answer.Kept, func(kept removable.Kept) bool { return kept.Node == node }); at >= 0 {
		return fmt.Sprint(answer.Kept[at].Code, ": ", answer.Kept[at].Message())
	}
	return "goes"
}

func TestWhatPinsANode(t *testing.T) {
	budget := func(f fixture, status policyv1.PodDisruptionBudgetStatus) {
		f.run(app("web", "100m"), "a a b")
		b := app("web", "").Budget(1)
		b.Status = status
		f.put(b)
	}
	edit := func(change func(*corev1.Node)) func(fixture) {
		return func(f fixture) { f.node(lab.Machine{Name: "a", CPU: "1"}, change) }
	}
	mirror := func(priority int32) func(fixture) {
		return func(f fixture) {
			clustertest.PutPod(f.Model, app("static", "").Annotated(corev1.MirrorPodAnnotationKey, "x").Pod(), "a", func(pod *corev1.Pod) { pod.Spec.Priority = &priority })
		}
	}
	for name, c := range map[string]struct {
		arrange func(fixture)
		want    string
	}{
		"a single replica":    {func(f fixture) { f.run(app("web", "1"), "a") }, "goes"},
		"a cordon":            {edit(clustertest.Cordoned), "goes"},
		"the control plane":   {edit(clustertest.ControlPlane), "controlPlane"},
		"a dead kubelet":      {edit(clustertest.Readiness(corev1.ConditionUnknown)), "notReady"},
		"its annotation":      {edit(func(n *corev1.Node) { n.Annotations = labels.Set{neighbours.ClusterAutoscaler.KeepAnnotation: "true"} }), "asksToStay"},
		"a bare pod":          {func(f fixture) { clustertest.PutPod(f.Model, app("shell", "").Pod(), "a") }, "pinned: shop/shell: No controller owns it"},
		"a static pod":        {mirror(0), "pinned: shop/static: A static pod"},
		"a static system pod": {mirror(2_000_001_000), "goes"},
		"an emptyDir":         {func(f fixture) { f.run(app("cache", "").With(lab.EmptyDir), "a") }, "emptyDir scratch will be lost"},
		"a disposable emptyDir": {func(f fixture) {
			f.run(app("cache", "").With(lab.EmptyDir).Annotated(cluster.AutoscalerDisposableVolumes, "logs, scratch"), "a")
		}, "goes"},
		"a protected pod":                 {func(f fixture) { f.run(app("web", "").Annotated(cluster.KarpenterDoNotDisrupt, "true"), "a") }, "asks not to be evicted"},
		"a pod that tolerates the cordon": {func(f fixture) { f.run(app("web", "").With(lab.TolerateAll), "a") }, "may come back"},
		"another scheduler": {func(f fixture) {
			f.run(app("web", "").With(func(spec *corev1.PodSpec) { spec.SchedulerName = "volcano" }), "a")
		}, "scheduler volcano"},
		"a budget that throttles": {func(f fixture) {
			budget(f, policyv1.PodDisruptionBudgetStatus{ExpectedPods: 3, CurrentHealthy: 3, DesiredHealthy: 2, DisruptionsAllowed: 1})
		}, "goes"},
		"a closed budget": {func(f fixture) {
			budget(f, policyv1.PodDisruptionBudgetStatus{ExpectedPods: 3, CurrentHealthy: 2, DesiredHealthy: 2})
		}, "is closed until"},
		"unreadable budgets": {func(f fixture) { f.MarkForbidden(cluster.Budgets) }, "may not list poddisruptionbudgets"},
		"a local volume that no pod mounts": {func(f fixture) {
			disk := lab.NewDisk("shop", "data", corev1.LabelHostname, "a")
			f.put(disk.Volume, disk.Claim)
		}, "localVolume: It holds the data of claim shop/data"},
		"a volume of the whole data centre": {func(f fixture) {
			disk := lab.NewDisk("shop", "data", corev1.LabelOSStable, "linux")
			f.put(disk.Volume, disk.Claim)
		}, "goes"},
		"unreadable volumes":      {func(f fixture) { f.MarkForbidden(cluster.Volumes) }, "volumesUnreadable"},
		"a hostPath":              {func(f fixture) { f.run(app("db", "").With(lab.HostPath(false)), "a") }, "hostPath: It may hold data of shop/db-0"},
		"all of several replicas": {func(f fixture) { f.run(app("web", ""), "a a") }, "All 2 ready replicas"},
		"DRA devices": {func(f fixture) {
			f.put(&resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "gpus"}, Spec: resourcev1.ResourceSliceSpec{NodeName: new("a")}})
		}, "draDevices"},
	} {
		f := newFixture("b c d")
		f.node(lab.Machine{Name: "a", CPU: "1"})
		c.arrange(f)
		if got := reasonFor(f.find(t, false), "a"); !strings.Contains(got, c.want) {
			t.Errorf("with %s, a is %q, want %q", name, got, c.want)
		}
	}
}

func TestHowManyGoWithHeadroom(t *testing.T) {
	withGPU := func(spec *corev1.PodSpec) {
		spec.Containers[0].Resources.Requests["example.com/gpu"] = resource.MustParse("1")
	}
	for name, c := range map[string]struct {
		arrange     func(fixture)
		zones       bool
		want        int
		kept, warns string
	}{
		"no pod at all":             {arrange: func(fixture) {}, want: 4, kept: "lastNodes"},
		"pods that fill one node":   {arrange: func(f fixture) { f.run(app("web", "1"), "a b c d") }, want: 4, kept: "headroom"},
		"pods that need two":        {arrange: func(f fixture) { f.run(app("web", "1"), "a b c d e") }, want: 3, kept: "headroom: It is needed as headroom. If "},
		"pods that need four":       {arrange: func(f fixture) { f.run(app("web", "2"), "a b c d e f a b") }, want: 1},
		"the same, losing a zone":   {arrange: func(f fixture) { f.run(app("web", "2"), "a b c d e f a b") }, zones: true, kept: "If zone "},
		"half of it, losing a zone": {arrange: func(f fixture) { f.run(app("web", "2"), "a b c d") }, zones: true, want: 3},
		"one replica per node":      {arrange: func(f fixture) { f.run(onePerNode(app("web", "100m")), "a b c d") }, want: 1},
		"no headroom today":         {arrange: func(f fixture) { f.run(app("web", "3"), "a b c d e f") }, warns: "Even with all nodes, shop/web-", kept: "fits nowhere"},
		"a pod that can never move": {arrange: func(f fixture) {
			f.run(app("db", "1").With(func(spec *corev1.PodSpec) { spec.NodeSelector = labels.Set{corev1.LabelHostname: "a"} }), "a")
		}, want: 4, warns: "shop/db-0 would find no room if a failed"},
		"a large pod of another scheduler": {arrange: func(f fixture) {
			f.node(lab.Machine{Name: "a", CPU: "16"})
			f.node(lab.Machine{Name: "b", CPU: "16"})
			f.node(lab.Machine{Name: "c", CPU: "16", Taints: []corev1.Taint{{Key: "other", Effect: corev1.TaintEffectNoSchedule}}})
			f.run(app("train", "12").With(func(spec *corev1.PodSpec) { spec.SchedulerName = "volcano" }), "a")
		}, want: 4, kept: "If a failed too, shop/train-0"},
		"an idle node that is the only stand-in": {arrange: func(f fixture) {
			for _, name := range []string{"a", "b"} {
				f.node(lab.Machine{Name: name, CPU: "2", Extended: corev1.ResourceList{"example.com/gpu": resource.MustParse("1")}})
			}
			f.run(app("train", "1").With(withGPU), "a")
		}, want: 4, kept: "If a failed too, shop/train-0 might find no node"},
	} {
		f := newFixture("a b c d e f")
		c.arrange(f)
		answer := f.find(t, c.zones)
		var kept string
		for _, k := range answer.Kept {
			kept += reasonFor(answer, k.Node) + "\n"
		}
		warned := strings.Join(answer.Warnings(), " ")
		if len(answer.Nodes) != c.want || !answer.Complete || !strings.Contains(kept, c.kept) || !strings.Contains(warned, c.warns) || (warned == "") != (c.warns == "") {
			t.Errorf("with %s, %d go, want %d. It warns %q, and keeps:\n%s", name, len(answer.Nodes), c.want, warned, kept)
		}
	}
}

func TestOnlyMatchingNodesAreCandidatesButAllTakePods(t *testing.T) {
	f := newFixture("a b c d")
	f.run(app("web", "1"), "a b d")
	answer := removable.Find(t.Context(), f.Model, removable.Question{Selector: labels.SelectorFromSet(labels.Set{corev1.LabelTopologyZone: "0"})})
	if len(answer.Nodes) != 2 || len(answer.Kept) != 0 || answer.MovedPods != 2 || answer.Allocatable.CPU != 8000 {
		t.Errorf("got %+v", answer)
	}
}

func TestWithNoTimeNothingIsClaimed(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	answer := removable.Find(ctx, newFixture("a b c").Model, removable.Question{Selector: labels.Everything()})
	if len(answer.Nodes) > 0 || answer.Complete || !strings.HasPrefix(reasonFor(answer, "a"), "notExamined") || !strings.Contains(answer.Warnings()[0], "time ran out") {
		t.Errorf("got %+v", answer)
	}
}

func TestATenantIsNotToldWhosePodOrVolumeKeepsANode(t *testing.T) {
	f := newFixture("a b c d")
	f.run(app("web", "3"), "a b c")
	f.run(app("db", "1").With(func(spec *corev1.PodSpec) { spec.NodeSelector = labels.Set{corev1.LabelHostname: "a"} }), "a")
	disk := lab.NewDisk("shop", "data", corev1.LabelHostname, "b")
	f.put(disk.Volume, disk.Claim)
	for _, sees := range []bool{true, false} {
		answer := f.find(t, false).Narrow(func(string) bool { return sees })
		for _, text := range []string{reasonFor(answer, "a"), reasonFor(answer, "b"), reasonFor(answer, "d"), answer.Warnings()[0]} {
			if strings.Contains(text, "shop") != sees || strings.Contains(text, "another tenant") == sees {
				t.Errorf("seeing the namespace is %t, and the answer says %q", sees, text)
			}
		}
	}
}

func TestTheAnswerNamesTheDevicesThatGoAndWhoDecides(t *testing.T) {
	f := newFixture("a b c")
	f.node(lab.Machine{Name: "gpu", CPU: "1", Labels: labels.Set{"karpenter.sh/nodepool": "gpu"}, Extended: corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("8")}})
	warnings := strings.Join(f.find(t, false).Warnings(), " ")
	if !strings.Contains(warnings, "gives up 8 nvidia.com/gpu") || !strings.Contains(warnings, "decides on gpu.") {
		t.Errorf("the warnings are %q", warnings)
	}
}
