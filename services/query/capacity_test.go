package query_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/query"
)

func TestHowManyFitSaysWhatItUnderstoodAndQuestionsAnUnlikelySize(t *testing.T) {
	model := cluster.NewModel()
	model.Put(lab.Machine{Name: "open", CPU: "8", Memory: "32Gi"}.Node())
	cordoned := lab.Machine{Name: "cordoned", CPU: "8", Memory: "32Gi"}.Node()
	cordoned.Spec.Unschedulable = true
	model.Put(cordoned)
	gpus := lab.Machine{
		Name: "gpus", CPU: "8", Memory: "32Gi", Extended: corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("5")},
		Taints: []corev1.Taint{{Key: "nvidia.com/gpu", Effect: corev1.TaintEffectNoSchedule}},
	}.Node()
	model.Put(gpus)
	monitor, err := usage.NewMonitor(&cluster.Connection{Config: &rest.Config{}}, model)
	labtest.Must(t, err)
	s := query.New(query.Sources{Model: model, Usage: monitor, Averages: &usage.Averages{}})

	for q, want := range map[query.CapacityQuery]string{
		{CPU: "500m", Memory: " 2Gi "}: "16 with 500m CPU and 2Gi of memory []",
		{Memory: "16"}:                 "110 with no CPU and 16 bytes of memory [Memory 16 is only 16 bytes. Did you mean 16Mi or 16Gi?]",
		{Memory: "512m"}:               "110 with no CPU and 1 byte of memory [In memory 512m, the m means thousandths of a byte. Did you mean 512Mi?]",
		{Memory: "4096"}:               "[Memory 4096 is only 4Ki. Did you mean 4096Mi or 4096Gi?]",
		{Memory: "512Gi"}:              "0 with no CPU and 512Gi of memory [Memory 512Gi is more than any of these nodes has: the largest has 32Gi.]",
		{Memory: "2GB"}:                `"2GB" is not an amount of memory. Write it as in a manifest, such as 512Mi or 2Gi.`,
		{CPU: "500"}:                   "0 with 500 CPU and no memory [CPU 500 is more than any of these nodes has: the largest has 8. Did you mean 500m?]",
		{CPU: "1", On: "pool=gpy"}:     `[No node matches "pool=gpy".]`,
		{CPU: "1", On: corev1.LabelHostname + "=cordoned"}: "it takes no pod of any size",

		{Resources: "nvidia.com/gpu=2"}:                                     "2 with no CPU, no memory and 2 nvidia.com/gpu []",
		{CPU: "8", Resources: " nvidia.com/gpu: 1, "}:                       "1 with 8 CPU, no memory and 1 nvidia.com/gpu []",
		{Resources: "nvidia.com/gpu=1", On: corev1.LabelHostname + "=gpus"}: "5 with no CPU, no memory and 1 nvidia.com/gpu []",
		{Resources: "nvidia.com/gpus=1"}:                                    "0 with no CPU, no memory and 1 nvidia.com/gpus [None of these nodes offers nvidia.com/gpus.]",
		{Resources: "hugepages-2Mi=1Gi"}:                                    "0 with no CPU, no memory and 1Gi hugepages-2Mi [None of these",
		{Resources: "nvidia.com/gpu"}:                                       `"nvidia.com/gpu" is not a resource other than CPU and memory with its amount`,
		{Resources: "nvidia.com/gpu=two"}:                                   `"two" is not an amount of nvidia.com/gpu. Write it as in a manifest, such as 1.`,
	} {
		answer, err := s.Capacity(t.Context(), admin, q)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(answer.Room.Pods, " with ", answer.Room.Size, " ", answer.Room.Warnings)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%+v gives %s", q, got)
		}
	}
}
