package cluster

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// HoldsAnnotation lists, as JSON, who keeps a node cordoned and why.
	HoldsAnnotation = "nodeyard.io/cordon-holds"
	// HoldsManager is the field manager under which Nodeyard cordons.
	HoldsManager = "nodeyard-cordon"
	// UnknownTool has placed a cordon that no field manager owns.
	UnknownTool = "another tool"
)

// HoldKind says what placed a hold.
type HoldKind string

// The kinds of hold.
const (
	ByPerson      HoldKind = "person"
	ByTool        HoldKind = "tool"
	ByDrain       HoldKind = "drain"
	ByMaintenance HoldKind = "maintenance"
	ByShutdown    HoldKind = "shutdown"
	ByHealth      HoldKind = "health"
)

// Holder is the automation that a hold belongs to, and that alone releases it. It is zero for a person's hold.
type Holder struct {
	Kind HoldKind `json:"kind"`
	ID   string   `json:"id,omitempty"`
}

func (h Holder) String() string { return strings.TrimSpace(string(h.Kind) + " " + h.ID) }

// HeldBy reports whether the node is cordoned with a hold of the holder's.
func (n *NodeState) HeldBy(holder Holder) bool {
	return slices.ContainsFunc(n.Holds, func(h Hold) bool { return h.Holder == holder })
}

// Hold is one reason for which a node stays cordoned.
type Hold struct {
	Kind   HoldKind  `json:"kind"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	Holder Holder    `json:"holder,omitzero"`
	// ID is the ID of the drain.
	ID string `json:"id,omitempty"`
	// ClaimedUntil keeps other drains off the node. A running drain renews it.
	ClaimedUntil time.Time `json:"claimedUntil,omitzero"`
}

// holdsOf trusts the annotation only while Nodeyard still manages the
// unschedulable field. An uncordon by any tool ends that, so a later cordon is
// never shown under an old reason, even if Nodeyard saw neither happen.
func holdsOf(node *corev1.Node) []Hold {
	if !node.Spec.Unschedulable {
		return nil
	}
	foreign := Hold{Kind: ByTool, By: UnknownTool}
	for _, entry := range node.ManagedFields {
		if !manages(entry, "unschedulable") {
			continue
		}
		if entry.Manager != HoldsManager {
			foreign.By = entry.Manager
			if entry.Time != nil {
				foreign.Since = entry.Time.UTC()
			}
			continue
		}
		var holds []Hold
		if json.Unmarshal([]byte(node.Annotations[HoldsAnnotation]), &holds) == nil && len(holds) > 0 {
			return holds
		}
	}
	// The taint's time is exact; a manager's also moves with its other edits.
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeUnschedulable && taint.TimeAdded != nil {
			foreign.Since = taint.TimeAdded.UTC()
		}
	}
	return []Hold{foreign}
}

// WithoutPeople returns a copy whose holds name no person and give no reason.
func (n *Node) WithoutPeople() *Node {
	state, hidden := *n.NodeState, *n
	state.Holds = slices.Clone(n.Holds)
	for i, hold := range state.Holds {
		if hold.Kind != ByTool {
			state.Holds[i].By, state.Holds[i].Reason = "someone", ""
		}
	}
	hidden.NodeState = &state
	return &hidden
}
