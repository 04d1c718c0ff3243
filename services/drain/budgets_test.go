package drain_test

import (
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func (r *rig) patchBudget(name, spec string) {
	r.T.Helper()
	_, err := r.Client.PolicyV1().PodDisruptionBudgets(r.Name).Patch(r.T.Context(), name, types.MergePatchType, []byte(`{"spec":`+spec+`}`), metav1.PatchOptions{})
	labtest.Must(r.T, err)
}

func TestAClosedBudgetBlocksItsPodAndNoOther(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.guarded("db", 1)
	r.Run(r.App("web").Deployment(1))
	r.Node()

	d := r.start(rules.Options{})
	r.awaitPod(d, "db-0", drain.Blocked, "Budget db", "1 of 1 pods healthy, 1 needed")
	r.awaitPod(d, "web", drain.Gone)
	r.patchBudget("db", `{"maxUnavailable":1}`)
	r.ends(d, drain.Succeeded, "2 pods removed")
}

func TestATimeoutFailsAndNamesWhatRemains(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.guarded("db", 1)
	r.ends(r.start(rules.Options{AllowUnreplaced: true, TimeoutSeconds: seconds(2)}), drain.Failed, "Timed out after 2s", r.Name+"/db-0")
	if !r.ReadNode(r.node).Spec.Unschedulable || r.Pod("db-0").DeletionTimestamp != nil {
		t.Error("the node must stay cordoned, and the pod running")
	}
}

func TestPodsUnderABudgetGoInTurn(t *testing.T) {
	r := newRig(t, labtest.Full)
	web := r.App("web").Annotated(lab.StartAfter, "300ms")
	r.Run(web.Deployment(5), web.Budget(1))
	r.Node()
	witness := r.Witness()

	r.ends(r.start(rules.Options{}), drain.Succeeded)
	if lowest := witness.LowestReady("web"); lowest != 4 {
		t.Errorf("web fell to %d ready pods, want 4", lowest)
	}
}

func TestTwoBudgetsOnOnePodAreBothNamed(t *testing.T) {
	r := newRig(t, labtest.Full)
	web := r.App("web")
	second := web.Budget(1)
	second.Name = "team-wide"
	r.Run(web.Deployment(1), web.Budget(1), second)

	d := r.ends(r.start(stranding), drain.Failed, "team-wide, web", "Waiting won't help")
	if podOf(d, "web").State != drain.Stuck {
		t.Errorf("got %+v", d.Pods)
	}
}

func TestAnUnhealthyWorkloadIsCalledSoAndGoesUnderAlwaysAllow(t *testing.T) {
	r := newRig(t, labtest.Full)
	web := r.App("web").Annotated(lab.Behaviour, lab.Unready)
	r.Run(web.Deployment(2), web.Budget(1))

	d := r.start(stranding)
	r.awaitPod(d, "web", drain.Blocked, "already unhealthy", "AlwaysAllow")
	r.patchBudget("web", `{"unhealthyPodEvictionPolicy":"`+string(policyv1.AlwaysAllow)+`"}`)
	r.ends(d, drain.Succeeded)
}

func TestPodsThatBypassBudgetsGo(t *testing.T) {
	r := newRig(t, labtest.Bare)
	// No controller processes this budget, so it lets no running pod go.
	budget := r.App("all").Budget(0)
	budget.Spec.Selector = &metav1.LabelSelector{}
	r.Make(budget, labtest.Managed(r.App("pending").Annotated(lab.Behaviour, lab.Untouched), r.node))
	r.Run(labtest.Managed(r.App("finished").Annotated(lab.Behaviour, lab.Completes), r.node), labtest.Managed(r.App("running"), r.node))

	d := r.start(rules.Options{})
	r.awaitPod(d, "pending", drain.Gone)
	r.awaitPod(d, "finished", drain.Gone)
	r.awaitPod(d, "running", drain.Blocked, "Budget all has not been processed")
	// client-go would have obeyed the answer's Retry-After ten times before telling.
	if asked := r.asked("running"); asked > 9 {
		t.Errorf("the refusal was shown only after %d requests", asked)
	}
	r.DeleteBudget("all")
	r.ends(d, drain.Succeeded)
}

func TestBlockedPodsHoldNoWorker(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.guarded("a", 20)
	r.Run(r.App("z").Deployment(1))

	d := r.start(stranding)
	r.awaitPod(d, "z", drain.Gone)
	r.await(d, "all 20 are blocked", func(d *drain.Drain) bool { return d.Summary().Held == 20 })
}

func TestDisableEvictionDeletesPastTheBudgetForAdminsOnly(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.guarded("db", 1)
	options := rules.Options{AllowUnreplaced: true, DisableEviction: true}

	operator := access.Caller{Name: "omar", Role: access.Operator, SignedIn: true}
	if _, err := r.service().Start(t.Context(), operator, drain.Request{Node: r.node, Options: options}); !fault.Is(err, fault.Forbidden) {
		t.Fatalf("an operator got %v", err)
	}
	if _, err := r.service().Start(t.Context(), ana, drain.Request{Node: r.node, TypedName: "yes", Options: options}); !fault.Is(err, fault.NeedsConsent) {
		t.Fatalf("an admin who has not typed the name got %v", err)
	}
	r.untouched()
	d := r.ends(r.start(options), drain.Succeeded)
	if r.asked("") != 0 || !hasAll(podOf(d, "db-0").Message.String(), "Deleted") {
		t.Errorf("%d evictions, and %+v", r.asked(""), d.Pods)
	}
}

func TestABudgetSpentOnACutEvictionIsExplained(t *testing.T) {
	r := newRig(t, labtest.Bare)
	web := r.App("web")
	budget := web.Budget(1)
	r.Run(labtest.Managed(web, r.node))
	r.Make(budget)
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, ExpectedPods: 1, DisruptedPods: map[string]metav1.Time{"web": metav1.Now()}}
	_, err := r.Client.PolicyV1().PodDisruptionBudgets(r.Name).UpdateStatus(t.Context(), budget, metav1.UpdateOptions{})
	labtest.Must(t, err)

	r.awaitPod(r.start(rules.Options{}), "web", drain.Blocked, "cut short", "two minutes")
}
