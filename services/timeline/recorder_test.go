package timeline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

func (r *rig) loseWatch(since time.Duration) {
	r.replicas[0].observer.observeWatch(cluster.WatchState{LostSince: r.clock.Now().Add(-since)})
}

func (r *rig) regainWatch() { r.replicas[0].observer.observeWatch(cluster.WatchState{Current: true}) }

// busyMinute has one of each thing that is told from its repeat in another way.
func (r *rig) busyMinute() {
	r.SetNode("a", cordonedByKubectl)
	r.SetNode("a", uncordoned)
	r.SetNode("c")
	r.DeleteNode("c")
	r.oomKill(0)
	r.oomKill(1)
	r.SetPod("web-1", r.target(corev1.PodReasonTerminationByKubelet, ""), failed("Evicted", ""))
	r.pass(2 * time.Second)
}

const busyMinute = "cordoned a by kubectl, uncordoned a, nodeAdded c, nodeRemoved c, oomKilled web-0 x2 by kernel, evicted web-1 by kubelet"

func TestWhatRestartsAndFailoversLeave(t *testing.T) {
	away := func(meanwhile func(*rig)) func(*rig) {
		return func(r *rig) { r.restart(time.Hour, func() { meanwhile(r) }) }
	}
	nothing := func() {}
	testStories(t, []story{
		{"a restart is a gap", away(func(*rig) {}), "gap", "03:00:01 Nodeyard was not watching the cluster, so entries may be missing. That lasted until 2026-01-02 04:00:02 UTC."},
		{"which begins when the cluster was last watched", func(r *rig) { r.pass(10 * time.Minute); r.restart(time.Hour, nothing) }, "gap", "03:10:01 Nodeyard was not"},
		{"and doubles nothing", func(r *rig) { r.busyMinute(); r.restart(2*time.Second, nothing); r.restart(time.Hour, nothing) }, busyMinute + ", gap, gap", ""},
		{"a crash loop is still counted", func(r *rig) { r.oomKill(0); r.pass(time.Minute); r.restart(time.Minute, nothing); r.oomKill(1) }, "oomKilled web-0 x2 by kernel, gap", ""},
		{"what differs after it", away(func(r *rig) {
			r.SetNode("a", cordonedByKubectl, rebooted)
			r.SetNode("c", r.createdNow)
			r.DeleteNode("b")
		}),
			"gap, nodeRemoved b?, cordoned a by kubectl?, rebooted a?, nodeAdded c?", "This was found after a gap."},
		{"a taint's manager may have changed since", away(func(r *rig) { r.SetNode("a", taint("gpu"), managedBy("other", "taints")) }), "gap, tainted a?", ""},
		{"a node of the same name", away(func(r *rig) { r.DeleteNode("a"); r.SetNode("a", r.createdNow, rebooted) }), "gap, nodeRemoved a?, nodeAdded a?", ""},
		{"pods that still show it", away(func(r *rig) { r.oomKill(0); r.SetPod("web-1", r.target("DeletionByPodGC", ""), failed("", "")) }),
			"gap, oomKilled web-0 by kernel?, deleted web-1 by pod-gc?", "03:30:02 Pod shop/web-0"},
		{"not those that are gone", away(func(r *rig) { r.evict("web-0") }), "gap", ""},
		{"a lost watch", func(r *rig) {
			r.loseWatch(0)
			r.pass(time.Minute)
			r.evict("web-0")
			r.DeletePod("web-1")
			r.regainWatch()
		}, "gap, evicted web-0 by eviction-api?", ""},
		{"that was noticed late", func(r *rig) { r.pass(time.Minute); r.loseWatch(13 * time.Second); r.pass(time.Minute); r.regainWatch() }, "gap", "03:00:49 Nodeyard was not"},
		{"a process that was suspended", func(r *rig) { r.clock.Step(time.Hour); r.pass(time.Second) }, "gap", ""},
		{"a failover to a replica that was watching", func(r *rig) {
			r.addReplica()
			r.busyMinute()
			r.crash()
			r.SetNode("b", rebooted)
			r.pass(10 * time.Second)
			r.takeOver()
		}, busyMinute + ", rebooted b", ""},
		{"to one that was not", func(r *rig) {
			r.busyMinute()
			r.restart(10*time.Second, func() { r.SetNode("b", rebooted) })
		}, busyMinute + ", gap, rebooted b?", ""},
		{"a commit whose answer was lost", func(r *rig) { r.busyMinute(); r.takeOver() }, busyMinute, ""},
		{"a clock that is set back", func(r *rig) {
			r.clock.Step(-time.Hour)
			r.SetNode("a", rebooted)
			r.pass(2 * time.Second)
			r.restart(time.Minute, nothing)
		}, "rebooted a, gap", ""},
		{"a store that is down for an hour", func(r *rig) {
			r.recorder = nil
			r.busyMinute()
			r.pass(time.Hour)
			r.takeOver()
		}, busyMinute, "03:00:02 a was cordoned."},
		{"and for more than can be held", func(r *rig) {
			r.recorder = nil
			for range maxObservations/2 + 1 {
				r.SetNode("a", cordonedByKubectl)
				r.SetNode("a", uncordoned)
			}
			r.SetNode("a", rebooted)
			r.pass(time.Hour)
			r.takeOver()
		}, "gap, rebooted a?", ""},
	})
}

func TestACatchUpThatIsCutShortIsFinishedWithoutDoubles(t *testing.T) {
	const want = "gap, oomKilled web-0 by kernel?, "
	for name, c := range map[string]struct {
		goOn func(*rig)
		want string
	}{
		"by the same replica": {(*rig).takeOver, want + "nodeAdded c?"},
		"after a crash":       {func(r *rig) { r.restart(time.Hour, func() {}) }, want + "gap, nodeAdded c?"},
	} {
		r := newRig(t, storetest.Scope(t))
		r.start()
		r.crash()
		r.clock.Step(time.Hour)
		r.oomKill(0)
		r.SetNode("c", r.createdNow)
		r.clock.Step(2 * time.Hour)
		s := r.addReplica()
		r.pass(2 * time.Second)
		r.takeOver()
		observations, _, _ := s.observer.read(0)
		labtest.Must(t, cmp.Or(r.recorder.take(t.Context(), observations[0]), r.recorder.take(t.Context(), observations[1]), r.recorder.commit(t.Context())))
		c.goOn(r)
		r.pass(2 * time.Second)
		if got := r.String(); got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestTheFirstStartRecordsNothingOfThePast(t *testing.T) {
	r := newRig(t, storetest.Scope(t))
	r.busyMinute()
	for i := range 300 {
		r.SetNode(fmt.Sprint("more-", i), r.createdNow)
	}
	r.start()
	r.restart(time.Minute, func() { r.DeleteNode("more-299") })
	if got := r.String(); got != "gap, nodeRemoved more-299?" {
		t.Error(got)
	}
}

func TestManyDeletedNodesDelayNoEntryAndEachHasItsCause(t *testing.T) {
	const count = 200
	r := newRig(t, storetest.Scope(t))
	for i := range count {
		r.SetNode(fmt.Sprint("more-", i))
	}
	r.start()
	for i := range count {
		r.tellOfNode(fmt.Sprint("more-", i), lab.Report{Reason: "ScaleDown"}, 0)
		r.DeleteNode(fmt.Sprint("more-", i))
	}
	r.SetNode("a", rebooted)
	r.pass(2 * time.Second)
	if got := r.String(); strings.Count(got, " by cluster-autoscaler") != count || !strings.HasSuffix(got, "rebooted a") {
		t.Errorf("it has %s", got)
	}
}

func TestAPoolHasTheEntriesOfTheNodesThatWereInIt(t *testing.T) {
	r := newRig(t, storetest.Scope(t))
	r.SetNode("a", clustertest.OfKarpenter)
	r.start()
	r.restart(time.Minute, func() {})
	r.SetNode("b", rebooted)
	r.DeleteNode("a")
	r.pass(time.Minute)
	r.disrupt("web-0", "DeletionByPodGC")
	r.SetNode("a", r.createdNow, func(node *corev1.Node) { node.Labels["karpenter.sh/nodepool"] = "other" })
	r.pass(2 * time.Second)
	kinds := lo.Map(r.search(Query{Pool: "general"}), func(e Entry, _ int) Kind { return e.Kind })
	if !slices.Equal(kinds, []Kind{NodeRemoved, Deleted}) {
		t.Errorf("the pool has %v of %s", kinds, r)
	}
}

func TestAWriterThatWasReplacedWritesNothing(t *testing.T) {
	r := newRig(t, storetest.Scope(t))
	r.start()
	replaced := r.recorder
	r.takeOver()
	r.busyMinute()
	if err := replaced.pass(t.Context(), true); !errors.Is(err, store.ErrConflict) || r.String() != busyMinute {
		t.Errorf("it gets %v, and leaves %s", err, r)
	}
}

func TestEachNodeOfOneNameKeepsItsOwnPast(t *testing.T) {
	r := newRig(t, storetest.Scope(t))
	r.start()
	generation := func(name string) func(*corev1.Node) {
		return func(node *corev1.Node) { node.Labels["generation"] = name }
	}
	r.tellOfNode("a", lab.Report{Reason: "Rebooted"}, 0)
	r.SetNode("a", generation("first"), rebooted)
	firstAlive := r.clock.Now()
	r.DeleteNode("a")
	r.pass(time.Minute)
	r.disrupt("web-0", "DeletionByPodGC")
	r.pass(time.Minute)
	r.SetNode("a", r.createdNow, generation("second"))
	secondAlive := r.clock.Now()
	r.pass(time.Minute)
	r.restart(time.Hour, func() { r.DeleteNode("a") })
	r.SetNode("a", r.createdNow, clustertest.Cordoned)

	s := r.replicas[0]
	first, lifetime, err := s.DeletedNode(t.Context(), "a", firstAlive)
	labtest.Must(t, err)
	if first.Node.Labels["generation"] != "first" || len(first.Pods) != 1 || len(first.Events) != 1 || len(first.History.CPU) != 1 || first.Unseen {
		t.Errorf("the first is %+v", first)
	}
	if own := r.search(Query{Node: "a", From: lifetime.From, Before: lifetime.Before}); len(own) != 3 || own[2].Kind != Deleted {
		t.Errorf("its entries are %+v", own)
	}
	if hidden := first.Narrow(func(string) bool { return false }); len(hidden.Pods) != 0 || hidden.OtherPods != 1 {
		t.Errorf("another tenant gets %+v", hidden)
	}
	second, _, err := s.DeletedNode(t.Context(), "a", secondAlive)
	if err != nil || second.Node.Labels["generation"] != "second" || !second.Unseen || len(second.Events) != 0 {
		t.Errorf("the second is %+v: %v", second, err)
	}
	for range 2 {
		if third := s.PresentLifetime("a"); !third.PredecessorRemoved.Equal(second.Deleted) || len(r.search(Query{Node: "a", From: third.From})) > 1 {
			t.Errorf("the third has %+v", third)
		}
		r.pass(2 * time.Second)
	}
	if third, _, err := s.DeletedNode(t.Context(), "a", r.clock.Now()); third != nil || err != nil {
		t.Errorf("the third is deleted: %+v, %v", third, err)
	}
}
