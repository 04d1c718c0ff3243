package drain_test

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// planned is what the plan says of the pod whose name begins so, once the model has all of the node's pods.
func (r *rig) planned(prefix string, options rules.Options, words string) (planned *plan.Pod) {
	r.T.Helper()
	r.service()
	if !labtest.Soon(func() bool {
		p, err := plan.Make(r.model, []string{r.node}, options)
		labtest.Must(r.T, err)
		planned = p.Pods[slices.IndexFunc(p.Pods, func(pod *plan.Pod) bool { return strings.HasPrefix(pod.Name, prefix) })]
		return strings.Contains(planned.Explanation(), words)
	}) {
		r.T.Fatalf("the plan says %q, not %q", planned.Explanation(), words)
	}
	return planned
}

// awaitOutcome goes by the stored summary, which must follow without anybody reading the drain.
func (r *rig) awaitOutcome(d *drain.Drain, prefix string, want drain.Outcome, words string) {
	r.T.Helper()
	var got drain.Outcome
	var message string
	if !labtest.Soon(func() bool {
		moved := r.drains.RecentSummary(d.ID).Moved
		got, message = moved[slices.IndexFunc(moved, func(pod drain.MovedPod) bool { return strings.HasPrefix(pod.Pod, prefix) })].Outcome()
		return got == want && strings.Contains(message, words)
	}) {
		r.T.Fatalf("the outcome of %s is %s, %q; want %s, %q", prefix, got, message, want, words)
	}
}

func TestThePlanAndTheOutcomeOfAJobAreThoseOfTheRealController(t *testing.T) {
	r := newRig(t, labtest.Full)
	onDisruption := func(job *batchv1.Job, action batchv1.PodFailurePolicyAction) *batchv1.Job {
		job.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
			Action: action, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
		}}}
		return job
	}
	pair := r.App("pair").Job(1)
	pair.Spec.Parallelism, pair.Spec.Completions = new(int32(2)), new(int32(2))
	indexed := r.App("indexed").Job(9)
	indexed.Spec.CompletionMode, indexed.Spec.Completions, indexed.Spec.BackoffLimitPerIndex = new(batchv1.IndexedCompletion), new(int32(1)), new(int32(0))
	r.Run(r.App("once").Job(0), r.App("retried").Job(1), pair, indexed,
		onDisruption(r.App("ignoring").Job(0), batchv1.PodFailurePolicyActionIgnore), onDisruption(r.App("strict").Job(9), batchv1.PodFailurePolicyActionFailJob))
	r.Node()
	evicting := rules.Options{ProtectedPods: rules.EvictProtected}
	survives := map[string]bool{"once": false, "retried": true, "pair": false, "indexed": false, "ignoring": true, "strict": false}
	for name, want := range survives {
		if pod := r.planned(name, evicting, "Job/"+name); pod.Replaced != want || !pod.Protected {
			t.Errorf("%s: replaced is %t: %s", name, pod.Replaced, pod.Explanation())
		}
	}

	r.refused(evicting, fault.NeedsConsent, "allowUnreplaced", "This Job will fail")
	evicting.AllowUnreplaced = true
	d := r.ends(r.start(evicting), drain.Succeeded)
	if headline := d.Headline().String(); !strings.HasPrefix(headline, "Drained. 4 Jobs failed") {
		t.Errorf("the headline is %q", headline)
	}
	for name, want := range survives {
		if want {
			r.awaitOutcome(d, name, drain.OutcomeReplaced, "is Ready on")
		} else {
			r.awaitOutcome(d, name, drain.OutcomeLost, "has failed")
		}
	}
}

func TestADrainLetsAJobFinishAndEvictsAnotherOnlyWhenTold(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.Run(r.App("report").Job(0), r.App("train").Job(0), r.App("web").Deployment(1))
	r.Node()
	r.refused(rules.Options{ProtectedPods: rules.RefuseProtected}, fault.NeedsConsent, "evictProtected", "runs to an end")
	r.untouched()

	r.ends(r.start(rules.Options{ProtectedPods: rules.WaitProtected, TimeoutSeconds: seconds(2), PodSelector: "app=train"}), drain.Failed, "Timed out", "it is protected")
	d := r.start(rules.Options{})
	r.awaitPod(d, "web", drain.Gone)
	report, train := r.awaitPod(d, "report", drain.Waiting), r.awaitPod(d, "train", drain.Waiting)
	if r.asked("report")+r.asked("train") > 0 {
		t.Fatal("a protected pod was evicted")
	}
	r.Script(report.Name, lab.Behaviour, lab.Completes)
	r.awaitOutcome(d, "report", drain.OutcomeFinished, "")

	_, err := r.drains.EvictProtected(t.Context(), ana, d.ID, []types.UID{train.UID})
	labtest.Must(t, err)
	r.ends(d, drain.Succeeded)
	r.awaitOutcome(d, "train", drain.OutcomeLost, "Job/train has failed")
	labtest.Eventually(t, "the Job that was waited for has succeeded", func() bool {
		job, err := r.Client.BatchV1().Jobs(r.Name).Get(t.Context(), "report", metav1.GetOptions{})
		return err == nil && job.Status.Succeeded == 1 && job.Status.Failed == 0
	})
}

func TestAnOrderedSetMakesNoPodWhileAnEarlierOneIsNotReady(t *testing.T) {
	r := newRig(t, labtest.Full)
	set := r.App("db").StatefulSet(2)
	set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
	r.Run(set)
	r.Node()
	r.Script("db-0", lab.Behaviour, lab.Unready)
	second := rules.Options{AllowUnreplaced: true, PodSelector: appsv1.StatefulSetPodNameLabel + "=db-1"}
	if r.planned("db-1", second, "not made again until db-0 is Ready").Replaced {
		t.Error("the plan promises a replacement")
	}
	d := r.ends(r.start(second), drain.Succeeded, "holds none of the selected pods")
	r.awaitOutcome(d, "db-1", drain.OutcomeNotReplaced, "until db-0 is Ready")
	if len(r.Pods("db")) != 1 {
		t.Error("the controller has made the pod again")
	}
	r.Script("db-0", lab.Behaviour, "")
	r.awaitOutcome(d, "db-1", drain.OutcomeReplaced, "")
}

func TestADrainQuotesTheControllerThatCannotCreateAPod(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.Run(r.App("web").Deployment(1))
	r.Node()
	r.Kubectl("label", "namespace", r.Name, "pod-security.kubernetes.io/enforce=restricted")
	labtest.Eventually(t, "the namespace refuses such pods", func() bool {
		_, err := r.Client.CoreV1().Pods(r.Name).Create(t.Context(), r.App("probe").Pod(), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return apierrors.IsForbidden(err)
	})
	d := r.start(rules.Options{AllowUnreplaced: true, WaitForReplacements: true})
	r.awaitOutcome(d, "web", drain.OutcomeNotReplaced, "violates PodSecurity")
	r.ends(r.cancel(d), drain.Cancelled, "No Ready replacement", "violates PodSecurity")
}

func TestACriticalPodGoesWhenTheOthersWaitForIt(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.guarded("storage", 1)
	r.Run(r.App("client").With(func(spec *corev1.PodSpec) { spec.PriorityClassName = "system-cluster-critical" }).Deployment(1))
	r.Node()
	d := r.start(rules.Options{})
	// The storage's operator opens its budget once the client has left.
	r.awaitPod(d, "client", drain.Gone)
	r.DeleteBudget("storage")
	r.ends(d, drain.Succeeded)
}

func TestPodsWithLocalVolumesDrainOneAtATime(t *testing.T) {
	r := newRig(t, labtest.Full)
	for _, name := range []string{"one", "two"} {
		disk := lab.NewDisk(r.Name, r.Name+"-"+name, corev1.LabelHostname, r.node)
		r.Make(disk.Volume, disk.Claim)
		r.Run(r.App(name).With(lab.Claiming(disk.Claim.Name)).StatefulSet(1))
	}
	r.Node()
	d := r.ends(r.start(rules.Options{MaxParallel: 1, WaitForReplacements: true}), drain.Succeeded)
	if headline := d.Headline().String(); headline != "Drained. 2 pods return with the node." {
		t.Errorf("the headline is %q", headline)
	}
}

func TestADrainNoticesThatAnOperatorUndidItsRestart(t *testing.T) {
	r := newRig(t, labtest.Full)
	deployment := r.App("web").Deployment(1)
	operator, err := r.Client.CoreV1().ConfigMaps(r.Name).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, metav1.CreateOptions{})
	labtest.Must(t, err)
	deployment.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(operator, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
	r.Run(deployment)
	options := rules.Options{AllowUnreplaced: true, ReplaceFirst: true}
	r.planned("web", options, "belongs to ConfigMap/shop, which may undo the restart")

	// With no other node, the new pod stays Pending until the restart is undone.
	d := r.start(options)
	r.awaitPod(d, "web", drain.Blocked, "Its rollout was restarted")
	r.Kubectl("--namespace", r.Name, "patch", "deployment", "web", "--patch", `{"spec":{"template":{"metadata":{"annotations":{"`+cluster.RestartAnnotation+`":null}}}}}`)
	r.ends(d, drain.Failed, "The restart of its rollout was undone")
}

func TestADrainSucceedsThoughItsEmptiedNodeIsDeleted(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.Run(r.App("web").Deployment(1))
	d := r.start(rules.Options{AllowUnreplaced: true, WaitForReplacements: true})
	r.await(d, "the pods are confirmed gone", func(d *drain.Drain) bool { return d.Emptied })
	r.Kubectl("delete", "node", r.node)
	r.await(d, "the deletion is noticed", func(d *drain.Drain) bool { return d.NodeDeleted })
	r.Node()
	r.ends(d, drain.Succeeded, "has been deleted, after its pods were confirmed gone")
}
