package rules

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	podsecurity "k8s.io/pod-security-admission/api"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// admissionRules ask whether the API server would accept the next pod. Each gives NotAdmitted
// or MayNotBeReplaced. Webhooks and admission policies are not asked.
var admissionRules = append(slices.Clip(admissionRulesBeforeQuota), quotaRule)

// A pod that one of these refuses takes no share of a quota.
var admissionRulesBeforeQuota = []forecastRule{priorityClassRule, podSecurityRule}

// admission gives the first certain refusal, or else the first possible one. Its Code is empty if there is neither.
func (f *Forecast) admission(rules []forecastRule, pod evicted) Finding {
	var possible Finding
	for _, rule := range rules {
		finding, found := rule(f, pod)
		if found && finding.Code == NotAdmitted {
			return finding
		}
		if found && possible.Code == "" {
			possible = finding
		}
	}
	return possible
}

func notAdmittedRule(_ *Forecast, pod evicted) (Finding, bool) {
	return pod.admission, pod.admission.Code == NotAdmitted
}

func mayNotBeAdmittedRule(_ *Forecast, pod evicted) (Finding, bool) {
	return pod.admission, pod.admission.Code == MayNotBeReplaced
}

// unfollowedAdmissionRule has only the running pod to go by, so it is never certain.
func unfollowedAdmissionRule(f *Forecast, pod evicted) (Finding, bool) {
	if pod.followed {
		return Finding{}, false
	}
	return mayNotBeAdmittedRule(f, pod)
}

// refusal is certain only with a template, since the running pod has what admission added to it.
func refusal(pod evicted, certain bool, arguments Arguments) (Finding, bool) {
	if certain && pod.template() != nil {
		return AboutPod(pod.Pod, NotAdmitted, Obstacle, arguments), true
	}
	return AboutPod(pod.Pod, MayNotBeReplaced, Warning, arguments), true
}

// template is nil if it is not known.
func (e evicted) template() *cluster.Spec {
	if e.workload == nil {
		return nil
	}
	return e.workload.Template
}

func (e evicted) templateMayDiffer() bool {
	return e.template() != nil && e.workload.TemplateMayDifferFrom(e.PodMeta)
}

// terminatingNamespaceRule is only a Delay: the namespace's deletion removes the pod, drain or no drain.
func terminatingNamespaceRule(f *Forecast, pod evicted) (Finding, bool) {
	if namespace := f.model.Namespace(pod.Namespace); namespace == nil || !namespace.Terminating {
		return Finding{}, false
	}
	return AboutPod(pod.Pod, NotAdmitted, Delay, TerminatingNamespace{}), true
}

func priorityClassRule(f *Forecast, pod evicted) (Finding, bool) {
	name := cmp.Or(pod.template(), pod.Spec).PriorityClassName
	switch {
	// The prefix is reserved for the built-in classes, which can't be deleted.
	case name == "" || strings.HasPrefix(name, "system-"):
		return Finding{}, false
	case !f.model.Readable(cluster.PriorityClasses):
		return refusal(pod, false, UnreadableResource{cluster.PriorityClasses})
	case f.model.HasPriorityClass(name):
		return Finding{}, false
	}
	return refusal(pod, true, MissingPriorityClass{Name: name})
}

// podSecurityRule can't read the cluster's exemptions or its mutating webhooks, so it takes the running pods as evidence of them.
func podSecurityRule(f *Forecast, pod evicted) (Finding, bool) {
	namespace := f.model.Namespace(pod.Namespace)
	if namespace == nil || namespace.PodSecurity.Level == podsecurity.LevelPrivileged {
		return Finding{}, false
	}
	ofPod := f.model.PodSecurityViolations(pod.Spec, namespace.PodSecurity)
	ofTemplate := f.model.PodSecurityViolations(cmp.Or(pod.template(), pod.Spec), namespace.PodSecurity)
	violation := PodSecurityViolation{Level: string(namespace.PodSecurity.Level), Checks: ofTemplate}
	edited := pod.templateMayDiffer()
	switch {
	case ofTemplate == "" && (ofPod == "" || edited):
		return Finding{}, false
	case ofPod == "" && edited:
		// Either the edit broke the template, or a webhook mends it.
		return refusal(pod, false, violation)
	case ofPod == "" || f.admittedSince(pod, namespace.PodSecuritySince):
		return Finding{}, false
	case ofTemplate == "":
		violation.Checks, violation.Injected = ofPod, true
		return refusal(pod, false, violation)
	}
	return refusal(pod, true, violation)
}

// admittedSince reports whether the pod's controller has made a pod after a time. Times have whole seconds.
func (f *Forecast) admittedSince(pod evicted, since time.Time) bool {
	if since.IsZero() {
		return false
	}
	admitted, cached := f.admitted[pod.Owner.UID]
	if !cached {
		admitted = f.model.AnyPodOwnedBy(pod.Owner.UID, func(sibling *cluster.Pod) bool { return sibling.Created > since.Unix() })
		if f.admitted == nil {
			f.admitted = map[types.UID]bool{}
		}
		f.admitted[pod.Owner.UID] = admitted
	}
	return admitted
}

// uncheckedAdmissionRule says once what could refuse any pod, and can't be read.
func uncheckedAdmissionRule(r *Review) (Finding, bool) {
	unreadable := slices.DeleteFunc([]cluster.Resource{cluster.Namespaces, cluster.Quotas}, r.model.Readable)
	if len(unreadable) == 0 || !slices.ContainsFunc(r.removals, func(removal Removal) bool { return IsReplaced(removal.Pod) }) {
		return Finding{}, false
	}
	return Finding{Code: Unreadable, Severity: Note, Arguments: UncheckedAdmission{unreadable}}, true
}
