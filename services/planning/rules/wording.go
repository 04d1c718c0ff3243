package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// Message is the Finding in full sentences. It calls a pod "it", so it belongs beside the pod's name.
func (f Finding) Message() string {
	message := fixedMessages[f.Code]
	if f.Arguments != nil {
		message = f.Arguments.message(f)
	}
	if f.NewNodeFrom != "" {
		message += " " + f.NewNodeFrom + " may add a node for it, if the drain waits for new nodes (waitForNewNodes)."
	}
	return message
}

// Headline is a Finding that is shown away from its object.
type Headline struct{ Finding }

// Message begins with the pod's name, if the Finding is about one. Messages about nodes name them already.
func (h Headline) Message() string {
	if h.Object.Kind != KindPod {
		return h.Finding.Message()
	}
	return h.Object.Namespace + "/" + h.Object.Name + ": " + h.Finding.Message()
}

// Short is the message in two or three words, for a table cell. It is empty if
// the Finding doesn't bear on whether the drain goes through.
func (f Finding) Short() string {
	if f.NeedsOnlyConsent() {
		return "Needs consent"
	}
	if f.Accepted && !f.Loss().IsInherent() && shortMessages[f.Code] != "" {
		return shortMessages[f.Code]
	}
	switch arguments := f.Arguments.(type) {
	case BudgetForecast:
		return fmt.Sprintf("PodDisruptionBudget %q", arguments.Budget.Name)
	case BudgetRefusal:
		return fmt.Sprintf("PodDisruptionBudget %q", arguments.Budget.Name)
	case Placement:
		if f.Severity == Warning && f.Code != ReturnsWithNode {
			return "Fit unknown"
		}
	}
	if f.Severity < Delay && !f.LosesWork() && !slices.Contains(harmOrDoubt, f.Code) {
		return ""
	}
	return shortMessages[f.Code]
}

// harmOrDoubt are the codes that keep a plan from being green, though they neither stop nor delay a drain.
var harmOrDoubt = []Code{LastReplica, MayNotBeReplaced, OwnerUnknown, PodsLeftOut, OtherTenants, SharesVolume, BeingRemoved}

// Advice is what to do about a refused eviction. It is empty for other Findings.
func (f Finding) Advice() string {
	switch arguments := f.Arguments.(type) {
	case OverlappingBudgets:
		return "Change the selectors so that one PodDisruptionBudget covers the pod."
	case BudgetRefusal:
		return arguments.advice()
	}
	return ""
}

var fixedMessages = map[Code]string{
	NotSelected:   "The pod selector leaves it out.",
	Mirror:        "A static pod: the kubelet runs it from a file.",
	RunsAction:    "It runs a maintenance's action, and Nodeyard removes it afterwards.",
	NeedsNewNode:  "No present node has room for it, so the drain waits until its replacement is Ready on a new one.",
	Finished:      "It has finished; only its record is removed.",
	Terminating:   "It is already terminating.",
	Unmanaged:     "No controller owns it, so nothing will start it again.",
	EvictedFirst:  "It is evicted first, because it is certain to fit only before the other pods move. They wait until its replacement has a node.",
	MayNotRestart: "It can't be replaced first: Nodeyard needs to list, watch and patch deployments in all namespaces.",
	NoRoomBeside:  "No node can take a new pod while this one runs. It is not evicted, so the drain waits until there is one.",
	ComesBack:     "It tolerates the cordon, so it may come back to this node and fail the drain.",
	Unreadable:    "Nodeyard may not list " + string(cluster.Budgets) + ", so any pod may have to wait for one. The drain still keeps them.",
}

// shortMessages are for delays, obstacles, and the warnings that bear on the outcome.
var shortMessages = map[Code]string{
	MayNotRestart:    "No permission",
	NoRoomBeside:     "No room beside it",
	BudgetOverlap:    "PodDisruptionBudgets overlap",
	FitsNowhere:      "Pod fits nowhere",
	NeedsNewNode:     "Needs a new node",
	Crowded:          "Not enough room",
	ComesBack:        "Pod is pinned",
	NodeNotReady:     "Node not ready",
	ForcedOut:        "Pods forced out",
	Unreadable:       "PodDisruptionBudgets unknown",
	Protected:        "Waits for a pod",
	JobFails:         "Job would fail",
	RunLost:          "Work would be lost",
	NotAdmitted:      "Pod not made again",
	WaitsForOrdinal:  "Pod not made again",
	MayNotBeReplaced: "Replacement unknown",
	OwnerUnknown:     "Replacement unknown",
	LastReplica:      "Causes an outage",
	PodsLeftOut:      "Pods left out",
	TooManyPods:      "Too many pods",
	Frozen:           "Frozen",
	NodeTaken:        "Other work has it",
	CannotMigrate:    "Machine can't migrate",
	SharesVolume:     "Volume is shared",
	BeingRemoved:     "Node is going",
	OtherTenants:     "Other tenants",
}

func kindAndName(workload Object) string { return workload.Kind + "/" + workload.Name }

func (a OwningDaemonSet) message(f Finding) string {
	switch {
	case f.Code == Orphaned:
		return fmt.Sprintf("Its DaemonSet %s was deleted, so nothing will start it again.", a.DaemonSet.Name)
	case f.NeedsOnlyConsent():
		return fmt.Sprintf("DaemonSet %s would only start it again.", a.DaemonSet.Name)
	}
	return fmt.Sprintf("DaemonSet %s keeps one pod on each node.", a.DaemonSet.Name)
}

func (a EmptyDirs) message(Finding) string {
	return fmt.Sprintf("Its data in emptyDir %s will be lost.", strings.Join(a.Names, ", "))
}

func (Rollout) message(Finding) string {
	return "Its rollout is restarted, so it stops only once a new pod is Ready."
}

func (a NotADeployment) message(Finding) string {
	return cannotReplaceFirst(kindAndName(a.Workload) + " is no Deployment")
}

func (a NoSurge) message(Finding) string { return cannotReplaceFirst(a.Deployment.SurgeBlocker) }

func (a ExclusiveClaim) message(Finding) string {
	return cannotReplaceFirst("only one node at a time can mount its claim " + a.Claim.Name)
}

func cannotReplaceFirst(because string) string {
	return fmt.Sprintf("It can't be replaced first, because %s. It is evicted, with a gap.", because)
}

func (a ReadyReplicas) message(Finding) string {
	if a.Count == 1 {
		return fmt.Sprintf("It is the last ready replica of %s, which is down until its replacement is Ready.", kindAndName(a.Workload))
	}
	return fmt.Sprintf("All %d ready replicas of %s leave, and no PodDisruptionBudget keeps one running. Evicting one pod at a time would.", a.Count, kindAndName(a.Workload))
}

func (a GraceAndTimeout) message(Finding) string {
	return fmt.Sprintf("It may take %s to stop, longer than the timeout of %s.", a.Grace, a.Timeout)
}

func (a Annotation) message(Finding) string {
	return fmt.Sprintf("It asks autoscalers not to evict it (%s). A drain does.", a.KeyAndValue)
}

func (NotReady) message(f Finding) string {
	return fmt.Sprintf("%s is not Ready. If its kubelet is down, evicted pods are never confirmed stopped, and the drain waits.", f.Object.Name)
}

func (a CordonedBy) message(f Finding) string {
	return fmt.Sprintf("%s is already cordoned by %s. The drain adds its own hold.", f.Object.Name, a.Actor)
}

func (a DeploymentOwner) message(Finding) string {
	return fmt.Sprintf("Its Deployment belongs to %s, which may undo the restart. The drain then fails, and says so.", kindAndName(a.Owner))
}

func (a PodCount) message(f Finding) string {
	switch {
	case f.Code == TooManyPods:
		return fmt.Sprintf("%s holds %d pods; a drain takes at most %d. Delete the finished ones first.", f.Object.Name, a.Pods, MaxPods)
	case a.Selected == 0:
		return fmt.Sprintf("The pod selector matches no pod to remove from %s. It is only cordoned, and keeps %s.", f.Object.Name, phrase.Count(a.Pods, "pod"))
	}
	return fmt.Sprintf("The pod selector leaves %s running on %s, so it will not be drained.", phrase.Count(a.Pods, "pod"), f.Object.Name)
}
