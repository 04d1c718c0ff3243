// Package api serves the JSON routes and the websockets. Its types are the
// public contract, kept apart from what the services store.
package api

import (
	"context"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/query"
)

// API holds the API's handlers. They read through Query alone, so the other services appear only with their changes.
type API struct {
	fleet.Services
	Fleet   *query.Fleet
	Site    route.Site
	Sockets *Sockets
}

// request is what a handler gets of an HTTP request, beside its body.
type request struct {
	echo.Context
	// deletePods is the consent of an operation that is marked as deletingPods.
	deletePods rules.Consent
}

func (r request) ctx() context.Context  { return r.Request().Context() }
func (r request) caller() access.Caller { return auth.Caller(r.Context) }
func (r request) name() string          { return r.Param("name") }
func (r request) id() string            { return r.Param("id") }

// setLocation names the resource that a request has created.
func (a *API) setLocation(r request, path string) {
	r.Response().Header().Set(echo.HeaderLocation, a.Site.BaseOf(r.Request())+prefix+path)
}
