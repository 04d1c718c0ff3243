package disruption

import (
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/cluster"
)

// surgeLasts is how long after a member has joined it can still turn out to be a replacement.
const surgeLasts = 24 * time.Hour

// Member is a node of the control plane or of etcd. It is remembered after its Node is gone, since etcd may still count it.
type Member struct {
	Name  string                    `json:"name"`
	Roles cluster.ControlPlaneRoles `json:"roles"`
	// SurgeUntil is set on a member that made an odd group of three or more even.
	// Cluster API and its like add such a member first, and then remove the one that it replaces.
	SurgeUntil time.Time `json:"surgeUntil,omitzero"`
}

// Members are all that are known.
type Members []Member

func (m Members) index(name string) int {
	return slices.IndexFunc(m, func(member Member) bool { return member.Name == name })
}

// PresentMembers lists the nodes that have a member's role.
func PresentMembers(model *cluster.Model) (present Members) {
	for _, node := range model.ControlPlaneNodes() {
		present = append(present, Member{Name: node.Name, Roles: node.ControlPlaneRoles()})
	}
	return present
}

// Updated returns the members after a look at those that are present. A newcomer takes the place of a missing member with its roles.
func (m Members) Updated(present Members, now time.Time) Members {
	next := slices.Clone(m)
	missingFor := func(successor Member) int {
		return slices.IndexFunc(next, func(member Member) bool {
			return present.index(member.Name) < 0 && successor.Roles.Covers(member.Roles)
		})
	}
	for _, member := range present {
		if known := next.index(member.Name); known >= 0 {
			next[known].Roles = member.Roles
		} else if missing := missingFor(member); missing >= 0 {
			next[missing] = member
		} else if len(m) == 0 {
			next = append(next, member)
		} else {
			next = next.joined(member, now)
		}
	}
	for _, member := range present {
		surge := &next[next.index(member.Name)].SurgeUntil
		if now.After(*surge) {
			*surge = time.Time{}
		} else if missing := missingFor(member); missing >= 0 {
			*surge = time.Time{}
			next = slices.Delete(next, missing, missing+1)
		}
	}
	return next
}

// joined adds a member that replaces none so far. Two in a row mean that the group has grown.
func (m Members) joined(newcomer Member, now time.Time) Members {
	peers := 0
	for i := range m {
		if m[i].Roles == newcomer.Roles {
			m[i].SurgeUntil = time.Time{}
			peers++
		}
	}
	if peers >= 3 && peers%2 == 1 {
		newcomer.SurgeUntil = now.Add(surgeLasts).UTC()
	}
	return append(m, newcomer)
}
