package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func (s fixture) lose(selector string) *plan.Loss {
	parsed, err := labels.Parse(selector)
	labtest.Must(s.t, err)
	return plan.NewPlanner(s.Model).Lose(parsed)
}

func TestAWhatIfLeavesThePlannerAsItWas(t *testing.T) {
	s := newFixture(t)
	s.run(small(), "a")
	s.run(lab.NewApp("shop", "large", "64", ""), "a")
	s.run(lab.NewApp("shop", "batch", "", "").With(func(spec *corev1.PodSpec) { spec.SchedulerName = "volcano" }), "a")
	clustertest.PutPod(s.Model, lab.NewApp("shop", "bare", "", "").Pod(), "a")
	planner := plan.NewPlanner(s.Model)
	for range 2 {
		loss := planner.Lose(labels.SelectorFromSet(labels.Set{hostKey: "a"}))
		if loss.Moved != 1 || len(loss.Stranded) != 1 || len(loss.Unsure) != 1 || len(loss.Lost) != 1 || loss.Requests.CPU != 100 {
			t.Errorf("got %+v", loss)
		}
	}
}

func TestLosingTheOnlyGPUNodeIsANo(t *testing.T) {
	for _, app := range []*lab.App{needing(gpu, "1"), needing(gpu, "1").With(lab.TolerateAll)} {
		s := newFixture(t)
		node := lab.Machine{Name: "a"}.Node()
		node.Status.Allocatable[gpu] = resource.MustParse("1")
		s.put(node)
		s.run(app, "a")
		loss := s.lose(hostKey + "=a")
		if len(loss.Stranded) != 1 || loss.Stranded[0].Fit != plan.No || !strings.HasPrefix(loss.Stranded[0].Explanation(), "It fits nowhere. 0/1 nodes") {
			t.Errorf("got %+v", loss)
		}
	}
}

func TestAMissingGPUIsNamedBeforeTheCPU(t *testing.T) {
	s := newFixture(t)
	s.run(lab.NewApp("shop", "filler", "8", ""), "b")
	s.run(needing(gpu, "1").With(func(spec *corev1.PodSpec) {
		spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("2")
	}), "a")
	if loss := s.lose(hostKey + "=a"); len(loss.Stranded) != 1 || !strings.Contains(loss.Stranded[0].Explanation(), "too little "+allocation.Title(gpu)) {
		t.Errorf("got %+v", loss)
	}
}

func TestALostPodThatCanPreemptIsUnknown(t *testing.T) {
	s := newFixture(t)
	s.run(lab.NewApp("shop", "filler", "8", ""), "b")
	s.run(small().With(func(spec *corev1.PodSpec) { spec.Priority = new(int32(1000)) }), "a")
	if loss := s.lose(hostKey + "=a"); len(loss.Stranded) > 0 || len(loss.Unsure) != 1 || !loss.Unsure[0].Has(rules.Preemption) {
		t.Errorf("got %+v", loss)
	}
}

func TestALossTooLargeToProveStillTellsANoFromAPreemption(t *testing.T) {
	const many = 1100
	s := newFixture(t)
	for i := range 11 {
		s.node(lab.Machine{Name: fmt.Sprint("n", i)})
	}
	s.run(lab.NewApp("shop", "tiny", "", ""), slices.Repeat([]string{"a"}, many)...)
	s.run(lab.NewApp("shop", "filler", "8", ""), "b")
	s.run(small().With(func(spec *corev1.PodSpec) {
		spec.Priority, spec.NodeSelector = new(int32(1000)), labels.Set{hostKey: "b"}
	}), "a")
	// The GPU pod shares no node with the preemption, which could else free room for it.
	s.run(needing(gpu, "1").With(func(spec *corev1.PodSpec) { spec.NodeSelector = labels.Set{hostKey: "n0"} }), "a")

	loss := s.lose(hostKey + "=a")
	if loss.Moved != many || loss.Estimated != many || len(loss.Stranded) != 1 || len(loss.Unsure) != 1 {
		t.Fatalf("%d move, %d of them estimated; stranded: %v, unknown: %v", loss.Moved, loss.Estimated, loss.Stranded, loss.Unsure)
	}
	if stranded := loss.Stranded[0]; stranded.Fit != plan.No || !strings.HasPrefix(stranded.Explanation(), "It fits nowhere. 0/12 nodes") || !loss.Unsure[0].Has(rules.Preemption) {
		t.Errorf("got %q and %q", stranded.Explanation(), loss.Unsure[0].Explanation())
	}
}

func TestLosingTheControlPlanesMajorityIsAWarning(t *testing.T) {
	for name, c := range map[string]struct {
		members, unready, lost, want string
	}{
		"a worker":               {members: "b", lost: "a"},
		"the only member":        {members: "a", lost: "a", want: "No Ready control-plane node"},
		"one of two":             {members: "a b", lost: "a", want: "Only 1 of 2"},
		"one of three":           {members: "a b c", lost: "a"},
		"two of three":           {members: "a b c", lost: "a,b", want: "Only 1 of 3"},
		"one, with another down": {members: "a b c", unready: "c", lost: "a", want: "Only 1 of 3"},
	} {
		s := newFixture(t)
		for member := range strings.FieldsSeq(c.members) {
			node := lab.Machine{Name: member}.Node()
			clustertest.ControlPlane(node)
			if member == c.unready {
				node.Status.Conditions = nil
			}
			s.put(node)
		}
		var got string
		for _, warning := range s.lose(hostKey + " in (" + c.lost + ")").Warnings {
			got += warning.Message()
		}
		if !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func BenchmarkLosingAZoneAtTheLimit(b *testing.B) {
	s := atTheLimit()
	for b.Loop() {
		loss := plan.NewPlanner(s.Model).Lose(labels.SelectorFromSet(labels.Set{corev1.LabelTopologyZone: "z0"}))
		if loss.Moved == 0 {
			b.Fatal("no pod would move")
		}
		b.ReportMetric(float64(loss.Moved), "moved")
		b.ReportMetric(float64(loss.Estimated), "estimated")
		b.ReportMetric(float64(len(loss.Stranded)), "stranded")
		b.ReportMetric(float64(len(loss.Unsure)), "unknown")
	}
}
