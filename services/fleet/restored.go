package fleet

import (
	"context"
	"errors"

	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/store"
)

// suspendRestored comes before any service loads its records, so that none ever sees restored work as running.
// An onboarding needs nothing here: it can't go on without the credentials that only a person has.
func (b *builder) suspendRestored(ctx context.Context) error {
	return b.Store.AfterRestore(ctx, func(condition store.TxnOp) error {
		return errors.Join(
			disruption.SuspendRestored(ctx, b.Store, condition),
			maintenance.SuspendRestored(ctx, b.Store, condition),
			policy.SuspendRestored(ctx, b.Store, condition),
			hosts.SuspendRestored(ctx, b.Store, condition),
		)
	})
}
