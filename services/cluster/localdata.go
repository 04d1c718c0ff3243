package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const allVolumes = "*"

// EmptyDirsWithData leaves out those in memory, and those that the pod declares disposable.
func (s *Spec) EmptyDirsWithData() (names []string) {
	for i := range s.Volumes {
		volume := &s.Volumes[i]
		if volume.EmptyDir != nil && volume.EmptyDir.Medium == corev1.StorageMediumDefault && !s.isDisposable(volume.Name) {
			names = append(names, volume.Name)
		}
	}
	return names
}

// HostPathsOf names the volumes and claims by which a pod keeps files on its node, although Kubernetes would move the pod without them.
func (m *Model) HostPathsOf(pod *Pod) []string {
	names := slices.DeleteFunc(slices.Clone(pod.Spec.HostPaths), pod.Spec.isDisposable)
	for _, name := range pod.Claims {
		if claim := m.Claim(pod.Namespace, name); claim != nil && ptr.Deref(m.Volume(claim.Volume), Volume{}).HostPath {
			names = append(names, name)
		}
	}
	return names
}

func (s *Spec) isDisposable(volume string) bool {
	return s.disposableVolumes == allVolumes || slices.Contains(strings.Split(s.disposableVolumes, ","), volume)
}

func disposableVolumesOf(annotations map[string]string) string {
	if annotations[AutoscalerSafeToEvict] == "true" {
		return allVolumes
	}
	return strings.ReplaceAll(annotations[AutoscalerDisposableVolumes], " ", "")
}

var holdNoFiles = []corev1.HostPathType{corev1.HostPathSocket, corev1.HostPathCharDev}

func writtenHostPaths(spec *corev1.PodSpec) (names []string) {
	for i := range spec.Volumes {
		volume := &spec.Volumes[i]
		if volume.HostPath == nil || slices.Contains(holdNoFiles, ptr.Deref(volume.HostPath.Type, "")) {
			continue
		}
		writes := func(c corev1.Container) bool {
			return slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume.Name && !mount.ReadOnly })
		}
		if slices.ContainsFunc(spec.Containers, writes) || slices.ContainsFunc(spec.InitContainers, writes) {
			names = append(names, volume.Name)
		}
	}
	return names
}

// LocalVolumesOf finds a claimed volume for each node that one names by a label's value of its own. No pod need mount it.
func LocalVolumesOf(nodes []*Node, volumes []*Volume) map[*Node]*Volume {
	// onlyNodeWith is nil for a value that several nodes have, such as a data centre's name.
	onlyNodeWith := map[string]*Node{}
	for _, node := range nodes {
		for _, value := range node.Labels {
			if other, seen := onlyNodeWith[value]; seen && other != node {
				onlyNodeWith[value] = nil
			} else {
				onlyNodeWith[value] = node
			}
		}
	}
	byNode := map[*Node]*Volume{}
	for _, volume := range volumes {
		for _, value := range volume.LocalTo {
			node := onlyNodeWith[value]
			if node == nil || byNode[node] != nil || volume.Claim == "" {
				continue
			}
			if reaches, _ := volume.Affinity.Match(node.Node); reaches {
				byNode[node] = volume
			}
		}
	}
	return byNode
}
