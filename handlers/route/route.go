// Package route says where Nodeyard is reached, and what is served there.
package route

import (
	"net/url"
	"strconv"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
)

// Route is one line of a route table.
type Route struct {
	// Path is below the site's base, with Echo's :name for a parameter.
	Method, Path string
	// Auth is who gets through. What they may then see or change is up to the services.
	Auth auth.Kind
	// WholeServer is set if it needs no cluster, and so works while one is out of reach.
	WholeServer bool
	// SharedRender is set if the page's live parts depend on the caller's grants alone, and not on who they are.
	SharedRender bool
	// Costly picks the requests that plan, preview, answer a what-if, search history or export. They share a small pool. It is nil if there are none.
	Costly Filter
	// Import is set if the body is a file of hosts, which has a limit and a queue of its own.
	Import bool
	// Streams is set for a socket or a download that may outlast the deadline of other requests.
	Streams bool
	Handle  echo.HandlerFunc
}

// IsCostly reports whether a request needs a place in the pool.
func (r Route) IsCostly(query url.Values) bool { return r.Costly != nil && r.Costly(query) }

// Filter picks some of a route's requests by their query.
type Filter func(query url.Values) bool

// Always picks every request.
func Always(url.Values) bool { return true }

// DryRuns picks the requests with dryRun=true.
func DryRuns(query url.Values) bool {
	dryRun, _ := strconv.ParseBool(query.Get("dryRun")) // The handler refuses any other text.
	return dryRun
}

// WhatIfs picks the requests that ask the capacity page a question.
func WhatIfs(query url.Values) bool {
	return query.Get("lose") != "" || query.Get("cpu") != "" || query.Get("memory") != "" || query.Get("resources") != ""
}

// Searches picks the requests that search, and so read all of the audit log or of every cluster.
func Searches(query url.Values) bool { return query.Get("q") != "" }
