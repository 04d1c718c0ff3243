package access

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

const (
	// SystemPrefix begins the users and groups that Kubernetes keeps for itself.
	SystemPrefix = "system:"
	// AuthenticatedGroup is the one that the API server gives to all its users.
	AuthenticatedGroup = "system:authenticated"

	maxNameLength   = 128
	maxGroupsLength = 64 << 10
)

// Groups are a caller's groups, one to a line. They are text, so that callers can be compared.
type Groups string

// NewGroups sorts the names, and leaves out empty ones and those with a control character.
func NewGroups(names ...string) Groups {
	printable := lo.Reject(names, func(name string, _ int) bool { return name == "" || strings.ContainsFunc(name, unicode.IsControl) })
	return Groups(strings.Join(sets.List(sets.New(printable...)), "\n"))
}

// List returns the names in order.
func (g Groups) List() []string {
	if g == "" {
		return nil
	}
	return strings.Split(string(g), "\n")
}

// GroupRoles gives roles to the groups of a provider, a proxy or Kubernetes.
type GroupRoles struct {
	Admins    []string `name:"oidc-admin-groups" group:"Sign-in" placeholder:"GROUP" help:"Groups whose members are admins."`
	Operators []string `name:"oidc-operator-groups" group:"Sign-in" placeholder:"GROUP" help:"Groups whose members are operators."`
	Viewers   []string `name:"oidc-viewer-groups" group:"Sign-in" placeholder:"GROUP" help:"Groups whose members are viewers."`
}

// OfPeople leaves out Kubernetes' own groups. Whoever can make a group at a provider or a proxy must not get their roles.
func (g GroupRoles) OfPeople() GroupRoles {
	return GroupRoles{Admins: withoutSystemNames(g.Admins), Operators: withoutSystemNames(g.Operators), Viewers: withoutSystemNames(g.Viewers)}
}

func withoutSystemNames(names []string) []string {
	return lo.Reject(names, func(name string, _ int) bool { return strings.HasPrefix(name, SystemPrefix) })
}

// IsEmpty reports whether no group has a role.
func (g GroupRoles) IsEmpty() bool { return len(g.Admins)+len(g.Operators)+len(g.Viewers) == 0 }

// roleOf returns the highest role that any of the groups has.
func (g GroupRoles) roleOf(groups []string) (Role, bool) {
	member := sets.New(groups...)
	switch {
	case member.HasAny(g.Admins...):
		return Admin, true
	case member.HasAny(g.Operators...):
		return Operator, true
	case member.HasAny(g.Viewers...):
		return Viewer, true
	}
	return "", false
}

// withRole keeps the groups that have a role.
func (g GroupRoles) withRole(groups []string) []string {
	return sets.List(sets.New(groups...).Intersection(sets.New(slices.Concat(g.Admins, g.Operators, g.Viewers)...)))
}

// CodeNoRole is the code of the refusal of someone who is known, but has no role.
const CodeNoRole = "no-role"

func errNoRole(name string) error {
	return fault.New(fault.Forbidden, CodeNoRole, "%s is in no group that has a role in this Nodeyard. Ask an admin to add you to one.", name)
}

// externalGroups are those that a provider or a proxy names. Whoever can make a group there must not get Kubernetes' own.
func externalGroups(names []string) (Groups, error) {
	groups := NewGroups(withoutSystemNames(names)...)
	if len(groups) > maxGroupsLength {
		return "", fault.New(fault.Forbidden, "too-many-groups", "The names of your groups take more than %d KiB. Ask an admin to have fewer sent to Nodeyard.", maxGroupsLength>>10)
	}
	return groups, nil
}

// checkExternalUser refuses a name from a provider or a proxy that Kubernetes must not be asked about.
func checkExternalUser(name string) error {
	switch {
	case !isName(name):
		return fault.New(fault.Forbidden, "bad-user", "A user's name must be 1 to %d printable characters.", maxNameLength)
	case strings.HasPrefix(name, SystemPrefix):
		return fault.New(fault.Forbidden, "bad-user", "%q can't sign in: names that begin with %q are Kubernetes' own.", name, SystemPrefix)
	}
	return nil
}

func isName(name string) bool {
	return name != "" && utf8.ValidString(name) && utf8.RuneCountInString(name) <= maxNameLength && !strings.ContainsFunc(name, unicode.IsControl)
}
