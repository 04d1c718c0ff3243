// Package access says who a caller is, and what each role may do.
package access

import (
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/fault"
)

// Role is a level of trust. Each may do all that the ones before it may.
type Role string

// The roles.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
	Admin    Role = "admin"
)

var ranks = []Role{Viewer, Operator, Admin}

// ParseRole reads a role in any case.
func ParseRole(text string) (Role, bool) {
	role := Role(strings.ToLower(text))
	return role, slices.Contains(ranks, role)
}

// AtLeast reports whether r may do all that other may.
func (r Role) AtLeast(other Role) bool { return slices.Index(ranks, r) >= slices.Index(ranks, other) }

// Caller is whoever made a request. The zero Caller may do nothing.
type Caller struct {
	Name string
	Role Role
	// SignedIn is false for an anonymous viewer and for an embed link.
	SignedIn bool
}

// Permission is something that not everyone may do.
type Permission struct {
	what           string
	role           Role
	changesCluster bool
}

// The permissions.
var (
	Operate      = Permission{"cordon, drain or evict", Operator, true}
	BypassBudget = Permission{"remove pods past their disruption budgets", Admin, true}
	EditNodes    = Permission{"edit labels or taints", Admin, true}
	ManageHosts  = Permission{"manage hosts", Admin, true}
	ReadAudit    = Permission{"read the audit log", Operator, false}
	BackUp       = Permission{"back the store up", Admin, false}
	Profile      = Permission{"profile the server", Admin, false}
	ManageLinks  = Permission{"manage embed links", Admin, false}
)

// Policy decides what callers may do on this server.
type Policy struct {
	ReadOnly bool
}

// Check returns the refusal, if the caller lacks the permission.
func (p Policy) Check(caller Caller, permission Permission) error {
	switch {
	case !caller.SignedIn:
		return fault.New(fault.Unauthenticated, "sign-in-required", "Sign in to %s.", permission.what)
	case !caller.Role.AtLeast(permission.role):
		return fault.New(fault.Forbidden, "forbidden", "%s has the role %s, which may not %s. That needs the role %s.",
			caller.Name, caller.Role, permission.what, permission.role)
	case p.ReadOnly && permission.changesCluster:
		return fault.New(fault.Forbidden, "read-only", "This Nodeyard runs with --read-only, so nobody may %s through it.", permission.what)
	}
	return nil
}

// Allows is Check as a yes or no.
func (p Policy) Allows(caller Caller, permission Permission) bool {
	return p.Check(caller, permission) == nil
}
