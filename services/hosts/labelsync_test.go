package hosts

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/hosts/inventory"
	"github.com/nodeyard/nodeyard/services/nodes"
)

func TestWhatAHostsEditSendsToItsNode(t *testing.T) {
	before := Host{Spec: inventory.Spec{Labels: labels.Set{"rack": "r1", "tier": "web"}, Roles: []inventory.Role{inventory.Compute}}}
	const zone = corev1.LabelTopologyZone
	for want, test := range map[string]struct {
		labels, onNode labels.Set
		role           inventory.Role
	}{
		"":              {labels.Set{"rack": "r1", "tier": "web"}, nil, inventory.Compute},
		"rack=r2 tier-": {labels.Set{"rack": "r2"}, labels.Set{"rack": "other"}, inventory.Compute},
		"node-role.kubernetes.io/compute- node-role.kubernetes.io/manage=": {before.Labels, nil, inventory.Manage},
		"tier- " + zone + "=z1": {labels.Set{"rack": "r1", zone: "z1"}, nil, inventory.Compute},
		"tier-":                 {labels.Set{"rack": "r1", zone: "z1"}, labels.Set{zone: "the cloud's"}, inventory.Compute},
	} {
		edited := before.withSpec(inventory.Spec{Labels: test.labels, Roles: []inventory.Role{test.role}})
		if got := (nodes.Edit{Labels: labelPatch(edited, test.onNode)}).String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestKeysStayUnsyncedIfTheHostWasEditedDuringThePatch(t *testing.T) {
	patched := &Host{Version: 1, Unsynced: []string{"rack"}}
	for want, stored := range map[string]*Host{"": patched, "rack": {Version: 2}, "rack tier": {Version: 2, Unsynced: []string{"tier"}}} {
		if got := strings.Join(unsyncedAfter(stored, patched), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
