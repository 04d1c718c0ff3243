package cluster_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

func TestHoldsAreTrustedOnlyWhileNodeyardManagesTheCordon(t *testing.T) {
	edited := time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
	tainted := edited.Add(-time.Hour)
	managing := func(manager, field string) metav1.ManagedFieldsEntry {
		fields := &metav1.FieldsV1{}
		fields.SetRawString(`{"f:spec":{"f:` + field + `":{}}}`)
		return metav1.ManagedFieldsEntry{Manager: manager, Time: &metav1.Time{Time: edited}, FieldsV1: fields}
	}
	type managers = []metav1.ManagedFieldsEntry
	ours, kubectl := managing(cluster.HoldsManager, "unschedulable"), managing("kubectl-cordon", "unschedulable")
	const annotation = `[{"kind":"maintenance","by":"ana","holder":{"kind":"maintenance","id":"m1"}}]`
	holder := cluster.Holder{Kind: cluster.ByMaintenance, ID: "m1"}
	stored := []cluster.Hold{{Kind: cluster.ByMaintenance, By: "ana", Holder: holder}}
	byTool := func(name string, since time.Time) []cluster.Hold {
		return []cluster.Hold{{Kind: cluster.ByTool, By: name, Since: since}}
	}
	cordoned := corev1.NodeSpec{Unschedulable: true}
	withTaint := corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, TimeAdded: &metav1.Time{Time: tainted}}}}

	for _, test := range []struct {
		name       string
		spec       corev1.NodeSpec
		annotation string
		managers   managers
		want       []cluster.Hold
	}{
		{"cordoned by Nodeyard", cordoned, annotation, managers{ours}, stored},
		{"cordoned by both", cordoned, annotation, managers{kubectl, ours}, stored},
		{"uncordoned", corev1.NodeSpec{}, annotation, managers{ours}, nil},
		{"uncordoned and cordoned again by a tool", cordoned, annotation, managers{managing(cluster.HoldsManager, "annotations"), kubectl}, byTool("kubectl-cordon", edited)},
		{"the taint has the exact time", withTaint, "", managers{kubectl}, byTool("kubectl-cordon", tainted)},
		{"no manager", cordoned, annotation, nil, byTool("another tool", time.Time{})},
		{"damaged annotation", cordoned, "[{", managers{ours}, byTool("another tool", time.Time{})},
		{"empty annotation", cordoned, "[]", managers{ours}, byTool("another tool", time.Time{})},
	} {
		t.Run(test.name, func(t *testing.T) {
			meta := metav1.ObjectMeta{Annotations: map[string]string{cluster.HoldsAnnotation: test.annotation}, ManagedFields: test.managers}
			state := cluster.NewNodeState(&corev1.Node{ObjectMeta: meta, Spec: test.spec})
			if !cmp.Equal(state.Holds, test.want) || state.HeldBy(holder) != cmp.Equal(test.want, stored) {
				t.Errorf("the holds are %+v, want %+v", state.Holds, test.want)
			}
		})
	}
}
