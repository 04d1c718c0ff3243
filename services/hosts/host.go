// Package hosts keeps the machines that Kubernetes forgets or never knew: their
// inventory, their agents' reports, and taking their Nodes down and up.
package hosts

import (
	"crypto/rand"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/hosts/inventory"
	"github.com/nodeyard/nodeyard/services/nodes"
)

// Host is the stored record. It is immutable once stored.
type Host struct {
	inventory.Spec
	// ID tells the host from an earlier one of its name. Version counts the changes to its Spec.
	ID      string `json:"id"`
	Version int64  `json:"version"`
	// Unsynced are the keys of labels that have changed here, and not yet on its Node.
	Unsynced []string `json:"unsynced,omitempty"`

	TokenHash string `json:"tokenHash,omitempty"`
	// HostKey is the pinned fingerprint of its SSH server.
	HostKey string `json:"hostKey,omitempty"`
	// Install is how its onboarding stands, or empty.
	Install Status `json:"install,omitempty"`

	// Down is set from a finished down until an up. Saved is its Node as it was.
	Down       bool         `json:"down,omitempty"`
	Saved      *nodes.Saved `json:"saved,omitempty"`
	Transition Transition   `json:"move,omitzero"`
}

// Status is where a host stands, by the server's clock.
type Status string

// The statuses. The first three hold until an agent reports.
const (
	NotInstalled  Status = "notInstalled"
	Installing    Status = "installing"
	InstallFailed Status = "installFailed"
	Running       Status = "running"
	Unknown       Status = "unknown"
	Offline       Status = "offline"
)

// Statuses lists every status.
var Statuses = []Status{NotInstalled, Installing, InstallFailed, Running, Unknown, Offline}

const rolePrefix = "node-role.kubernetes.io/"

// nodeLabels are the labels that a host gives its Node.
func nodeLabels(spec inventory.Spec) labels.Set {
	set := labels.Merge(spec.Labels, nil)
	for _, role := range spec.Roles {
		set[rolePrefix+string(role)] = ""
	}
	return set
}

// withSpec returns the host under a new spec, noting what its Node must be told.
func (h Host) withSpec(spec inventory.Spec) *Host {
	before, after, changed := nodeLabels(h.Spec), nodeLabels(spec), sets.New(h.Unsynced...)
	for key := range labels.Merge(before, after) {
		if before.Has(key) != after.Has(key) || before[key] != after[key] {
			changed.Insert(key)
		}
	}
	if h.Saved != nil {
		// Otherwise an up would bring the old labels back.
		h.Saved = new(*h.Saved)
		h.Saved.Labels = labels.Merge(h.Saved.Labels, nil)
		for key := range changed {
			if nodes.IsSystemLabel(key) {
				continue
			}
			delete(h.Saved.Labels, key)
			if after.Has(key) {
				h.Saved.Labels[key] = after[key]
			}
		}
	}
	h.Spec = spec
	h.Unsynced = sets.List(changed)
	h.Version++
	if h.ID == "" {
		h.ID = rand.Text()
	}
	return &h
}

// Rejoin notes that the host has a new Node, which must be told all of its labels.
func (h *Host) Rejoin() {
	h.Down = false
	h.Unsynced = slices.Sorted(maps.Keys(nodeLabels(h.Spec)))
	h.Version++
}
