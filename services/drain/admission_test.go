package drain_test

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func (r *rig) enforce(level string) {
	r.T.Helper()
	patch := `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"` + level + `"}}}`
	_, err := r.Client.CoreV1().Namespaces().Patch(r.T.Context(), r.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	labtest.Must(r.T, err)
}

// limit adds a quota with one entry, and waits until its controller has counted.
func (r *rig) limit(entry corev1.ResourceName, hard string, scopes ...corev1.ResourceQuotaScope) {
	r.T.Helper()
	r.Make(&corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Name, Name: "team"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{entry: resource.MustParse(hard)}, Scopes: scopes},
	})
	labtest.Eventually(r.T, "the quota is counted", func() bool {
		quota, err := r.Client.CoreV1().ResourceQuotas(r.Name).Get(r.T.Context(), "team", metav1.GetOptions{})
		return err == nil && len(quota.Status.Used) > 0
	})
}

// controllerReports waits until a ReplicaSet of the pool fails to create a pod, with the words in its reason.
func (r *rig) controllerReports(words string) {
	r.T.Helper()
	labtest.Eventually(r.T, "a ReplicaSet reports "+words, func() bool {
		sets, err := r.Client.AppsV1().ReplicaSets(r.Name).List(r.T.Context(), metav1.ListOptions{})
		labtest.Must(r.T, err)
		return slices.ContainsFunc(sets.Items, func(set appsv1.ReplicaSet) bool {
			return slices.ContainsFunc(set.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool { return strings.Contains(c.Message, words) })
		})
	})
}

func TestAPodThatThePlanCallsNotAdmittedIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		setUp             func(*rig, *lab.App)
		options           rules.Options
		planned, reported string
	}{
		"its PriorityClass was deleted": {setUp: func(r *rig, web *lab.App) {
			r.Make(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: r.Name}})
			web.Template.Spec.PriorityClassName = r.Name
			r.Run(web.Deployment(1))
			labtest.Must(r.T, r.Client.SchedulingV1().PriorityClasses().Delete(r.T.Context(), r.Name, metav1.DeleteOptions{}))
		}, planned: "no longer exists", reported: "no PriorityClass with name"},
		"the namespace now enforces restricted": {setUp: func(r *rig, web *lab.App) {
			r.Run(web.Deployment(1))
			r.enforce("restricted")
		}, planned: "Pod Security level restricted", reported: "violates PodSecurity"},
		"the namespace is over its quota": {setUp: func(r *rig, web *lab.App) {
			r.Run(web.Deployment(1))
			r.limit("requests.cpu", "5m", corev1.ResourceQuotaScopeNotTerminating)
		}, planned: "quota team has 5m of 5m left in requests.cpu", reported: "exceeded quota"},
		"a quota requires limits": {setUp: func(r *rig, web *lab.App) {
			r.Run(web.Deployment(1))
			r.limit("limits.memory", "1Gi")
		}, planned: "to state limits.memory", reported: "must specify limits.memory"},
		"a full quota leaves no room for a surge": {setUp: func(r *rig, web *lab.App) {
			r.Run(web.Deployment(1))
			r.limit("pods", "1")
		}, options: rules.Options{ReplaceFirst: true}, planned: "while this pod runs", reported: "exceeded quota"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, labtest.Full)
			c.setUp(r, r.App("web"))
			r.Node()
			if pod := r.plans(c.options, plan.Blocked, "web", c.planned); pod.Replaced || pod.Fit == plan.Yes || !pod.Has(rules.NotAdmitted) {
				t.Errorf("the plan has %+v", pod)
			}
			r.refused(c.options, fault.NeedsConsent, "allowUnreplaced", c.planned)
			c.options.AllowUnreplaced = true
			r.start(c.options)
			r.controllerReports(c.reported)
			if made := r.PodsOn(r.Nodes[1]); len(made) > 0 {
				t.Errorf("%s was made", made[0].Name)
			}
		})
	}
}

func TestAPodThatThePlanCallsAdmittedIsMadeAgain(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"it meets restricted":     func(r *rig) { r.enforce("restricted") },
		"it frees its own share":  func(r *rig) { r.limit("pods", "1") },
		"it is outside the scope": func(r *rig) { r.limit("pods", "0", corev1.ResourceQuotaScopeBestEffort) },
		"a LimitRange gives a limit": func(r *rig) {
			r.Make(&corev1.LimitRange{
				ObjectMeta: metav1.ObjectMeta{Namespace: r.Name, Name: "defaults"},
				Spec:       corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Default: lab.Resources("", "64Mi")}}},
			})
			r.limit("limits.memory", "1Gi")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, labtest.Full)
			r.Run(r.App("web").With(lab.Restricted).Deployment(1))
			change(r)
			other := r.Node()
			if pod := r.plans(rules.Options{}, plan.Ready, "web"); !pod.Replaced || pod.Fit != plan.Yes {
				t.Errorf("the plan has %+v", pod)
			}
			r.ends(r.start(rules.Options{}), drain.Succeeded)
			labtest.Eventually(t, "it runs on the other node", func() bool { return len(r.PodsOn(other)) == 1 })
		})
	}
}

func TestATerminatingNamespaceAdmitsNoPod(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.Run(labtest.Managed(r.App("web"), r.node))
	labtest.Must(t, r.Client.CoreV1().Namespaces().Delete(t.Context(), r.Name, metav1.DeleteOptions{}))

	if pod := r.plans(rules.Options{}, plan.Waits, "web", "its namespace is being deleted"); pod.Replaced {
		t.Errorf("the plan has %+v", pod)
	}
	r.awaitPod(r.start(rules.Options{}), "web", drain.Blocked, "is terminating")
	if err := r.Create(t.Context(), r.App("next").Pod()); err == nil || !strings.Contains(err.Error(), "being terminated") {
		t.Errorf("a new pod got %v", err)
	}
}

func TestARoleWithoutTheAdmissionResourcesStillDrains(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.Run(r.App("web").Deployment(1))
	r.Node()
	_, r.credentials = r.Account(
		labtest.Allow("get list watch", "nodes", "pods", "namespaces", "poddisruptionbudgets", "deployments", "replicasets"),
		labtest.Allow("patch", "nodes"), labtest.Allow("create", "pods/eviction", "events"),
	)
	r.service()

	p, err := plan.Make(r.model, []string{r.node}, rules.Options{})
	labtest.Must(t, err)
	if p.Verdict != plan.Ready || p.Pods[0].Fit != plan.Yes || len(p.Warnings) != 1 || !hasAll(p.Warnings[0].Message(), "may not list resourcequotas") {
		t.Errorf("the plan is %s with fit %s, and warns of %+v", p.Verdict, p.Pods[0].Fit, p.Warnings)
	}
	r.ends(r.start(rules.Options{}), drain.Succeeded, "may not list volumeattachments")
}
