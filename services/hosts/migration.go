package hosts

import (
	"context"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
	"github.com/nodeyard/nodeyard/services/store"
)

// MembersTakenDown lists the members of the control plane whose hosts are down. It is for the migration of a store that has no list of members.
func MembersTakenDown(ctx context.Context, scope *store.Scope) (members disruption.Members, err error) {
	err = recordsIn(scope).Scan(ctx, store.Range{}, func(stored store.Record[record], _ error) error {
		// A staged host is an edit of the other, and is down if that is.
		h := stored.Value.Host
		if h == nil || !h.Down || h.Saved == nil {
			return nil
		}
		if roles := cluster.ControlPlaneRolesOf(h.Saved.Labels); roles.Any() {
			members = append(members, disruption.Member{Name: h.Saved.Name, Roles: roles})
		}
		return nil
	})
	return members, err
}
