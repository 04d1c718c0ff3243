package rules

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
)

const (
	baseTimeout   = 10 * time.Minute
	maxSeconds    = 30 * 24 * 60 * 60
	maxUIDLength  = 64
	maxNamespaces = 5000
)

// Policy is options that have been checked.
type Policy struct {
	Options
	Consent Consent
	// Now is the time by which deadlines and expiring annotations are judged. Check sets it to the present.
	Now time.Time
	// InMaintenance says that the node will be uncordoned again, so that a pod can return with it.
	InMaintenance bool

	// onlyPod is set for the eviction of one pod.
	onlyPod  types.UID
	selector labels.Selector
	// namespaces is nil if the selector selects in all.
	namespaces sets.Set[string]
}

// Check refuses bad options, and fills in the defaults.
func (o Options) Check() (Policy, error) {
	selector, err := cluster.ParseSelector("podSelector", o.PodSelector)
	switch {
	case err != nil:
		return Policy{}, err
	case o.GracePeriodSeconds != nil && *o.GracePeriodSeconds > maxSeconds:
		return Policy{}, badOption("gracePeriodSeconds must be at most %d (30 days). Leave it out to keep each pod's own.", maxSeconds)
	case o.TimeoutSeconds != nil && (*o.TimeoutSeconds < 0 || *o.TimeoutSeconds > maxSeconds):
		return Policy{}, badOption("timeoutSeconds must be from 0 (no limit) to %d (30 days).", maxSeconds)
	case o.MaxParallel < 0:
		return Policy{}, badOption("maxParallel must be 0 (no cap) or more, not %d.", o.MaxParallel)
	case o.PodNamespaces != nil && o.PodSelector == "":
		return Policy{}, fault.New(fault.Invalid, "bad-option", "podNamespaces narrows podSelector, so it needs one.")
	case len(o.PodNamespaces) > maxNamespaces || slices.ContainsFunc(o.PodNamespaces, func(name string) bool { return len(validation.IsDNS1123Label(name)) > 0 }):
		return Policy{}, badOption("podNamespaces takes the names of at most %d namespaces.", maxNamespaces)
	}
	if err := o.checkUIDLists(); err != nil {
		return Policy{}, err
	}
	if err := fault.CheckChoice("protectedPods", o.ProtectedPods, []ProtectedPods{EvictProtected, WaitProtected, RefuseProtected}); err != nil {
		return Policy{}, err
	}
	o.ProtectedPods = cmp.Or(o.ProtectedPods, WaitProtected)
	// The API server would turn a negative grace period into one second.
	if o.GracePeriodSeconds != nil && *o.GracePeriodSeconds < 0 {
		o.GracePeriodSeconds = nil
	}
	o.IgnoreDaemonSets = new(o.IgnoresDaemonSets())
	policy := Policy{Options: o.withoutConsent(), Consent: o.consent(), Now: time.Now(), selector: selector}
	if o.PodNamespaces != nil {
		policy.namespaces = sets.New(o.PodNamespaces...)
	}
	return policy, nil
}

func (p Policy) selects(pod *cluster.Pod) bool {
	if p.onlyPod != "" {
		return pod.UID == p.onlyPod
	}
	return (p.namespaces == nil || p.namespaces.Has(pod.Namespace)) && p.selector.Matches(pod.Labels)
}

func badOption(format string, limit int) error {
	return fault.New(fault.Invalid, "bad-option", format, limit)
}

// ForOnePod returns the policy of a single eviction. The person has named the pod, so nothing waits for it, and it goes even if it is a DaemonSet's.
func (p Policy) ForOnePod(uid types.UID) Policy {
	p.onlyPod = uid
	return p
}

// Grace is how long a pod gets to stop.
func (p Policy) Grace(pod *cluster.Pod) time.Duration {
	if p.GracePeriodSeconds != nil {
		return time.Duration(*p.GracePeriodSeconds) * time.Second
	}
	return time.Duration(min(pod.Spec.GraceSeconds(), maxSeconds)) * time.Second
}

// Timeout is how long a drain that removes these pods may take; 0 is no limit.
func (p Policy) Timeout(removed []*cluster.Pod) time.Duration {
	if p.TimeoutSeconds != nil {
		return time.Duration(*p.TimeoutSeconds) * time.Second
	}
	var longest time.Duration
	for _, pod := range removed {
		longest = max(longest, p.Grace(pod))
	}
	return baseTimeout + longest
}
