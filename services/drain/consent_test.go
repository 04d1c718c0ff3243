package drain_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func (r *rig) wantStates(d *drain.Drain, states map[string]drain.PodState) {
	r.T.Helper()
	for prefix, state := range states {
		if got := podOf(d, prefix); got.State != state {
			r.T.Errorf("%s is %+v, want %s", prefix, got, state)
		}
	}
}

func TestOnlyTheDaemonSetsOwnPodIsSkipped(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.Run(r.App("web").DaemonSet(), r.App("webshop").Deployment(1))

	r.refused(rules.Options{IgnoreDaemonSets: new(false)}, fault.NeedsConsent, "ignoreDaemonSets", r.Name+"/web-")
	r.untouched()
	d := r.ends(r.start(stranding), drain.Succeeded, "1 pod removed, 1 skipped")
	r.wantStates(d, map[string]drain.PodState{"web-": drain.Skipped, "webshop-": drain.Gone})
}

func TestADeletedDaemonSetsPodNeedsConsentAndAForeignOneIsLeft(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.Run(
		labtest.OwnedBy(r.App("orphan").With(lab.BoundTo(r.node)).Pod(), "apps/v1", "DaemonSet", "deleted"),
		labtest.OwnedBy(r.App("foreign").With(lab.BoundTo(r.node)).Pod(), "apps.example.com/v1", "DaemonSet", "foreign"),
	)
	r.refused(rules.Options{}, fault.NeedsConsent, "force", "orphan", "DaemonSet deleted was deleted")
	d := r.ends(r.start(rules.Options{Force: true}), drain.Succeeded)
	r.wantStates(d, map[string]drain.PodState{"orphan": drain.Gone, "foreign": drain.Skipped})
}

func TestEachLossNeedsItsOwnConsent(t *testing.T) {
	r := newRig(t, labtest.Bare)
	here := lab.BoundTo(r.node)
	r.Run(
		r.App("mirror").With(here).Annotated(corev1.MirrorPodAnnotationKey, "hash").Pod(),
		labtest.Managed(r.App("scratch").With(lab.EmptyDir), r.node),
		r.App("bare").With(here).Pod(),
		r.App("done").With(here, lab.EmptyDir).Annotated(lab.Behaviour, lab.Completes).Pod(),
	)
	r.refused(rules.Options{}, fault.NeedsConsent, "(deleteEmptyDirData, force)", "/bare", "/scratch")
	r.refused(rules.Options{Force: true}, fault.NeedsConsent, "(deleteEmptyDirData)")
	r.refused(rules.Options{DeleteEmptyDirData: true}, fault.NeedsConsent, "(force)")
	r.untouched()

	d := r.ends(r.start(rules.Options{Force: true, DeleteEmptyDirData: true}), drain.Succeeded)
	r.wantStates(d, map[string]drain.PodState{"mirror": drain.Skipped, "scratch": drain.Gone, "bare": drain.Gone, "done": drain.Gone})
}

func TestAFinishedBarePodGoesWithoutAsking(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.Run(r.App("done").With(lab.BoundTo(r.node)).Annotated(lab.Behaviour, lab.Completes).Pod())
	r.ends(r.start(rules.Options{}), drain.Succeeded, "1 pod removed")
}

func TestForceDoesNotCoverAPodThatArrivesMidway(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.Run(labtest.Managed(r.App("slow").Annotated(lab.StopAfter, "1h"), r.node))
	d := r.start(rules.Options{Force: true})
	r.awaitPod(d, "slow", drain.Terminating)

	r.Make(labtest.Managed(r.App("late"), r.node), r.App("bare").With(lab.BoundTo(r.node)).Pod())
	r.awaitPod(d, "late", drain.Gone)
	r.awaitPod(d, "bare", drain.Stuck, "arrived during the drain", "needs consent")
	r.Script("slow", lab.StopAfter, "0s")
	r.ends(d, drain.Failed, r.Name+"/bare")
	if r.Pod("bare").DeletionTimestamp != nil {
		t.Error("the bare pod was evicted without consent")
	}
}

func TestAPodSelectorLeavesTheRestAndSaysSo(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.Run(labtest.Managed(r.App("web"), r.node), r.App("bare").With(lab.BoundTo(r.node)).Pod())

	r.refused(rules.Options{PodSelector: "app in web"}, fault.Invalid, "podSelector")
	d := r.ends(r.start(rules.Options{PodSelector: "app=web"}), drain.Succeeded, "outside the pod selector were left running")
	r.wantStates(d, map[string]drain.PodState{"web": drain.Gone, "bare": drain.Skipped})
}

func TestOnePodIsEvictedUnderTheSameRules(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.guarded("db", 1)
	r.Run(r.App("bare").Pod())
	evict := func(e drain.Eviction) error {
		e.Namespace = r.Name
		return r.service().Evict(t.Context(), ana, r.node, e)
	}
	for _, tc := range []struct {
		eviction drain.Eviction
		kind     fault.Kind
		words    string
	}{
		{drain.Eviction{Name: "db-0"}, fault.Conflict, "Budget db allows no disruption"},
		{drain.Eviction{Name: "bare"}, fault.NeedsConsent, "force"},
		{drain.Eviction{Name: "bare", UID: "a-predecessor", Force: true}, fault.NotFound, "no such pod"},
	} {
		if err := evict(tc.eviction); !fault.Is(err, tc.kind) || !hasAll(err.Error(), tc.words) {
			t.Errorf("%+v: got %v, want %q", tc.eviction, err, tc.words)
		}
	}
	labtest.Must(t, evict(drain.Eviction{Name: "bare", Force: true}))
	labtest.Eventually(t, "only db-0 is left", func() bool { return len(r.PodsOn(r.node)) == 1 })
	if r.ReadNode(r.node).Spec.Unschedulable {
		t.Error("evicting one pod cordoned the node")
	}
}
