package alerts

import (
	"cmp"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// State is where an alert stands.
type State string

// The states. Broken is a rule that Prometheus fails to evaluate, so that nobody knows whether it would fire.
const (
	Firing  State = "firing"
	Pending State = "pending"
	Broken  State = "broken"
)

// Alert is one series of an answer, or a rule that is broken.
type Alert struct {
	Name   string
	State  State
	Labels model.Metric
	// Age is how long its condition has held. It is 0 if Prometheus doesn't say.
	Age time.Duration
	// MayBeOlder is set if it has held since Prometheus started, and so may have been firing before that.
	MayBeOlder bool
}

func alertOf(labels model.Metric, state State) Alert {
	return Alert{Name: cmp.Or(string(labels[model.AlertNameLabel]), labels.String()), State: state, Labels: labels}
}

// firstLabel returns the value of the first of some labels that the alert has.
func (a Alert) firstLabel(names ...model.LabelName) (value string) {
	for _, name := range names {
		value = cmp.Or(value, string(a.Labels[name]))
	}
	return value
}

// IsAboutMachine reports whether the alert is about the node itself. Many setups put a node's name on all series of its pods too.
func (a Alert) IsAboutMachine(node *cluster.Node) bool {
	// "instance" comes last, since it may be only the exporter's address.
	if !hasHost(node, a.firstLabel("exported_node", "node", "kubernetes_node", "nodename", "instance")) || a.firstLabel("persistentvolumeclaim") != "" {
		return false
	}
	if pod := a.firstLabel("exported_pod", "pod", "kubernetes_pod_name", "pod_name"); pod != "" {
		return reportsOnMachine(node, pod)
	}
	isFromService := a.firstLabel("namespace", "kubernetes_namespace") != ""
	return !isFromService || hasHost(node, a.firstLabel("instance")) || reportsOnMachine(node, a.firstLabel("service"))
}

// hasHost reports whether a name or an address, with or without a port, is the node's.
func hasHost(node *cluster.Node, host string) bool {
	if withoutPort, _, err := net.SplitHostPort(host); err == nil {
		host = withoutPort
	}
	return host == node.Name || host != "" && slices.ContainsFunc(node.Status.Addresses, func(address corev1.NodeAddress) bool { return address.Address == host })
}

// reportsOnMachine reports whether a pod is one that stays on the node through a drain, or is the exporter of all Node objects.
func reportsOnMachine(node *cluster.Node, pod string) bool {
	return strings.Contains(pod, "kube-state-metrics") || slices.ContainsFunc(node.Pods, func(p *cluster.Pod) bool {
		return p.Name == pod && (p.Spec.Mirror || p.Owner.Is("apps", "DaemonSet"))
	})
}
