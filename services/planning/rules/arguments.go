package rules

import (
	"time"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/planning/scheduling"
)

// Arguments are the facts that a Finding's message needs. They name other
// objects only as an Object or a *cluster.Budget, never inside a string.
type Arguments interface {
	message(f Finding) string
}

// OwningDaemonSet goes with DaemonSet and Orphaned.
type OwningDaemonSet struct{ DaemonSet Object }

// EmptyDirs goes with EmptyDir. The names are those in the pod's spec.
type EmptyDirs struct{ Names []string }

// Rollout goes with ReplacedFirst.
type Rollout struct{ Deployment *cluster.Deployment }

// NotADeployment goes with CannotReplaceFirst.
type NotADeployment struct{ Workload Object }

// NoSurge goes with CannotReplaceFirst: the rollout would stop the old pod first.
type NoSurge struct{ Deployment *cluster.Deployment }

// ExclusiveClaim goes with CannotReplaceFirst: two nodes can't mount the claim at once.
type ExclusiveClaim struct{ Claim Object }

// OverlappingBudgets goes with BudgetOverlap.
type OverlappingBudgets struct{ Budgets []*cluster.Budget }

// BudgetForecast goes with BudgetWaits and BudgetBlocks in a plan.
type BudgetForecast struct {
	Budget *cluster.Budget
	State  BudgetState
	// Evictions is how many of its pods leave, and NotReplaced how many of those will not run elsewhere.
	Evictions, NotReplaced int
}

// BudgetRefusal goes with BudgetWaits once the API server has refused an eviction.
type BudgetRefusal struct {
	Budget *cluster.Budget
	State  BudgetState
}

// BypassedBudgets goes with BudgetBypassed.
type BypassedBudgets struct{ Budgets []*cluster.Budget }

// Placement goes with the codes that say why a replacement is not certain to find a node.
type Placement struct {
	Cause scheduling.Cause
	// Related is the node, claim, volume or preempting workload that the Cause mentions.
	Related Object
	// NameInSpec is a scheduler's or a volume's name from the pod's own spec.
	NameInSpec string
	Rejections map[scheduling.Rejection]int
}

// ReadyReplicas goes with LastReplica. Count is how many the workload has, all of which leave.
type ReadyReplicas struct {
	Workload Object
	Count    int
}

// GraceAndTimeout goes with LongGrace.
type GraceAndTimeout struct{ Grace, Timeout time.Duration }

// Annotation goes with DoNotEvict.
type Annotation struct{ KeyAndValue string }

// NotReady goes with NodeNotReady.
type NotReady struct{}

// CordonedBy goes with AlreadyCordoned.
type CordonedBy struct{ Actor string }

// OwnedBy goes with RunLost and OwnerUnknown.
type OwnedBy struct{ Workload Object }

// UnreadableResource goes with MayNotBeReplaced.
type UnreadableResource struct{ Resource cluster.Resource }

// NoLongerWanted goes with NotWanted.
type NoLongerWanted struct {
	Workload Object
	Why      Unwanted
}

// Unwanted is why a controller wants no replacement.
type Unwanted int

// The reasons.
const (
	OwnerDeleted Unwanted = iota
	ScaledDown
	JobInactive
)

// ReplicaFailure goes with NotAdmitted and MayNotBeReplaced. Message is the controller's own.
type ReplicaFailure struct {
	Workload Object
	Message  string
}

// Predecessor goes with WaitsForOrdinal, and with MayNotBeReplaced if that pod's own fit is unknown.
type Predecessor struct{ Pod Object }

// JobForecast goes with JobFails, JobRestarts and MayNotBeReplaced.
type JobForecast struct {
	Job    Object
	Index  string
	Effect JobEffect
	// Evictions is how many failures the drain adds to the count that RetriesLeft is about.
	Evictions, RetriesLeft int
	// TimeLeft is until the Job's deadline, or 0 if it has none.
	TimeLeft time.Duration
}

// NeedsNode goes with ReturnsWithNode in a maintenance.
type NeedsNode struct {
	Workload Object
	ByDesign bool
}

// DeploymentOwner goes with RestartMayBeUndone.
type DeploymentOwner struct{ Owner Object }

// PodCount goes with PodsLeftOut and TooManyPods. Selected is how many pods the drain does remove.
type PodCount struct{ Pods, Selected int }
