package cluster

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// Placement is what the scheduler reads of a Spec, apart from its size and priority. Don't change what its fields point to.
type Placement struct {
	NodeSelector              map[string]string
	Affinity                  *corev1.Affinity
	Tolerations               []corev1.Toleration
	TopologySpreadConstraints []corev1.TopologySpreadConstraint
	HostPorts                 []corev1.ContainerPort
	Volumes                   []corev1.Volume
	SchedulerName             string
	HasResourceClaims         bool
	HasSchedulingGroup        bool
	RequiredFeatures          []string
}

// Placement gathers those parts into a new value.
func (s *Spec) Placement() *Placement {
	return &Placement{
		NodeSelector: s.NodeSelector, Affinity: s.Affinity, Tolerations: s.Tolerations, TopologySpreadConstraints: s.TopologySpreadConstraints,
		HostPorts: s.HostPorts, Volumes: s.Volumes, SchedulerName: s.SchedulerName, HasResourceClaims: s.HasResourceClaims,
		HasSchedulingGroup: s.HasSchedulingGroup, RequiredFeatures: s.RequiredFeatures,
	}
}

// DeclaredFeaturesSince is the first Kubernetes whose scheduler filters by a node's declared features.
var DeclaredFeaturesSince = version.MajorMinor(1, 36)

// requiredFeaturesOf asks the scheduler's own code. It fails only without a version, or for features that it doesn't know.
func requiredFeaturesOf(spec *corev1.PodSpec) []string {
	framework := nodedeclaredfeatures.DefaultFramework
	required, _ := framework.InferForPodScheduling(&nodedeclaredfeatures.PodInfo{Spec: spec}, DeclaredFeaturesSince)
	names, _ := framework.Unmap(required)
	return names
}

func hostPortsOf(spec *corev1.PodSpec) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	collect := func(container *corev1.Container) {
		for _, port := range container.Ports {
			// The API server applies this default to a pod, but not to a template.
			if spec.HostNetwork && port.HostPort == 0 {
				port.HostPort = port.ContainerPort
			}
			if port.HostPort > 0 {
				ports = append(ports, port)
			}
		}
	}
	for i := range spec.Containers {
		collect(&spec.Containers[i])
	}
	for i := range spec.InitContainers {
		if allocation.IsSidecar(&spec.InitContainers[i]) {
			collect(&spec.InitContainers[i])
		}
	}
	return ports
}
