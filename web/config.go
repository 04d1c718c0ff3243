// Package web wires the services together and serves them over HTTP: the
// router, the middleware, and the one error handler.
package web

import (
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/fleet"
)

// Config is everything that the flags set.
type Config struct {
	Fleet fleet.Config `embed:""`

	Listen            string   `group:"Serving" default:"127.0.0.1:8080" help:"The address to listen on."`
	PublicURL         string   `group:"Serving" placeholder:"URL" help:"Where users reach it. Everything is served under its path."`
	TLSCertFile       string   `group:"Serving" placeholder:"FILE" help:"Serve HTTPS with this certificate."`
	TLSKeyFile        string   `group:"Serving" placeholder:"FILE" help:"The certificate's key."`
	FrameAncestors    []string `group:"Serving" placeholder:"ORIGIN" help:"Origins that may frame embed links."`
	TrustedProxies    []string `group:"Serving" placeholder:"CIDR" help:"Proxies whose X-Forwarded-For names the client, and whose sign-in headers are believed."`
	MaxSockets        int      `group:"Serving" default:"5000" help:"The most websockets open in all."`
	MaxSocketsPerUser int      `group:"Serving" default:"1000" help:"The most for one user, embed link or anonymous address."`

	TokensFile string               `group:"Sign-in" placeholder:"FILE" help:"Lines of token,name,role, with optional groups. Else a sign-in link is printed."`
	Anonymous  string               `group:"Sign-in" enum:"none,viewer" default:"none" help:"The role of whoever isn't signed in: none or viewer."`
	OIDC       access.OIDCConfig    `embed:""`
	Sessions   access.SessionConfig `embed:""`
	Proxy      access.Proxy         `embed:""`
}

var (
	basePattern     = regexp.MustCompile(`^(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*$`)
	ancestorPattern = regexp.MustCompile(`^('self'|https?://((\*\.)?[A-Za-z0-9.-]+)(:([0-9]+|\*))?)$`)
)

// AnonymousViewers reports whether those who are not signed in may read.
func (c Config) AnonymousViewers() bool { return c.Anonymous == "viewer" }

// load checks the settings, and reads the files that they name.
func (c *Config) load() (err error) {
	if (c.TLSCertFile == "") != (c.TLSKeyFile == "") {
		return fault.BadFlag("--tls-cert-file and --tls-key-file go together.")
	}
	if c.MaxSockets < 1 || c.MaxSocketsPerUser < 1 {
		return fault.BadFlag("--max-sockets and --max-sockets-per-user must be at least 1.")
	}
	if err := c.checkSignIn(); err != nil {
		return err
	}
	if c.Proxy.Addresses, err = outbound.ParseRanges("--trusted-proxies", c.TrustedProxies); err != nil {
		return err
	}
	c.Proxy.Roles = c.Sessions.Roles.OfPeople()
	return c.Fleet.Load()
}

// checkSignIn refuses the settings that would let nobody in, or anybody.
func (c Config) checkSignIn() error {
	isHeader := func(name string) bool { return name == "" || httpguts.ValidHeaderFieldName(name) }
	oidc, proxy, roles := c.OIDC, c.Proxy, c.Sessions.Roles.OfPeople()
	switch {
	case c.Sessions.Lifetime < time.Second:
		return fault.BadFlag("--session-lifetime must be at least a second.")
	case (oidc.Issuer == "") != (oidc.ClientID == ""):
		return fault.BadFlag("--oidc-issuer and --oidc-client-id go together.")
	case oidc.Issuer != "" && roles.IsEmpty():
		return fault.BadFlag("With --oidc-issuer, give at least one of --oidc-admin-groups, --oidc-operator-groups and --oidc-viewer-groups, or nobody could sign in.")
	case c.Fleet.RBAC.TokenAudience != "" && c.Sessions.Roles.IsEmpty():
		return fault.BadFlag("With --kubernetes-token-audience, give a group a role, as --oidc-viewer-groups=system:serviceaccounts:monitoring does, or no such token could sign in.")
	case proxy.GroupsHeader != "" && proxy.UserHeader == "":
		return fault.BadFlag("--proxy-groups-header needs --proxy-user-header.")
	case proxy.UserHeader != "" && len(c.TrustedProxies) == 0:
		return fault.BadFlag("--proxy-user-header needs --trusted-proxies, since the header is believed from those addresses alone.")
	case proxy.UserHeader != "" && proxy.GroupsHeader == "" && !roles.IsEmpty():
		return fault.BadFlag("Roles are given by group, so --proxy-user-header needs --proxy-groups-header, or nobody whom the proxy names would have one.")
	case !isHeader(proxy.UserHeader) || !isHeader(proxy.GroupsHeader):
		return fault.BadFlag("--proxy-user-header and --proxy-groups-header take a header's name, such as X-Forwarded-Email.")
	case c.Fleet.RBAC.Mode == "" && c.signsInByOthers():
		return fault.BadFlag("With sign-in by a provider or a proxy, choose who sees which pods: --authorization=kubernetes shows each user those that Kubernetes lets them list, " +
			"and --authorization=roles shows every pod to everyone who signs in.")
	}
	return nil
}

func (c Config) signsInByOthers() bool { return c.OIDC.Issuer != "" || c.Proxy.UserHeader != "" }

func (c Config) site() (site route.Site, err error) {
	for _, ancestor := range c.FrameAncestors {
		ancestor = strings.TrimSuffix(strings.TrimSpace(ancestor), "/")
		if !ancestorPattern.MatchString(ancestor) {
			return site, fault.BadFlag("--frame-ancestors takes origins such as https://portal.example.com, not %q.", ancestor)
		}
		site.FrameAncestors = append(site.FrameAncestors, ancestor)
	}
	if c.PublicURL == "" {
		return site, nil
	}
	public, err := url.Parse(c.PublicURL)
	if err != nil || public.Scheme != "http" && public.Scheme != "https" || public.Host == "" ||
		public.RawQuery+public.Fragment != "" || public.User != nil || !basePattern.MatchString(strings.TrimRight(public.Path, "/")) {
		return site, fault.BadFlag("--public-url must look like https://example.com or https://example.com/tools/nodes, not %q.", c.PublicURL)
	}
	// Browsers send an origin in lower case, and without its scheme's own port.
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[public.Scheme]
	public.Host = strings.TrimSuffix(strings.ToLower(public.Host), defaultPort)
	site.Public = public
	site.Base = strings.TrimRight(public.Path, "/")
	return site, nil
}
