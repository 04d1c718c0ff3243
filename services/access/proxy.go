package access

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

// Proxy names the user of a request that a proxy has signed in.
type Proxy struct {
	UserHeader   string         `name:"proxy-user-header" group:"Sign-in" placeholder:"HEADER" help:"The header in which one of --trusted-proxies names the user whom it has signed in."`
	GroupsHeader string         `name:"proxy-groups-header" group:"Sign-in" placeholder:"HEADER" help:"The header with their groups, separated by commas. The three flags above give the roles."`
	Addresses    []netip.Prefix `kong:"-"`
	// Roles, if empty, make everyone whom the proxy lets in a viewer.
	Roles GroupRoles `kong:"-"`
}

// Names reports whether the request names a user, and comes straight from the proxy. X-Forwarded-For plays no part in that.
func (p Proxy) Names(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	return p.UserHeader != "" && r.Header.Get(p.UserHeader) != "" && err == nil &&
		slices.ContainsFunc(p.Addresses, func(addresses netip.Prefix) bool { return addresses.Contains(peer.Addr().Unmap()) })
}

// Caller is for a request that the proxy Names.
func (p Proxy) Caller(r *http.Request) (Caller, error) {
	// A proxy that adds its header to the client's own would let the client choose.
	if len(r.Header.Values(p.UserHeader)) > 1 {
		return Caller{}, fault.New(fault.Forbidden, "bad-user", "The proxy sent %s more than once. It must replace the header that a client sends.", p.UserHeader)
	}
	var listed []string
	for group := range strings.SplitSeq(strings.Join(r.Header.Values(p.GroupsHeader), ","), ",") {
		listed = append(listed, strings.TrimSpace(group))
	}
	name := r.Header.Get(p.UserHeader)
	groups, err := externalGroups(listed)
	if err := checkExternalUser(name); err != nil {
		return Caller{}, err
	}
	if err != nil {
		return Caller{}, err
	}
	role, mapped := p.Roles.roleOf(groups.List())
	if !mapped && !p.Roles.IsEmpty() {
		return Caller{}, errNoRole(name)
	}
	return Caller{Name: name, Role: cmp.Or(role, Viewer), SignedIn: true, Groups: groups}, nil
}
