// Package auth carries who makes a request from the middleware that finds out to the handlers.
package auth

import (
	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/hosts"
)

// Kind is the credential that a route requires.
type Kind int

// The kinds of credential.
const (
	// User is a token or a session, or none if anonymous viewers are allowed.
	User Kind = iota
	// None lets anyone through.
	None
	// EmbedLink is the token in the route's path.
	EmbedLink
	// Agent is a host's token.
	Agent
)

// Identity is whoever makes a request.
type Identity struct {
	Caller access.Caller
	// Link is set if the request came by an embed link.
	Link *embeds.Link
	// Host is set if the request came from that host's agent.
	Host *hosts.Host
	// ByProxy is set if a proxy has signed the caller in, so that there is no session to end.
	ByProxy bool
	// StillValid checks the credential again, for a socket that outlives its request.
	StillValid func() bool
}

const contextKey = "identity"

// Set records the request's identity.
func Set(c echo.Context, identity Identity) { c.Set(contextKey, identity) }

// Of returns the request's identity. If none was set, its caller has no permission.
func Of(c echo.Context) Identity {
	identity, _ := c.Get(contextKey).(Identity)
	return identity
}

// Caller returns the request's caller.
func Caller(c echo.Context) access.Caller { return Of(c).Caller }
