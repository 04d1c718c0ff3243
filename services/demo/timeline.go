package demo

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/usage"
	"github.com/nodeyard/nodeyard/services/timeline"
)

const spotNode = "spot-7f2c"

// pastNight is the made-up past of the demo's cluster, which is only seconds old.
type pastNight struct {
	now     time.Time
	entries []timeline.Entry
	deleted *timeline.DeletedNode
}

func seedTimeline(ctx context.Context, recorded *timeline.Service) error {
	night := &pastNight{now: time.Now()}
	night.crashLoop()
	night.rebootByKured()
	night.spotInterruption()
	night.memoryPressure()
	night.smallChanges()
	return recorded.Backfill(ctx, func(yield func(timeline.Entry, *timeline.DeletedNode) bool) {
		for _, entry := range night.entries {
			if entry.Node == spotNode {
				entry.Pool = "burst"
			}
			var node *timeline.DeletedNode
			if entry.Kind == timeline.NodeRemoved {
				node = night.deleted
			}
			if !yield(entry, node) {
				return
			}
		}
	})
}

func (n *pastNight) ago(minutes int) time.Time {
	return n.now.Add(-time.Duration(minutes) * time.Minute)
}

func (n *pastNight) node(minutesAgo int, kind timeline.Kind, node, what string, cause *timeline.Cause) {
	n.entries = append(n.entries, timeline.Entry{Time: n.ago(minutesAgo), Kind: kind, Node: node, What: phrase.StoredText(what), Cause: cause})
}

func (n *pastNight) pod(at time.Time, kind timeline.Kind, node, namespace, app, what string, cause *timeline.Cause) *timeline.Entry {
	n.entries = append(n.entries, timeline.Entry{
		Time: at, Kind: kind, Node: node, What: phrase.StoredText(what), Cause: cause,
		Namespace: namespace, Workload: "Deployment/" + app, Pod: fmt.Sprintf("%s-6d9c7b58f-%05x", app, (len(n.entries)+7)*40503%0xfffff),
	})
	return &n.entries[len(n.entries)-1]
}

func (n *pastNight) evictions(minutesAgo, count int, node string, tool *timeline.Cause) {
	apps := []string{"storefront", "catalog", "mailer", "checkout", "search"}
	cause := &timeline.Cause{By: tool.By, Evidence: phrase.StoredText("Its DisruptionTarget condition has the reason EvictionByEvictionAPI. " + tool.Evidence.String())}
	for i := range count {
		n.pod(n.ago(minutesAgo).Add(time.Duration(i+1)*3*time.Second), timeline.Evicted, node, "shop", apps[i%len(apps)], "was evicted.", cause)
	}
}

func (n *pastNight) crashLoop() {
	cause := &timeline.Cause{By: "kernel", Evidence: phrase.StoredText("The container ended with the reason OOMKilled.")}
	entry := n.pod(n.ago(505), timeline.OOMKilled, "worker-03", "shop", "checkout", "had its container checkout killed for lack of memory.", cause)
	entry.Repeats, entry.Until = 11, n.ago(468)
}

func (n *pastNight) rebootByKured() {
	kured := &timeline.Cause{By: "kured", Evidence: phrase.StoredText("The node was cordoned, and had the annotation weave.works/kured-reboot-in-progress.")}
	for i, node := range []string{"worker-01", "worker-02"} {
		start := 430 - 35*i
		n.node(start, timeline.Cordoned, node, "was cordoned.", kured)
		n.evictions(start, 9+3*i, node, kured)
		n.node(start-2, timeline.NodeNotReady, node, "is not Ready: Kubelet stopped posting node status.", kured)
		n.node(start-4, timeline.Rebooted, node, "has rebooted.", kured)
		n.node(start-4, timeline.NodeReady, node, "is Ready.", nil)
		n.node(start-5, timeline.Uncordoned, node, "was uncordoned.", nil)
	}
}

func (n *pastNight) spotInterruption() {
	n.node(340, timeline.NodeAdded, spotNode, "joined the cluster.", nil)
	n.node(252, timeline.Tainted, spotNode, "got the taint karpenter.sh/disrupted:NoSchedule.", &timeline.Cause{By: "karpenter", Evidence: phrase.StoredText("The taint is that tool's own.")})
	n.evictions(252, 18, spotNode, &timeline.Cause{By: "karpenter", Evidence: phrase.StoredText("The node had the taint karpenter.sh/disrupted.")})
	event := cluster.Event{Time: n.ago(252), Type: corev1.EventTypeWarning, Reason: "SpotInterrupted", Message: "The spot instance is being taken back.", Source: "karpenter", Count: 1}
	n.node(250, timeline.NodeRemoved, spotNode, "was deleted from the cluster.", &timeline.Cause{By: "karpenter", Evidence: phrase.StoredText("The node had the Event SpotInterrupted."), Quote: event.Message})

	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: spotNode, CreationTimestamp: metav1.NewTime(n.ago(340)), Labels: labels.Set{
		"karpenter.sh/nodepool": "burst", "karpenter.sh/capacity-type": "spot", corev1.LabelInstanceTypeStable: "m7g.2xlarge", corev1.LabelTopologyZone: "eu-west-1b",
	}}}
	node.Spec.Taints = []corev1.Taint{{Key: "karpenter.sh/disrupted", Effect: corev1.TaintEffectNoSchedule}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastTransitionTime: node.CreationTimestamp}}
	n.deleted = &timeline.DeletedNode{
		Node: node, Deleted: n.ago(250), Events: []cluster.Event{event}, History: n.lastHourBefore(250),
		Pods: []timeline.LastPod{{Namespace: "kube-system", Name: "kube-proxy-x4k7p", Workload: "DaemonSet/kube-proxy", Status: "Running"}},
	}
}

func (n *pastNight) lastHourBefore(minutesAgo int) usage.History {
	history := usage.History{From: n.ago(minutesAgo + 60), To: n.ago(minutesAgo), Step: time.Minute}
	for left := 60; left >= 0; left-- {
		percent := int64(68)
		if left < 2 {
			percent = 3
		}
		point := func(allocatable int64) usage.Point {
			requests := allocatable * percent / 100
			return usage.Point{Time: n.ago(minutesAgo + left), Allocatable: &allocatable, Requests: &requests, Usage: new(requests * int64(50+left%7*3) / 100)}
		}
		history.CPU, history.Memory = append(history.CPU, point(7800)), append(history.Memory, point(31<<30))
	}
	return history
}

func (n *pastNight) memoryPressure() {
	n.node(171, timeline.Pressure, "worker-07", "reports MemoryPressure.", nil)
	n.pod(n.ago(170), timeline.Evicted, "worker-07", "shop", "search", "was evicted by its kubelet.", &timeline.Cause{
		By: "kubelet", Evidence: phrase.StoredText("Its DisruptionTarget condition has the reason TerminationByKubelet."), Quote: "The node was low on resource: memory.",
	})
	n.node(165, timeline.PressureEnded, "worker-07", "no longer reports MemoryPressure.", nil)
}

func (n *pastNight) smallChanges() {
	n.entries = append(n.entries, timeline.Entry{Time: n.ago(120), Until: n.ago(108), Kind: timeline.Gap, What: phrase.StoredText("Nodeyard was not watching the cluster, so entries may be missing.")})
	n.pod(n.ago(74), timeline.Preempted, "worker-05", "monitoring", "grafana", "was preempted by a pod of higher priority.", &timeline.Cause{
		By: "scheduler", Evidence: phrase.StoredText("Its DisruptionTarget condition has the reason PreemptionByScheduler."),
	}).Preemptor = "data/postgres-1"
	n.node(45, timeline.Cordoned, "worker-04", "was cordoned.", &timeline.Cause{By: "kubectl", Evidence: phrase.StoredText("It is the field manager of spec.unschedulable. That names a tool, and not who ran it.")})
	n.node(38, timeline.Uncordoned, "worker-04", "was uncordoned.", nil)
	n.node(16, timeline.NodeNotReady, "worker-09", "is not Ready: Kubelet stopped posting node status.", nil)
}
