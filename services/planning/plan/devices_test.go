package plan_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func needing(name, cpu string) *lab.App {
	app := lab.NewApp("shop", "train", cpu, "")
	app.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceName(name)] = resource.MustParse("1")
	return app
}

func TestAResourceThatDRAServesIsUnknown(t *testing.T) {
	const words = gpu + ", which DRA serves"
	s := newFixture(t)
	set := s.run(needing(gpu, "1"), "a")
	s.expect("a", rules.Options{}, plan.Blocked, plan.No, rules.FitsNowhere, "too little")

	class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new(gpu)}}
	s.put(class)
	s.expect("a", rules.Options{}, plan.Ready, plan.Unknown, rules.NotModelled, words)

	s.Delete(class)
	s.MarkForbidden(cluster.DeviceClasses)
	clustertest.PutPod(s.Model, needing(gpu, "1").Pod(), "a", clustertest.ControlledBy("apps/v1", "ReplicaSet", set), func(pod *corev1.Pod) {
		pod.Name = "train-0"
		pod.Status.ExtendedResourceClaimStatus = &corev1.PodExtendedResourceClaimStatus{RequestMappings: []corev1.ContainerExtendedResourceRequest{{ResourceName: gpu}}}
	})
	s.expect("a", rules.Options{}, plan.Ready, plan.Unknown, rules.NotModelled, words)
}

func TestDRADoesNotHideALackOfCPU(t *testing.T) {
	s := newFixture(t)
	s.run(needing(resourcev1.ResourceDeviceClassPrefix+"gpu", "1"), "a")
	s.expect("a", rules.Options{}, plan.Ready, plan.Unknown, rules.NotModelled, "which DRA serves")
	s.run(needing(resourcev1.ResourceDeviceClassPrefix+"gpu", "64"), "a")
	s.expect("a", rules.Options{}, plan.Blocked, plan.No, rules.FitsNowhere, "too little CPU")
}
