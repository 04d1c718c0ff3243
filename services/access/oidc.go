package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/gorilla/securecookie"
	"golang.org/x/oauth2"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const (
	flowPurpose = "sign-in"
	groupsScope = "groups"
	// FlowLifetime is how long a person has to sign in at the provider.
	FlowLifetime    = 10 * time.Minute
	providerTimeout = 10 * time.Second
)

// OIDCConfig names an OpenID Connect provider.
type OIDCConfig struct {
	Issuer        string   `name:"oidc-issuer" group:"Sign-in" placeholder:"URL" help:"An OpenID Connect provider."`
	ClientID      string   `name:"oidc-client-id" group:"Sign-in" placeholder:"ID" help:"Nodeyard's client at the provider."`
	ClientSecret  string   `name:"oidc-client-secret" group:"Sign-in" placeholder:"SECRET" help:"Its secret, if it has one."`
	Scopes        []string `name:"oidc-scopes" group:"Sign-in" default:"openid,profile,email,groups" help:"The scopes to ask for. Unless this is set, groups is asked for only if the provider lists it."`
	UsernameClaim string   `name:"oidc-username-claim" group:"Sign-in" placeholder:"CLAIM" help:"The claim that names the user, as for the API server. By default email."`
	GroupsClaim   string   `name:"oidc-groups-claim" group:"Sign-in" default:"groups" help:"The claim that lists groups, in the ID token or from userinfo."`
	// GroupsScopeOptional has the scope groups asked for only where discovery lists it.
	GroupsScopeOptional bool `kong:"-"`
}

// OIDC signs people in by the code flow with PKCE.
type OIDC struct {
	config      OIDCConfig
	redirectURL string
	sessions    *Sessions
	codec       *securecookie.SecureCookie
	client      *http.Client
	// provider is found at the first sign-in, so that its outage doesn't keep Nodeyard from starting.
	provider atomic.Pointer[oidc.Provider]
}

// flow is what the browser keeps, in an encrypted cookie, while it is at the provider.
type flow struct {
	State, Nonce, Verifier, Next string
}

// NewOIDC returns the sign-in for one provider.
func NewOIDC(config OIDCConfig, redirectURL string, sessions *Sessions) *OIDC {
	return &OIDC{
		config: config, redirectURL: redirectURL, sessions: sessions,
		codec: sessions.key.codec(flowPurpose, FlowLifetime), client: &http.Client{Timeout: providerTimeout},
	}
}

// CookieName is the name of the cookie that Begin's value goes in.
func (o *OIDC) CookieName() string { return o.sessions.key.CookieName(flowPurpose) }

func (o *OIDC) oauth(ctx context.Context) (*oauth2.Config, error) {
	if o.provider.Load() == nil {
		provider, err := oidc.NewProvider(ctx, o.config.Issuer)
		if err != nil {
			return nil, fault.New(fault.Unavailable, "provider-unreachable", "The identity provider %s can't be used. Try again, or sign in with a token.", o.config.Issuer).Because(err)
		}
		o.provider.Store(provider)
	}
	return &oauth2.Config{
		ClientID: o.config.ClientID, ClientSecret: o.config.ClientSecret, Endpoint: o.provider.Load().Endpoint(),
		RedirectURL: o.redirectURL, Scopes: o.scopes(),
	}, nil
}

// scopes allows for Entra ID, Google and Keycloak, which refuse a scope that they don't know.
func (o *OIDC) scopes() []string {
	var discovery struct {
		Scopes []string `json:"scopes_supported"`
	}
	_ = o.provider.Load().Claims(&discovery) // An odd document lists none.
	if !o.config.GroupsScopeOptional || slices.Contains(discovery.Scopes, groupsScope) {
		return o.config.Scopes
	}
	return slices.DeleteFunc(slices.Clone(o.config.Scopes), func(scope string) bool { return scope == groupsScope })
}

// Begin returns the provider's address, and the cookie that ties the answer to this browser.
func (o *OIDC) Begin(ctx context.Context, next string) (address, cookie string, err error) {
	oauth, err := o.oauth(oidc.ClientContext(ctx, o.client))
	if err != nil {
		return "", "", err
	}
	f := flow{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Next: next}
	cookie, err = o.codec.Encode(flowPurpose, f)
	return oauth.AuthCodeURL(f.State, oidc.Nonce(f.Nonce), oauth2.S256ChallengeOption(f.Verifier)), cookie, err
}

// Finish checks the provider's answer, which is the callback's query, and returns a session cookie and where to go.
func (o *OIDC) Finish(ctx context.Context, cookie string, answer url.Values) (sessionCookie, next string, err error) {
	var f flow
	if o.codec.Decode(flowPurpose, cookie, &f) != nil || f.State != answer.Get("state") {
		return "", "", fault.New(fault.Unauthenticated, "sign-in-expired", "This sign-in was not started in this browser, or took too long. Start it again.")
	}
	if answer.Has("error") {
		return "", "", errProviderRefused(answer.Get("error"), answer.Get("error_description"))
	}
	person, err := o.readClaims(oidc.ClientContext(ctx, o.client), f, answer.Get("code"))
	if err != nil {
		return "", "", err
	}
	name, err := person.name(o.config.UsernameClaim, o.sessions.config.ForRBAC)
	if err != nil {
		return "", "", err
	}
	if !person.has(o.config.GroupsClaim) {
		return "", "", fault.New(fault.Forbidden, CodeNoRole,
			"%s is in no group that has a role: the identity provider sent no claim %q. An admin can have it sent, or set --oidc-groups-claim.", name, o.config.GroupsClaim)
	}
	sessionCookie, err = o.sessions.beginAs(ctx, name, person.list(o.config.GroupsClaim))
	return sessionCookie, f.Next, err
}

func errProviderRefused(code, description string) error {
	reason := strings.TrimSuffix(phrase.Clip(code, 100)+": "+phrase.Clip(description, 500), ": ")
	return fault.New(fault.Unauthenticated, "sign-in-refused", "The identity provider refused the sign-in, saying %q.", reason)
}

var errNotConfirmed = fault.New(fault.Unauthenticated, "sign-in-failed", "The identity provider did not confirm the sign-in. Start it again.")

// readClaims trades the code for an ID token, and asks the userinfo endpoint for what that lacks.
func (o *OIDC) readClaims(ctx context.Context, f flow, code string) (person claims, err error) {
	oauth, err := o.oauth(ctx)
	if err != nil {
		return nil, err
	}
	granted, err := oauth.Exchange(ctx, code, oauth2.VerifierOption(f.Verifier))
	if err != nil {
		return nil, errNotConfirmed.Because(err)
	}
	provider := o.provider.Load()
	raw, _ := granted.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: o.config.ClientID}).Verify(ctx, raw)
	if err != nil || token.Nonce != f.Nonce || token.Claims(&person) != nil {
		return nil, errNotConfirmed.Because(err)
	}
	if person.omitsForLength(o.config.GroupsClaim) {
		return nil, fault.New(fault.Forbidden, "groups-overage",
			"You are in too many groups for the identity provider to list: Entra ID sent its overage claim instead. "+
				"An admin can have it send only the groups that are assigned to the application, or use app roles with --oidc-groups-claim=roles.")
	}
	if o.lacksAClaim(person) && provider.UserInfoEndpoint() != "" {
		err = o.addUserInfo(ctx, person, granted)
	}
	return person, err
}

func (o *OIDC) lacksAClaim(person claims) bool {
	nameMatters := o.config.UsernameClaim != "" || o.sessions.config.ForRBAC
	return !person.has(o.config.GroupsClaim) || nameMatters && !person.has(cmp.Or(o.config.UsernameClaim, emailClaim))
}

func (o *OIDC) addUserInfo(ctx context.Context, person claims, granted *oauth2.Token) error {
	var more claims
	info, err := o.provider.Load().UserInfo(ctx, oauth2.StaticTokenSource(granted))
	if err != nil || info.Subject != person.text(subjectClaim) || info.Claims(&more) != nil {
		return fault.New(fault.Unauthenticated, "sign-in-failed", "The ID token lacks your name or your groups, and the identity provider's userinfo endpoint did not give them.").Because(err)
	}
	for claim, value := range more {
		if !person.has(claim) {
			person[claim] = value
		}
	}
	return nil
}
