package e2e_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

func TestWasteIsWhatTheMetricsAPISaysOverATimeThatIsStated(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	pool.Machine(lab.Machine{CPU: "4", Memory: "64Gi"})
	pool.Kubectl("label", "namespace", pool.Name, "team="+pool.Name)
	pool.Run(pool.Sized("large", "1900m", "4Gi").Deployment(2), pool.Sized("small", "100m", "64Mi").Deployment(1))
	vera := harness.Serve(t, pool.Kubeconfig).As(harness.Viewer)

	var own []api.Waste
	labtest.Eventually(t, "both workloads are measured", func() bool {
		own = slices.DeleteFunc(harness.Decoded[api.Capacity](vera.Get("/api/v1/capacity?wasteBy=workload")).Waste, func(w api.Waste) bool { return *w.Namespace != pool.Name || w.Usage == nil })
		return len(own) == 2
	})
	// The lab's pods use 15% to 95% of their CPU.
	large := own[0]
	if used := large.Usage["cpu"]; *large.Workload != "Deployment/large" || large.Requests["cpu"] != 3800 || used < 570 || used > 3610 || large.Unused["cpu"] != 3800-used || large.SeenFrom == nil {
		t.Errorf("the first row is %+v", large)
	}
	if rows := harness.Decoded[api.Capacity](vera.Get("/api/v1/capacity")).Waste; !slices.ContainsFunc(rows, func(w api.Waste) bool { return *w.Namespace == pool.Name && w.Pods == 3 }) {
		t.Errorf("by namespace the rows are %+v", rows)
	}
	vera.Get("/capacity?wasteBy=owner").Says("#waste", pool.Name, "It is a mean, for the largest gap since", "too short a time to size requests by").Says("#stranded", "out of CPU")
	vera.Get("/api/v1/capacity?wasteBy=price").IsProblem(http.StatusBadRequest, "bad-parameter", "namespace, owner, workload")
}

func TestOneClickPlansTheNodesThatCouldGo(t *testing.T) {
	pool, pinned := harness.NewPool(t, labtest.Full)
	pool.Run(pool.App("shell").Pod())
	for range 3 {
		pool.Node()
	}
	pool.Run(pool.App("web").Deployment(4))
	s := harness.Serve(t, pool.Kubeconfig)
	path := "/capacity/removable?labelSelector=" + pool.Selector()

	found := harness.Decoded[api.Removable](s.As(harness.Viewer).Get("/api/v1" + path).Is(http.StatusOK))
	if len(found.Nodes) != 2 || len(found.Kept) != 2 || found.Kept[0].Node != pinned || found.Kept[1].Code != "headroom" {
		t.Fatalf("got %+v", found)
	}
	s.As(harness.Viewer).Get("/api/v1/capacity/removable?labelSelector=no%3Dsuch").IsProblem(http.StatusBadRequest, "no-nodes")
	s.As(harness.Viewer).Get("/api/v1"+path+"&headroom=region").IsProblem(http.StatusBadRequest, "bad-parameter", "node, zone")

	b := harness.OpenBrowser(t)
	b.SignIn(s.URL, harness.Admin)
	b.Visit(s.URL + path)
	b.Sees("#removable", "2 nodes could go")
	b.Sees("#kept", pool.Name+"/shell: No controller owns it")
	b.Click("#plan-removable")
	b.Sees("main", strings.Join(found.Nodes, ", ")+" in full-lab were drained together")
}

func TestDevicesOfAPluginAndThoseThatTheSchedulerAllocates(t *testing.T) {
	t.Parallel()
	pool := labtest.NewPool(t, labtest.Full(t))
	driver, plugged := "gpu."+pool.Name+".example", corev1.ResourceName(pool.Name+".example/fpga")
	pool.Machine(lab.Machine{Labels: labels.Set{string(plugged) + ".product": "F1"}, Extended: corev1.ResourceList{plugged: resource.MustParse("4")}})
	node := pool.Node()
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pool.Name, Name: "shared"}}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpus", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: driver, Count: 3}}}
	pool.Run(
		lab.DeviceClassOf(driver), lab.GPUSlice(driver, node, "H100", 8), claim,
		pool.App("train").With(func(spec *corev1.PodSpec) {
			spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpus", ResourceClaimName: &claim.Name}}
		}).Deployment(2),
		pool.App("encode").With(func(spec *corev1.PodSpec) {
			spec.Containers[0].Resources.Limits = corev1.ResourceList{plugged: resource.MustParse("1")}
		}).Deployment(1),
	)
	s := harness.Serve(t, pool.Kubeconfig)
	vera := s.As(harness.Viewer)

	capacity := harness.Decoded[api.Capacity](vera.Get("/api/v1/capacity?resources=" + driver + "%3D2"))
	for name, want := range map[corev1.ResourceName][3]int64{corev1.ResourceName(driver): {8, 5, 3}, plugged: {4, 3, 1}} {
		at := slices.IndexFunc(capacity.Devices, func(d api.Devices) bool { return d.Resource == name })
		if at < 0 {
			t.Fatalf("%s is not among %+v", name, capacity.Devices)
		}
		if d := capacity.Devices[at]; len(d.Holders) != 1 || [3]int64{d.Total, d.Free, d.Holders[0].Count} != want || d.LargestFree != d.Free {
			t.Errorf("%s is %+v", name, d)
		}
	}
	if capacity.Room.Pods != 2 {
		t.Errorf("the room for pods of two GPUs is %+v", capacity.Room)
	}
	vera.Get("/capacity?resources="+string(plugged)+"%3D1").Says("#room", "3 more pods").Says("#devices", "F1", "3 of 4 free", "Deployment/encode")
	vera.Get("/nodes/"+node).Says("#devices", "H100", "5 of 8 free", "Deployment/train")
	_, embed := s.Embed(`"view":"devices","hideTenants":true,"labelSelector":"` + pool.Selector() + `"`)
	s.As("").Get(embed).Says("#devices", "5 of 8 free", "3 × other tenants")
}
