// Package operation carries out a caller's change: it checks the permission, and has the audit log record
// the attempt. Services make every such change through it, so pages and API can't differ.
package operation

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/fault"
)

// A change outlives its request by up to this long, so that a closed tab can't cut it in half.
const timeout = 20 * time.Second

// Executor joins the policy and the audit log.
type Executor struct {
	Policy access.Policy
	Audit  *audit.Log
	// RBAC is nil unless Kubernetes narrows the roles. Services ask it about what a change needs beyond patching nodes.
	RBAC *rbac.Reviewer
}

// Do acts if the caller has the permission. The audit log gets a refusal as well as an outcome.
func (e Executor) Do(ctx context.Context, caller access.Caller, needs access.Permission, change audit.Change, act func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	if err := e.Authorize(ctx, caller, needs, change); err != nil {
		return err
	}
	return e.Audit.Record(ctx, caller.Name, change, act)
}

// Authorize checks the caller's permission and the length of the reason, and records a refusal.
func (e Executor) Authorize(ctx context.Context, caller access.Caller, needs access.Permission, change audit.Change) error {
	err := cmp.Or(e.Policy.Check(caller, needs), fault.CheckLength("reason", change.Reason, audit.MaxReasonLength))
	if err == nil && needs.PatchesNodes() {
		err = e.RBAC.Require(ctx, caller, rbac.OnNode("patch", nodeOf(change)))
	}
	if err == nil {
		return nil
	}
	actor := audit.NotSignedIn
	if caller.SignedIn {
		actor = caller.Name
	}
	e.Audit.RecordRefusal(ctx, actor, change, err)
	return err
}

// nodeOf is empty unless the change is to one node. A host or a maintenance has a slash in its target, and needs the right to all nodes.
func nodeOf(change audit.Change) string {
	if len(validation.IsDNS1123Subdomain(change.Target)) > 0 {
		return ""
	}
	return change.Target
}
