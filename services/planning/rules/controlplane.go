package rules

import (
	"fmt"
	"slices"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

// ControlPlaneLeft goes with ControlPlaneLost. Ready is how many of the Members would still run.
type ControlPlaneLeft struct{ Members, Ready int }

// CheckControlPlane gives the Finding for a loss of nodes that leaves etcd without a majority, or the cluster without an API server.
// A cordoned member still counts, since its etcd still votes.
func CheckControlPlane(all, lost []*cluster.Node) (Finding, bool) {
	etcd, losesEtcd := membersLeft(all, lost, cluster.ControlPlaneRoles{Etcd: true})
	servers, losesServer := membersLeft(all, lost, cluster.ControlPlaneRoles{ControlPlane: true})
	serversRunEtcd := etcd.Members == 0
	switch {
	case losesServer && (servers.Ready == 0 || serversRunEtcd && !servers.hasMajority()):
		return Finding{Code: ControlPlaneLost, Severity: Warning, Arguments: servers}, true
	case losesEtcd && !etcd.hasMajority():
		return Finding{Code: ControlPlaneLost, Severity: Warning, Arguments: etcd}, true
	}
	return Finding{}, false
}

func membersLeft(all, lost []*cluster.Node, role cluster.ControlPlaneRoles) (left ControlPlaneLeft, losesOne bool) {
	for _, node := range all {
		if !node.ControlPlaneRoles().Covers(role) {
			continue
		}
		left.Members++
		if slices.Contains(lost, node) {
			losesOne = true
		} else if node.Ready() {
			left.Ready++
		}
	}
	return left, losesOne
}

func (a ControlPlaneLeft) hasMajority() bool { return 2*a.Ready > a.Members }

func (a ControlPlaneLeft) message(Finding) string {
	if a.Ready == 0 {
		return "No Ready control-plane node would be left. Until one is back, no pod is made again or scheduled."
	}
	return fmt.Sprintf("Only %d of %d control-plane nodes would be Ready. If etcd runs on them it loses its quorum, and no pod is made again or scheduled.", a.Ready, a.Members)
}

// MembersOut goes with MemberOut: the other members of the control plane or of etcd that are out.
type MembersOut struct{ Nodes []Object }

func (a MembersOut) message(f Finding) string {
	var names []string
	for _, node := range a.Nodes {
		names = append(names, node.Name)
	}
	return fmt.Sprintf("%s is a member of the control plane or of etcd, and would be out together with %s. That can stop the cluster.", f.Object.Name, phrase.List(names, ", "))
}

// NoStandIn goes with LastSchedulable.
type NoStandIn struct{}

func (NoStandIn) message(f Finding) string {
	return "With " + f.Object.Name + " cordoned, no schedulable node is left, and new pods stay Pending."
}
