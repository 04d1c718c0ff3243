package rules

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
)

// fixture is a model with the Ready nodes a and b.
type fixture struct{ *cluster.Model }

func newFixture() fixture {
	f := fixture{cluster.NewModel()}
	f.put(lab.Machine{Name: "a"}.Node(), lab.Machine{Name: "b"}.Node())
	return f
}

func (f fixture) put(objects ...clustertest.Object) { clustertest.PutObjects(f.Model, objects...) }

func web() *lab.App { return lab.NewApp("shop", "web", "100m", "64Mi") }

// bare puts a pod without a controller on node a.
func (f fixture) bare(edits ...func(*corev1.Pod)) *cluster.Pod {
	return clustertest.PutPod(f.Model, web().Pod(), "a", edits...)
}

// replicas runs the app under a ReplicaSet, and returns its first pod.
func (f fixture) replicas(app *lab.App, nodes ...string) *cluster.Pod {
	_, pods := clustertest.PutReplicaSet(f.Model, app.Pod(), nodes...)
	return pods[0]
}

// deployed runs the app under a Deployment, and returns its first pod.
func (f fixture) deployed(app *lab.App, deployment *appsv1.Deployment) *cluster.Pod {
	template := app.Pod()
	template.Name += "-5d8f"
	template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "5d8f"
	set, pods := clustertest.PutReplicaSet(f.Model, template, slices.Repeat([]string{"a"}, int(*deployment.Spec.Replicas))...)
	f.put(deployment)
	set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	f.put(set)
	return pods[0]
}

// These make the pod of a table's row.

func barePod(edits ...func(*corev1.Pod)) func(fixture) *cluster.Pod {
	return func(f fixture) *cluster.Pod { return f.bare(edits...) }
}

func replicaOf(app *lab.App, nodes ...string) func(fixture) *cluster.Pod {
	return func(f fixture) *cluster.Pod { return f.replicas(app, nodes...) }
}

func onlyPodOfDeployment(f fixture) *cluster.Pod { return f.deployed(web(), web().Deployment(1)) }

func daemonSetPod(f fixture) *cluster.Pod {
	set := web().DaemonSet()
	f.put(set)
	return f.bare(clustertest.ControlledBy("apps/v1", "DaemonSet", set))
}

// ownedBy names a controller that is not in the model.
func ownedBy(apiVersion, kind string) func(*corev1.Pod) {
	return clustertest.ControlledBy(apiVersion, kind, &metav1.ObjectMeta{Name: "web", UID: "absent"})
}

func inPhase(phase corev1.PodPhase) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Status = corev1.PodStatus{Phase: phase} }
}

func static(pod *corev1.Pod) {
	pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
}

func withEmptyDir(pod *corev1.Pod) { lab.EmptyDir(&pod.Spec) }

func policyOf(t *testing.T, options Options) Policy {
	t.Helper()
	policy, err := options.Check()
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

// outcome is what a rule should give. It is zero if the rule doesn't apply.
type outcome struct {
	code     Code
	severity Severity
	message  string
}

func (want outcome) check(t *testing.T, finding Finding, found bool) {
	t.Helper()
	var got outcome
	if found {
		got = outcome{finding.Code, finding.Severity, finding.Message()}
	}
	if got != want {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}
