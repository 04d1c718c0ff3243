package disruption

import (
	"slices"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// Objections are the reasons for which a node may not be taken out.
type Objections struct {
	Node string
	// LastSchedulable is set if no other node could take pods.
	LastSchedulable bool
	// Autoscaler is the node's, or empty.
	Autoscaler string
	// Peers are the other members of the control plane or of etcd that are already out.
	Peers []MemberStatus
	// WaitsFor is another maintenance that ends the objections when it gives its node back, or zero.
	WaitsFor cluster.Holder
}

// Any reports whether the node may not go.
func (o Objections) Any() bool { return o.LastSchedulable || len(o.Peers) > 0 }

// PeerNames names the Peers.
func (o Objections) PeerNames() (names []string) {
	for _, peer := range o.Peers {
		names = append(names, peer.Name)
	}
	return names
}

// Despite leaves out the peers whose absence an admin has accepted.
func (o Objections) Despite(accepted []string) Objections {
	o.Peers = lo.Reject(o.Peers, func(peer MemberStatus, _ int) bool { return slices.Contains(accepted, peer.Name) })
	return o
}

// Reason says what stands against the node, in whole sentences. It is empty if nothing does.
func (o Objections) Reason() string {
	switch {
	case o.LastSchedulable:
		return o.Node + " is the last schedulable node."
	case len(o.Peers) == 0:
		return ""
	}
	var absences []string
	for _, peer := range o.Peers {
		absences = append(absences, peer.Name+" "+peer.Describe())
	}
	return "Only one member of the control plane or of etcd may be out, and " + phrase.List(absences, " and ") + "."
}

// Err is the refusal, with what to do about it, or nil.
func (o Objections) Err() error {
	switch {
	case o.LastSchedulable && o.Autoscaler != "":
		return fault.New(fault.Conflict, "last-node", "%s %s may add another: choose to wait for new nodes (waitForNewNodes).", o.Reason(), o.Autoscaler)
	case o.LastSchedulable:
		return fault.New(fault.Conflict, "last-node", "%s Add or uncordon another first.", o.Reason())
	case len(o.Peers) > 0:
		return fault.New(fault.Conflict, "member-out", "%s", o.Reason()+o.advice())
	}
	return nil
}

// advice is for a member that will not come back by itself. It starts with a space, or is empty.
func (o Objections) advice() string {
	if slices.ContainsFunc(o.Peers, func(peer MemberStatus) bool { return peer.State == Missing }) {
		return " Bring it back or replace it. If it is gone for good, an admin can say so under Maintenance."
	}
	return ""
}

// MemberState is where a member stands.
type MemberState string

// The states of a member. It is out in all but the first.
const (
	Available MemberState = "available"
	// Missing is a member whose Node was deleted, or no longer has its role.
	Missing  MemberState = "missing"
	TakenOut MemberState = "takenOut"
	NotReady MemberState = "notReady"
	Cordoned MemberState = "cordoned"
	// StaticPodsDown is a member that is Ready while one of its static pods, such as etcd, is not.
	StaticPodsDown MemberState = "staticPodsDown"
	BeingRemoved   MemberState = "beingRemoved"
)

// MemberStatus is a member as it stands.
type MemberStatus struct {
	Member
	State MemberState
	// Holder has taken it out.
	Holder cluster.Holder
}

// Describe finishes a sentence that starts with the member's name.
func (m MemberStatus) Describe() string {
	switch m.State {
	case Missing:
		return "was deleted or has lost its role"
	case TakenOut:
		return "is taken out by " + describeHolder(m.Holder)
	case NotReady:
		return "is not Ready"
	case Cordoned:
		return "is cordoned"
	case BeingRemoved:
		return "is being removed"
	case StaticPodsDown:
		return "has a static pod that is not Ready"
	default:
		return "is available"
	}
}

func describeHolder(holder cluster.Holder) string {
	switch holder.Kind {
	case cluster.ByMaintenance:
		return "maintenance " + holder.ID
	case cluster.ByShutdown:
		return "the down of host " + holder.ID
	case cluster.ByHealth:
		return "an automatic cordon"
	default:
		return "a drain"
	}
}
