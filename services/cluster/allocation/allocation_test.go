package allocation_test

import (
	"math"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

func cpu(quantity string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(quantity)}
}

func container(name, request string) corev1.Container {
	return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Requests: cpu(request)}}
}

func TestPodDemand(t *testing.T) {
	app := []corev1.Container{container("app", "100m")}
	sidecar := container("proxy", "100m")
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)

	for name, tc := range map[string]struct {
		pod  corev1.Pod
		want int64
		note string
	}{
		"the largest init container sets it": {
			corev1.Pod{Spec: corev1.PodSpec{InitContainers: []corev1.Container{container("small", "200m"), container("migrate", "1")}, Containers: app}},
			1000, "Init container migrate sets the CPU request.",
		},
		"a sidecar adds": {
			corev1.Pod{Spec: corev1.PodSpec{InitContainers: []corev1.Container{sidecar}, Containers: app}}, 200, "",
		},
		"overhead adds": {
			corev1.Pod{Spec: corev1.PodSpec{Overhead: cpu("250m"), Containers: app}},
			350, "Includes 250m of CPU overhead for the runtime.",
		},
		"a pod-level request wins": {
			corev1.Pod{Spec: corev1.PodSpec{Resources: &corev1.ResourceRequirements{Requests: cpu("1")}, Containers: []corev1.Container{{Name: "app"}}}},
			1000, "The pod-level request sets the CPU request.",
		},
		"a resize holds the larger size": {
			corev1.Pod{Spec: corev1.PodSpec{Containers: app}, Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
				{Name: "app", Resources: &corev1.ResourceRequirements{Requests: cpu("500m")}},
			}}},
			500, "Resizing CPU to 100m; the node still holds 500m.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := allocation.OfPod(&tc.pod)
			if got.Requests.CPU != tc.want || got.Limits.CPU != 0 || strings.Join(got.Notes, " ") != tc.note {
				t.Errorf("got %+v, want %dm, no limit and note %q", got, tc.want, tc.note)
			}
		})
	}
}

func TestQuantitiesReadAsWritten(t *testing.T) {
	for _, tc := range []struct {
		name           corev1.ResourceName
		stored, wanted string
	}{
		{"memory", "1181116006400m", "1.1Gi"}, {"memory", "500k", "500k"}, {"memory", "129e6", "129M"},
		{"memory", "1536Mi", "1.5Gi"}, {"memory", "1000Ki", "1000Ki"}, {"memory", "1.5G", "1.5G"},
		{"memory", "16393212Ki", "15.6Gi"}, {"memory", "512", "512"}, {"memory", "1e30", "8Ei"},
		{"cpu", "2", "2"}, {"cpu", "0.25", "250m"}, {"cpu", "3920m", "3.92"}, {"cpu", "0", "0"},
		{"nvidia.com/gpu", "4", "4"}, {"hugepages-2Mi", "64Mi", "64Mi"},
	} {
		amounts := allocation.FromList(corev1.ResourceList{tc.name: resource.MustParse(tc.stored)})
		if got := allocation.Format(tc.name, amounts.Get(tc.name)); got != tc.wanted {
			t.Errorf("%s %s reads %q, want %q", tc.name, tc.stored, got, tc.wanted)
		}
	}
}

func TestShare(t *testing.T) {
	for want, share := range map[string]allocation.Share{
		"29%": {290, 1000}, "0%": {0, 1000}, "<1%": {9, 1000}, "99%": {999, 1000},
		"100%": {1000, 1000}, "250%": {5, 2}, "unknown": {5, 0},
	} {
		if got := share.String(); got != want {
			t.Errorf("%d of %d reads %q, want %q", share.Part, share.Whole, got, want)
		}
	}
	if got := (allocation.Share{Part: 290, Whole: 1000}).Percent(); got != 29 {
		t.Errorf("290 of 1000 is %v%%", got)
	}
}

func TestSumsMergeResourcesAndSaturate(t *testing.T) {
	a := allocation.FromList(corev1.ResourceList{"cpu": resource.MustParse("1e30"), "b.example/x": resource.MustParse("1")})
	b := allocation.FromList(corev1.ResourceList{"cpu": resource.MustParse("1"), "a.example/x": resource.MustParse("2"), "b.example/x": resource.MustParse("3")})
	sum := a.Plus(b)
	if sum.CPU != math.MaxInt64 || sum.Get("a.example/x") != 2 || sum.Get("b.example/x") != 4 {
		t.Errorf("sum is %+v", sum)
	}
	if a.Get("b.example/x") != 1 {
		t.Error("adding changed an operand")
	}
}
