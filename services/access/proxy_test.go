package access_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
)

func TestAProxyIsBelievedFromItsOwnAddressAlone(t *testing.T) {
	const proxy, stranger = "192.0.2.1:4000", "198.51.100.1:4000"
	roles := access.GroupRoles{Admins: []string{"sre", "system:masters"}, Viewers: []string{"staff"}}
	for _, test := range []struct {
		peer   string
		header http.Header
		roles  access.GroupRoles
		want   string
	}{
		{proxy, http.Header{"User": {"kim"}, "Groups": {"staff, sre", "shop"}}, roles, "kim admin [shop sre staff]"},
		{"[::ffff:192.0.2.1]:4000", http.Header{"User": {"kim"}, "Groups": {"staff"}}, roles, "kim viewer [staff]"},
		{proxy, http.Header{"User": {"kim"}, "Groups": {"staff,system:masters"}}, roles, "kim viewer [staff]"},
		{proxy, http.Header{"User": {"kim"}}, access.GroupRoles{}, "kim viewer []"},
		{proxy, http.Header{"User": {"kim"}, "Groups": {"other"}}, roles, "no-role"},
		{proxy, http.Header{"User": {"system:admin"}, "Groups": {"sre"}}, roles, "bad-user"},
		{proxy, http.Header{"User": {"ana", "kim"}, "Groups": {"staff"}}, roles, "bad-user"},
		{proxy, http.Header{"Groups": {"sre"}}, roles, "nobody"},
		{stranger, http.Header{"User": {"kim"}, "Groups": {"sre"}, "X-Forwarded-For": {"192.0.2.1"}}, roles, "nobody"},
	} {
		p := access.Proxy{UserHeader: "user", GroupsHeader: "groups", Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}, Roles: test.roles}
		request := &http.Request{RemoteAddr: test.peer, Header: test.header}
		caller, err := p.Caller(request)
		got := fmt.Sprint(caller.Name, " ", caller.Role, " ", caller.Groups.List())
		switch {
		case !p.Names(request):
			got = "nobody"
		case err != nil:
			got = fault.From(err).Code
		}
		if got != test.want {
			t.Errorf("%v from %s: got %s, want %s", test.header, test.peer, got, test.want)
		}
	}
}
