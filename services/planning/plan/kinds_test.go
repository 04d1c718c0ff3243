package plan_test

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// kind is what makes a workload's pods.
type kind string

const (
	replicaSet kind = "ReplicaSet"
	orderedSet kind = "ordered StatefulSet"
	batchJob   kind = "Job"
	runOnce    kind = "run-once pod"
)

type workload struct {
	*lab.App
	kind     kind
	replicas int32
	// job has a Job's rules for failures.
	job    batchv1.JobSpec
	budget *policyv1.PodDisruptionBudget
}

func (g *generator) newWorkload(app *lab.App, replicas int32) *workload {
	w := &workload{App: app, replicas: replicas}
	w.kind = pick(g, replicaSet, replicaSet, replicaSet, replicaSet, replicaSet, replicaSet, orderedSet, orderedSet, orderedSet, batchJob, batchJob, runOnce)
	if g.fewRuns && (w.kind == batchJob || w.kind == runOnce) && g.chance(80) {
		w.kind = replicaSet
	}
	app.Annotated(lab.StopAfter, pick(g, "0s", "1s"))
	switch w.kind {
	case batchJob:
		// A third failure would take 40 seconds to replace.
		w.replicas, w.job = min(replicas, 2), g.failureRules()
		app.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	case runOnce:
		w.replicas = 1
		app.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	case orderedSet, replicaSet:
		if g.chance(25) {
			w.budget = app.Budget(pick[int32](g, 0, 1, 1, 1, 1, 2, 2))
		}
	}
	if w.kind == orderedSet {
		// No real pod stops in less time than it takes to send the next eviction.
		app.Annotated(lab.StopAfter, "2s")
	}
	return w
}

func (g *generator) failureRules() batchv1.JobSpec {
	spec := batchv1.JobSpec{BackoffLimit: new(pick[int32](g, 0, 1, 6, 6))}
	actions := []batchv1.PodFailurePolicyAction{batchv1.PodFailurePolicyActionIgnore, batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyActionCount}
	if g.chance(30) {
		spec = batchv1.JobSpec{CompletionMode: new(batchv1.IndexedCompletion), BackoffLimitPerIndex: new(pick[int32](g, 0, 1))}
		actions = append(actions, batchv1.PodFailurePolicyActionFailIndex)
	}
	switch action := pick(g, actions...); pick(g, "none", "none", "none", "condition", "condition", "exit code") {
	case "condition":
		spec.PodFailurePolicy = onDisruption(action)
	case "exit code":
		codes := &batchv1.PodFailurePolicyOnExitCodesRequirement{
			Operator: pick(g, batchv1.PodFailurePolicyOnExitCodesOpIn, batchv1.PodFailurePolicyOnExitCodesOpNotIn), Values: pick(g, []int32{42}, []int32{137, 143}),
		}
		spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{Action: action, OnExitCodes: codes}}}
	}
	return spec
}

func (g *generator) create(w *workload) {
	meta := metav1.ObjectMeta{Namespace: g.Name, Name: w.Name}
	switch w.kind {
	case replicaSet:
		g.Make(&appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: new(w.replicas), Selector: w.Selector(), Template: *w.Template.DeepCopy()}})
	case orderedSet:
		set := w.StatefulSet(w.replicas).DeepCopy()
		set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
		g.Make(set)
	case batchJob:
		job := &batchv1.Job{ObjectMeta: meta, Spec: *w.job.DeepCopy()}
		job.Spec.Parallelism, job.Spec.Completions, job.Spec.Template = new(w.replicas), w.completions(), *w.Template.DeepCopy()
		g.Make(job)
	case runOnce:
		// Like a CI run, a ConfigMap never makes its pod again.
		owner := &corev1.ConfigMap{ObjectMeta: meta}
		g.Make(owner)
		pod := w.Pod()
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
		g.Make(pod)
	}
}

func (w *workload) completions() *int32 {
	if w.job.CompletionMode == nil {
		return nil
	}
	return new(w.replicas)
}

func (g *generator) scaleDown(w *workload, replicas int32) {
	w.replicas = replicas
	ctx, options := g.T.Context(), metav1.PatchOptions{}
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	var err error
	switch w.kind {
	case replicaSet:
		_, err = g.Client.AppsV1().ReplicaSets(g.Name).Patch(ctx, w.Name, types.MergePatchType, patch, options)
	case orderedSet:
		_, err = g.Client.AppsV1().StatefulSets(g.Name).Patch(ctx, w.Name, types.MergePatchType, patch, options)
	case batchJob:
		patch = fmt.Appendf(nil, `{"spec":{"parallelism":%d}}`, replicas)
		if w.completions() != nil {
			patch = fmt.Appendf(nil, `{"spec":{"parallelism":%d,"completions":%[1]d}}`, replicas)
		}
		_, err = g.Client.BatchV1().Jobs(g.Name).Patch(ctx, w.Name, types.MergePatchType, patch, options)
	case runOnce:
		g.DeletePod(w.Name)
	}
	labtest.Must(g.T, err)
}
