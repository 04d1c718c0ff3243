package access

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

// Proxy takes the word of a proxy that has signed people in.
type Proxy struct {
	// UserHeader is empty if no proxy is believed. GroupsHeader may be empty.
	UserHeader, GroupsHeader string
	Addresses                []netip.Prefix
	// Roles, if empty, make everyone whom the proxy lets in a viewer.
	Roles GroupRoles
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
	if err = cmp.Or(checkExternalUser(name), err); err != nil {
		return Caller{}, err
	}
	role, mapped := p.Roles.roleOf(groups.List())
	if !mapped && !p.Roles.IsEmpty() {
		return Caller{}, errNoRole(name)
	}
	return Caller{Name: name, Role: cmp.Or(role, Viewer), SignedIn: true, Groups: groups}, nil
}
