// Package rules says what a drain does with each pod, and what stands in
// its way. It is ordered lists of small rules, each of which may give a Finding.
// It reads the model and changes nothing.
package rules

import (
	"strings"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Finding is one thing to know about a pod, a node or the cluster. It is data:
// Message, Short and Advice put it into words.
type Finding struct {
	Code     Code
	Severity Severity
	// Object is what it is about, or zero for the cluster as a whole.
	Object Object
	// Arguments is nil if the code says it all.
	Arguments Arguments
	// Accepted is set on a Warning that would be an Obstacle without a person's consent.
	Accepted bool
	// NewNodeFrom is the autoscaler that may end a lack of room, if the drain were to wait for new nodes.
	NewNodeFrom string
}

// Code names a kind of Finding for programs. The API shows these values.
type Code string

// Why a pod is skipped, needs consent, or goes without asking.
const (
	NotSelected Code = "notSelected"
	Mirror      Code = "mirror"
	Finished    Code = "finished"
	Terminating Code = "terminating"
	DaemonSet   Code = "daemonSet"
	Orphaned    Code = "orphaned"
	Unmanaged   Code = "unmanaged"
	EmptyDir    Code = "emptyDir"
	Protected   Code = "protected"
	RunsAction  Code = "runsAction"
	ServesNode  Code = "servesNode"
)

// Whether anything makes a pod again.
const (
	JobFails         Code = "jobFails"
	JobRestarts      Code = "jobRestarts"
	RunLost          Code = "runLost"
	NotWanted        Code = "notWanted"
	NotAdmitted      Code = "notAdmitted"
	WaitsForOrdinal  Code = "waitsForOrdinal"
	MayNotBeReplaced Code = "mayNotBeReplaced"
	OwnerUnknown     Code = "ownerUnknown"
	CannotMigrate    Code = "cannotMigrate"
	Resized          Code = "resized"
)

// What replaceFirst does with a single replica.
const (
	ReplacedFirst      Code = "replacedFirst"
	CannotReplaceFirst Code = "cannotReplaceFirst"
	NoRoomBeside       Code = "noRoomBeside"
	MayNotRestart      Code = "mayNotRestart"
	RestartMayBeUndone Code = "restartMayBeUndone"
)

// What disruption budgets do to a drain.
const (
	BudgetWaits          Code = "budgetWaits"
	BudgetBlocks         Code = "budgetBlocks"
	BudgetOverlap        Code = "budgetOverlap"
	BudgetBypassed       Code = "budgetBypassed"
	BudgetShutsAtMinimum Code = "budgetShutsAtMinimum"
)

// Why a replacement is not certain to find a node.
const (
	FitsNowhere     Code = "fitsNowhere"
	Crowded         Code = "crowded"
	OrderDependent  Code = "orderDependent"
	Preemption      Code = "preemption"
	NotModelled     Code = "notModelled"
	ReturnsWithNode Code = "returnsWithNode"
	ComesBack       Code = "comesBack"
	NeedsNewNode    Code = "needsNewNode"
	SharesVolume    Code = "sharesVolume"
)

// EvictedFirst is for a pod that is certain to fit only if it goes ahead of the others.
const EvictedFirst Code = "evictedFirst"

// OtherTenants stands for the Findings about pods that the caller may not see.
const OtherTenants Code = "otherTenants"

// Warnings about pods, nodes and the cluster.
const (
	LastReplica      Code = "lastReadyReplica"
	LongGrace        Code = "graceExceedsTimeout"
	DoNotEvict       Code = "doNotEvict"
	Autoscaled       Code = "autoscaled"
	BeingRemoved     Code = "beingRemoved"
	NodeNotReady     Code = "nodeNotReady"
	ForcedOut        Code = "forcedOut"
	AlreadyCordoned  Code = "alreadyCordoned"
	Unreadable       Code = "unreadable"
	ControlPlaneLost Code = "controlPlaneLost"
	LastSchedulable  Code = "lastSchedulable"
	MemberOut        Code = "memberOut"
	PodsLeftOut      Code = "podsLeftOut"
	TooManyPods      Code = "tooManyPods"
	Frozen           Code = "frozen"
	NodeTaken        Code = "nodeTaken"
)

// Severity is how much a Finding matters to the person who decides.
type Severity int

// The severities, lowest first. A Delay makes the drain wait, and an Obstacle blocks it.
const (
	Note Severity = iota
	Warning
	Delay
	Obstacle
)

// Object names a Kubernetes object. Namespace is empty for a cluster-scoped one.
type Object struct {
	Kind, Namespace, Name string
}

// The kinds of Object, other than those of workloads.
const (
	KindPod       = "Pod"
	KindNode      = "Node"
	KindClaim     = "PersistentVolumeClaim"
	KindVolume    = "PersistentVolume"
	KindNamespace = "Namespace"
)

// WorkloadOf names a pod's workload as people know it: the Deployment, not its ReplicaSet.
func WorkloadOf(pod *cluster.Pod) Object {
	kind, name, _ := strings.Cut(pod.Workload(), "/")
	return Object{Kind: kind, Namespace: pod.Namespace, Name: name}
}

// AboutPod makes a Finding about a pod.
func AboutPod(pod *cluster.Pod, code Code, severity Severity, arguments Arguments) Finding {
	return Finding{Code: code, Severity: severity, Object: Object{Kind: KindPod, Namespace: pod.Namespace, Name: pod.Name}, Arguments: arguments}
}

func aboutNode(node *cluster.Node, code Code, severity Severity, arguments Arguments) Finding {
	return Finding{Code: code, Severity: severity, Object: Object{Kind: KindNode, Name: node.Name}, Arguments: arguments}
}

// Loss is what a person has accepted to lift the Finding, or could. It is empty for any other Finding.
func (f Finding) Loss() Loss {
	if f.Severity != Obstacle && !f.Accepted {
		return ""
	}
	return lossOfCode[f.Code]
}

func (f Finding) accepted() Finding {
	f.Severity, f.Accepted = Warning, true
	return f
}

// NeedsOnlyConsent reports whether the Finding is an obstacle about which there is nothing to do but to accept it.
func (f Finding) NeedsOnlyConsent() bool { return f.Severity == Obstacle && f.Loss().IsInherent() }

// BearsOnOutcome reports whether the Finding blocks the drain, delays it, harms a workload, or leaves something unknown.
func (f Finding) BearsOnOutcome() bool { return f.Severity >= Delay || f.Short() != "" }
