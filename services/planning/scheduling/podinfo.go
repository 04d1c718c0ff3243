package scheduling

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// podInfo is a pod as the scheduler's filters see it.
type podInfo struct {
	meta     *cluster.PodMeta
	requests allocation.Amounts
	// resources are the requests above zero, and one pod slot.
	resources      []resourceRequest
	nodeRules      *nodeRules
	hostPorts      []corev1.ContainerPort
	affinity       []term
	antiAffinity   []term
	spread         []spreadConstraint
	preferredNodes *nodeaffinity.PreferredSchedulingTerms
}

type resourceRequest struct {
	name   corev1.ResourceName
	amount int64
}

func (x *index) newPodInfo(meta *cluster.PodMeta, spec *cluster.Placement, requests allocation.Amounts) *podInfo {
	pod := &podInfo{meta: meta, requests: requests, nodeRules: x.nodeRulesOf(spec), hostPorts: spec.HostPorts, spread: spreadConstraintsOf(meta, spec)}
	for name, amount := range requests.All() {
		// A rejection names the first that is short, and a device says more than the CPU that goes with it.
		if amount > 0 && strings.Contains(string(name), "/") {
			pod.resources = slices.Insert(pod.resources, 0, resourceRequest{name, amount})
		} else if amount > 0 {
			pod.resources = append(pod.resources, resourceRequest{name, amount})
		}
	}
	pod.resources = append(pod.resources, resourceRequest{corev1.ResourcePods, 1})
	if spec.Affinity == nil {
		return pod
	}
	if affinity := spec.Affinity.PodAffinity; affinity != nil {
		pod.affinity = x.newTerms(meta, affinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if antiAffinity := spec.Affinity.PodAntiAffinity; antiAffinity != nil {
		pod.antiAffinity = x.newTerms(meta, antiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if nodeAffinity := spec.Affinity.NodeAffinity; nodeAffinity != nil {
		// An invalid preference only makes the likely destination less accurate.
		pod.preferredNodes, _ = nodeaffinity.NewPreferredSchedulingTerms(nodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return pod
}

// hasAffinityTo reports whether the pod has affinity terms, and the other meets them all.
func (p *podInfo) hasAffinityTo(other *cluster.PodMeta) bool {
	return len(p.affinity) > 0 && !slices.ContainsFunc(p.affinity, func(t term) bool { return !t.matches(other) })
}

// antiAffinityKeys lists the topology keys on which two pods must be apart, whichever of them says so.
func (p *podInfo) antiAffinityKeys(other *podInfo) []string {
	var keys []string
	for _, t := range p.antiAffinity {
		if t.matches(other.meta) {
			keys = append(keys, t.topologyKey)
		}
	}
	for _, t := range other.antiAffinity {
		if t.matches(p.meta) {
			keys = append(keys, t.topologyKey)
		}
	}
	return keys
}

func portsConflict(a, b []corev1.ContainerPort) bool {
	const allAddresses = "0.0.0.0"
	for _, x := range a {
		for _, y := range b {
			xProtocol, yProtocol := cmp.Or(x.Protocol, corev1.ProtocolTCP), cmp.Or(y.Protocol, corev1.ProtocolTCP)
			xIP, yIP := cmp.Or(x.HostIP, allAddresses), cmp.Or(y.HostIP, allAddresses)
			if x.HostPort == y.HostPort && xProtocol == yProtocol && (xIP == yIP || xIP == allAddresses || yIP == allAddresses) {
				return true
			}
		}
	}
	return false
}
