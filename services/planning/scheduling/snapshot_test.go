package scheduling

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/lab"
)

// expectFreeCPUs counts on the nodes that are not removed.
func expectFreeCPUs(t *testing.T, what string, snapshot *Snapshot, want int) {
	t.Helper()
	if got := snapshot.RoomFor(RoomQuestion{Requests: allocation.Amounts{CPU: 1000}, Selector: labels.Everything()}, nil).Pods; got != want {
		t.Errorf("%s has %d free CPUs, want %d", what, got, want)
	}
}

func TestAForkAndItsParentChangeApart(t *testing.T) {
	f := newFixture()
	f.node("c", "2")
	f.run(web(), "a")
	f.run(app("cache", "1"), "c")
	db := f.run(app("db", "2"), "b")
	root := NewSnapshot(f.Model)
	expectFreeCPUs(t, "the root", root, 8)

	parent := root.Fork()
	parent.RemoveNodes(parent.Node("c"))
	drain(parent, "a").Place()
	expectFreeCPUs(t, "the parent", parent, 1)

	child, sibling := parent.Fork(), parent.Fork()
	drain(child, "c").Place()
	parent.RemovePods(db...)
	expectFreeCPUs(t, "the child", child, 0)
	expectFreeCPUs(t, "the parent", parent, 3)
	expectFreeCPUs(t, "the sibling", sibling, 1)
	expectFreeCPUs(t, "the root", root, 8)

	for snapshot, pods := range map[*Snapshot]int{child: 2, parent: 1, sibling: 1} {
		if got := snapshot.Receivers(); len(got) != 1 || got[0].Node.Name != "b" || got[0].Pods != pods {
			t.Errorf("got %+v, want %d pods on b", got, pods)
		}
	}
	if got := root.Receivers(); len(got) > 0 {
		t.Errorf("the root has the receivers %+v", got)
	}
}

// Nodes a and c each have a replica, and b has room for only one of them.
func TestPlacedPodsCountOnlyInForksThatGoOnFromThem(t *testing.T) {
	for name, replica := range map[string]*lab.App{
		"resources":     app("web", "3"),
		"host port":     web(hostPort("", "")),
		"anti-affinity": web(antiAffinityTo("web", host)),
		"spread":        web(spreadOver(host, corev1.NodeInclusionPolicyIgnore)),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			f.node("c", "2")
			f.run(replica, "a", "c")
			root := NewSnapshot(f.Model)
			root.RemoveNodes(root.Node("a"), root.Node("c"))
			afterA := root.Fork()
			drain(afterA, "a").Place()

			for snapshot, want := range map[*Snapshot]Fit{root.Fork(): Yes, afterA.Fork(): No} {
				simulation := drain(snapshot, "c")
				simulation.Prove()
				if got := simulation.Results()[0].Fit; got != want {
					t.Errorf("got %s, want %s", got, want)
				}
			}
		})
	}
}

func TestProvingPlacesNothing(t *testing.T) {
	f := newFixture()
	f.run(web(), "a")
	snapshot := NewSnapshot(f.Model)
	if !drain(snapshot, "a").Prove() {
		t.Error("the pod should fit")
	}
	expectFreeCPUs(t, "the snapshot", snapshot, 4)
}

// Forks share the Pending pods, and what is cached about them.
func TestAPendingPodCompetesOnlyInTheForkThatHasRoomForIt(t *testing.T) {
	f := newFixture()
	f.run(web(), "a")
	filler := f.run(app("filler", "1"), "b")
	f.run(app("db", "4"), "")
	root := NewSnapshot(f.Model)
	for _, removesFiller := range []bool{false, true, false} {
		fork := root.Fork()
		if removesFiller {
			fork.RemovePods(filler...)
		}
		if certain := drain(fork, "a").Prove(); certain == removesFiller {
			t.Errorf("filler removed: %t, certain to fit: %t", removesFiller, certain)
		}
	}
}
