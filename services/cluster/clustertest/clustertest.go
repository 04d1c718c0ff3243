// Package clustertest fills a read model by hand, for tests that need no control plane.
package clustertest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Namespace is where all pods are.
const Namespace = "shop"

// Cluster is a model, and the objects behind it.
type Cluster struct {
	*cluster.Model
	nodes   map[string]*corev1.Node
	pods    map[string]*corev1.Pod
	version int64
}

// New returns a cluster of Ready nodes.
func New(nodes ...string) *Cluster {
	c := &Cluster{Model: cluster.NewModel(), nodes: map[string]*corev1.Node{}, pods: map[string]*corev1.Pod{}}
	for _, name := range nodes {
		c.SetNode(name)
	}
	return c
}

// meta gives each write a version, and each object a creation time, later than all before.
func (c *Cluster) meta(namespace, name string) metav1.ObjectMeta {
	c.version++
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name, UID: types.UID(fmt.Sprint(name, "-", c.version)),
		ResourceVersion: strconv.FormatInt(c.version, 10), CreationTimestamp: metav1.Unix(c.version, 0),
	}
}

// SetNode edits a node. If there is none of that name, it starts from a Ready one with 4 CPUs.
func (c *Cluster) SetNode(name string, edits ...func(*corev1.Node)) {
	meta := c.meta("", name)
	node := c.nodes[name].DeepCopy()
	if node == nil {
		node = &corev1.Node{ObjectMeta: meta}
		node.Labels = map[string]string{corev1.LabelHostname: name}
		node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourcePods: resource.MustParse("110")}
		Readiness(corev1.ConditionTrue)(node)
	}
	node.ResourceVersion = meta.ResourceVersion
	for _, edit := range edits {
		edit(node)
	}
	c.nodes[name] = node
	c.Put(node)
}

// DeleteNode removes a node.
func (c *Cluster) DeleteNode(name string) {
	c.Delete(c.nodes[name])
	delete(c.nodes, name)
}

// Readiness sets a node's Ready condition.
func Readiness(status corev1.ConditionStatus) func(*corev1.Node) {
	return func(node *corev1.Node) {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}
	}
}

// ControlPlane gives a node that role.
func ControlPlane(node *corev1.Node) { node.Labels["node-role.kubernetes.io/control-plane"] = "" }

// OfKarpenter makes a node one that Karpenter has launched, and would terminate.
func OfKarpenter(node *corev1.Node) {
	node.Labels["karpenter.sh/nodepool"], node.Finalizers = "general", []string{"karpenter.sh/termination"}
}

// Disrupted gives a node the taint by which Karpenter says that it is removing it.
func Disrupted(node *corev1.Node) {
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "karpenter.sh/disrupted", Effect: corev1.TaintEffectNoSchedule})
}

// Deleting makes a Node one whose deletion waits for a finalizer.
func Deleting(node *corev1.Node) { node.DeletionTimestamp = new(metav1.Unix(1, 0)) }

// Taints replaces a node's taints.
func Taints(taints ...corev1.Taint) func(*corev1.Node) {
	return func(node *corev1.Node) { node.Spec.Taints = taints }
}

// Holds cordons a node as Nodeyard does. With none it uncordons it.
func Holds(holds ...cluster.Hold) func(*corev1.Node) {
	return func(node *corev1.Node) {
		list, _ := json.Marshal(holds) // Text and times always encode.
		node.Spec.Unschedulable = len(holds) > 0
		node.Annotations = map[string]string{cluster.HoldsAnnotation: string(list)}
		node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: cluster.HoldsManager, FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:unschedulable":{}}}`)}}
	}
}

// Cordoned cordons a node by a person's hold.
var Cordoned = Holds(cluster.Hold{Kind: cluster.ByPerson, By: "omar"})

// SetPod edits a pod. If there is none of that name, it starts from a Ready one without a node.
// A name such as web-0 gives it the label app=web, and the ReplicaSet web as its controller.
func (c *Cluster) SetPod(name string, edits ...func(*corev1.Pod)) {
	meta := c.meta(Namespace, name)
	pod := c.pods[name].DeepCopy()
	if pod == nil {
		pod = &corev1.Pod{ObjectMeta: meta}
		pod.Spec = corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}, RestartPolicy: corev1.RestartPolicyAlways}
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
		app, _, owned := strings.Cut(name, "-")
		pod.Labels = map[string]string{"app": app}
		if owned {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app, UID: types.UID(app), Controller: new(true)}}
		}
	}
	pod.ResourceVersion = meta.ResourceVersion
	for _, edit := range edits {
		edit(pod)
	}
	c.pods[name] = pod
	c.Put(pod)
}

// DeletePod removes a pod.
func (c *Cluster) DeletePod(name string) {
	c.Delete(c.pods[name])
	delete(c.pods, name)
}

// On binds a pod to a node.
func On(node string) func(*corev1.Pod) { return func(pod *corev1.Pod) { pod.Spec.NodeName = node } }

// Unready makes a pod run without being Ready.
func Unready(pod *corev1.Pod) { pod.Status.Conditions = nil }

// SetReplicas adds or scales an app's ReplicaSet. It makes no pod.
func (c *Cluster) SetReplicas(app string, replicas int32) {
	set := &appsv1.ReplicaSet{ObjectMeta: c.meta(Namespace, app), Spec: appsv1.ReplicaSetSpec{Replicas: &replicas}}
	set.UID = types.UID(app)
	c.Put(set)
}

// Run adds an app's ReplicaSet with a Ready pod on each of the nodes, named app-0 and so on.
func (c *Cluster) Run(app string, nodes ...string) {
	var replicas int32
	for _, node := range nodes {
		c.SetPod(fmt.Sprint(app, "-", replicas), On(node))
		replicas++
	}
	c.SetReplicas(app, replicas)
}

// RunDaemon adds or edits the pod of an app's DaemonSet on a node, named app-node.
func (c *Cluster) RunDaemon(app, node string, edits ...func(*corev1.Pod)) {
	set := &appsv1.DaemonSet{ObjectMeta: c.meta(Namespace, app)}
	set.UID = types.UID(app)
	c.Put(set)
	owned := func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "DaemonSet" }
	c.SetPod(app+"-"+node, slices.Insert(edits, 0, On(node), owned)...)
}

// RunStatic adds or edits the mirror of a static pod on a node, named app-node.
func (c *Cluster) RunStatic(app, node string, edits ...func(*corev1.Pod)) {
	mirror := func(pod *corev1.Pod) {
		pod.OwnerReferences, pod.Annotations = nil, map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
	}
	c.SetPod(app+"-"+node, slices.Insert(edits, 0, On(node), mirror)...)
}

// NodeCritical gives a pod the priority of system-node-critical.
func NodeCritical(pod *corev1.Pod) { pod.Spec.Priority = new(int32(2_000_001_000)) }

// ReadySince makes a pod Ready.
func ReadySince(since time.Time) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(since)}}
	}
}

// SetBudget adds or changes the budget of an app with two healthy pods.
func (c *Cluster) SetBudget(app string, disruptionsAllowed int32) {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: c.meta(Namespace, app),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: disruptionsAllowed, CurrentHealthy: 2, ExpectedPods: 2, DesiredHealthy: 2 - disruptionsAllowed},
	}
	budget.UID = types.UID(app)
	c.Put(budget)
}
