// Package inventory is what people say of a host, and the files in which they
// bring it: CSV, Ansible inventories and JSON. It performs no I/O.
package inventory

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/nodes"
)

const (
	// MaxHosts bounds the inventory.
	MaxHosts  = 20_000
	maxLabels = 64
	maxAmount = 1 << 53
	minMemory = 1 << 20
)

// Role is what a host is for.
type Role string

// The roles. A compute host is one that should have a Node.
const (
	Compute Role = "compute"
	Manage  Role = "manage"
	Storage Role = "storage"
	Gateway Role = "gateway"
)

// Roles lists every role, in the order in which a host has them.
var Roles = []Role{Compute, Manage, Storage, Gateway}

// Spec is a host as it was entered. CPU is in millicores and Memory in bytes; 0 is not given.
type Spec struct {
	Name       string     `json:"name"`
	InternalIP string     `json:"internalIP"`
	ExternalIP string     `json:"externalIP"`
	Roles      []Role     `json:"roles"`
	Labels     labels.Set `json:"labels"`
	CPU        int64      `json:"cpu"`
	Memory     int64      `json:"memory"`
}

// Draft is a spec of which some fields may be left out, to stay as they are.
type Draft struct {
	Name       string     `json:"name"`
	InternalIP *string    `json:"internalIP"`
	ExternalIP *string    `json:"externalIP"`
	Roles      []Role     `json:"roles"`
	Labels     labels.Set `json:"labels"`
	CPU        *int64     `json:"cpu"`
	Memory     *int64     `json:"memory"`
}

// Invalid is the refusal of a host's field.
func Invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad-host", format, args...)
}

// ErrTooMany refuses an inventory past its limit.
var ErrTooMany = fault.New(fault.TooLarge, "too-many-hosts", "The inventory takes at most 20,000 hosts, and this would make more.")

var namePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]{0,251}[a-z0-9])?$`)

// ApplyTo returns the spec with the draft's fields, checked, and with its name and addresses normalized.
func (d Draft) ApplyTo(s Spec) (_ Spec, err error) {
	s.Name = NormalName(d.Name)
	s.CPU = ptr.Deref(d.CPU, s.CPU)
	s.Memory = ptr.Deref(d.Memory, s.Memory)
	switch {
	case !namePattern.MatchString(s.Name):
		return s, Invalid("The name %q is not valid. Use up to 253 letters, digits, '-', '_' and '.', with a letter or digit at each end.", phrase.Clip(d.Name, 64))
	case s.Name == "import" || s.Name == "adopt":
		return s, Invalid("The name %q is taken by a route. Choose another.", s.Name)
	case s.CPU < 0 || s.CPU > maxAmount || s.Memory < 0 || s.Memory > maxAmount:
		return s, Invalid("The cpu or the memory is negative, or too large for a machine.")
	case s.Memory > 0 && s.Memory < minMemory:
		return s, Invalid("The memory is %d bytes, too little for a machine. In JSON it is given in bytes.", s.Memory)
	}
	var badInternal, badExternal error
	s.InternalIP, badInternal = normalAddress("internal", ptr.Deref(d.InternalIP, s.InternalIP))
	s.ExternalIP, badExternal = normalAddress("external", ptr.Deref(d.ExternalIP, s.ExternalIP))
	if d.Roles != nil {
		s.Roles = d.Roles
	}
	if d.Labels != nil {
		s.Labels = d.Labels
	}
	s.Labels = labels.Merge(s.Labels, nil)
	s.Roles, err = normalRoles(s.Roles)
	return s, cmp.Or(badInternal, badExternal, err, checkLabels(s.Labels))
}

// NormalName is a name as the inventory keeps it.
func NormalName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

func normalAddress(kind, text string) (string, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return "", nil
	}
	address, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"))
	address = address.Unmap()
	if err != nil || address.Zone() != "" || address.IsUnspecified() || address.IsMulticast() {
		return "", Invalid("The %s IP %q is not a host's address. Write it as 192.0.2.10 or 2001:db8::10.", kind, phrase.Clip(text, 64))
	}
	return address.String(), nil
}

func normalRoles(given []Role) ([]Role, error) {
	has := sets.New[Role]()
	for _, role := range given {
		normal := Role(NormalName(string(role)))
		for meant, names := range installerGroups {
			if slices.Contains(names, strings.ReplaceAll(string(normal), "-", "_")) {
				normal = meant
			}
		}
		has.Insert(normal)
		if !slices.Contains(Roles, normal) {
			return nil, Invalid("The role %q is not one of compute, manage, storage and gateway.", phrase.Clip(string(role), 64))
		}
	}
	return slices.DeleteFunc(slices.Clone(Roles), func(role Role) bool { return !has.Has(role) }), nil
}

func checkLabels(set labels.Set) error {
	if len(set) > maxLabels {
		return Invalid("A host has at most %d labels, not %d.", maxLabels, len(set))
	}
	for _, key := range slices.Sorted(maps.Keys(set)) {
		if err := nodes.CheckLabel(key, set[key]); err != nil {
			return err
		}
	}
	return nil
}

// Equal reports whether two specs say the same.
func (s Spec) Equal(other Spec) bool {
	return s.Name == other.Name && s.InternalIP == other.InternalIP && s.ExternalIP == other.ExternalIP &&
		s.CPU == other.CPU && s.Memory == other.Memory && slices.Equal(s.Roles, other.Roles) && maps.Equal(s.Labels, other.Labels)
}

// Addresses are those that are set.
func (s Spec) Addresses() []string {
	return slices.DeleteFunc([]string{s.InternalIP, s.ExternalIP}, func(address string) bool { return address == "" })
}

// Has reports whether the host has a role.
func (s Spec) Has(role Role) bool { return slices.Contains(s.Roles, role) }
