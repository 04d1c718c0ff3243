package cluster

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// settings are the small fields of a Spec, of which a cluster has few combinations.
type settings struct {
	RestartPolicy     corev1.RestartPolicy
	PriorityClassName string
	SchedulerName     string
	// MayPreempt is false if its preemption policy is Never.
	MayPreempt bool

	HasSchedulingGates, HasSchedulingGroup, HasResourceClaims, HasActiveDeadline bool
	// RequiredFeatures are those that a node must declare for the scheduler to choose it.
	RequiredFeatures []string
	// Resized is true if a VerticalPodAutoscaler has set the pod's requests.
	Resized bool

	Mirror bool
	// DoNotEvict is the annotation, if any, that asks autoscalers to keep the pod.
	DoNotEvict string
	// DoNotEvictFor is how long after the pod's start that holds, or 0 for always.
	DoNotEvictFor time.Duration
	// DoNotEvictKeys has the key of each such annotation, since a pod can have several.
	DoNotEvictKeys []string
	Accepted       Accepted

	priority     int32
	graceSeconds int64
	// HostPaths names the volumes by which a container can write files to its node.
	HostPaths []string
	// disposableVolumes names volumes, separated by commas, or is allVolumes.
	disposableVolumes string
	// claimedResources has the extended resources for which the scheduler has made the pod a claim.
	claimedResources []corev1.ResourceName
}

// Each of these holds one field of a Spec, so that an interner has something to point to.
type (
	nodeSelectorPart struct{ NodeSelector map[string]string }
	tolerationsPart  struct{ Tolerations []corev1.Toleration }
	spreadPart       struct {
		TopologySpreadConstraints []corev1.TopologySpreadConstraint
	}
	hostPortsPart struct{ HostPorts []corev1.ContainerPort }
	// volumesPart has only emptyDirs, ephemeral volumes and inline disks.
	volumesPart struct{ Volumes []corev1.Volume }
	// imagesPart has each container's image, those of the init containers first.
	imagesPart struct{ Images []string }
)

// specParts shares each part of a Spec by itself, so that pods which differ in one part pay for that one alone.
type specParts struct {
	settings      interner[settings]
	sizes         interner[size]
	layouts       interner[layout]
	images        interner[imagesPart]
	nodeSelectors interner[nodeSelectorPart]
	affinities    interner[corev1.Affinity]
	tolerations   interner[tolerationsPart]
	spreads       interner[spreadPart]
	hostPorts     interner[hostPortsPart]
	volumes       interner[volumesPart]
	security      interner[securityPart]
}

// newSpec takes a pod whose spec is trimmed.
func (p *specParts) newSpec(pod *corev1.Pod, own settings, security *securityExtras) *Spec {
	spec := &pod.Spec
	ownLayout, ownSize := splitSizes(pod)
	images, hostPorts, forSecurity := imagesOf(spec), hostPortsOf(spec), encodeForSecurity(spec, security)
	out := &Spec{
		NodeName: spec.NodeName,
		settings: p.settings.share(own),
		size:     p.sizes.share(*ownSize),
		layout:   p.layouts.keep(ownLayout.content(), *ownLayout),
		security: p.security.get(forSecurity, func() *securityPart { return &securityPart{forSecurity} }),

		imagesPart:       p.images.keep(fmt.Appendf(nil, "%q", images), imagesPart{images}),
		hostPortsPart:    p.hostPorts.keep(encoded(&corev1.Container{Ports: hostPorts}), hostPortsPart{hostPorts}),
		nodeSelectorPart: p.nodeSelectors.keep(encoded(&corev1.PodSpec{NodeSelector: spec.NodeSelector}), nodeSelectorPart{spec.NodeSelector}),
		tolerationsPart:  p.tolerations.keep(encoded(&corev1.PodSpec{Tolerations: spec.Tolerations}), tolerationsPart{spec.Tolerations}),
		volumesPart:      p.volumes.keep(encoded(&corev1.PodSpec{Volumes: spec.Volumes}), volumesPart{spec.Volumes}),
		spreadPart: p.spreads.keep(encoded(&corev1.PodSpec{TopologySpreadConstraints: spec.TopologySpreadConstraints}),
			spreadPart{spec.TopologySpreadConstraints}),
	}
	if spec.Affinity != nil {
		out.Affinity = p.affinities.keep(encoded(spec.Affinity), *spec.Affinity)
	}
	return out
}

func settingsOf(spec *corev1.PodSpec) settings {
	return settings{
		RestartPolicy: spec.RestartPolicy, PriorityClassName: spec.PriorityClassName, SchedulerName: spec.SchedulerName,
		MayPreempt:         ptr.Deref(spec.PreemptionPolicy, "") != corev1.PreemptNever,
		HasSchedulingGates: len(spec.SchedulingGates) > 0, HasResourceClaims: len(spec.ResourceClaims) > 0, HasActiveDeadline: spec.ActiveDeadlineSeconds != nil,
		HasSchedulingGroup: spec.SchedulingGroup != nil,
		priority:           ptr.Deref(spec.Priority, 0), graceSeconds: ptr.Deref(spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds),
	}
}

func imagesOf(spec *corev1.PodSpec) []string {
	images := make([]string, 0, len(spec.InitContainers)+len(spec.Containers))
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			images = append(images, containers[i].Image)
		}
	}
	return images
}
