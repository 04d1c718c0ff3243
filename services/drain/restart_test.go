package drain_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func TestASingleReplicaIsReplacedFirstAndRollsOnceDespiteACrash(t *testing.T) {
	r := newRig(t, labtest.Full)
	single := r.App("single").Annotated(lab.StartAfter, "300ms")
	r.Run(single.Deployment(1), single.Budget(0))
	witness := r.Witness()
	// The patch gets through, and its answer is lost.
	var lost atomic.Bool
	r.intercept = func(w http.ResponseWriter, request *http.Request) bool {
		if !strings.HasSuffix(request.URL.Path, "/deployments/single") || lost.Load() {
			return false
		}
		patch, _ := io.ReadAll(request.Body)
		r.Kubectl("patch", "deployment", "single", "-n", r.Name, "--type=merge", "-p", string(patch))
		lost.Store(true)
		w.WriteHeader(http.StatusBadGateway)
		return true
	}

	d := r.start(rules.Options{AllowUnreplaced: true, ReplaceFirst: true})
	r.awaitPod(d, "single", drain.Blocked, "Trying again")
	r.stopActing()
	r.act()
	r.awaitPod(d, "single", drain.Blocked, "not evicted")
	other := r.Node()
	d = r.ends(d, drain.Succeeded)

	sets, err := r.Client.AppsV1().ReplicaSets(r.Name).List(t.Context(), metav1.ListOptions{})
	labtest.Must(t, err)
	if replacement := d.Pods[0].Replacement; replacement.State != drain.Ready || replacement.Node != other {
		t.Errorf("the replacement is %+v", replacement)
	}
	if len(sets.Items) != 2 || r.asked("") > 0 || witness.LowestReady("single") < 1 {
		t.Errorf("%d ReplicaSets, %d evictions, and at least %d Ready", len(sets.Items), r.asked(""), witness.LowestReady("single"))
	}
}

func TestThePlanSaysWhereReplaceFirstCannotWork(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.Kubectl("label", "node", r.node, "rack="+r.Name)
	disk := lab.NewDisk(r.Name, "data", "pool", r.Name)
	recreate, eager, paused := r.App("recreate").Deployment(1), r.App("eager").Deployment(1), r.App("paused").Deployment(1)
	recreate.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	eager.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(0))}
	lonely := r.App("lonely")
	lonely.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: lonely.Selector(), TopologyKey: "rack"}},
	}}
	r.Run(disk.Volume, disk.Claim, recreate, eager, paused, lonely.Deployment(1), r.App("db").StatefulSet(1), r.App("pair").Deployment(2),
		r.App("mounts").With(lab.Claiming("data")).Deployment(1))
	r.Kubectl("rollout", "pause", "deployment/paused", "-n", r.Name)
	r.Machine(lab.Machine{Labels: labels.Set{"rack": r.Name}})
	r.service()

	p, err := plan.Make(r.model, []string{r.node}, rules.Options{ReplaceFirst: true})
	labtest.Must(t, err)
	want := map[string]string{
		"recreate": "strategy is Recreate", "eager": "lets the old pod stop first", "paused": "is paused", "db": "is no Deployment",
		"mounts": "only one node at a time", "lonely": "No node can take a new pod while this one runs", "pair": "ready replicas",
	}
	for _, pod := range p.Pods {
		if app := pod.Labels.Get("app"); !strings.Contains(pod.Explanation(), want[app]) || (pod.Restart != nil) != (app == "lonely") {
			t.Errorf("%s: %s", app, pod.Explanation())
		}
	}
}

func TestReplaceFirstWithoutPermissionIsSaidBeforehand(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.Run(r.App("single").Deployment(1))
	r.Node()
	_, r.credentials = r.Account(labtest.Allow("get list watch", "*"), labtest.Allow("patch create", "nodes", "pods/eviction"))

	r.refused(rules.Options{ReplaceFirst: true}, fault.Forbidden, "patch deployments")
	r.untouched()
	if p, err := plan.Make(r.model, []string{r.node}, rules.Options{ReplaceFirst: true}); err != nil || p.Verdict != plan.Blocked || !p.Pods[0].Has(rules.MayNotRestart) {
		t.Errorf("got %+v, %v", p, err)
	}
}
