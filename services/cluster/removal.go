package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Tool is a program that takes nodes away.
type Tool struct {
	// Name is as in its command, and Title is for the start of a sentence.
	Name, Title string
}

// The tools that are known by their taints, annotations or Events.
var (
	Karpenter          = Tool{"karpenter", "Karpenter"}
	ClusterAutoscaler  = Tool{"cluster-autoscaler", "The cluster autoscaler"}
	TerminationHandler = Tool{"aws-node-termination-handler", "The AWS node termination handler"}
	GKE                = Tool{"gke", "GKE"}
	Kured              = Tool{"kured", "kured"}
)

// RemovalTaint is one by which a tool announces that a node will go.
type RemovalTaint struct {
	Key  string
	Tool Tool
	// Tentative is set if the tool only considers it.
	Tentative bool
}

// removalTaints has the tentative ones last.
var removalTaints = []RemovalTaint{
	{Key: "karpenter.sh/disrupted", Tool: Karpenter},
	{Key: "karpenter.sh/disruption", Tool: Karpenter},
	{Key: "ToBeDeletedByClusterAutoscaler", Tool: ClusterAutoscaler},
	{Key: "aws-node-termination-handler/spot-itn", Tool: TerminationHandler},
	{Key: "aws-node-termination-handler/asg-lifecycle-termination", Tool: TerminationHandler},
	{Key: "aws-node-termination-handler/scheduled-maintenance", Tool: TerminationHandler},
	{Key: "cloud.google.com/impending-node-termination", Tool: GKE},
	{Key: "aws-node-termination-handler/rebalance-recommendation", Tool: TerminationHandler, Tentative: true},
	{Key: "DeletionCandidateOfClusterAutoscaler", Tool: ClusterAutoscaler, Tentative: true},
}

// FindRemovalTaint returns the most certain of the taints that announce a removal, or nil.
func FindRemovalTaint(taints ...corev1.Taint) *RemovalTaint {
	for i := range removalTaints {
		if slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.Key == removalTaints[i].Key }) {
			return &removalTaints[i]
		}
	}
	return nil
}
