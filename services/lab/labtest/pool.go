package labtest

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/lab"
)

var pools atomic.Int64

// Pool is a namespace, and nodes labelled pool=NAME to which its apps keep.
// Tests that each have a pool can share a lab.
type Pool struct {
	*lab.Lab
	T     testing.TB
	Name  string
	Nodes []string
}

// NewPool makes a pool with no nodes, and removes it when the test ends.
func NewPool(t testing.TB, l *lab.Lab) *Pool {
	t.Helper()
	p := &Pool{Lab: l, T: t, Name: fmt.Sprint("pool", pools.Add(1))}
	p.Make(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.Name}})
	t.Cleanup(p.remove)
	return p
}

// remove ignores errors, since the test may have removed things or stopped the lab.
// It leaves the empty namespace, whose deletion would keep the controllers busy for seconds.
func (p *Pool) remove() {
	ctx, all, now := context.Background(), metav1.ListOptions{}, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	apps := p.Client.AppsV1()
	for _, remove := range []func(context.Context, metav1.DeleteOptions, metav1.ListOptions) error{
		apps.Deployments(p.Name).DeleteCollection, apps.ReplicaSets(p.Name).DeleteCollection,
		apps.StatefulSets(p.Name).DeleteCollection, apps.DaemonSets(p.Name).DeleteCollection,
		p.Client.PolicyV1().PodDisruptionBudgets(p.Name).DeleteCollection, p.Client.CoreV1().Pods(p.Name).DeleteCollection,
	} {
		_ = remove(ctx, now, all)
	}
	for _, node := range p.Nodes {
		_ = p.RemoveNode(ctx, node)
	}
}

// Selector selects the pool's nodes.
func (p *Pool) Selector() string { return "pool=" + p.Name }

// Node adds a roomy node, and returns its name.
func (p *Pool) Node(edits ...func(*corev1.Node)) string {
	p.T.Helper()
	return p.Machine(lab.Machine{}, edits...)
}

// Machine adds a node, and returns its name.
func (p *Pool) Machine(machine lab.Machine, edits ...func(*corev1.Node)) string {
	p.T.Helper()
	machine.Name, machine.Labels = fmt.Sprint(p.Name, "-n", len(p.Nodes)), labels.Merge(machine.Labels, labels.Set{"pool": p.Name})
	node := machine.Node()
	for _, edit := range edits {
		edit(node)
	}
	Must(p.T, p.AddNode(p.T.Context(), node))
	p.Nodes = append(p.Nodes, node.Name)
	return node.Name
}

// App makes a small app that keeps to the pool's nodes.
func (p *Pool) App(name string) *lab.App { return p.Sized(name, "10m", "16Mi") }

// Sized makes an app with the given requests that keeps to the pool's nodes.
func (p *Pool) Sized(name, cpu, memory string) *lab.App {
	return lab.NewApp(p.Name, name, cpu, memory).With(func(spec *corev1.PodSpec) { spec.NodeSelector = labels.Set{"pool": p.Name} })
}

// Make creates objects.
func (p *Pool) Make(objects ...runtime.Object) {
	p.T.Helper()
	Must(p.T, p.Create(p.T.Context(), objects...))
}

// Run creates objects, and waits until their pods have started and their budgets have counted them.
func (p *Pool) Run(objects ...runtime.Object) {
	p.T.Helper()
	for _, object := range objects {
		p.Make(object)
		switch o := object.(type) {
		case *appsv1.Deployment:
			p.AwaitStarted(o.Name, int(*o.Spec.Replicas))
		case *appsv1.StatefulSet:
			p.AwaitStarted(o.Name, int(*o.Spec.Replicas))
		case *batchv1.Job:
			p.AwaitStarted(o.Name, int(ptr.Deref(o.Spec.Parallelism, 1)))
		case *appsv1.DaemonSet:
			p.AwaitStarted(o.Name, len(p.Nodes))
		case *corev1.Pod:
			Eventually(p.T, o.Name+" has started", func() bool { return p.Pod(o.Name).Status.Phase != corev1.PodPending })
		case *policyv1.PodDisruptionBudget:
			p.awaitCounted(o)
		}
	}
}

// AwaitStarted waits until an app has just so many pods, all past Pending.
func (p *Pool) AwaitStarted(app string, count int) {
	p.T.Helper()
	Eventually(p.T, fmt.Sprint(count, " pods of ", app, " have started"), func() bool {
		pods := p.Pods(app)
		return len(pods) == count && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			return pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil
		})
	})
}

func (p *Pool) awaitCounted(budget *policyv1.PodDisruptionBudget) {
	p.T.Helper()
	pods := p.Pods(budget.Spec.Selector.MatchLabels["app"])
	ready := lo.Filter(pods, func(pod corev1.Pod, _ int) bool { return lab.IsReady(&pod) })
	Eventually(p.T, "budget "+budget.Name+" has counted its pods", func() bool {
		now, err := p.Client.PolicyV1().PodDisruptionBudgets(p.Name).Get(p.T.Context(), budget.Name, metav1.GetOptions{})
		return err == nil && now.Status.ObservedGeneration > 0 && int(now.Status.ExpectedPods) == len(pods) && int(now.Status.CurrentHealthy) == len(ready)
	})
}

// Pods lists an app's pods, or with "" all of the pool's.
func (p *Pool) Pods(app string) []corev1.Pod {
	p.T.Helper()
	options := metav1.ListOptions{}
	if app != "" {
		options.LabelSelector = "app=" + app
	}
	list, err := p.Client.CoreV1().Pods(p.Name).List(p.T.Context(), options)
	Must(p.T, err)
	return list.Items
}

// PodsOn lists the pool's pods on a node.
func (p *Pool) PodsOn(node string) []corev1.Pod {
	p.T.Helper()
	return slices.DeleteFunc(p.Pods(""), func(pod corev1.Pod) bool { return pod.Spec.NodeName != node })
}

// Pod reads one pod.
func (p *Pool) Pod(name string) *corev1.Pod {
	p.T.Helper()
	pod, err := p.Client.CoreV1().Pods(p.Name).Get(p.T.Context(), name, metav1.GetOptions{})
	Must(p.T, err)
	return pod
}

// ReadNode reads one node.
func (p *Pool) ReadNode(name string) *corev1.Node {
	p.T.Helper()
	node, err := p.Client.CoreV1().Nodes().Get(p.T.Context(), name, metav1.GetOptions{})
	Must(p.T, err)
	return node
}

// PatchPod applies a JSON merge patch to a pod.
func (p *Pool) PatchPod(name, patch string) {
	p.T.Helper()
	_, err := p.Client.CoreV1().Pods(p.Name).Patch(p.T.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	Must(p.T, err)
}

// Script changes one of a running pod's annotations for its simulated kubelet.
func (p *Pool) Script(pod, key, value string) {
	p.T.Helper()
	p.PatchPod(pod, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, key, value))
}

// DeletePod removes a pod at once, as someone else might.
func (p *Pool) DeletePod(name string) {
	p.T.Helper()
	Must(p.T, p.Client.CoreV1().Pods(p.Name).Delete(p.T.Context(), name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
}

// DeleteBudget removes a budget.
func (p *Pool) DeleteBudget(name string) {
	p.T.Helper()
	Must(p.T, p.Client.PolicyV1().PodDisruptionBudgets(p.Name).Delete(p.T.Context(), name, metav1.DeleteOptions{}))
}

// OwnedBy gives a pod a controller that doesn't exist. Use it in the bare lab, which collects no garbage.
func OwnedBy(pod *corev1.Pod, apiVersion, kind, name string) *corev1.Pod {
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: uuid.NewUUID(), Controller: new(true)}}
	return pod
}

// Managed is a pod of the app on a node, under a controller that never replaces it.
func Managed(app *lab.App, node string) *corev1.Pod {
	return OwnedBy(app.With(lab.BoundTo(node)).Pod(), "apps/v1", "ReplicaSet", app.Name)
}
