package scheduling

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
)

// answer is a Result without its details.
type answer struct {
	fit   Fit
	cause Cause
}

var (
	yes     = answer{fit: Yes}
	nowhere = answer{No, NoFeasibleNode}
)

func unknown(cause Cause) answer { return answer{Unknown, cause} }

// expectAnswers drains node a. The answers are by pod name.
func (f fixture) expectAnswers(t *testing.T, want ...answer) {
	t.Helper()
	simulation := drain(NewSnapshot(f.Model), "a")
	simulation.Prove()
	simulation.Place()
	var got []answer
	for _, result := range simulation.Results() {
		got = append(got, answer{result.Fit, result.Reason.Cause})
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestProofs(t *testing.T) {
	for name, c := range map[string]struct {
		setUp func(fixture)
		want  []answer
	}{
		"room for all":          {func(f fixture) { f.run(app("web", "2"), "a", "a") }, []answer{yes, yes}},
		"room for two of three": {func(f fixture) { f.run(app("web", "2"), "a", "a", "a") }, []answer{yes, yes, nowhere}},
		"either fits, but not both": {func(f fixture) {
			f.run(app("db", "3"), "a")
			f.run(app("web", "2"), "a")
		}, []answer{unknown(DependsOnOrder), unknown(NoNodeLeft)}},
		"a competitor can close only one of two nodes": {func(f fixture) {
			f.node("c", "2")
			f.run(app("db", "3"), "a")
			f.run(app("web", "2"), "a")
		}, []answer{yes, yes}},
		"small pods may spread over the large one's nodes": {func(f fixture) {
			f.node("c", "2")
			f.run(app("db", "4"), "a")
			f.run(web(), "a", "a")
		}, []answer{unknown(DependsOnOrder), yes, yes}},
		"a Pending pod competes": {func(f fixture) {
			f.run(app("db", "4"), "")
			f.run(web(), "a")
		}, []answer{unknown(DependsOnOrder)}},
		"a competitor that fits nowhere takes no room": {func(f fixture) {
			f.run(app("db", "4", priority(-1), affinityTo("absent", host)), "a")
			f.run(web(), "a")
		}, []answer{nowhere, yes}},
		"one per host port": {func(f fixture) { f.run(web(hostPort("", "")), "a", "a") }, []answer{yes, nowhere}},
		"one per zone": {func(f fixture) {
			f.node("c", "2")
			f.run(web(antiAffinityTo("web", zone)), "a", "a")
		}, []answer{yes, nowhere}},
		"follows a pod that moves too": {func(f fixture) {
			f.run(app("db", "1"), "a")
			f.run(web(affinityTo("db", host)), "a")
		}, []answer{yes, yes}},
		"the drained zone holds the minimum down": {func(f fixture) {
			f.run(web(spreadOver(zone, corev1.NodeInclusionPolicyIgnore)), "a", "b")
		}, []answer{nowhere}},
		"the drained zone has another node": {func(f fixture) {
			f.node("c", "1")
			f.run(web(spreadOver(zone, corev1.NodeInclusionPolicyIgnore)), "a", "a", "b")
		}, []answer{yes, yes}},
		"preemption": {func(f fixture) {
			f.run(app("filler", "3"), "b")
			f.run(app("db", "2", priority(10)), "a")
			f.run(app("web", "2"), "a")
		}, []answer{unknown(MayPreempt), unknown(OthersMayPreempt)}},
		"tolerates the cordon": {func(f fixture) { f.run(app("web", "5", lab.TolerateAll), "a") }, []answer{unknown(MayReturn)}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			c.setUp(f)
			f.expectAnswers(t, c.want...)
		})
	}
}

func TestWhatTheFiltersCannotDecide(t *testing.T) {
	withVolume := func(source corev1.VolumeSource) *lab.App {
		return web(func(spec *corev1.PodSpec) { spec.Volumes = []corev1.Volume{{Name: "disk", VolumeSource: source}} })
	}
	claiming := web(lab.Claiming("data"))
	for name, c := range map[string]struct {
		app   *lab.App
		setUp func(fixture)
		want  answer
	}{
		"pinned here":      {app: web(lab.BoundTo("a")), want: answer{No, PinnedToRemovedNode}},
		"pinned elsewhere": {app: web(lab.BoundTo("b")), want: unknown(PinnedToOtherNode)},
		"other scheduler":  {app: web(func(spec *corev1.PodSpec) { spec.SchedulerName = "volcano" }), want: unknown(OtherScheduler)},
		"gates":            {app: web(func(spec *corev1.PodSpec) { spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}} }), want: unknown(SchedulingGates)},
		"resource claims":  {app: web(func(spec *corev1.PodSpec) { spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} }), want: unknown(ResourceClaims)},
		"ephemeral volume": {app: withVolume(corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{}}), want: unknown(EphemeralVolume)},
		"inline volume":    {app: withVolume(corev1.VolumeSource{ISCSI: &corev1.ISCSIVolumeSource{}}), want: unknown(InlineVolume)},
		"missing claim":    {app: claiming, want: unknown(UnboundClaim)},
		"local volume":     {claiming, func(f fixture) { f.disk(host, "a") }, answer{No, LocalVolume}},
		"zone labels": {claiming, func(f fixture) {
			volume := f.disk(zone, "2").Volume
			volume.Spec.NodeAffinity = nil
			volume.Labels = labels.Set{zone: "2"}
			f.put(volume)
		}, unknown(ZoneLabelledVolume)},
		"volume limit": {claiming, func(f fixture) {
			f.disk(zone, "2")
			driver := storagev1.CSINodeDriver{Name: lab.Driver, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(1))}}
			f.put(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "b"}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{driver}}})
			f.run(app("db", "", lab.Claiming("other")), "b")
		}, unknown(VolumeLimit)},
		"volumes unreadable": {claiming, func(f fixture) { f.MarkForbidden(cluster.Volumes) }, unknown(VolumesUnreadable)},
		"namespaces unreadable": {web(antiAffinityTo("db", host), func(spec *corev1.PodSpec) {
			spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].NamespaceSelector = &metav1.LabelSelector{}
		}), func(f fixture) { f.MarkForbidden(cluster.Namespaces) }, unknown(NamespacesUnreadable)},
		"unmodelled, and too large anyway": {app: app("web", "5", lab.Claiming("data")), want: nowhere},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			f.run(c.app, "a")
			if c.setUp != nil {
				c.setUp(f)
			}
			f.expectAnswers(t, c.want)
		})
	}
}

func TestAControllerThatChoseTheNodeMayChooseItAgain(t *testing.T) {
	f := newFixture()
	pod := clustertest.PutPod(f.Model, web().Pod(), "a", clustertest.ControlledBy("example.com/v1", "Agent", &metav1.ObjectMeta{Name: "web"}), func(pod *corev1.Pod) {
		pod.ManagedFields = []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:nodeName":{}}}`)}}
	})
	f.expectAnswers(t, unknown(BoundByController))
	if !IgnoresCordon(f.Model, pod) {
		t.Error("it should ignore the cordon")
	}
}

func TestIgnoresCordon(t *testing.T) {
	for name, c := range map[string]struct {
		app  *lab.App
		want bool
	}{
		"ordinary":         {web(), false},
		"tolerant":         {web(lab.TolerateAll), true},
		"pinned here":      {web(lab.BoundTo("a")), true},
		"pinned elsewhere": {web(lab.BoundTo("b")), false},
	} {
		f := newFixture()
		if got := IgnoresCordon(f.Model, f.run(c.app, "a")[0]); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestProofsStopAtTheLimitOfEffort(t *testing.T) {
	f := newFixture()
	f.run(web(), "a")
	simulation := drain(NewSnapshot(f.Model), "a")
	simulation.effort = maxEffort
	simulation.Prove()
	simulation.Place()
	if got := simulation.Results()[0]; got.Fit != Unknown || got.Reason.Cause != TooLarge || got.Destination != "b" {
		t.Errorf("got %+v", got)
	}
}
