package rules

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// Loss is a kind of harm to a pod that a person can accept.
type Loss string

// The losses that come with the pod itself, whatever the rest of the cluster is like.
const (
	// LossUnmanaged is the end of a pod that no controller starts again.
	LossUnmanaged Loss = "unmanaged"
	LossEmptyDir  Loss = "emptyDir"
	// LossProtection is the eviction of a protected pod that has not finished.
	LossProtection Loss = "protection"
	// LossDaemonSet is a DaemonSet's pod that keeps running, though the drain was told to refuse those.
	LossDaemonSet Loss = "daemonSet"
)

// The losses that follow from the state of the cluster, and that a repair could avoid.
const (
	// LossWork is a Job that fails, or a run that nothing repeats.
	LossWork         Loss = "work"
	LossNotMadeAgain Loss = "notMadeAgain"
	LossPending      Loss = "pending"
	// LossForcedOut is a pod that the API server drops while it may still run.
	LossForcedOut Loss = "forcedOut"
)

// The losses that keep a drain from finishing. They harm no workload, so only a maintenance asks before it tries.
const (
	LossHeldByBudget Loss = "heldByBudget"
	LossComesBack    Loss = "comesBack"
)

// LossDeleted is a pod that Kubernetes deletes because of a label or a taint.
const LossDeleted Loss = "deleted"

// LossFreeze is an edit that deletes pods despite a freeze. Its objects are freezes.
const LossFreeze Loss = "freeze"

var lossOfCode = map[Code]Loss{
	Unmanaged:       LossUnmanaged,
	Orphaned:        LossUnmanaged,
	EmptyDir:        LossEmptyDir,
	Protected:       LossProtection,
	DaemonSet:       LossDaemonSet,
	JobFails:        LossWork,
	RunLost:         LossWork,
	NotAdmitted:     LossNotMadeAgain,
	WaitsForOrdinal: LossNotMadeAgain,
	CannotMigrate:   LossNotMadeAgain,
	FitsNowhere:     LossPending,
	Crowded:         LossPending,
	NoRoomBeside:    LossPending,
	ForcedOut:       LossForcedOut,
	BudgetBlocks:    LossHeldByBudget,
	BudgetOverlap:   LossHeldByBudget,
	ComesBack:       LossComesBack,
}

// IsInherent reports whether the loss comes with the pod itself, so that only consent can lift it.
func (l Loss) IsInherent() bool {
	return l == LossUnmanaged || l == LossEmptyDir || l == LossProtection || l == LossDaemonSet
}

// AnyPod stands in a Consent for every pod. A request's consent has it only until Losses.Bind has named the pods.
const AnyPod types.UID = "*"

// Consent is a set of (object, loss): for each loss, the sorted UIDs of the pods for which a person has accepted it.
// A controller's UID stands for all of its pods. A Consent is immutable, and its zero value accepts nothing.
type Consent map[Loss][]types.UID

// With returns the consent that also accepts a loss for some objects.
func (c Consent) With(loss Loss, objects ...types.UID) Consent {
	if c.Names(loss, objects...) {
		return c
	}
	wider := Consent{}
	maps.Copy(wider, c)
	wider[loss] = union(c[loss], objects)
	return wider
}

// Plus returns the union of two consents.
func (c Consent) Plus(other Consent) Consent {
	for loss, objects := range other {
		c = c.With(loss, objects...)
	}
	return c
}

// Names reports whether the consent has the loss for each of these very objects.
func (c Consent) Names(loss Loss, objects ...types.UID) bool {
	for _, object := range objects {
		if _, found := slices.BinarySearch(c[loss], object); !found {
			return false
		}
	}
	return true
}

// Covers reports whether the loss is accepted for a pod.
func (c Consent) Covers(model *cluster.Model, pod *cluster.Pod, loss Loss) bool {
	switch {
	case givenUpWithProtection(pod, loss) && c.Names(LossProtection, pod.UID):
		return true
	case len(c[loss]) == 0:
		return false
	case c.Names(loss, AnyPod) || c.Names(loss, pod.UID):
		return true
	}
	return pod.Owner != nil && (c.Names(loss, pod.Owner.UID) || c.Names(loss, controllerOf(model, pod)))
}

// givenUpWithProtection holds for what a person gives up by naming a pod that runs to an end as one to evict.
func givenUpWithProtection(pod *cluster.Pod, loss Loss) bool {
	return RunsToEnd(pod) && (loss == LossUnmanaged || loss == LossEmptyDir || loss == LossWork)
}

// controllerOf gives a Deployment in place of its ReplicaSet, which the next rollout replaces. The pod must have an owner.
func controllerOf(model *cluster.Model, pod *cluster.Pod) types.UID {
	if deployment := model.DeploymentOf(pod.PodMeta); deployment != nil {
		return deployment.UID
	}
	return pod.Owner.UID
}

// Judge turns an obstacle into a warning if the consent covers its loss for the pod.
func (p Policy) Judge(model *cluster.Model, pod *cluster.Pod, finding Finding) Finding {
	switch loss := finding.Loss(); {
	case loss == LossWork && p.InMaintenance && p.ProtectedPods == EvictProtected:
		// Whoever tells a maintenance to evict running work means the runs of that night, which nobody can name beforehand.
		finding.Severity = Warning
	case loss != "" && p.Consent.Covers(model, pod, loss):
		return finding.accepted()
	}
	return finding
}

func union(a, b []types.UID) []types.UID {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
