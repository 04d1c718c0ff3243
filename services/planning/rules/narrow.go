package rules

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Narrow returns the Finding as it is told to someone who sees only some namespaces.
// Arguments name no namespace but the Object's own, except for the two below.
func (f Finding) Narrow(sees func(namespace string) bool) Finding {
	if f.Object.Namespace != "" && !sees(f.Object.Namespace) {
		if freeze, isFreeze := f.Arguments.(Freeze); isFreeze {
			return Finding{Code: f.Code, Severity: f.Severity, Arguments: Freeze{Description: freeze.Description.Public()}}
		}
		return Finding{Code: OtherTenants, Severity: f.Severity, Arguments: OthersPods{LosesWork: f.LosesWork(), HasOutage: f.IsOutage()}}
	}
	switch arguments := f.Arguments.(type) {
	case Placement:
		if arguments.Related.Namespace != "" && !sees(arguments.Related.Namespace) {
			arguments.Related = Object{}
		}
		f.Arguments = arguments
	case ForcedPods:
		shown := cluster.PodsIn(arguments.Pods, sees)
		f.Arguments = ForcedPods{Pods: shown, Others: arguments.Others + len(arguments.Pods) - len(shown)}
	}
	return f
}

// Narrow returns the losses of the pods in some namespaces. A Finding about one of those can name the workload of another.
func (l Losses) Narrow(sees func(namespace string) bool) (narrowed Losses) {
	for _, loss := range l {
		if sees(loss.Pod.Namespace) {
			loss.Finding = loss.Finding.Narrow(sees)
			narrowed = append(narrowed, loss)
		}
	}
	return narrowed
}

// OthersPods goes with OtherTenants.
type OthersPods struct{ LosesWork, HasOutage bool }

// IsOutage reports whether the Finding says that a workload is left with no Ready replica.
func (f Finding) IsOutage() bool {
	others, _ := f.Arguments.(OthersPods)
	return f.Code == LastReplica || others.HasOutage
}

// OthersLoseWork stands for pods of other tenants that a drain has consent to end for good.
func OthersLoseWork() Finding {
	return Finding{Code: OtherTenants, Severity: Warning, Arguments: OthersPods{LosesWork: true}}
}

func (a OthersPods) message(f Finding) string {
	switch {
	case f.Severity == Obstacle:
		return "A pod of another tenant blocks the drain."
	case f.Severity == Delay:
		return "The drain has to wait for a pod of another tenant."
	case a.LosesWork:
		return "A pod of another tenant would lose its work."
	case a.HasOutage:
		return "A workload of another tenant would have no Ready replica for a time."
	}
	return "It is not certain what becomes of a pod of another tenant."
}

// SelectingIn keeps a pod selector to some namespaces, or what it matches would tell of the others. Nil stands for all.
func (o Options) SelectingIn(namespaces []string) Options {
	if namespaces == nil || o.PodSelector == "" {
		return o
	}
	asked := o.PodNamespaces
	o.PodNamespaces = slices.DeleteFunc(slices.Clone(namespaces), func(name string) bool { return asked != nil && !slices.Contains(asked, name) })
	return o
}

// SelectorNotShown takes the place of a pod selector that may name another tenant's labels. It is no valid selector.
const SelectorNotShown = "(not shown)"

// Narrow returns stored options as they are told to someone who sees only some namespaces.
// The selector stays if it selects in those alone, and the lists of pods keep the shown ones.
func (o Options) Narrow(sees func(namespace string) bool, shown func(types.UID) bool) Options {
	selectsElsewhere := o.PodNamespaces == nil || slices.ContainsFunc(o.PodNamespaces, func(name string) bool { return !sees(name) })
	if o.PodSelector != "" && selectsElsewhere {
		o.PodSelector, o.PodNamespaces = SelectorNotShown, nil
	}
	for _, uids := range o.uidLists() {
		*uids = slices.DeleteFunc(slices.Clone(*uids), func(uid types.UID) bool { return !shown(uid) })
	}
	return o
}
