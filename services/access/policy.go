package access

import "github.com/nodeyard/nodeyard/services/fault"

// Permission is something that not everyone may do.
type Permission int

// The permissions.
const (
	Operate Permission = iota
	BypassBudget
	EditNodes
	ManageHosts
	ReadAudit
	BackUp
	Profile
	ManageLinks
	RunActions
	ReadScripts
)

// requirements says what each permission takes. The action completes "may not …".
var requirements = [...]struct {
	action         string
	role           Role
	changesCluster bool
}{
	Operate:      {"cordon, drain or evict", Operator, true},
	BypassBudget: {"remove pods past their disruption budgets", Admin, true},
	EditNodes:    {"edit labels or taints", Admin, true},
	ManageHosts:  {"manage hosts", Admin, true},
	ReadAudit:    {"read the audit log", Operator, false},
	BackUp:       {"back the store up", Admin, false},
	Profile:      {"profile the server", Admin, false},
	ManageLinks:  {"manage embed links", Admin, false},
	RunActions:   {"run actions on nodes", Admin, true},
	ReadScripts:  {"read the scripts of actions, or their output", Admin, false},
}

// Policy decides what callers may do on this server.
type Policy struct {
	ReadOnly bool
}

// Check returns the refusal, if the caller lacks the permission.
func (p Policy) Check(caller Caller, permission Permission) error {
	required := requirements[permission]
	switch {
	case !caller.SignedIn:
		return fault.New(fault.Unauthenticated, "sign-in-required", "Sign in to %s.", required.action)
	case !caller.Role.AtLeast(required.role):
		return fault.New(fault.Forbidden, "forbidden", "%s has the role %s, which may not %s. That needs the role %s.",
			caller.Name, caller.Role, required.action, required.role)
	case p.ReadOnly && required.changesCluster:
		return fault.New(fault.Forbidden, "read-only", "This Nodeyard runs with --read-only, so nobody may %s through it.", required.action)
	}
	return nil
}

// Allows is Check as a yes or no.
func (p Policy) Allows(caller Caller, permission Permission) bool {
	return p.Check(caller, permission) == nil
}

// Grants is what a caller may see and do, without who they are. Callers with equal Grants may be shown the same content.
type Grants struct {
	scope    Scope
	signedIn bool
	allowed  [len(requirements)]bool
}

// Grants evaluates every permission for a caller.
func (p Policy) Grants(caller Caller) Grants {
	grants := Grants{scope: caller.Scope, signedIn: caller.SignedIn}
	for permission := range Permission(len(requirements)) {
		grants.allowed[permission] = p.Allows(caller, permission)
	}
	return grants
}

// Allows reports whether the permission is granted.
func (g Grants) Allows(permission Permission) bool { return g.allowed[permission] }
