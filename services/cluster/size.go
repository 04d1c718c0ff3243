package cluster

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// size is how much a pod asks for. Its layout says of what, and for which container.
type size struct {
	allocation.Demand
	// quantities has one for each resource name of the layout, in its order, with spaces between.
	quantities string
	// BestEffort is true if neither the pod nor a container states any CPU or memory.
	BestEffort bool
	// sizedAsPod is true if it states CPU or memory at the pod level.
	sizedAsPod bool
}

// layout is a pod's containers and the names of their resources. Pods of different sizes share it.
type layout struct {
	// containers begins with the init containers.
	containers []container
	// podLevel is nil unless the pod has resources of its own.
	podLevel *resourceNames
	overhead []corev1.ResourceName
}

type container struct {
	name          string
	init, sidecar bool
	resourceNames
}

type resourceNames struct{ requests, limits []corev1.ResourceName }

// splitSizes is the reverse of Spec.Sizes. The pod's status counts only for the Demand.
func splitSizes(pod *corev1.Pod) (*layout, *size) {
	var quantities []string
	split := func(list corev1.ResourceList) []corev1.ResourceName {
		names := slices.Sorted(maps.Keys(list))
		for _, name := range names {
			quantity := list[name]
			quantities = append(quantities, quantity.String())
		}
		return names
	}
	splitBoth := func(resources *corev1.ResourceRequirements) resourceNames {
		return resourceNames{requests: split(resources.Requests), limits: split(resources.Limits)}
	}

	spec := &pod.Spec
	l := &layout{}
	s := &size{Demand: allocation.OfPod(pod), sizedAsPod: hasCPUOrMemory(spec.Resources)}
	s.BestEffort = !s.sizedAsPod
	all := slices.Concat(spec.InitContainers, spec.Containers)
	for i := range all {
		c := &all[i]
		l.containers = append(l.containers, container{
			name: c.Name, init: i < len(spec.InitContainers), sidecar: allocation.IsSidecar(c), resourceNames: splitBoth(&c.Resources),
		})
		s.BestEffort = s.BestEffort && !hasCPUOrMemory(&c.Resources)
	}
	if spec.Resources != nil {
		l.podLevel = new(splitBoth(spec.Resources))
	}
	l.overhead = split(spec.Overhead)
	s.quantities = strings.Join(quantities, " ")
	return l, s
}

func hasCPUOrMemory(resources *corev1.ResourceRequirements) bool {
	return resources != nil && slices.ContainsFunc([]corev1.ResourceList{resources.Requests, resources.Limits}, func(list corev1.ResourceList) bool {
		return !list.Cpu().IsZero() || !list.Memory().IsZero()
	})
}

// content identifies the layout for an interner. No name holds a space, a colon or a line break.
func (l *layout) content() (content []byte) {
	add := func(lists ...[]corev1.ResourceName) {
		for _, names := range lists {
			content = append(content, ':')
			for _, name := range names {
				content = append(content, name+" "...)
			}
		}
		content = append(content, '\n')
	}
	for _, c := range l.containers {
		content = append(content, c.name+" "...)
		content = strconv.AppendBool(content, c.init)
		content = strconv.AppendBool(content, c.sidecar)
		add(c.requests, c.limits)
	}
	if l.podLevel != nil {
		add(l.podLevel.requests, l.podLevel.limits)
	}
	add(l.overhead)
	return content
}

// SizeKey is equal for the Specs of one model that have the same Sizes.
type SizeKey struct {
	layout *layout
	size   *size
}

// SizeKey identifies the Spec's Sizes.
func (s *Spec) SizeKey() SizeKey { return SizeKey{s.layout, s.size} }

// SameLayoutAs reports whether two Specs of one model have the same containers, which state the same resources.
func (s *Spec) SameLayoutAs(other *Spec) bool { return s.layout == other.layout }

// DeclaredRequests is what a new pod of the Spec would request. Requests also has what a resize that is under way holds.
func (s *Spec) DeclaredRequests() allocation.Amounts {
	// Without a note, Requests is the plain sum of the containers.
	if len(s.Notes) == 0 {
		return s.Requests
	}
	return allocation.RequestsOf(s.Sizes())
}

// Sizes returns a new PodSpec with only the containers' names, kinds and resources, the pod's own resources and its overhead.
func (s *Spec) Sizes() *corev1.PodSpec {
	quantities := s.quantities
	join := func(names []corev1.ResourceName) corev1.ResourceList {
		if len(names) == 0 {
			return nil
		}
		list := make(corev1.ResourceList, len(names))
		for _, name := range names {
			var text string
			text, quantities, _ = strings.Cut(quantities, " ")
			list[name], _ = resource.ParseQuantity(text) // A Quantity wrote it.
		}
		return list
	}
	joinBoth := func(names resourceNames) corev1.ResourceRequirements {
		return corev1.ResourceRequirements{Requests: join(names.requests), Limits: join(names.limits)}
	}

	spec := &corev1.PodSpec{}
	for _, c := range s.layout.containers {
		full := corev1.Container{Name: c.name, Resources: joinBoth(c.resourceNames)}
		if c.sidecar {
			full.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		if c.init {
			spec.InitContainers = append(spec.InitContainers, full)
		} else {
			spec.Containers = append(spec.Containers, full)
		}
	}
	if s.layout.podLevel != nil {
		spec.Resources = new(joinBoth(*s.layout.podLevel))
	}
	spec.Overhead = join(s.layout.overhead)
	return spec
}

// LeavesOut reports whether a container doesn't state an amount of CPU or memory that a quota's limit counts. Other resources are optional.
func (s *Spec) LeavesOut(limit QuotaLimit) bool {
	if limit.Resource != corev1.ResourceCPU && limit.Resource != corev1.ResourceMemory || s.sizedAsPod {
		return false
	}
	return slices.ContainsFunc(s.layout.containers, func(c container) bool {
		// A missing request defaults to the limit.
		return !slices.Contains(c.limits, limit.Resource) && (limit.OfLimits || !slices.Contains(c.requests, limit.Resource))
	})
}
