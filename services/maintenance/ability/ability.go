// Package ability records what a node offers and runs, and says later what of that it has lost. It only reads the model.
package ability

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
)

// Record is a node as it was before its cordon. The zero Record has nothing to lose.
type Record struct {
	At time.Time `json:"at,omitzero"`
	// Resources are the allocatable ones, and Devices those that each DRA driver offers.
	Resources []Amount `json:"resources,omitempty"`
	Devices   []Amount `json:"devices,omitempty"`
	// Taints and Problems are the keys of the taints, and the types of the conditions, that were against it already.
	Taints   []string `json:"taints,omitempty"`
	Problems []string `json:"problems,omitempty"`
	// Pods are its static and DaemonSet pods that were Ready.
	Pods []Pod `json:"pods,omitempty"`
}

// Amount is how much a node offers of one thing.
type Amount struct {
	Name  string `json:"name"`
	Value int64  `json:"value"`
}

// Pod is a pod that belongs to its node.
type Pod struct {
	Namespace string `json:"namespace"`
	// DaemonSet is zero for a static pod, which has a Name instead. That lacks the name of the node at its end.
	DaemonSet    cluster.Owner `json:"daemonSet,omitzero"`
	Name         string        `json:"name,omitempty"`
	NodeCritical bool          `json:"nodeCritical,omitempty"`
	ReadySince   int64         `json:"readySince,omitempty"`
}

// Of records a node.
func Of(model *cluster.Model, node *cluster.Node, now time.Time) Record {
	record := Record{At: now, Devices: devicesOf(model, node), Taints: repellingTaints(node), Problems: problemsOf(node)}
	for name, value := range node.Allocatable.All() {
		// A kubelet's upgrade drops these with the storage drivers that were built into it.
		if value > 0 && !strings.HasPrefix(string(name), corev1.ResourceAttachableVolumesPrefix) {
			record.Resources = append(record.Resources, Amount{string(name), value})
		}
	}
	record.Pods = readyPodsOf(node)
	return record
}

func devicesOf(model *cluster.Model, node *cluster.Node) (devices []Amount) {
	offered := model.ResourceSlicesOn(node.Name)
	for _, slice := range offered {
		isOutdated := slices.ContainsFunc(offered, func(other *cluster.ResourceSlice) bool {
			return other.Driver == slice.Driver && other.Pool == slice.Pool && other.Generation > slice.Generation
		})
		if isOutdated {
			continue
		}
		at := slices.IndexFunc(devices, func(a Amount) bool { return a.Name == slice.Driver })
		if at < 0 {
			at, devices = len(devices), append(devices, Amount{Name: slice.Driver})
		}
		devices[at].Value += int64(len(slice.Devices))
	}
	return devices
}

// repellingTaints leaves out the marks of autoscalers, and the taints that mirror the cordon or a condition.
func repellingTaints(node *cluster.Node) (keys []string) {
	for _, taint := range node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && neighbours.FindRemovalTaint(taint) == nil && !slices.Contains(mirroringTaints, taint.Key) {
			keys = append(keys, taint.Key)
		}
	}
	return keys
}

var mirroringTaints = []string{
	corev1.TaintNodeUnschedulable, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable,
	corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeNetworkUnavailable,
}

func problemsOf(node *cluster.Node) (types []string) {
	for _, condition := range node.Status.Conditions {
		if condition.Type != corev1.NodeReady && cluster.ReportsProblem(condition) {
			types = append(types, string(condition.Type))
		}
	}
	return types
}

func readyPodsOf(node *cluster.Node) (pods []Pod) {
	for _, pod := range node.Pods {
		own := Pod{Namespace: pod.Namespace, ReadySince: pod.ReadySince}
		switch {
		case !pod.Ready || !pod.Active() || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways:
			continue
		case pod.Spec.Mirror:
			own.Name = strings.TrimSuffix(pod.Name, "-"+node.Name)
		case pod.Owner.Is("apps", "DaemonSet"):
			own.DaemonSet, own.NodeCritical = *pod.Owner, pod.Spec.NodeCritical()
		default:
			continue
		}
		pods = append(pods, own)
	}
	return pods
}
