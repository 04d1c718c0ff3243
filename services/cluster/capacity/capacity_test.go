package capacity_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
)

func newModel(labelsByNode map[string]map[string]string) *cluster.Model {
	model := cluster.NewModel()
	for name, labels := range labelsByNode {
		model.Put(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: labels},
			Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}},
		})
	}
	return model
}

func TestGroupBy(t *testing.T) {
	nodes := newModel(map[string]map[string]string{
		"a": {corev1.LabelTopologyZone: "west", "gpu": ""}, "b": {corev1.LabelTopologyZone: "east"}, "c": {corev1.LabelTopologyZone: "west"}, "d": nil,
	}).Nodes()
	for by, want := range map[string][]string{
		"":     {"east 2000", "west 4000", "(none) 2000"},
		"gpu":  {"(set) 2000", "(none) 6000"},
		"pool": {"(none) 8000"},
	} {
		groups, err := capacity.GroupBy(nodes, by, &usage.Readings{})
		var got []string
		for _, group := range groups {
			got = append(got, fmt.Sprint(group.Name, " ", group.Totals.Resource(corev1.ResourceCPU).Requests.Whole))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("by %q gives %v, %v; want %v", by, got, err, want)
		}
	}
	if _, err := capacity.GroupBy(nodes, "not a key", &usage.Readings{}); !fault.Is(err, fault.Invalid) {
		t.Errorf("a bad key gives %v", err)
	}
}

func TestByNamespacePutsTheLargestFirstAndLeavesFinishedPodsOut(t *testing.T) {
	model := newModel(map[string]map[string]string{"a": nil})
	for i, pod := range []struct {
		namespace, cpu string
		phase          corev1.PodPhase
	}{
		{"blog", "300m", corev1.PodRunning}, {"shop", "200m", corev1.PodRunning}, {"shop", "200m", corev1.PodPending}, {"jobs", "1", corev1.PodSucceeded},
	} {
		requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(pod.cpu)}
		model.Put(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.namespace, Name: fmt.Sprint(i), UID: types.UID(fmt.Sprint(i))},
			Spec:       corev1.PodSpec{NodeName: "a", Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}},
			Status:     corev1.PodStatus{Phase: pod.phase},
		})
	}
	var got []string
	for _, namespace := range capacity.ByNamespace(model.View().PodsOnNodes, nil) {
		got = append(got, fmt.Sprint(namespace.Name, " ", namespace.Pods, " ", namespace.Requests.CPU))
	}
	if want := []string{"shop 2 400", "blog 1 300"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
