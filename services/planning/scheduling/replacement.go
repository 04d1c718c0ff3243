package scheduling

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// replacementSpec is the pod that a controller will create for an evicted one. The template
// says what the controller sends, and only the old pod shows what admission adds to it.
// Where the two differ, there is a podInfo for each assumption.
type replacementSpec struct {
	pessimistic, optimistic *podInfo
	priority                int32
	mayPreempt              bool
	// nodeName is set if the replacement skips the scheduler. That is certain only if hasTemplate.
	nodeName    string
	hasTemplate bool
	// otherScheduler is its schedulerName, unless that is the default.
	otherScheduler string
	// unmodelled is set if it uses a feature that the filters lack.
	unmodelled Reason
}

func (r *replacementSpec) under(assume assumption) *podInfo {
	if assume == optimistic {
		return r.optimistic
	}
	return r.pessimistic
}

func (r *replacementSpec) toleratesCordon() bool { return r.optimistic.nodeRules.toleratesCordon }

func (x *index) replacementSpecOf(pod *cluster.Pod) *replacementSpec {
	key := specKeyOf(pod)
	if x.replacementSpecs[key] == nil {
		x.replacementSpecs[key] = x.newReplacementSpec(pod)
	}
	return x.replacementSpecs[key]
}

func (x *index) newReplacementSpec(pod *cluster.Pod) *replacementSpec {
	old := pod.Spec.Placement()
	r := &replacementSpec{priority: pod.Spec.Priority(), nodeName: pod.Spec.NodeName, mayPreempt: pod.Spec.MayPreempt}
	meta := pod.PodMeta
	strictest, loosest := old, old
	workload, _ := x.model.WorkloadOf(pod.PodMeta)
	r.hasTemplate = workload != nil && workload.Template != nil
	template := pod.Spec
	if r.hasTemplate {
		template = workload.Template
	}
	requests := x.requestBoundsOf(pod.Spec, template)
	declared := requests.declared
	most, least := requests.old.Max(declared), requests.old.Min(declared)

	if r.hasTemplate {
		r.nodeName = template.NodeName
		if workload.TemplateMayDifferFrom(pod.PodMeta) {
			meta = &cluster.PodMeta{Namespace: pod.Namespace, Labels: cluster.NewLabels(labels.Merge(pod.Labels.Set(), workload.Labels.Set())), Owner: pod.Owner}
			strictest, loosest = boundsOfEditedTemplate(old, template.Placement())
			most, least = declared, declared.Min(requests.templateAlone)
		}
		if template.HasSchedulingGates {
			r.unmodelled = Reason{Cause: SchedulingGates}
		}
	}
	if recommendation := x.model.RecommendationFor(pod.PodMeta); recommendation != nil {
		resized := recommendation.RequestsOf(pod.Spec)
		most, least = most.Max(resized), least.Min(resized)
	} else if pod.Spec.Resized {
		r.unmodelled = Reason{Cause: Resized}
		most, least = x.boundsOfAnySize(most, least)
	}
	if name := strictest.SchedulerName; name != "" && name != corev1.DefaultSchedulerName {
		r.otherScheduler = name
	}
	r.pessimistic = x.newPodInfo(meta, strictest, most)
	r.optimistic = r.pessimistic
	if loosest != strictest || !least.Equal(most) {
		r.optimistic = x.newPodInfo(meta, loosest, least)
	}
	if reason := x.unmodelledFeature(strictest, r.pessimistic); reason.Cause != NoCause {
		r.unmodelled = reason
	}
	x.allowForDRA(r, pod)
	return r
}

// requestBounds are what an old pod was made with, and what its template would give it now: with and without what admission added.
type requestBounds struct{ old, declared, templateAlone allocation.Amounts }

func (x *index) requestBoundsOf(old, template *cluster.Spec) requestBounds {
	key := [2]cluster.SizeKey{old.SizeKey(), template.SizeKey()}
	bounds, cached := x.requestBounds[key]
	if cached {
		return bounds
	}
	bounds.old = old.DeclaredRequests()
	if old.SameLayoutAs(template) {
		// Admission has added no container and no default.
		bounds.declared = template.DeclaredRequests()
		bounds.templateAlone = bounds.declared
	} else {
		sizes := template.Sizes()
		bounds.declared = allocation.RequestsOf(withTemplateResources(old.Sizes(), sizes))
		bounds.templateAlone = allocation.RequestsOf(withTemplateResources(&corev1.PodSpec{}, sizes))
	}
	x.requestBounds[key] = bounds
	return bounds
}

// boundsOfAnySize lets a pod fill a whole node, so that no other pod's Yes rests on its size.
func (x *index) boundsOfAnySize(most, least allocation.Amounts) (allocation.Amounts, allocation.Amounts) {
	for _, node := range x.nodes {
		most.CPU, most.Memory = max(most.CPU, node.Allocatable.CPU), max(most.Memory, node.Allocatable.Memory)
	}
	least.CPU, least.Memory = 0, 0
	return most, least
}

// withTemplateResources is the old pod with the template's requests. Injected containers and defaulted requests stay.
func withTemplateResources(old, template *corev1.PodSpec) *corev1.PodSpec {
	spec := *old
	spec.Containers = mergeRequests(old.Containers, template.Containers)
	spec.InitContainers = mergeRequests(old.InitContainers, template.InitContainers)
	if template.Resources != nil {
		spec.Resources = template.Resources
	}
	return &spec
}

func mergeRequests(old, template []corev1.Container) []corev1.Container {
	merged := slices.Clone(old)
	for _, declared := range template {
		i := slices.IndexFunc(merged, func(c corev1.Container) bool { return c.Name == declared.Name })
		if i < 0 {
			i = len(merged)
			merged = append(merged, declared)
		}
		requests := corev1.ResourceList{}
		maps.Copy(requests, merged[i].Resources.Requests)
		// A missing request defaults to the limit.
		maps.Copy(requests, declared.Resources.Limits)
		maps.Copy(requests, declared.Resources.Requests)
		merged[i].Resources.Requests = requests
	}
	return merged
}

// boundsOfEditedTemplate allows for selectors and tolerations that only the old
// pod has. They may come from the old template, or from admission, which adds them again.
// If it has none, the two are one value, which lets the search run.
func boundsOfEditedTemplate(old, template *cluster.Placement) (strictest, loosest *cluster.Placement) {
	onlyOld := lo.Reject(old.Tolerations, func(toleration corev1.Toleration, _ int) bool {
		return slices.ContainsFunc(template.Tolerations, func(declared corev1.Toleration) bool { return declared.MatchToleration(&toleration) })
	})
	strict, loose := *template, *template
	strict.NodeSelector = labels.Merge(old.NodeSelector, template.NodeSelector)
	loose.Tolerations = slices.Concat(template.Tolerations, onlyOld)
	if maps.Equal(strict.NodeSelector, template.NodeSelector) && lo.EveryBy(onlyOld, isDefaultToleration) {
		return &loose, &loose
	}
	return &strict, &loose
}

// isDefaultToleration knows the two that the API server gives to every pod.
func isDefaultToleration(toleration corev1.Toleration) bool {
	return toleration.Effect == corev1.TaintEffectNoExecute && (toleration.Key == corev1.TaintNodeNotReady || toleration.Key == corev1.TaintNodeUnreachable)
}

func (x *index) unmodelledFeature(spec *cluster.Placement, pod *podInfo) Reason {
	if spec.HasResourceClaims {
		return Reason{Cause: ResourceClaims}
	}
	if spec.HasSchedulingGroup {
		return Reason{Cause: SchedulingGroup}
	}
	// The model's specs keep only emptyDirs, ephemeral volumes and inline disks.
	for i := range spec.Volumes {
		volume := &spec.Volumes[i]
		if volume.Ephemeral != nil {
			return Reason{Cause: EphemeralVolume, Name: volume.Name}
		}
		if volume.EmptyDir == nil {
			return Reason{Cause: InlineVolume, Name: volume.Name}
		}
	}
	selectsNamespaces := slices.ContainsFunc(slices.Concat(pod.affinity, pod.antiAffinity), func(t term) bool { return t.selectsNamespace != nil })
	if selectsNamespaces && !x.model.Readable(cluster.Namespaces) {
		return Reason{Cause: NamespacesUnreadable}
	}
	return Reason{}
}
