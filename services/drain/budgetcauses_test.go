package drain_test

import (
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

// plans waits until the plan has a verdict, and says all the words of the pod whose name begins so.
func (r *rig) plans(options rules.Options, verdict plan.Verdict, prefix string, words ...string) *plan.Pod {
	r.T.Helper()
	r.service()
	var p *plan.Plan
	var pod *plan.Pod
	if !labtest.Soon(func() bool {
		var err error
		p, err = plan.Make(r.model, []string{r.node}, options)
		labtest.Must(r.T, err)
		i := slices.IndexFunc(p.Pods, func(pod *plan.Pod) bool { return strings.HasPrefix(pod.Name, prefix) })
		if i < 0 {
			r.T.Fatalf("the plan has no pod %s", prefix)
		}
		pod = p.Pods[i]
		return p.Verdict == verdict && hasAll(pod.Explanation(), words...)
	}) {
		r.T.Fatalf("the plan is %s, and says: %s\nwant %s with %q", p.Verdict, pod.Explanation(), verdict, words)
	}
	return pod
}

func TestThePlanAndTheRefusalNameTheSameCause(t *testing.T) {
	for name, c := range map[string]struct {
		setUp func(*rig, *lab.App)
		words string
	}{
		"a percentage that rounds up to all, under an unknown owner": {func(r *rig, web *lab.App) {
			budget := web.Budget(0)
			budget.Spec = policyv1.PodDisruptionBudgetSpec{Selector: web.Selector(), MinAvailable: new(intstr.FromString("80%"))}
			budget.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Shop", Name: "web", UID: "shop"}}
			r.Run(web.Deployment(3), budget)
		}, "it needs all of its pods (3 of 3 pods healthy, 3 needed)"},
		"the only replica is unready": {func(r *rig, web *lab.App) {
			r.Run(web.Annotated(lab.Behaviour, lab.Unready).Deployment(1), web.Budget(1))
		}, "(PodDisruptionBudget web: no pod is healthy), so even its unready pods may not go. With unhealthyPodEvictionPolicy: AlwaysAllow"},
		"two of three replicas are unready": {func(r *rig, web *lab.App) {
			r.Run(web.StatefulSet(3))
			for _, name := range []string{"web-0", "web-1"} {
				r.Script(name, lab.Behaviour, lab.Unready)
				labtest.Eventually(r.T, name+" is unready", func() bool { return !lab.IsReady(r.Pod(name)) })
			}
			r.Run(web.Budget(1))
		}, "(PodDisruptionBudget web: 1 of 3 pods healthy, 2 needed), so even its unready pods may not go"},
		"bare pods": {func(r *rig, web *lab.App) {
			second := web.Pod()
			second.Name = "web-2"
			r.Run(web.Pod(), second)
			r.Make(web.Budget(1))
		}, "its pods have no controller to count by"},
		"a controller without a scale": {func(r *rig, web *lab.App) {
			web.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
			r.Make(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: r.Name, Name: "web"}, Spec: batchv1.JobSpec{Template: web.Template}})
			r.AwaitStarted("web", 1)
			r.Make(web.Budget(1))
		}, "because it can't be computed"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, labtest.Full)
			c.setUp(r, r.App("web"))
			r.Node()
			options := rules.Options{Force: true, ProtectedPods: rules.EvictProtected}
			r.plans(options, plan.Blocked, "web", c.words)
			r.awaitPod(r.start(options), "web", drain.Blocked, c.words)
		})
	}
}

func TestAnUnreadyPodGoesWhereThePlanSaysSo(t *testing.T) {
	for name, c := range map[string]struct {
		replicas, maxUnavailable int32
		policy                   policyv1.UnhealthyPodEvictionPolicyType
	}{
		"AlwaysAllow":                     {1, 1, policyv1.AlwaysAllow},
		"the others are enough":           {2, 1, policyv1.IfHealthyBudget},
		"none is needed, and one is well": {2, 2, policyv1.IfHealthyBudget},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, labtest.Full)
			web := r.App("web")
			r.Run(web.StatefulSet(c.replicas))
			r.Script("web-0", lab.Behaviour, lab.Unready)
			labtest.Eventually(t, "web-0 is unready", func() bool { return !lab.IsReady(r.Pod("web-0")) })
			budget := web.Budget(c.maxUnavailable)
			budget.Spec.UnhealthyPodEvictionPolicy = &c.policy
			r.Run(budget)
			r.Node()

			options := rules.Options{PodSelector: "statefulset.kubernetes.io/pod-name=web-0"}
			r.plans(options, plan.Ready, "web-0")
			r.awaitPod(r.start(options), "web-0", drain.Gone)
		})
	}
}

func TestDeletingPastTwoBudgetsWarnsOfBoth(t *testing.T) {
	r := newRig(t, labtest.Full)
	web := r.App("web")
	second := web.Budget(0)
	second.Name = "team-wide"
	r.Run(web.Deployment(1), web.Budget(0), second)
	r.Node()

	options := rules.Options{DisableEviction: true}
	r.plans(options, plan.Ready, "web", "breaks PodDisruptionBudget team-wide (1 of 1 pods healthy, 1 needed) and PodDisruptionBudget web (")
	r.ends(r.start(options), drain.Succeeded)
}
