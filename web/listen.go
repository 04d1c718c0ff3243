package web

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/url"
	"strconv"

	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
)

// Listener is a checked configuration and its open port. Getting one takes no
// time, so a bad flag or a taken port is reported before anything slow starts.
type Listener struct {
	net.Listener
	// Config may still be changed until New is called.
	Config Config
	site   route.Site
	tokens *access.Tokens
	secure bool
	// adminToken is set if no other way to sign in is configured.
	adminToken string
}

// Listen checks the configuration and opens the port.
func Listen(ctx context.Context, config Config) (_ *Listener, err error) {
	if err := config.load(); err != nil {
		return nil, err
	}
	l := &Listener{Config: config, tokens: access.NoTokens(), secure: config.TLSCertFile != ""}
	if l.site, err = config.site(); err != nil {
		return nil, err
	}
	if config.TokensFile != "" {
		if l.tokens, err = access.LoadTokens(config.TokensFile); err != nil {
			return nil, err
		}
	} else if !config.signsInByOthers() {
		l.adminToken = l.NewToken(access.GeneratedAdmin, access.Admin)
	}
	return l, l.open(ctx, config)
}

// ListenInMemory is Listen for one command. It opens no port, and returns the only way to connect.
func ListenInMemory(config Config) (_ *Listener, dial func(context.Context) (net.Conn, error), err error) {
	if err := config.load(); err != nil {
		return nil, nil, err
	}
	pipes := newPipeListener()
	site := route.Site{Public: &url.URL{Scheme: "http", Host: "nodeyard.invalid"}}
	return &Listener{Listener: pipes, Config: config, site: site, tokens: access.NoTokens()}, pipes.dial, nil
}

// NewToken makes a token that lasts as long as the process. It must not be mixed with a tokens file.
func (l *Listener) NewToken(name string, role access.Role) string {
	return l.tokens.Generate(name, role)
}

func (l *Listener) open(ctx context.Context, config Config) (err error) {
	var certificate tls.Certificate
	if l.secure {
		if certificate, err = tls.LoadX509KeyPair(config.TLSCertFile, config.TLSKeyFile); err != nil {
			return fault.BadFlag("--tls-cert-file and --tls-key-file can't be used: %v.", err)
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

func (l *Listener) urlOfCluster(context string, oneOfSeveral bool) string {
	if oneOfSeveral {
		return l.URL() + route.ClusterPrefix(context)
	}
	return l.URL()
}

// SignInLink signs in as admin. It is empty if another way to sign in is configured.
func (l *Listener) SignInLink() string {
	if l.adminToken == "" {
		return ""
	}
	return l.URL() + "/login?token=" + l.adminToken
}
