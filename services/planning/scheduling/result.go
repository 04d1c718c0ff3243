package scheduling

import "github.com/nodeyard/nodeyard/services/cluster"

// Fit says whether a pod's replacement will find a node.
type Fit string

// Yes and No hold whatever order and nodes the scheduler picks, provided that the evictions keep to the waves.
const (
	Yes     Fit = "yes"
	No      Fit = "no"
	Unknown Fit = "unknown"
)

// Result is what a Simulation found for one pod's replacement.
type Result struct {
	Fit Fit
	// Destination is the node on which it was placed, or empty.
	Destination string
	Reason      Reason
	// Wave, if above 0, has the pod evicted and its replacement scheduled ahead of those with a higher wave or none.
	Wave int
}

// Reason is why a Fit is not Yes.
type Reason struct {
	Cause Cause
	// Name is the name of the node, scheduler, resource, claim or volume that the Cause mentions.
	Name string
	// Preemptor goes with OthersMayPreempt.
	Preemptor *cluster.Pod
	// Rejections goes with NoFeasibleNode and NoNodeLeft. It counts the remaining nodes by the first filter that each fails.
	Rejections map[Rejection]int
}

// Cause is the kind of a Reason.
type Cause int

// The causes.
const (
	NoCause Cause = iota

	// PinnedToRemovedNode means that the template's nodeName is a removed node.
	PinnedToRemovedNode
	// PinnedToOtherNode means that the template's nodeName is another node.
	PinnedToOtherNode
	// BoundByController means that the old pod was created with a nodeName, and its template is unknown.
	BoundByController
	// LocalVolume means that only the old pod's node can reach a PersistentVolume.
	LocalVolume
	// OtherScheduler means that schedulerName is not the default.
	OtherScheduler

	// SchedulingGates means that the template has some.
	SchedulingGates
	// SchedulingGroup means that the pod is scheduled together with others.
	SchedulingGroup
	// Resized means that a VerticalPodAutoscaler sets the pod's requests, and that its recommendation is not known.
	Resized
	// ResourceClaims means that the pod uses dynamic resource allocation.
	ResourceClaims
	// ServedByDRA means that it requests a resource by name, which a DeviceClass serves.
	ServedByDRA
	// EphemeralVolume means that a volume is provisioned anew with each pod.
	EphemeralVolume
	// InlineVolume means that the pod mounts a disk without a claim.
	InlineVolume
	// NamespacesUnreadable means that an affinity term selects namespaces, which the model lacks.
	NamespacesUnreadable
	// VolumesUnreadable means that the pod has a claim, and the model lacks claims, volumes or CSINodes.
	VolumesUnreadable
	// UnboundClaim means that a claim is missing, unbound or being deleted.
	UnboundClaim
	// ZoneLabelledVolume means that a PersistentVolume has zone labels instead of node affinity.
	ZoneLabelledVolume
	// VolumeLimit means that the nodes with room may be unable to attach another volume, or lack its driver.
	VolumeLimit
	// TooLarge means that the proofs or the placement reached their limit of effort.
	TooLarge

	// MayReturn means that no remaining node is certain, and the pod tolerates a cordon.
	MayReturn
	// MayPreempt means that the pod might fit by preemption.
	MayPreempt
	// OthersMayPreempt means that another pod's preemption could free or take its room.
	OthersMayPreempt
	// DependsOnOrder means that neither proof holds.
	DependsOnOrder
	// NoNodeLeft means that neither proof holds, and the simulated placement left no node for it.
	NoNodeLeft
	// NoFeasibleNode goes with a proved No.
	NoFeasibleNode
)

// Rejection is why a node can't take a pod. It is zero if the node can.
type Rejection struct {
	Filter Filter
	// Name is the taint's key for Taint, the feature for DeclaredFeatures, and the resource for Resources.
	Name string
}

func (r Rejection) rejected() bool { return r.Filter != Passed }

// Filter is one of the scheduler's required rules.
type Filter int

// The filters, in the order in which they are applied.
const (
	Passed Filter = iota
	NodeRemoved
	NodeNotReady
	NodeUnschedulable
	Taint
	NodeAffinity
	DeclaredFeatures
	VolumeAffinity
	HostPort
	Resources
	PodAntiAffinity
	TopologySpread
	PodAffinity
)

// assumption resolves what the model can't know, such as when a terminating pod will be gone.
// A Yes is proved under the pessimistic one, and a No under the optimistic one.
type assumption bool

const (
	pessimistic assumption = false
	optimistic  assumption = true
)

// isPresent reports whether a pod takes room on its node.
func (a assumption) isPresent(pod *cluster.Pod) bool {
	return !pod.Finished() && (a == pessimistic || pod.Deletion == nil)
}
