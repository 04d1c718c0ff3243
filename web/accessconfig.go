package web

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/access/rbac"
)

// Authorization says what decides who sees which pods. Empty is ByRoles, where that is allowed.
type Authorization string

// The modes.
const (
	ByRoles      Authorization = "roles"
	ByKubernetes Authorization = "kubernetes"
)

// checkAccess refuses the settings of sign-in and authorization that would let nobody in, or anybody.
func (c Config) checkAccess() (err error) {
	isHeader := func(name string) bool { return name == "" || httpguts.ValidHeaderFieldName(name) }
	switch {
	case (c.OIDC.Issuer == "") != (c.OIDC.ClientID == ""):
		return badFlag("--oidc-issuer and --oidc-client-id go together.")
	case c.OIDC.Issuer != "" && c.Roles.IsEmpty():
		return badFlag("With --oidc-issuer, give at least one of --oidc-admin-groups, --oidc-operator-groups and --oidc-viewer-groups, or nobody could sign in.")
	case c.ProxyGroupsHeader != "" && c.ProxyUserHeader == "":
		return badFlag("--proxy-groups-header needs --proxy-user-header.")
	case c.ProxyUserHeader != "" && len(c.TrustedProxies) == 0:
		return badFlag("--proxy-user-header needs --trusted-proxies, since the header is believed from those addresses alone.")
	case c.ProxyUserHeader != "" && c.ProxyGroupsHeader == "" && !c.Roles.IsEmpty():
		return badFlag("Roles are given by group, so --proxy-user-header needs --proxy-groups-header, or nobody whom the proxy names would have one.")
	case !isHeader(c.ProxyUserHeader) || !isHeader(c.ProxyGroupsHeader):
		return badFlag("--proxy-user-header and --proxy-groups-header take a header's name, such as X-Forwarded-Email.")
	case !slices.Contains([]Authorization{"", ByRoles, ByKubernetes}, c.Authorization):
		return badFlag("--authorization must be roles or kubernetes, not %q.", c.Authorization)
	case c.Authorization == "" && c.OIDC.Issuer+c.ProxyUserHeader != "":
		return badFlag("With sign-in by a provider or a proxy, choose who sees which pods: --authorization=kubernetes shows each user those that Kubernetes lets them list, " +
			"and --authorization=roles shows every pod to everyone who signs in.")
	case c.RBAC != rbac.Config{} && c.Authorization != ByKubernetes:
		return badFlag("--rbac-user-prefix and --rbac-groups-prefix need --authorization=kubernetes.")
	case canMakeSystemName(c.RBAC.UserPrefix) || canMakeSystemName(c.RBAC.GroupsPrefix):
		return badFlag("--rbac-user-prefix and --rbac-groups-prefix must not lead to names that begin with %q.", access.SystemPrefix)
	case c.EmbedSecretFile != "":
		_, err = embeds.ReadSecret(c.EmbedSecretFile)
	}
	return err
}

func canMakeSystemName(prefix string) bool {
	return prefix != "" && (strings.HasPrefix(prefix, access.SystemPrefix) || strings.HasPrefix(access.SystemPrefix, prefix)) //nolint:gocritic // A name can complete a prefix such as sys.
}
