package web

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"strconv"

	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/services/maintenance/action"
)

// Listener is a checked configuration and its open port. Getting one takes no
// time, so a bad flag or a taken port is reported before anything slow starts.
type Listener struct {
	net.Listener
	site                   route.Site
	proxies, onboardRanges []netip.Prefix
	recipes                []onboard.Recipe
	actions                action.Catalog
	tokens                 *access.Tokens
	secure                 bool
	// adminToken is set if no other way to sign in is configured.
	adminToken string
}

// Listen checks the configuration and opens the port.
func Listen(ctx context.Context, config Config) (_ *Listener, err error) {
	l := &Listener{secure: config.TLSCertFile != ""}
	if err := config.check(); err != nil {
		return nil, err
	}
	if l.site, err = config.site(); err != nil {
		return nil, err
	}
	if l.onboardRanges, err = parseRanges("--onboard-cidrs", config.OnboardCIDRs); err != nil {
		return nil, err
	}
	if l.recipes, err = onboard.LoadRecipes(config.RecipesDir); err != nil {
		return nil, err
	}
	if l.actions, err = action.Load(config.ActionsDir); err != nil {
		return nil, err
	}
	if l.proxies, err = parseRanges("--trusted-proxies", config.TrustedProxies); err != nil {
		return nil, err
	}
	switch {
	case config.TokensFile != "":
		if l.tokens, err = access.LoadTokens(config.TokensFile); err != nil {
			return nil, err
		}
	case config.OIDC.Issuer != "" || config.ProxyUserHeader != "":
		l.tokens = access.NoTokens()
	default:
		l.tokens = access.NoTokens()
		l.adminToken = l.tokens.Generate(access.GeneratedAdmin, access.Admin)
	}
	return l, l.open(ctx, config)
}

func (l *Listener) open(ctx context.Context, config Config) (err error) {
	var certificate tls.Certificate
	if l.secure {
		if certificate, err = tls.LoadX509KeyPair(config.TLSCertFile, config.TLSKeyFile); err != nil {
			return badFlag("--tls-cert-file and --tls-key-file can't be used: %v.", err)
		}
	}
	if l.Listener, err = new(net.ListenConfig).Listen(ctx, "tcp", config.Listen); err != nil {
		if refused, ok := errors.AsType[*net.OpError](err); ok {
			err = refused.Err
		}
		return fault.New(fault.Unavailable, "cannot-listen", "Nodeyard can't listen on %s: %v. Choose another address with --listen.", config.Listen, err)
	}
	if l.secure {
		l.Listener = tls.NewListener(l.Listener, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
	} else if !l.Addr().(*net.TCPAddr).IP.IsLoopback() {
		slog.Warn("listening for plain HTTP beyond loopback: tokens and cookies cross the network unencrypted; set --tls-cert-file, or keep a TLS proxy in front", "address", config.Listen)
	}
	return nil
}

// URL is where users reach the server, without a last slash.
func (l *Listener) URL() string {
	if public := l.site.Public; public != nil {
		return public.Scheme + "://" + public.Host + l.site.Base
	}
	address := l.Addr().(*net.TCPAddr)
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		host = "localhost"
	}
	scheme := "http://"
	if l.secure {
		scheme = "https://"
	}
	return scheme + net.JoinHostPort(host, strconv.Itoa(address.Port))
}

// SignInLink signs in as admin. It is empty if another way to sign in is configured.
func (l *Listener) SignInLink() string {
	if l.adminToken == "" {
		return ""
	}
	return l.URL() + "/login?token=" + l.adminToken
}
