package embeds

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/textfile"
)

const (
	maxSignedLifetime = 24 * time.Hour
	// clockSkew allows for a portal whose clock is ahead. It never prolongs a link.
	clockSkew = time.Minute
	// RFC 7518 requires a key that is as long as the hash.
	minSecretLength   = 32
	rereadSecretEvery = time.Second
)

// ReadSecret reads the secret with which portals sign links.
func ReadSecret(path string) ([]byte, error) {
	secret, err := textfile.ReadToken(path)
	if err == nil && len(secret) < minSecretLength {
		err = fault.New(fault.Invalid, "bad-embed-secret", "The secret in %s must have at least %d characters. \"openssl rand -hex 32\" makes one.", path, minSecretLength)
	}
	return []byte(secret), err
}

// Portals holds the settings of the links that portals sign.
type Portals struct {
	SecretFile string `name:"embed-secret-file" group:"Tenants" placeholder:"FILE" help:"A secret with which a portal signs embed links of its own."`
	// Context is the cluster's, which a link must name as its "cluster". The Home cluster also takes the links that name none.
	Context string `kong:"-"`
	Home    bool   `kong:"-"`
}

// Check refuses a secret that can't be used.
func (p Portals) Check() error {
	if p.SecretFile == "" {
		return nil
	}
	_, err := ReadSecret(p.SecretFile)
	return err
}

// portalSecret follows its file, so that a new secret ends all signed links at once.
type portalSecret struct {
	Portals

	mu    sync.Mutex
	read  time.Time
	value []byte
	err   error
}

// newPortalSecret returns nil if there is no file.
func newPortalSecret(portals Portals) *portalSecret {
	if portals.SecretFile == "" {
		return nil
	}
	return &portalSecret{Portals: portals}
}

func (p *portalSecret) current(now time.Time) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.read) >= rereadSecretEvery {
		wasUsable := p.err == nil
		p.read = now
		if p.value, p.err = ReadSecret(p.SecretFile); p.err != nil && wasUsable {
			slog.Error("the embed secret can't be used, so no signed link opens", "cause", p.err)
		}
	}
	return p.value, p.err
}

// signedClaims are the claims in a portal's link.
type signedClaims struct {
	Spec
	jwt.RegisteredClaims
	Cluster string `json:"cluster,omitempty"`
}

func errBadSignedLink(format string, args ...any) error {
	return fault.New(fault.Unauthenticated, errNoLink.Code, format, args...)
}

// open says what is wrong with a link only if its signature is right.
func (p *portalSecret) open(token string, now time.Time) (Link, error) {
	if p == nil {
		return Link{}, fault.From(errBadSignedLink("This Nodeyard takes no links that a portal has signed. Whoever runs it can give it the portal's secret.")).SetBy("--embed-secret-file")
	}
	var claims signedClaims
	_, err := jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return p.current(now) },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithoutClaimsValidation())
	switch {
	case errors.Is(err, jwt.ErrTokenMalformed):
		return Link{}, errBadSignedLink("This link is cut short, or one of its claims has the wrong type.")
	case err != nil:
		return Link{}, errBadSignedLink("This link was not signed by HS256 with this Nodeyard's secret.")
	case claims.Cluster != p.Context && (claims.Cluster != "" || !p.Home):
		return Link{}, errBadSignedLink("This link is for another cluster. Its claim \"cluster\" must be the name in its address.")
	case claims.ExpiresAt == nil || claims.ExpiresAt.Sub(now) > maxSignedLifetime+clockSkew:
		return Link{}, errBadSignedLink("A signed link needs \"exp\", in seconds since 1970, and at most a day ahead.")
	case !now.Before(claims.ExpiresAt.Time):
		return Link{}, errBadSignedLink("This link has expired. Reload the portal's page.")
	case claims.NotBefore != nil && claims.NotBefore.Sub(now) > clockSkew:
		return Link{}, errBadSignedLink("This link is not valid yet.")
	}
	if err := checkClaimNames(token); err != nil {
		return Link{}, err
	}
	spec, err := claims.Check()
	if err != nil {
		return Link{}, errBadSignedLink("This link's claims can't be used. %s", err)
	}
	// No admin has seen this link, so it names no person, and its views of nodes name no tenant.
	spec.HideTenants = true
	// All links to one view share a limit on sockets.
	return Link{Spec: spec, ID: fmt.Sprint("signed ", p.Context, spec), Expires: claims.ExpiresAt.Time}, nil
}

// checkClaimNames refuses a claim that would be ignored, since the portal may have meant it to narrow the view.
func checkClaimNames(token string) error {
	payload, _ := jwt.NewParser().DecodeSegment(strings.Split(token, ".")[1]) // The token has been parsed.
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&signedClaims{}); err != nil {
		name := phrase.Clip(strings.TrimPrefix(err.Error(), "json: unknown field "), 64)
		return errBadSignedLink("This link has the claim %s, which Nodeyard doesn't know. It takes view, labelSelector, node, namespace, podSelector, theme, cluster and those of JWT itself.", name)
	}
	return nil
}
