package hosts

import (
	"context"
	"net/netip"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
)

// Orphans lists the Nodes that have no host.
func (s *Service) Orphans() []*cluster.Node {
	snap, hosted := s.snapshot(), sets.New[string]()
	for _, h := range snap.hosts {
		if node := s.nodeOf(snap, h); node != nil {
			hosted.Insert(node.Name)
		}
	}
	return lo.Reject(s.model.Nodes(), func(n *cluster.Node, _ int) bool { return hosted.Has(n.Name) })
}

// Adopt makes a host of each named Node, or with no names of each Node that has none. The Nodes stay as they are.
func (s *Service) Adopt(ctx context.Context, caller access.Caller, names []string) (result []Imported, err error) {
	change := audit.Change{Action: "adopt-nodes", Target: "hosts", Detail: phrase.List(names, ", ")}
	err = s.operations.Do(ctx, caller, access.ManageHosts, change, func(ctx context.Context) error {
		for _, name := range names {
			if s.model.Node(name) == nil {
				return cluster.NoSuchNode(phrase.Clip(name, 253))
			}
		}
		return s.transact(ctx, func(t *transaction) (err error) {
			if result, err = s.adopt(t.snapshot, sets.New(names...)); err != nil {
				return err
			}
			return t.stageAndCommit(ctx, result)
		})
	})
	return result, err
}

func (s *Service) adopt(snap *snapshot, names sets.Set[string]) (result []Imported, err error) {
	owners := snap.addresses()
	for _, node := range s.Orphans() {
		if len(names) > 0 && !names.Has(node.Name) {
			continue
		}
		// Nodes behind one NAT share an address, which only the first host then keeps.
		free := func(kind corev1.NodeAddressType) *string {
			address, err := netip.ParseAddr(node.Address(kind))
			if text := address.Unmap().String(); err == nil && (owners[text] == "" || owners[text] == node.Name) {
				owners[text] = node.Name
				return &text
			}
			return nil
		}
		spec, err := inventory.Draft{Name: node.Name, InternalIP: free(corev1.NodeInternalIP), ExternalIP: free(corev1.NodeExternalIP), Roles: rolesOf(node)}.ApplyTo(inventory.Spec{})
		if err != nil {
			return nil, err
		}
		h := Host{}.withSpec(spec)
		h.Unsynced = nil
		result = append(result, Imported{View: s.view(snap, h), Effect: Created})
	}
	if len(snap.hosts)+len(result) > inventory.MaxHosts {
		return nil, inventory.ErrTooMany
	}
	return result, nil
}

func impliedRole(node *cluster.Node) inventory.Role {
	if node.ControlPlane() {
		return inventory.Manage
	}
	return inventory.Compute
}

func rolesOf(node *cluster.Node) []inventory.Role {
	roles := []inventory.Role{impliedRole(node)}
	for _, role := range inventory.Roles {
		if slices.Contains(node.Roles, string(role)) {
			roles = append(roles, role)
		}
	}
	return roles
}
