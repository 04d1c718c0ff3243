package devices_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/cluster/devices"
	"github.com/nodeyard/nodeyard/services/lab"
)

const (
	gpu    = "nvidia.com/gpu"
	driver = "gpu.nvidia.com"
)

type fixture struct{ *cluster.Model }

func (f fixture) put(objects ...clustertest.Object) { clustertest.PutObjects(f.Model, objects...) }

func (f fixture) plugin(name, model, count string, edits ...func(*corev1.Node)) {
	node := lab.Machine{Name: name, Labels: labels.Set{gpu + ".product": model}, Extended: corev1.ResourceList{gpu: resource.MustParse(count)}}.Node()
	for _, edit := range edits {
		edit(node)
	}
	f.put(node)
}

func (f fixture) pod(name, node, gpus string, edits ...func(*corev1.Pod)) *cluster.Pod {
	pod := lab.NewApp("ml", name, "1", "").Pod()
	pod.Spec.Containers[0].Resources.Requests[gpu] = resource.MustParse(gpus)
	return clustertest.PutPod(f.Model, pod, node, edits...)
}

// slice has four devices, named 0 to 3, in a pool that is named after the node.
func slice(node string, edits ...func(*resourcev1.ResourceSlice)) *resourcev1.ResourceSlice {
	s := lab.GPUSlice(driver, node, "H100", 4)
	for _, edit := range edits {
		edit(s)
	}
	return s
}

func claim(name string, user *cluster.Pod, adminAccess bool, names ...string) *resourcev1.ResourceClaim {
	c := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: name}}
	c.Status.Allocation = &resourcev1.AllocationResult{}
	for _, device := range names {
		result := resourcev1.DeviceRequestAllocationResult{Driver: driver, Pool: "a", Device: "gpu-" + device, AdminAccess: &adminAccess}
		c.Status.Allocation.Devices.Results = append(c.Status.Allocation.Devices.Results, result)
	}
	if user != nil {
		c.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", UID: user.UID}, {Resource: "pods", UID: "another"}}
	}
	return c
}

func servedByClaim(pod *corev1.Pod) {
	pod.Status.ExtendedResourceClaimStatus = &corev1.PodExtendedResourceClaimStatus{RequestMappings: []corev1.ContainerExtendedResourceRequest{{ResourceName: gpu}}}
}

func describe(inventory devices.Inventory) string {
	var stocks []string
	for _, s := range inventory.Stocks {
		stocks = append(stocks, fmt.Sprintf("%s %s: %d of %d, %d on %s, %d unschedulable %v", s.Resource, s.Model, s.Free, s.Total, s.LargestFree, s.LargestOn, s.Unschedulable, s.Holders))
	}
	return strings.Join(stocks, "; ")
}

func TestEachDeviceIsCountedOnce(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(fixture)
		want    string
	}{
		"plugins, by model": {func(f fixture) {
			f.plugin("a", "T4", "4")
			f.plugin("b", "T4", "4")
			f.plugin("c", "A100", "8")
			f.pod("train", "a", "3")
			f.pod("serve", "b", "2")
			f.pod("done", "b", "2", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
		}, "nvidia.com/gpu A100: 8 of 8, 8 on c, 0 unschedulable []; nvidia.com/gpu T4: 3 of 8, 2 on b, 0 unschedulable [{ml Pod/train 3} {ml Pod/serve 2}]"},
		"a cordoned node": {func(f fixture) {
			f.plugin("a", "T4", "8", clustertest.Cordoned)
			f.plugin("b", "T4", "1")
		}, "nvidia.com/gpu T4: 9 of 9, 1 on b, 8 unschedulable []"},
		"devices that turned unhealthy in use": {func(f fixture) {
			f.plugin("a", "T4", "1")
			f.plugin("b", "T4", "1")
			f.pod("train", "a", "2")
		}, "nvidia.com/gpu T4: 1 of 2, 1 on b, 0 unschedulable [{ml Pod/train 2}]"},
		"a claim that two pods share": {func(f fixture) {
			f.put(slice("a"), claim("x", f.pod("train", "a", "0"), false, "0", "1"))
		}, "gpu.nvidia.com H100: 2 of 4, 2 on a, 0 unschedulable [{ml Pod/train 2}]"},
		"a device that two claims share, and a monitor": {func(f fixture) {
			f.put(slice("a"), claim("x", nil, false, "0"), claim("y", nil, false, "0"), claim("monitor", nil, true, "0", "1", "2", "3"))
		}, "gpu.nvidia.com H100: 3 of 4, 3 on a, 0 unschedulable [{ml ResourceClaim/x 1}]"},
		"a slice of an older generation": {func(f fixture) {
			f.put(slice("a"), slice("a", func(s *resourcev1.ResourceSlice) {
				s.Name, s.Spec.Pool.Generation, s.Spec.Devices = "new", 2, s.Spec.Devices[:3]
			}))
		}, "gpu.nvidia.com H100: 3 of 3, 3 on a, 0 unschedulable []"},
		"partitions of two devices": {func(f fixture) {
			f.put(claim("x", nil, false, "1"), slice("a", func(s *resourcev1.ResourceSlice) {
				for i := range s.Spec.Devices {
					s.Spec.Devices[i].ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: fmt.Sprint(i / 2)}}
				}
			}))
		}, "gpu.nvidia.com H100: 1 of 2, 1 on a, 0 unschedulable [{ml ResourceClaim/x 1}]"},
		"a tainted device": {func(f fixture) {
			f.put(slice("a", func(s *resourcev1.ResourceSlice) {
				s.Spec.Devices[0].Taints = []resourcev1.DeviceTaint{{Effect: resourcev1.DeviceTaintEffectNoSchedule}}
			}))
		}, "gpu.nvidia.com H100: 4 of 4, 3 on a, 1 unschedulable []"},
		"a device that a rule taints": {func(f fixture) {
			rule := &resourcev1.DeviceTaintRule{ObjectMeta: metav1.ObjectMeta{Name: "broken"}}
			rule.Spec.DeviceSelector, rule.Spec.Taint.Effect = &resourcev1.DeviceTaintSelector{Driver: new(driver), Device: new("gpu-2")}, resourcev1.DeviceTaintEffectNoSchedule
			f.put(slice("a"), rule)
		}, "gpu.nvidia.com H100: 4 of 4, 3 on a, 1 unschedulable []"},
		"static partitions and a twin": {func(f fixture) {
			class := lab.DeviceClassOf(driver)
			class.Spec.ExtendedResourceName = new(gpu)
			f.put(class, slice("a", func(s *resourcev1.ResourceSlice) {
				for i, kind := range []string{"gpu", "mig", "mig", "vfio"} {
					s.Spec.Devices[i].Attributes["type"] = resourcev1.DeviceAttribute{StringValue: &kind}
				}
			}))
		}, "gpu.nvidia.com/mig H100: 2 of 2, 2 on a, 0 unschedulable []; nvidia.com/gpu H100: 1 of 1, 1 on a, 0 unschedulable []"},
		"devices of no one node": {func(f fixture) {
			f.put(slice("a", func(s *resourcev1.ResourceSlice) { s.Spec.NodeName, s.Spec.AllNodes = nil, new(true) }), lab.Machine{Name: "b"}.Node())
		}, "gpu.nvidia.com H100: 4 of 4, 0 on , 0 unschedulable []"},
		"a request by name that DRA serves": {func(f fixture) {
			class := lab.DeviceClassOf(driver)
			class.Spec.ExtendedResourceName = new(gpu)
			f.put(class, slice("a"), claim("x", f.pod("train", "a", "1", servedByClaim), false, "0"))
		}, "nvidia.com/gpu H100: 3 of 4, 3 on a, 0 unschedulable [{ml Pod/train 1}]"},
		"a plugin and a driver for the same devices": {func(f fixture) {
			f.plugin("a", "NVIDIA-H100", "4")
			f.pod("old", "a", "2")
			f.put(slice("a"), claim("x", f.pod("new", "a", "1", servedByClaim), false, "0"))
		}, "nvidia.com/gpu H100: 1 of 4, 1 on a, 0 unschedulable [{ml Pod/old 2} {ml Pod/new 1}]"},
		"claims that can't be read": {func(f fixture) { f.put(slice("a")); f.MarkForbidden(cluster.ResourceClaims) }, ""},
	} {
		f := fixture{cluster.NewModel()}
		f.put(lab.Machine{Name: "a"}.Node())
		c.arrange(f)
		if got := describe(devices.Count(f.Model, f.Nodes(), true)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestOtherTenantsHoldTheRestAsOne(t *testing.T) {
	f := fixture{cluster.NewModel()}
	f.plugin("a", "T4", "8")
	f.pod("train", "a", "3")
	f.pod("serve", "a", "2")
	f.pod("own", "a", "1", func(pod *corev1.Pod) { pod.Namespace = "shop" })
	narrowed := devices.Count(f.Model, f.Nodes(), true).Narrow(func(namespace string) bool { return namespace == "shop" })
	if got := describe(narrowed); !strings.HasSuffix(got, "2 of 8, 2 on a, 0 unschedulable [{shop Pod/own 1} {  5}]") {
		t.Errorf("got %s", got)
	}
}
