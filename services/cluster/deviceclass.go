package cluster

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// deviceClass is a DeviceClass of dynamic resource allocation.
type deviceClass struct {
	// extendedResource is the name by which a container can ask for its devices without a claim, or empty.
	extendedResource corev1.ResourceName
	// driver is the one that its selectors ask for, or empty. Their other conditions are not evaluated.
	driver string
}

var driverCondition = regexp.MustCompile(`device\.driver\s*==\s*["']([^"']+)["']`)

func newDeviceClass(class *resourcev1.DeviceClass) *deviceClass {
	out := &deviceClass{extendedResource: corev1.ResourceName(ptr.Deref(class.Spec.ExtendedResourceName, ""))}
	for _, selector := range class.Spec.Selectors {
		if match := driverCondition.FindStringSubmatch(ptr.Deref(selector.CEL, resourcev1.CELDeviceSelector{}).Expression); match != nil {
			out.driver = match[1]
		}
	}
	return out
}

// ExtendedResourceOf is the name by which containers can ask for a DRA driver's devices, or empty.
func (r *relatedObjects) ExtendedResourceOf(driver string) corev1.ResourceName {
	for _, class := range r.deviceClasses.group("") {
		if class.driver == driver && class.extendedResource != "" {
			return class.extendedResource
		}
	}
	return ""
}

// HasClaimFor reports whether the scheduler has made the pod a claim in place of its request for an extended resource.
func (s *Spec) HasClaimFor(name corev1.ResourceName) bool {
	return slices.Contains(s.claimedResources, name)
}

// ServedByDRA reports whether a DeviceClass can serve a resource that the pod requests, on nodes that don't advertise it.
func (r *relatedObjects) ServedByDRA(pod *Pod, name corev1.ResourceName) bool {
	if !strings.Contains(string(name), "/") {
		return false
	}
	// The pod's own status tells even if the classes can't be read.
	return strings.HasPrefix(string(name), resourcev1.ResourceDeviceClassPrefix) || pod.Spec.HasClaimFor(name) ||
		slices.ContainsFunc(r.deviceClasses.group(""), func(class *deviceClass) bool { return class.extendedResource == name })
}

// claimedResourcesOf lists the extended resources for which the scheduler has made the pod a claim.
func claimedResourcesOf(status *corev1.PodStatus) (names []corev1.ResourceName) {
	if status.ExtendedResourceClaimStatus != nil {
		for _, mapping := range status.ExtendedResourceClaimStatus.RequestMappings {
			names = append(names, corev1.ResourceName(mapping.ResourceName))
		}
	}
	return names
}
