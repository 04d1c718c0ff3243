package cluster_test

import (
	"reflect"
	"runtime"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

type message interface {
	apiruntime.Object
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// crowd decodes each object afresh, so that it shares nothing with another, as when it comes from the API server.
func crowd(t testing.TB, shape lab.Shape, nodes int) *cluster.Model {
	model := cluster.NewModel()
	shape.Make(nodes, lab.CrowdPod(), func(_ string, object apiruntime.Object) {
		object.(metav1.Object).SetUID(uuid.NewUUID())
		sent, err := object.(message).Marshal()
		labtest.Must(t, err)
		received := reflect.New(reflect.TypeOf(object).Elem()).Interface().(message)
		labtest.Must(t, received.Unmarshal(sent))
		model.Put(received)
	})
	return model
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkHeapPerPod counts a pod's owner, claim, volume and attachment as its own.
func BenchmarkHeapPerPod(b *testing.B) {
	const nodes = 625 // An eighth of 5,000, so that Go's maps, which double, are as full as there.
	for _, shape := range lab.Shapes {
		b.Run(shape.Name, func(b *testing.B) {
			for b.Loop() {
				before := liveHeap()
				model := crowd(b, shape, nodes)
				b.ReportMetric((liveHeap()-before)/(nodes*lab.CrowdPods), "live-B/pod")
				runtime.KeepAlive(model)
			}
		})
	}
}

func TestNoShapeTakesMuchHeapPerPod(t *testing.T) {
	const nodes = 20
	// The limits leave room for the noise of so small a crowd.
	limits := map[string]float64{"templates": 700, "replicasets": 900, "mixed": 1400, "assorted": 1400, "bound": 1200, "jobs": 2200, "statefulsets": 2400, "vms": 2600}
	for _, shape := range lab.Shapes {
		before := liveHeap()
		model := crowd(t, shape, nodes)
		if perPod := (liveHeap() - before) / (nodes * lab.CrowdPods); perPod > limits[shape.Name] {
			t.Errorf("%s: %.0f bytes a pod, want at most %.0f", shape.Name, perPod, limits[shape.Name])
		}
		runtime.KeepAlive(model)
	}
}
