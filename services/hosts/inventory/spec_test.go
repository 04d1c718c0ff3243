package inventory_test

import (
	"slices"
	"testing"

	"github.com/nodeyard/nodeyard/services/hosts/inventory"
)

func TestKubernetesOwnWordsForRolesAreTaken(t *testing.T) {
	for typed, want := range map[inventory.Role]inventory.Role{"Worker": inventory.Compute, "master": inventory.Manage, "control-plane": inventory.Manage} {
		spec, err := inventory.Draft{Name: "a", Roles: []inventory.Role{typed}}.ApplyTo(inventory.Spec{})
		if err != nil || !slices.Equal(spec.Roles, []inventory.Role{want}) {
			t.Errorf("%s gives %v, %v", typed, spec.Roles, err)
		}
	}
}
