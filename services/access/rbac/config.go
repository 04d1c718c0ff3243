package rbac

import (
	"strings"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
)

// Mode says what decides who sees which pods. Empty is ByRoles, where that is allowed.
type Mode string

// The modes.
const (
	ByRoles      Mode = "roles"
	ByKubernetes Mode = "kubernetes"
)

// Config holds the settings of authorization. The prefixes go before the names that are not Kubernetes' own.
type Config struct {
	Mode          Mode   `name:"authorization" group:"Tenants" placeholder:"MODE" help:"roles: every viewer sees every pod. kubernetes: the cluster's RBAC narrows each role. With a provider or a proxy it must be given, and else it is roles."`
	UserPrefix    string `name:"rbac-user-prefix" group:"Tenants" placeholder:"PREFIX" help:"Put before a user's name in reviews, as the API server's --oidc-username-prefix."`
	GroupsPrefix  string `name:"rbac-groups-prefix" group:"Tenants" placeholder:"PREFIX" help:"Put before each group, as the API server's --oidc-groups-prefix."`
	TokenAudience string `name:"kubernetes-token-audience" group:"Sign-in" placeholder:"NAME" help:"Let Kubernetes' own tokens for this audience sign in. The group flags give their roles, and RBAC always narrows those."`
}

// Check refuses bad settings.
func (c Config) Check() error {
	isSet := func(prefix string) bool { return withPrefix(prefix, "") != "" }
	switch {
	case c.Mode != "" && c.Mode != ByRoles && c.Mode != ByKubernetes:
		return fault.BadFlag("--authorization must be roles or kubernetes, not %q.", c.Mode)
	case c.Mode != ByKubernetes && (isSet(c.UserPrefix) || isSet(c.GroupsPrefix)):
		return fault.BadFlag("--rbac-user-prefix and --rbac-groups-prefix need --authorization=kubernetes.")
	case strings.HasPrefix(c.TokenAudience, "https://kubernetes.default.svc"):
		return fault.BadFlag("--kubernetes-token-audience must not be the API server's own, or Nodeyard would be sent tokens that open the cluster. Choose a name such as nodeyard.")
	case canMakeSystemName(c.UserPrefix) || canMakeSystemName(c.GroupsPrefix):
		return fault.BadFlag("--rbac-user-prefix and --rbac-groups-prefix must not lead to names that begin with %q.", access.SystemPrefix)
	}
	return nil
}

func canMakeSystemName(prefix string) bool {
	return prefix != "" && (strings.HasPrefix(prefix, access.SystemPrefix) || strings.HasPrefix(access.SystemPrefix, prefix)) //nolint:gocritic // A name can complete a prefix such as sys.
}
