package access

import "github.com/nodeyard/nodeyard/services/base/fault"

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
	ReplaceNodes
	ReadScripts
	Evict
	SeeServerProblems
	Freeze
	FreezeNamespace
	LiftFreeze
	ManagePolicies
)

// requirement is what a permission takes. The action completes "may not …".
type requirement struct {
	action         string
	role           Role
	changesCluster bool
	// patchesNodes and everyNamespace are what Kubernetes must allow too, if it is asked.
	// The second is for all that can show or delete the pods of any tenant.
	patchesNodes, everyNamespace bool
	// wholeServer is for what reaches beyond one cluster, as the key in a backup does.
	wholeServer bool
}

var requirements = [...]requirement{
	Operate:           {action: "cordon, drain or evict", role: Operator, changesCluster: true, patchesNodes: true},
	Evict:             {action: "cordon, drain or evict", role: Operator, changesCluster: true},
	BypassBudget:      {action: "remove pods past their PodDisruptionBudgets", role: Admin, changesCluster: true, patchesNodes: true, everyNamespace: true},
	EditNodes:         {action: "edit labels or taints", role: Admin, changesCluster: true, patchesNodes: true, everyNamespace: true},
	ManageHosts:       {action: "manage hosts", role: Admin, changesCluster: true, patchesNodes: true, everyNamespace: true},
	RunActions:        {action: "run actions on nodes", role: Admin, changesCluster: true, patchesNodes: true, everyNamespace: true},
	ReplaceNodes:      {action: "replace nodes", role: Admin, changesCluster: true, patchesNodes: true, everyNamespace: true},
	ReadAudit:         {action: "read the audit log", role: Operator},
	BackUp:            {action: "back the store up", role: Admin, everyNamespace: true, wholeServer: true},
	Profile:           {action: "profile the server", role: Admin, everyNamespace: true, wholeServer: true},
	ManageLinks:       {action: "manage embed links", role: Admin, everyNamespace: true},
	ReadScripts:       {action: "read the scripts of actions, or their output", role: Admin, everyNamespace: true},
	SeeServerProblems: {action: "see the server's own problems", role: Admin},
	Freeze:            {action: "freeze", role: Operator, changesCluster: true, patchesNodes: true},
	FreezeNamespace:   {action: "freeze a namespace", role: Viewer, changesCluster: true},
	LiftFreeze:        {action: "lift a freeze", role: Admin, changesCluster: true, patchesNodes: true},
	ManagePolicies:    {action: "make or change policies", role: Admin, changesCluster: true, patchesNodes: true, everyNamespace: true},
}

// PatchesNodes reports whether Kubernetes must let the caller patch nodes.
func (p Permission) PatchesNodes() bool { return requirements[p].patchesNodes }

// Policy decides what callers may do on this server.
type Policy struct {
	ReadOnly bool
}

// ErrOneClusterOnly refuses a user of Kubernetes all that is about the whole server.
var ErrOneClusterOnly = fault.New(fault.Forbidden, "forbidden", "A token of Kubernetes is valid only for its own cluster, and this is about the whole server. Use a token of the tokens file.")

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
		return fault.New(fault.Forbidden, "read-only", "This Nodeyard is read-only, so nobody may %s through it.", required.action)
	case required.wholeServer && caller.IsKubernetesUser():
		return ErrOneClusterOnly
	case required.everyNamespace && !caller.Scope.Namespaces.All():
		return fault.New(fault.Forbidden, "forbidden", "Kubernetes doesn't let %s list pods in all namespaces, which it takes to %s.", caller.Name, required.action)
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
		refusedByKubernetes := permission.PatchesNodes() && caller.MayNotPatchNodes
		grants.allowed[permission] = p.Allows(caller, permission) && !refusedByKubernetes
	}
	return grants
}

// Allows reports whether the permission is granted.
func (g Grants) Allows(permission Permission) bool { return g.allowed[permission] }
