package drain_test

import (
	"slices"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func TestCriticalPodsGoLastAndNodeyardsOwnAfterThem(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.config.Self = types.NamespacedName{Namespace: r.Name, Name: "a-nodeyard"}
	critical := func(spec *corev1.PodSpec) { spec.PriorityClassName = "system-cluster-critical" }
	slow := func(app *lab.App) *corev1.Pod { return labtest.Managed(app.Annotated(lab.StopAfter, "1h"), r.node) }
	r.Run(slow(r.App("a-nodeyard")), slow(r.App("b-dns").With(critical)), slow(r.App("c-web")))

	d := r.start(rules.Options{})
	order := []string{"c-web", "b-dns", "a-nodeyard"}
	for i, name := range order {
		r.awaitPod(d, name, drain.Terminating)
		if later := order[i+1:]; slices.ContainsFunc(later, func(name string) bool { return r.asked(name) > 0 }) {
			t.Fatalf("one of %v went while %s was still there", later, name)
		}
		if name == "a-nodeyard" {
			r.stopActing()
		}
		r.Script(name, lab.StopAfter, "0s")
	}
	r.act()
	r.ends(d, drain.Succeeded, "3 pods removed")
}

func TestMaxParallelCountsPodsUntilTheyAreReplaced(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.Run(r.App("web").Annotated(lab.StartAfter, "300ms").Deployment(6))
	witness := r.Witness()

	d := r.start(rules.Options{AllowUnreplaced: true, MaxParallel: 2, WaitForReplacements: true})
	d = r.await(d, "two replacements are Pending with the scheduler's reason", func(d *drain.Drain) bool {
		pending := lo.Reject(d.Pods, func(p drain.Pod, _ int) bool {
			return p.Replacement == nil || p.Replacement.State != drain.Unscheduled || !hasAll(p.Replacement.Message.String(), "nodes are available")
		})
		return len(pending) == 2 && hasAll(d.Message.String(), "only 2 pods may go at a time")
	})
	elsewhere := r.Node()
	d = r.ends(d, drain.Succeeded)

	replacements := sets.New[string]()
	for _, pod := range d.Pods {
		if replacements.Insert(pod.Replacement.Name); pod.Replacement.State != drain.Ready || pod.Replacement.Node != elsewhere {
			t.Errorf("the replacement of %s is %+v", pod.Name, pod.Replacement)
		}
	}
	if lowest := witness.LowestReady("web"); lowest != 4 || len(replacements) != 6 {
		t.Errorf("web fell to %d ready pods, with %d replacements; want 4 and 6", lowest, len(replacements))
	}
}

func TestWaitForReplacementsFailsIfOneNeverGetsReady(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.Run(r.App("web").Deployment(1))
	d := r.ends(r.start(rules.Options{AllowUnreplaced: true, WaitForReplacements: true, TimeoutSeconds: seconds(5)}), drain.Failed, "Timed out", r.Name+"/web-")
	if pod := podOf(d, "web"); pod.Replacement != nil && pod.Replacement.State == drain.Ready {
		t.Errorf("got %+v", pod.Replacement)
	}
}

func TestAnEndedDrainStillFollowsItsReplacements(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.Run(r.App("web").Deployment(1))
	d := r.ends(r.start(stranding), drain.Succeeded)
	elsewhere := r.Node()
	labtest.Eventually(t, "the replacement is Ready", func() bool {
		now, err := r.drains.Get(t.Context(), d.ID)
		labtest.Must(t, err)
		replacement := now.Pods[0].Replacement
		return replacement != nil && replacement.State == drain.Ready && replacement.Node == elsewhere
	})
}
