package access_test

import (
	"slices"
	"testing"

	"github.com/nodeyard/nodeyard/services/access"
)

func user(name string, role access.Role) access.Caller {
	return access.Caller{Name: name, Role: role, SignedIn: true}
}

func TestGrantsAreEqualOnlyForCallersWhoMaySeeAndDoTheSame(t *testing.T) {
	scoped := user("vera", access.Viewer)
	scoped.Scope = access.Scope{HidesPeople: true}
	tenant := user("vera", access.Viewer)
	tenant.Scope.Namespaces = access.OnlyNamespaces("shop")
	for name, test := range map[string]struct {
		other access.Caller
		equal bool
	}{
		"another name":  {user("victor", access.Viewer), true},
		"another role":  {user("vera", access.Operator), false},
		"another scope": {scoped, false},
		"a tenant":      {tenant, false},
		"anonymous":     {access.Caller{Name: "vera", Role: access.Viewer}, false},
	} {
		var policy access.Policy
		if equal := policy.Grants(user("vera", access.Viewer)) == policy.Grants(test.other); equal != test.equal {
			t.Errorf("%s: equal is %v", name, equal)
		}
	}
}

func TestReadOnlyGrantsNoChangeToTheCluster(t *testing.T) {
	grants := access.Policy{ReadOnly: true}.Grants(user("ana", access.Admin))
	for permission, want := range map[access.Permission]bool{
		access.Operate: false, access.BypassBudget: false, access.EditNodes: false, access.ManageHosts: false,
		access.ReadAudit: true, access.BackUp: true, access.Profile: true, access.ManageLinks: true,
	} {
		if grants.Allows(permission) != want {
			t.Errorf("permission %d: want %v", permission, want)
		}
	}
}

func TestAnAdminWhoIsATenantCanNeitherSeeNorDeleteOthersPods(t *testing.T) {
	tenant := user("ana", access.Admin)
	tenant.Scope.Namespaces = access.OnlyNamespaces("shop")
	var granted []access.Permission
	for permission := range access.SeeServerProblems + 1 {
		if (access.Policy{}).Grants(tenant).Allows(permission) {
			granted = append(granted, permission)
		}
	}
	if want := []access.Permission{access.Operate, access.ReadAudit, access.Evict, access.SeeServerProblems}; !slices.Equal(granted, want) {
		t.Errorf("granted %v, want %v", granted, want)
	}
}
