// Package access says who a caller is, and what they may see and do.
package access

import (
	"slices"
	"strings"
)

// Role is a level of trust. Each may do all that the ones before it may.
type Role string

// The roles.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
	Admin    Role = "admin"
)

// roles is ordered from the least trusted to the most.
var roles = []Role{Viewer, Operator, Admin}

// ParseRole reads a role in any case.
func ParseRole(text string) (Role, bool) {
	role := Role(strings.ToLower(text))
	return role, slices.Contains(roles, role)
}

// AtLeast reports whether r may do all that other may.
func (r Role) AtLeast(other Role) bool { return slices.Index(roles, r) >= slices.Index(roles, other) }

// Caller is whoever made a request. The zero Caller has no permission.
type Caller struct {
	Name string
	Role Role
	// SignedIn is false for an anonymous viewer and for an embed link.
	SignedIn bool
	// Name and Groups are whom Kubernetes is asked about.
	Groups Groups
	Scope  Scope
	// MayNotPatchNodes hides the buttons that Kubernetes would refuse. Each change is reviewed by itself.
	MayNotPatchNodes bool
	// IsPolicy is set for the work of a policy, which has Nodeyard's own rights. Kubernetes is not asked about it.
	IsPolicy bool
}

// IsKubernetesUser reports whether a TokenReview has named the caller. It goes by the groups, so that it also holds for the Requester of their work.
func (c Caller) IsKubernetesUser() bool { return slices.Contains(c.Groups.List(), AuthenticatedGroup) }

// Requester is whoever asked for long work, as its record names them. It is only for asking Kubernetes again, and has no role.
func Requester(name string, groups Groups) Caller {
	return Caller{Name: name, Groups: groups, SignedIn: true}
}
