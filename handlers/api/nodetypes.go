package api

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/capacity"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/planning/plan"
	"github.com/nodeyard/nodeyard/services/query"
)

// Node is a node in a list.
type Node struct {
	Name           string                `json:"name"`
	Ready          bool                  `json:"ready"`
	Unschedulable  bool                  `json:"unschedulable"`
	Roles          []string              `json:"roles"`
	Zone           *string               `json:"zone"`
	KubeletVersion *string               `json:"kubeletVersion"`
	Created        time.Time             `json:"created"`
	Labels         labels.Set            `json:"labels"`
	Taints         []Taint               `json:"taints"`
	PodCount       int                   `json:"podCount"`
	Cordon         *Cordon               `json:"cordon"`
	Resources      Resources             `json:"resources"`
	Drainable      *Drainable            `json:"drainable"`
	Architecture   *string               `json:"architecture"`
	Addresses      []corev1.NodeAddress  `json:"addresses"`
	SystemInfo     corev1.NodeSystemInfo `json:"systemInfo"`
	Pool           *string               `json:"pool"`
	Spot           bool                  `json:"spot"`
	Flags          []query.Flag          `json:"flags"`
	Disks          Disks                 `json:"disks"`
	// Drain is the id of the drain that runs on it.
	Drain *string `json:"drain"`
}

// CordonedNode is a node after its cordon, with the warnings about that.
type CordonedNode struct {
	Node
	Warnings []Reason `json:"warnings"`
}

// NodeDetail is one node with its pods.
type NodeDetail struct {
	Node
	Pods            []Pod                  `json:"pods"`
	Namespaces      []Namespace            `json:"namespaces"`
	Annotations     labels.Set             `json:"annotations"`
	Conditions      []corev1.NodeCondition `json:"conditions"`
	Devices         []Devices              `json:"devices"`
	AttachedVolumes []string               `json:"attachedVolumes"`
	// OtherAttachedVolumes counts the volumes of other tenants. Their pods are in the last of Namespaces, which is named "other tenants".
	OtherAttachedVolumes int `json:"otherAttachedVolumes"`
	// LastHeartbeat is read only for a node that isn't ready.
	LastHeartbeat *time.Time `json:"lastHeartbeat"`
}

// Cordon is the first hold on a node, and all of them.
type Cordon struct {
	Hold
	Holds []Hold `json:"holds"`
}

// Hold is one reason for which a node is cordoned.
type Hold struct {
	Kind   cluster.HoldKind `json:"kind"`
	By     string           `json:"by"`
	Reason string           `json:"reason"`
	Since  *time.Time       `json:"since"`
	// KeepNode is true if autoscalers are asked to leave the node while the hold lasts.
	KeepNode bool `json:"keepNode"`
}

// Drainable is how a drain with the default options would go.
type Drainable struct {
	Verdict plan.Verdict `json:"verdict"`
	Reason  *string      `json:"reason"`
}

// Pod is a pod and what it takes.
type Pod struct {
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	UID       types.UID       `json:"uid"`
	Node      *string         `json:"node"`
	Owner     *string         `json:"owner"`
	Phase     corev1.PodPhase `json:"phase"`
	Status    string          `json:"status"`
	Message   string          `json:"message"`
	Ready     bool            `json:"ready"`
	Restarts  int             `json:"restarts"`
	Requests  Amounts         `json:"requests"`
	Limits    Amounts         `json:"limits"`
	Usage     Amounts         `json:"usage"`
	Notes     []string        `json:"notes"`
}

// Namespace is what one namespace's pods take.
type Namespace struct {
	Name     string  `json:"name"`
	PodCount int     `json:"podCount"`
	Requests Amounts `json:"requests"`
	Limits   Amounts `json:"limits"`
}

func nodeOf(row query.Row) Node {
	node := Node{
		Name: row.Name, Ready: row.Ready(), Unschedulable: row.Cordoned(), Roles: row.Roles, Zone: orNull(row.Zone),
		KubeletVersion: orNull(row.Status.NodeInfo.KubeletVersion), Created: row.CreationTimestamp.UTC(),
		Labels: labels.Merge(row.Labels, nil), PodCount: row.PodCount, Resources: resourcesOf(row.Totals()),
		Taints: each(row.Spec.Taints, taintOf), Flags: append([]query.Flag{}, row.Flags()...), Disks: disksOf(row.Disks),
		Architecture: orNull(row.Architecture()), Pool: orNull(row.Pool()), Spot: row.Spot(),
		Addresses: append([]corev1.NodeAddress{}, row.Status.Addresses...), SystemInfo: row.Status.NodeInfo,
	}
	if holds := each(row.Holds, func(h cluster.Hold) Hold { return Hold{h.Kind, h.By, h.Reason, timeOrNull(h.Since), h.KeepsNode()} }); len(holds) > 0 {
		node.Cordon = &Cordon{Hold: holds[0], Holds: holds}
	}
	if row.Drainability.Verdict != "" {
		node.Drainable = &Drainable{Verdict: row.Drainability.Verdict, Reason: orNull(row.Drainability.Message)}
	}
	if row.Drain != nil {
		node.Drain = &row.Drain.ID
	}
	return node
}

func detailOf(d *query.NodeDetail) NodeDetail {
	return NodeDetail{
		Node: nodeOf(d.Row), Namespaces: each(d.Namespaces, namespaceOf), Annotations: labels.Merge(d.Annotations, nil),
		Pods:            each(d.Pods, func(pod *cluster.Pod) Pod { return measuredPodOf(pod, d.Readings.Pod(pod)) }),
		Devices:         each(d.Devices.Stocks, devicesOf),
		Conditions:      append([]corev1.NodeCondition{}, d.Status.Conditions...),
		AttachedVolumes: each(d.Attached, func(v *cluster.Volume) string { return v.Name }), OtherAttachedVolumes: d.OtherAttached,
	}
}

func podOf(pod *cluster.Pod) Pod { return measuredPodOf(pod, nil) }

func measuredPodOf(pod *cluster.Pod, used *usage.PodUsage) Pod {
	out := Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Node: orNull(pod.Node), Owner: orNull(pod.Workload()),
		Phase: pod.Phase, Status: pod.Status(), Ready: pod.Ready,
		Requests: amountsOf(pod.Spec.Requests), Limits: limitsOf(pod.Spec.Limits), Notes: append([]string{}, pod.Spec.Notes...),
	}
	if pod.Problem != nil {
		out.Message = pod.Problem.Message
	}
	if pod.Restarts != nil {
		out.Restarts = pod.Restarts.Count
	}
	if used != nil {
		out.Usage = amountsOf(used.Total)
	}
	return out
}

func namespaceOf(n *capacity.Namespace) Namespace {
	return Namespace{Name: n.Name, PodCount: n.Pods, Requests: amountsOf(n.Requests), Limits: limitsOf(n.Limits)}
}
