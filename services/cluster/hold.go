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

	// KeepNode and ExcludeFromLoadBalancers ask for marks. Marks has those that Nodeyard has placed, and will take away with the hold.
	KeepNode                 bool   `json:"keepNode,omitempty"`
	ExcludeFromLoadBalancers bool   `json:"excludeFromLoadBalancers,omitempty"`
	Marks                    []Mark `json:"marks,omitempty"`
}

// KeepsNode reports whether autoscalers must leave the node alone while the hold lasts.
func (h Hold) KeepsNode() bool { return h.KeepNode || h.Kind == ByMaintenance || h.Kind == ByShutdown }

// holdsOf trusts the annotation only while Nodeyard still manages the
// unschedulable field. An uncordon by any tool ends that, so a later cordon is
// never shown under an old reason, even if Nodeyard saw neither happen.
func holdsOf(node *corev1.Node, recorded []Hold) (holds []Hold, own bool) {
	if !node.Spec.Unschedulable {
		return nil, false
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
		} else if len(recorded) > 0 {
			return recorded, true
		}
	}
	// The taint's time is exact; a manager's also moves with its other edits.
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeUnschedulable && taint.TimeAdded != nil {
			foreign.Since = taint.TimeAdded.UTC()
		}
	}
	return []Hold{foreign}, false
}

// recordedHolds reads the annotation, whether or not its holds still count.
func recordedHolds(node *corev1.Node) (holds []Hold) {
	if text := node.Annotations[HoldsAnnotation]; text == "" || json.Unmarshal([]byte(text), &holds) != nil {
		return nil
	}
	return holds
}

// OwnHolds is empty for a node that is not cordoned, or only by another tool.
func (n *NodeState) OwnHolds() []Hold {
	if !n.hasOwnHolds {
		return nil
	}
	return n.Holds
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
