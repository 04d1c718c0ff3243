package scheduling

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// orderedFits drains node a in any order that helps. It gives each pod's fit by name, with its wave if it has one.
func (f fixture) orderedFits() string {
	snapshot := NewSnapshot(f.Model)
	cordoned := snapshot.Fork()
	cordoned.RemoveNodes(cordoned.Node("a"))
	simulation := drain(snapshot, "a")
	simulation.AllowOrder(Ordering{Cordoned: cordoned, CanGoAhead: func([]*cluster.Pod) bool { return true }})
	simulation.Prove()
	simulation.Place()
	var fits []string
	for _, result := range simulation.Results() {
		fits = append(fits, strings.TrimSuffix(fmt.Sprint(result.Fit, "@", result.Wave), "@0"))
	}
	return strings.Join(fits, " ")
}

func TestOrder(t *testing.T) {
	for name, c := range map[string]struct {
		setUp func(fixture)
		want  string
	}{
		"nothing is tight": {func(f fixture) { f.run(web(), "a", "a") }, "yes yes"},
		"the large pod goes before the small ones": {func(f fixture) {
			f.node("c", "2")
			f.run(app("db", "4"), "a")
			f.run(web(), "a", "a")
		}, "yes@1 yes yes"},
		"two large pods share a wave": {func(f fixture) {
			f.node("c", "2")
			f.node("d", "2")
			f.run(app("cache", "4"), "a")
			f.run(app("db", "4"), "a")
			f.run(web(), "a", "a")
		}, "yes@1 yes@1 yes yes"},
		"the pod with one node goes before the pod with two": {func(f fixture) {
			f.node("c", "3")
			f.run(app("cache", "4"), "a")
			f.run(app("db", "3", func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{zone: "2"} }), "a")
		}, "yes yes@1"},
		"only one of two fits": {func(f fixture) {
			f.run(app("db", "3"), "a")
			f.run(app("web", "2"), "a")
		}, "yes@1 no"},
		"two pods are worth more than one": {func(f fixture) {
			f.run(app("db", "4"), "a")
			f.run(app("web", "2"), "a", "a")
		}, "no yes@1 yes@1"},
		"the higher priority goes first, since it would preempt the other": {func(f fixture) {
			f.run(app("db", "3", priority(10)), "a")
			f.run(app("web", "2"), "a", "a")
		}, "yes@1 no no"},
		"a Pending pod competes with every wave": {func(f fixture) {
			f.run(app("db", "4"), "")
			f.run(web(), "a")
		}, "unknown"},
		"a later pod still repels from the cordoned node": {func(f fixture) {
			f.node("b", "1")
			f.node("c", "2")
			f.run(app("db", "4", antiAffinityTo("web", zone)), "a")
			f.run(app("filler", "1"), "c")
			f.run(web(), "a")
		}, "unknown yes"},
		"a later pod still attracts from the cordoned node": {func(f fixture) {
			f.node("c", "1")
			f.run(app("db", "5"), "a")
			f.run(web(affinityTo("db", zone)), "a")
		}, "no yes@1"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			c.setUp(f)
			if got := f.orderedFits(); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTheSearchDecidesWhatCountingCannot(t *testing.T) {
	inZone2 := func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{zone: "2"} }
	t.Run("a competitor that can't meet its affinity there takes no room", func(t *testing.T) {
		f := newFixture()
		f.node("c", "3")
		f.run(app("cache", "1"), "c")
		f.run(app("db", "3", affinityTo("cache", host)), "a")
		f.run(app("web", "4", inZone2), "a")
		f.expectAnswers(t, yes, yes)
	})
	t.Run("the pod that it follows leaves no room beside it", func(t *testing.T) {
		f := newFixture()
		f.run(app("db", "3"), "a")
		f.run(app("web", "2", affinityTo("db", host)), "a")
		f.expectAnswers(t, yes, nowhere)
	})
}

func TestNoFitRestsOnAPodThatMayNotBeMade(t *testing.T) {
	f := newFixture()
	f.run(app("db", "1"), "a")
	f.run(web(affinityTo("db", host)), "a")
	simulation := drain(NewSnapshot(f.Model), "a")
	simulation.MayNotBeMade(0)
	simulation.Prove()
	if got := simulation.Results(); got[0].Fit != Yes || got[1].Fit != Unknown {
		t.Errorf("got %+v", got)
	}
}

func TestAFitMayRestOnAPodWhosePredecessorFits(t *testing.T) {
	for cpu, want := range map[string]Fit{"1": Yes, "5": Unknown} {
		f := newFixture()
		f.run(app("cache", cpu), "a")
		f.run(app("db", "1"), "a")
		f.run(web(affinityTo("db", host)), "a")
		simulation := drain(NewSnapshot(f.Model), "a")
		simulation.MadeAfter(1, 0)
		simulation.Prove()
		if got := simulation.Results()[2].Fit; got != want {
			t.Errorf("with a predecessor of %s CPUs, got %s, want %s", cpu, got, want)
		}
	}
}
