package plan_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func (s fixture) karpenters(name string, edits ...func(*corev1.Node)) {
	node := lab.Machine{Name: name}.Node()
	for _, edit := range append(edits, clustertest.OfKarpenter) {
		edit(node)
	}
	s.put(node, lab.NodeClaim(name, 0))
}

func (s fixture) disk(label, value string, mode corev1.PersistentVolumeAccessMode) lab.Disk {
	disk := lab.NewDisk("shop", "data", label, value)
	disk.Claim.Status.Phase, disk.Claim.Spec.AccessModes = corev1.ClaimBound, []corev1.PersistentVolumeAccessMode{mode}
	s.put(disk.Volume, disk.Claim)
	return disk
}

func (s fixture) networkDisk(mode corev1.PersistentVolumeAccessMode) lab.Disk {
	return s.disk(corev1.LabelOSStable, "linux", mode)
}

func (s fixture) runOwned(app *lab.App, apiVersion, kind string) {
	neverRestarted := func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever }
	clustertest.PutPod(s.Model, app.Pod(), "a", neverRestarted, clustertest.ControlledBy(apiVersion, kind, &metav1.ObjectMeta{Name: "owner", UID: "owner"}))
}

func TestALackOfRoomOnAnAutoscaledNodeSaysThatANodeMayCome(t *testing.T) {
	const hint = "Karpenter may add a node for it, if the drain waits for new nodes"
	s := newFixture(t)
	s.karpenters("a")
	s.node(lab.Machine{Name: "b", CPU: "10m"})
	s.run(small(), "a", "a")
	s.expect("a", rules.Options{}, plan.Blocked, plan.No, rules.FitsNowhere, hint)
	s.expect("a", rules.Options{WaitForNewNodes: true}, plan.Waits, plan.Unknown, rules.NeedsNewNode, "")

	s.run(small().With(func(spec *corev1.PodSpec) { spec.NodeSelector = labels.Set{corev1.LabelHostname: "a"} }), "a", "a")
	p, err := plan.Make(s.Model, []string{"a"}, rules.Options{})
	if err != nil || p.MayGetNewNode() || !p.Pods[0].Pinned {
		t.Errorf("a pod that selects its node has %+v: %v", p.Pods[0].Findings, err)
	}
}

func TestAPodReturnsOnlyWithANodeThatStays(t *testing.T) {
	s := newFixture(t)
	s.karpenters("a")
	s.run(small(), "a")
	s.expect("a", rules.Options{}, plan.Ready, plan.Yes, rules.Autoscaled, "may terminate a")
	s.expect("a", rules.Options{KeepNode: new(true)}, plan.Ready, plan.Yes, rules.Autoscaled, "is asked to keep a")

	s.disk(corev1.LabelHostname, "a", corev1.ReadWriteOnce)
	s.run(small().With(lab.Claiming("data")), "a")
	s.expect("a", rules.Options{}, plan.Ready, plan.No, rules.Autoscaled, "is asked to keep a")
	s.expect("a", rules.Options{KeepNode: new(false)}, plan.Blocked, plan.No, rules.FitsNowhere, "is local, and goes with the node")
	s.expect("a", rules.Options{KeepNode: new(false), WaitForNewNodes: true}, plan.Blocked, plan.No, rules.FitsNowhere, "is local, and goes with the node")
	s.karpenters("a", clustertest.Disrupted)
	s.expect("a", rules.Options{}, plan.Blocked, plan.No, rules.FitsNowhere, "is local, and goes with the node")
}

func TestNoYesRestsOnANodeThatIsBeingDeleted(t *testing.T) {
	s := newFixture(t)
	s.karpenters("b", clustertest.Deleting)
	s.run(small(), "a")
	s.expect("a", rules.Options{}, plan.Blocked, plan.Unknown, rules.Crowded, "1 leaving")
}

func TestOperatorsPodsThatNeverEndAreNotWaitedFor(t *testing.T) {
	s := newFixture(t)
	s.runOwned(small(), "longhorn.io/v1beta2", "InstanceManager")
	s.expect("a", rules.Options{}, plan.Ready, plan.Unknown, rules.ServesNode, "Longhorn runs it for this node alone")

	machine := small().With(lab.Claiming("data"))
	s.runOwned(machine, "kubevirt.io/v1", "VirtualMachineInstance")
	s.networkDisk(corev1.ReadWriteMany)
	s.expect("a", rules.Options{}, plan.Ready, plan.Yes, rules.OwnerUnknown, "")
	s.networkDisk(corev1.ReadWriteOnce)
	s.expect("a", rules.Options{}, plan.Blocked, plan.Unknown, rules.CannotMigrate, "only one node can mount its claim data")
}

func TestPodsThatShareAVolumeOfOneNodeAreNoYes(t *testing.T) {
	s := newFixture(t)
	s.run(small().With(lab.Claiming("data")), "a", "a", "a")
	s.networkDisk(corev1.ReadWriteOnce)
	s.expect("a", rules.Options{}, plan.Ready, plan.Unknown, rules.SharesVolume, "shares claim data with 2 other pods")
	s.networkDisk(corev1.ReadWriteMany)
	s.expect("a", rules.Options{}, plan.Ready, plan.Yes, rules.LastReplica, "")
}

func TestAResizedPodIsPlannedWithItsRecommendationOrIsUnknown(t *testing.T) {
	recommending := func(cpu, mode string) clustertest.Object {
		const layout = `{"apiVersion":"autoscaling.k8s.io/v1","kind":"VerticalPodAutoscaler","metadata":{"namespace":"shop","name":"web"},
			"spec":{"targetRef":{"kind":"ReplicaSet","name":"web"},"updatePolicy":{"updateMode":%q}},
			"status":{"recommendation":{"containerRecommendations":[{"containerName":"web","target":{"cpu":%q}}]}}}`
		vpa := &unstructured.Unstructured{}
		labtest.Must(t, vpa.UnmarshalJSON(fmt.Appendf(nil, layout, mode, cpu)))
		return vpa
	}
	s := newFixture(t)
	s.node(lab.Machine{Name: "b", CPU: "1"})
	s.run(small().Annotated("vpaUpdates", "Pod resources updated"), "a")
	s.expect("a", rules.Options{}, plan.Ready, plan.Unknown, rules.NotModelled, "can't see the recommendation")
	s.put(recommending("500m", "Recreate"))
	s.expect("a", rules.Options{}, plan.Ready, plan.Yes, rules.Resized, "500m")
	s.put(recommending("2", "Recreate"))
	s.expect("a", rules.Options{}, plan.Blocked, plan.Unknown, rules.Crowded, "too little CPU")

	s.run(small(), "a")
	s.put(recommending("2", "Off"))
	s.expect("a", rules.Options{}, plan.Ready, plan.Yes, rules.LastReplica, "")

	// A pod of unknown size may take all the room that another needs, so that other one goes first.
	s.run(lab.NewApp("shop", "worker", "100m", "").Annotated("vpaUpdates", "Pod resources updated"), "a")
	s.expect("a", rules.Options{}, plan.Ready, plan.Yes, rules.EvictedFirst, "")
}

func TestTheSchedulersNewerFiltersAllowNoFalseYes(t *testing.T) {
	declaring := func(name string, features ...string) clustertest.Object {
		node := lab.Machine{Name: name}.Node()
		node.Status.DeclaredFeatures = features
		return node
	}
	const feature = "RestartAllContainersOnContainerExits"
	s := newFixture(t)
	s.run(small().With(func(spec *corev1.PodSpec) {
		spec.Containers[0].RestartPolicyRules = []corev1.ContainerRestartRule{{Action: corev1.ContainerRestartRuleActionRestartAllContainers}}
	}), "a")
	s.expect("a", rules.Options{}, plan.Ready, plan.Yes, rules.LastReplica, "")
	s.put(declaring("a", feature))
	s.expect("a", rules.Options{}, plan.Blocked, plan.No, rules.FitsNowhere, "1 without feature "+feature)
	s.put(declaring("b", feature))
	s.expect("a", rules.Options{}, plan.Ready, plan.Yes, rules.LastReplica, "")

	s.run(small().With(func(spec *corev1.PodSpec) { spec.SchedulingGroup = &corev1.PodSchedulingGroup{} }), "a")
	s.expect("a", rules.Options{}, plan.Ready, plan.Unknown, rules.NotModelled, "together with its group")

	drivers := storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: s.networkDisk(corev1.ReadWriteOnce).Volume.Spec.CSI.Driver}}}
	s.run(small().With(lab.Claiming("data")), "a")
	s.put(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: drivers})
	s.expect("a", rules.Options{}, plan.Ready, plan.Unknown, rules.NotModelled, "lack the driver")
	s.put(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: "b"}, Spec: drivers})
	s.expect("a", rules.Options{}, plan.Ready, plan.Yes, rules.LastReplica, "")
}
