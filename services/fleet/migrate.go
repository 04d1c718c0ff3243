package fleet

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/hosts"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// migrate comes first, so that no service ever loads work under way in an older form.
func (b *builder) migrate(ctx context.Context) error {
	return b.Store.AfterUpgrade(ctx, func() error {
		if err := disruption.MigrateMembers(ctx, b.Store, func() (disruption.Members, error) { return b.membersOfFormat1(ctx) }); err != nil {
			return err
		}
		if err := drain.Migrate(ctx, b.Store); err != nil {
			return err
		}
		return maintenance.Migrate(ctx, b.Store, b.config.Maintenance.Interruption)
	})
}

// membersOfFormat1 lists the members that have a Node, and those whose Node a host's down or a maintenance has seen go.
func (b *builder) membersOfFormat1(ctx context.Context) (members disruption.Members, err error) {
	nodes, err := b.conn.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, b.conn.Explain(err, "list", "nodes")
	}
	known := sets.New[string]()
	for _, node := range nodes.Items {
		known.Insert(node.Name)
		if roles := cluster.ControlPlaneRolesOf(node.Labels); roles.Any() {
			members = append(members, disruption.Member{Name: node.Name, Roles: roles})
		}
	}
	present := len(members)
	gone, err := hosts.MembersTakenDown(ctx, b.Store)
	if err != nil {
		return nil, err
	}
	sizes, err := maintenance.ControlPlaneSizes(ctx, b.Store)
	if err != nil {
		return nil, err
	}
	for name, sizeAtStart := range sizes {
		// With as many members as before, another has taken its place.
		if sizeAtStart > present {
			gone = append(gone, disruption.Member{Name: name, Roles: cluster.ControlPlaneRoles{ControlPlane: true}})
		}
	}
	for _, member := range gone {
		if !known.Has(member.Name) {
			members = append(members, member)
		}
		known.Insert(member.Name)
	}
	return members, nil
}
