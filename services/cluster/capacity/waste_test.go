package capacity_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/lab"
)

func TestWasteHasTheLargestGapFirst(t *testing.T) {
	model := cluster.NewModel()
	clustertest.PutObjects(model, lab.Machine{Name: "a", CPU: "10", Memory: "10Gi"}.Node())
	clustertest.PutReplicaSet(model, lab.NewApp("shop", "web", "1", "1Gi").Pod(), "a", "a")
	clustertest.PutReplicaSet(model, lab.NewApp("shop", "new", "3", "").Pod(), "a")
	clustertest.PutReplicaSet(model, lab.NewApp("data", "db", "1", "6Gi").Pod(), "a")
	clustertest.PutPod(model, lab.NewApp("tools", "greedy", "100m", "").Pod(), "a")
	clustertest.PutPod(model, lab.NewApp("tools", "done", "4", "").Pod(), "a", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
	means := map[string]allocation.Amounts{"web": {CPU: 250, Memory: 1 << 30}, "db": {CPU: 900, Memory: 2 << 30}, "greedy": {CPU: 2000}}

	for _, c := range []struct {
		by           capacity.WasteBy
		hidden, want string
	}{
		{capacity.WasteByNamespace, "", "data 1/1 100 4096; shop 2/3 1500 0; tools 1/1 0 0"},
		{capacity.WasteByOwner, "", "d 1/1 100 4096; s 2/3 1500 0; t 1/1 0 0"},
		{capacity.WasteByWorkload, "", "datadReplicaSet/db 1/1 100 4096; shopsReplicaSet/web 2/2 1500 0; shopsReplicaSet/new 0/1 0 0; toolstPod/greedy 1/1 0 0"},
		{capacity.WasteByOwner, "data tools", "s 2/3 1500 0;  2/2 100 4096"},
	} {
		report := capacity.SumWaste(capacity.WasteSources{
			Pods: model.View().PodsOnNodes, Allocatable: model.Node("a").Allocatable,
			AverageOf: func(pod *cluster.Pod) (usage.Average, bool) {
				mean, measured := means[pod.Labels.Get("app")]
				return usage.Average{Mean: mean, Samples: int(mean.CPU), Pods: 100}, measured
			},
			OwnerOf: func(pod *cluster.PodMeta) string { return pod.Namespace[:1] },
			Sees:    func(namespace string) bool { return !strings.Contains(c.hidden, namespace) },
		}, c.by)
		var rows []string
		for _, w := range report.Rows {
			rows = append(rows, fmt.Sprintf("%s %d/%d %d %d", w.Namespace+w.Owner+w.Workload, w.Measured, w.Pods, w.Unused.CPU, w.Unused.Memory>>20))
		}
		if got := strings.Join(rows, "; "); got != c.want || report.Total.Requests.CPU != model.Node("a").Requests.CPU || report.Total.Samples != 900 {
			t.Errorf("by %s it is %q, with a total of %+v", c.by, got, report.Total)
		}
	}
}

func TestOnlyThePodsThatWereSampledCountAsMeasured(t *testing.T) {
	model := cluster.NewModel()
	clustertest.PutObjects(model, lab.Machine{Name: "a", CPU: "10"}.Node())
	clustertest.PutReplicaSet(model, lab.NewApp("shop", "web", "1", "").Pod(), "a", "a", "a")
	pods, averages := model.Node("a").Pods, &usage.Averages{}
	averages.Record(time.Now(), pods, func(pod *cluster.Pod) (allocation.Amounts, bool) { return allocation.Amounts{CPU: 200}, pod != pods[0] })
	total := capacity.SumWaste(capacity.WasteSources{Pods: model.View().PodsOnNodes, AverageOf: averages.Of, Sees: func(string) bool { return true }}, capacity.WasteByNamespace).Total
	if total.Measured != 2 || total.Pods != 3 || total.Used.CPU != 400 || total.Unused.CPU != 1600 {
		t.Errorf("the total is %+v", total)
	}
}

func TestWhatIsStranded(t *testing.T) {
	for name, c := range map[string]struct {
		cpu, memory string
		slots       int64
		cordoned    bool
		want        string
	}{
		"room in both":    {cpu: "9", memory: "1Gi", want: ""},
		"out of CPU":      {cpu: "9500m", memory: "1Gi", want: "cpu: 0 CPU, 9 GiB, 2 GPUs"},
		"out of memory":   {cpu: "1", memory: "10Gi", want: "memory: 9000 CPU, 0 GiB, 2 GPUs"},
		"out of both":     {cpu: "9900m", memory: "10Gi", want: "cpu: 0 CPU, 0 GiB, 2 GPUs"},
		"out of pods":     {cpu: "1", memory: "1Gi", slots: 1, want: "pods: 9000 CPU, 9 GiB, 2 GPUs"},
		"a cordoned node": {cpu: "10", memory: "1Gi", cordoned: true, want: ""},
	} {
		model := cluster.NewModel()
		node := lab.Machine{Name: "a", CPU: "10", Memory: "10Gi", Pods: c.slots, Extended: corev1.ResourceList{"example.com/gpu": resource.MustParse("2")}}.Node()
		node.Spec.Unschedulable = c.cordoned
		clustertest.PutObjects(model, node)
		clustertest.PutPod(model, lab.NewApp("shop", "web", c.cpu, c.memory).Pod(), "a")
		var got string
		for _, row := range capacity.SumStranded(model.Nodes()) {
			got += fmt.Sprintf("%s: %d CPU, %d GiB, %d GPUs", row.Exhausted, row.Free.CPU, row.Free.Memory>>30, row.Free.Get("example.com/gpu"))
		}
		if got != c.want {
			t.Errorf("%s gives %q, want %q", name, got, c.want)
		}
	}
}
