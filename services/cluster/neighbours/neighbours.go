// Package neighbours has what Nodeyard knows about the other programs that act on nodes and pods: one entry for each, in programs.go.
// The plan, the drain, Readiness and the timeline all read that entry.
package neighbours

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Program is one entry of the table.
type Program struct {
	// Name is as in its command, and Title is for the start of a sentence.
	Name, Title string
	// Source says where the facts were read, or with which version they were seen.
	Source string

	// NodeLabels are on the nodes that it creates. It terminates the machine of a deleted Node that has its Finalizer.
	NodeLabels []string
	Finalizer  string
	// KeepAnnotation has it leave a node alone, while the value is "true".
	KeepAnnotation string
	// WorkAnnotation is on a node that it is taking out, but can be there long before.
	WorkAnnotation string
	// DaemonSet is in the name of the one that runs it on each node.
	DaemonSet string
	Taints    []Taint
	Events    []Event
	Owners    []Owner
	Budgets   []Budget
	// ResizeAnnotation is on a pod whose requests it has set.
	ResizeAnnotation string
	// DRA is zero unless it is a driver that offers several types of device.
	DRA DRADriver
}

// Taint is one by which a program announces that a node will go.
type Taint struct {
	Key string
	// Tentative is set if the program only considers it.
	Tentative bool
}

// Event is a kind of Event that a program writes. Of two that mean the same, the earlier in the table says more.
type Event struct {
	// Reason, Action and Reporter match anything if they are empty.
	Reason, Action, Reporter string
	Means                    Meaning
}

// Meaning is what an Event says.
type Meaning int

// What an Event says of a node, and from RemovesPod on of a pod.
const (
	RemovesNode Meaning = iota
	CallsOffRemoval
	RemovesPod
	AddsNode
	AddsNoNode
)

// Owner is a kind of object that owns pods which never end by themselves, whatever their restart policy.
type Owner struct {
	schema.GroupKind
	// PerNode is set if such a pod serves its own node, and is started again only once that is uncordoned.
	PerNode bool
	// Migrates is set if an eviction moves the running work, which takes claims that two nodes can mount.
	Migrates bool
}

// Budget is a PodDisruptionBudget that an operator keeps closed, and opens once it sees a drain. To own a budget is not to open it.
type Budget struct {
	// Owner, the pattern Name and the selector's Label recognize it. Each matches anything if it is zero.
	Owner schema.GroupKind
	Name  string
	Label Label
	Needs Need
	// Does and Lacks follow the program's title in a message: the first if it has what it needs, else the second.
	Does, Lacks string
}

// Label is a key and its value.
type Label struct{ Key, Value string }

// Need is what an operator must have to let a pod go, as far as the cluster shows that.
type Need int

// The needs.
const (
	Nothing Need = iota
	// Standby is another Ready pod of the same owner, which is on a schedulable node or can move to one.
	Standby
	// HealthyStandby is a Standby, while no running pod of that owner is unready.
	HealthyStandby
	// OneFailureDomain is that all the pods are on one node, and that the first may go.
	OneFailureDomain
	// NoPendingOSD is that none of Rook's OSDs waits for a node.
	NoPendingOSD
	// DrainCleaner is Strimzi's Deployment of that name.
	DrainCleaner
	// SharedClaims is that two nodes can mount each of the pod's claims.
	SharedClaims
)

// DRADriver says which of a driver's devices are what its DeviceClass hands out, by their attribute "type".
type DRADriver struct {
	Name, WholeType string
	// TwinType is that of a second listing of a whole device, of which only one can be claimed.
	TwinType string
}

// RemovalTaint is a Taint with its program.
type RemovalTaint struct {
	Taint
	Program *Program
}

// FindRemovalTaint returns the most certain of the taints that announce a removal, or nil.
func FindRemovalTaint(taints ...corev1.Taint) (found *RemovalTaint) {
	for i := range taints {
		for _, program := range Programs {
			at := slices.IndexFunc(program.Taints, func(known Taint) bool { return known.Key == taints[i].Key })
			if at >= 0 && (found == nil || found.Tentative) {
				found = &RemovalTaint{program.Taints[at], program}
			}
		}
	}
	return found
}

// Matches reports whether an Event is of this kind.
func (e Event) Matches(reason, action, reporter string) bool {
	is := func(wanted, given string) bool { return wanted == "" || wanted == given }
	return is(e.Reason, reason) && is(e.Action, action) && is(e.Reporter, reporter)
}

// FindPodEvent returns a nil program for an Event of a pod that the table doesn't have.
func FindPodEvent(reason, action, reporter string) (*Program, Meaning) {
	for _, program := range Programs {
		for _, known := range program.Events {
			if known.Means >= RemovesPod && known.Matches(reason, action, reporter) {
				return program, known.Means
			}
		}
	}
	return nil, 0
}

// FindOwner returns a nil program for a kind that the table doesn't have.
func FindOwner(kind schema.GroupKind) (*Program, Owner) {
	for _, program := range Programs {
		for _, owner := range program.Owners {
			if owner.GroupKind == kind {
				return program, owner
			}
		}
	}
	return nil, Owner{}
}

// FindBudget returns a nil program for a budget that no known operator opens.
func FindBudget(name string, selects map[string]string, ownedBy func(group, kind string) bool) (*Program, Budget) {
	for _, program := range Programs {
		for _, known := range program.Budgets {
			hasName, _ := path.Match(known.Name, name) // The table's patterns are valid.
			hasOwner := known.Owner.Empty() || ownedBy(known.Owner.Group, known.Owner.Kind)
			if (known.Name == "" || hasName) && hasOwner && selects[known.Label.Key] == known.Label.Value {
				return program, known
			}
		}
	}
	return nil, Budget{}
}

// FindDRADriver is zero for a driver that the table doesn't have.
func FindDRADriver(name string) DRADriver {
	for _, program := range Programs {
		if program.DRA.Name == name {
			return program.DRA
		}
	}
	return DRADriver{}
}

// KeepAnnotations has that of each autoscaler. Nothing on a node shows that the cluster autoscaler manages it, so a node is kept from all.
func KeepAnnotations() (keys []string) {
	for _, program := range Programs {
		if program.KeepAnnotation != "" {
			keys = append(keys, program.KeepAnnotation)
		}
	}
	return keys
}
