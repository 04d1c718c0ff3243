package cluster

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/cluster/neighbours"
)

// Annotations by which a pod asks an autoscaler to leave it alone.
const (
	KarpenterDoNotDisrupt = "karpenter.sh/do-not-disrupt"
	KarpenterDoNotEvict   = "karpenter.sh/do-not-evict"
	AutoscalerSafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

// AutoscalerDisposableVolumes is the annotation by which a pod says that its emptyDirs hold nothing worth keeping.
const AutoscalerDisposableVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"

// The priorities of the classes system-cluster-critical and system-node-critical.
const (
	systemCritical = 2_000_000_000
	nodeCritical   = systemCritical + 1000
)

// Spec is what decides a pod's admission, size, placement and shutdown. Pods of one template share it,
// and Specs share each part that they have in common.
type Spec struct {
	// NodeName is set only if the pod's creator chose the node.
	NodeName string
	Affinity *corev1.Affinity
	*settings
	*size
	*imagesPart
	*nodeSelectorPart
	*tolerationsPart
	*spreadPart
	*hostPortsPart
	*volumesPart
	layout   *layout
	security *securityPart
}

// GraceSeconds is how long the pod may take to stop.
func (s *Spec) GraceSeconds() int64 { return s.graceSeconds }

// Priority is the pod's scheduling priority.
func (s *Spec) Priority() int32 { return s.priority }

// Critical reports whether the pod has a system priority class.
func (s *Spec) Critical() bool { return s.Priority() >= systemCritical }

// NodeCritical reports whether the pod has the class system-node-critical.
func (s *Spec) NodeCritical() bool { return s.Priority() >= nodeCritical }

// EmptyDirs names the volumes whose data goes with the pod.
func (s *Spec) EmptyDirs() []string {
	var names []string
	for i := range s.Volumes {
		if s.Volumes[i].EmptyDir != nil {
			names = append(names, s.Volumes[i].Name)
		}
	}
	return names
}

func (m *Model) internSpec(pod *corev1.Pod, owner *Owner) *Spec {
	trimmed := &corev1.Pod{Spec: trimSpec(&pod.Spec), Status: trimStatus(&pod.Status)}
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	if owner != nil && owner.Kind == "DaemonSet" || mirror {
		// Each names its own node, which would keep them from sharing a Spec.
		if affinity := trimmed.Spec.Affinity; affinity != nil {
			trimmed.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: affinity.PodAntiAffinity}
		}
	} else if creatorChoseNode(pod) {
		trimmed.Spec.NodeName = pod.Spec.NodeName
	}
	annotation, lasts, protectingKeys := doNotEvict(pod.Annotations)
	accepted := acceptedBy(pod.Annotations)
	content := encoded(trimmed)
	security := securityExtrasOf(pod.Annotations, pod.Spec.Volumes)
	content = append(content, security.content()...)
	claimed := claimedResourcesOf(&pod.Status)
	for _, name := range claimed {
		content = append(content, name...)
	}
	disposable, hostPaths := disposableVolumesOf(pod.Annotations), writtenHostPaths(&pod.Spec)
	content = append(content, annotation+"\x00"+disposable+"\x00"+strings.Join(hostPaths, ",")...)
	content = append(append(content, strings.Join(protectingKeys, ",")...), accepted...)
	if mirror {
		content = append(content, corev1.MirrorPodAnnotationKey...)
	}
	_, resized := pod.Annotations[neighbours.VerticalPodAutoscaler.ResizeAnnotation]
	features := requiredFeaturesOf(&pod.Spec)
	content = append(strconv.AppendBool(content, resized), strings.Join(features, ",")...)
	return m.specs.get(content, func() *Spec {
		own := settingsOf(&trimmed.Spec)
		own.Mirror, own.DoNotEvict, own.DoNotEvictFor, own.claimedResources = mirror, annotation, lasts, claimed
		own.disposableVolumes, own.HostPaths = disposable, hostPaths
		own.DoNotEvictKeys, own.Accepted = protectingKeys, accepted
		own.Resized, own.RequiredFeatures = resized, features
		return m.parts.newSpec(trimmed, own, security)
	})
}

// creatorChoseNode relies on the scheduler's binding leaving no managed field.
func creatorChoseNode(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return manages(entry, "nodeName") })
}

func manages(entry metav1.ManagedFieldsEntry, field string) bool {
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+field+`"`))
}

// doNotEvict returns the annotation that protects a pod for longest, and the keys of all that do.
func doNotEvict(annotations map[string]string) (annotation string, lasts time.Duration, keys []string) {
	for _, a := range []keyValue{{KarpenterDoNotDisrupt, "true"}, {KarpenterDoNotEvict, "true"}, {AutoscalerSafeToEvict, "false"}} {
		if annotations[a.key] == a.value {
			annotation, keys = cmp.Or(annotation, a.key+"="+a.value), append(keys, a.key)
		}
	}
	if value := annotations[KarpenterDoNotDisrupt]; value != "" {
		if length, err := time.ParseDuration(value); err == nil && length > 0 {
			keys = append(keys, KarpenterDoNotDisrupt)
			if annotation == "" {
				annotation, lasts = KarpenterDoNotDisrupt+"="+value, length
			}
		}
	}
	return annotation, lasts, keys
}

func trimSpec(spec *corev1.PodSpec) corev1.PodSpec {
	out := corev1.PodSpec{
		Containers: trimContainers(spec.Containers), InitContainers: trimContainers(spec.InitContainers),
		Resources: spec.Resources, Overhead: spec.Overhead, ResourceClaims: spec.ResourceClaims,
		NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations,
		TopologySpreadConstraints: spec.TopologySpreadConstraints, HostNetwork: spec.HostNetwork,
		SchedulerName: spec.SchedulerName, SchedulingGates: spec.SchedulingGates,
		Priority: spec.Priority, PreemptionPolicy: spec.PreemptionPolicy,
		TerminationGracePeriodSeconds: spec.TerminationGracePeriodSeconds, RestartPolicy: spec.RestartPolicy,
		PriorityClassName: spec.PriorityClassName, SecurityContext: spec.SecurityContext,
		HostPID: spec.HostPID, HostIPC: spec.HostIPC, HostUsers: spec.HostUsers, OS: spec.OS,
	}
	if spec.ActiveDeadlineSeconds != nil {
		// A quota's scope asks only whether there is one, and the value would keep pods from sharing a Spec.
		out.ActiveDeadlineSeconds = new(int64(1))
	}
	if spec.SchedulingGroup != nil {
		out.SchedulingGroup = &corev1.PodSchedulingGroup{}
	}
	for _, v := range spec.Volumes {
		kept := corev1.VolumeSource{
			EmptyDir: v.EmptyDir, Ephemeral: v.Ephemeral, ISCSI: v.ISCSI, RBD: v.RBD,
			GCEPersistentDisk: v.GCEPersistentDisk, AWSElasticBlockStore: v.AWSElasticBlockStore,
			AzureDisk: v.AzureDisk, Cinder: v.Cinder,
		}
		if kept != (corev1.VolumeSource{}) {
			out.Volumes = append(out.Volumes, corev1.Volume{Name: v.Name, VolumeSource: kept})
		}
	}
	return out
}

func trimContainers(containers []corev1.Container) []corev1.Container {
	out := make([]corev1.Container, len(containers))
	for i := range containers {
		c := &containers[i]
		out[i] = corev1.Container{
			Name: c.Name, Image: c.Image, Resources: c.Resources, RestartPolicy: c.RestartPolicy, Ports: c.Ports,
			SecurityContext: c.SecurityContext, Lifecycle: trimLifecycle(c.Lifecycle),
			LivenessProbe: trimProbe(c.LivenessProbe), ReadinessProbe: trimProbe(c.ReadinessProbe), StartupProbe: trimProbe(c.StartupProbe),
		}
	}
	return out
}

// trimStatus keeps what an in-place resize depends on, and the CPU and memory that are held through DRA.
func trimStatus(status *corev1.PodStatus) corev1.PodStatus {
	sizes := func(statuses []corev1.ContainerStatus) (out []corev1.ContainerStatus) {
		for i := range statuses {
			if s := &statuses[i]; s.Resources != nil || s.AllocatedResources != nil {
				out = append(out, corev1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources})
			}
		}
		return out
	}
	out := corev1.PodStatus{
		ContainerStatuses: sizes(status.ContainerStatuses), InitContainerStatuses: sizes(status.InitContainerStatuses),
		Resources: status.Resources, AllocatedResources: status.AllocatedResources,
	}
	for _, claim := range status.NodeAllocatableResourceClaimStatuses {
		claim.ResourceClaimName = "" // Each pod has a claim of its own.
		out.NodeAllocatableResourceClaimStatuses = append(out.NodeAllocatableResourceClaimStatuses, claim)
	}
	for _, c := range status.Conditions {
		if c.Type == corev1.PodResizePending {
			out.Conditions = append(out.Conditions, corev1.PodCondition{Type: c.Type, Reason: c.Reason})
		}
	}
	return out
}
