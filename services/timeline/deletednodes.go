package timeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
)

const (
	maxKeptPods   = 500
	maxKeptEvents = 50
)

// DeletedNode is a node as it was last seen.
type DeletedNode struct {
	// Node has its name, labels, taints, conditions, addresses and system.
	Node    *corev1.Node `json:"node"`
	Deleted time.Time    `json:"deleted"`
	// Unseen is set if it went while Nodeyard was stopped. Its pods, its charts and the details of its status are then not known.
	Unseen bool `json:"unseen,omitempty"`

	Pods []LastPod `json:"pods,omitempty"`
	// OtherPods counts those that Pods leaves out.
	OtherPods int             `json:"otherPods,omitempty"`
	Events    []cluster.Event `json:"events,omitempty"`
	// EventsUnread is set if Nodeyard could not watch them.
	EventsUnread bool          `json:"eventsUnread,omitempty"`
	History      usage.History `json:"history,omitzero"`
}

// LastPod is a pod that was still bound to a node when that was deleted.
type LastPod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Workload  string `json:"workload"`
	Status    string `json:"status"`
}

// Narrow counts the pods of other tenants.
func (d DeletedNode) Narrow(sees func(namespace string) bool) DeletedNode {
	shown := slices.DeleteFunc(slices.Clone(d.Pods), func(pod LastPod) bool { return !sees(pod.Namespace) })
	d.OtherPods += len(d.Pods) - len(shown)
	d.Pods = shown
	return d
}

// asNode has only what the facts know of a node.
func (s storedNode) asNode(uid types.UID) *cluster.NodeState {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: s.Name, UID: uid, Labels: s.LastLabels, CreationTimestamp: metav1.NewTime(s.Created)},
		Spec:       corev1.NodeSpec{Taints: s.Taints, Unschedulable: s.Cordoned},
	}
	node.Status.NodeInfo = corev1.NodeSystemInfo{BootID: s.BootID, KernelVersion: s.Kernel, KubeletVersion: s.Kubelet, OSImage: s.OSImage}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: s.Ready}}
	for _, pressure := range s.Pressures {
		node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: pressure, Status: problemStatus(pressure)})
	}
	return cluster.NewNodeState(node)
}

func removalIdentity(node types.UID) Identity { return identify("removed", string(node)) }

func (r *recorder) takeRemoval(ctx context.Context, one observation) error {
	node := one.removed.NodeState
	facts, known := r.nodes[node.UID]
	if !known {
		return nil
	}
	last := lastSeen(one)
	events, unread := r.eventsOf(last)
	last.Events, last.EventsUnread = events, unread != nil
	entry := Entry{
		Time: one.seen, Kind: NodeRemoved, Node: node.Name, What: msgRemoved, Maintenance: maintenanceHolding(node),
		Cause:    cmp.Or(r.removalByHostDown(node), facts.removalByExpiry(), removalByEvent(events, one.seen)),
		AfterGap: !one.resumed.IsZero(), Identity: removalIdentity(node.UID),
	}
	if entry.Cause == nil && !facts.DeletedUnannounced {
		entry.Cause = announcedRemoval(node)
	}
	if err := r.addOwnCause(ctx, &entry, time.Time{}); err != nil {
		return err
	}
	r.putDeletedNode(r.record(entry).Number, last)
	r.setNode(node.UID, nil)
	delete(r.nodes, node.UID)
	r.pools[node.Name] = nodePool{name: r.pools[node.Name].name, removed: one.seen}
	return nil
}

func (f nodeFacts) removalByExpiry() *Cause {
	if !f.Expired {
		return nil
	}
	return &Cause{By: neighbours.Karpenter.Name, Evidence: msgExpired}
}

func lastSeen(one observation) DeletedNode {
	removed := one.removed
	last := DeletedNode{Deleted: one.seen, Unseen: one.present != nil, History: removed.history, OtherPods: max(len(removed.pods)-maxKeptPods, 0)}
	last.Node = &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: removed.Name, UID: removed.UID, Labels: removed.Labels, CreationTimestamp: removed.CreationTimestamp},
		Spec:       removed.Spec,
		Status:     corev1.NodeStatus{Conditions: removed.Status.Conditions, Addresses: removed.Status.Addresses, NodeInfo: removed.Status.NodeInfo},
	}
	for _, pod := range removed.pods[:len(removed.pods)-last.OtherPods] {
		last.Pods = append(last.Pods, LastPod{pod.Namespace, pod.Name, pod.Workload(), pod.Status()})
	}
	return last
}
