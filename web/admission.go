package web

import (
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/embeds"
	"github.com/nodeyard/nodeyard/services/access/operation"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/workpool"
)

// pools bound what requests can compute and hold at once. A change never shares one with a request that changes nothing.
type pools struct {
	costly, importPreviews, imports *workpool.Pool
}

// How many requests of one caller wait for a place, and for how long.
const waiting, wait = 64, 5 * time.Second

func newLargeChangesPool() *workpool.Pool {
	return workpool.New("large requests", workpool.Limits{Places: 16, PlacesPerCaller: 4, WaitingPerCaller: waiting, Wait: wait})
}

func newPools() pools {
	oneAtATime := workpool.Limits{Places: 1, PlacesPerCaller: 1, WaitingPerCaller: waiting, Wait: wait}
	return pools{
		costly:         workpool.New("plans, previews and exports", workpool.Limits{Places: 4, PlacesPerCaller: 2, WaitingPerCaller: waiting, Wait: wait}),
		importPreviews: workpool.New("previews of imports", oneAtATime),
		imports:        workpool.New("imports", oneAtATime),
	}
}

// checkQuery refuses a query that would else be read in part: a dropped filter or option must not pass unnoticed.
func checkQuery(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if _, err := url.ParseQuery(c.Request().URL.RawQuery); err != nil {
			return fault.New(fault.Invalid, "bad-parameter", "The address's query can't be read: %s.", phrase.Clip(err.Error(), 100))
		}
		return next(c)
	}
}

// admit runs before the body is read. It checks the role of whoever sends a large one, and waits for the request's places.
func (s *clusterServer) admit(r route.Route) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			needed, err := s.poolsFor(r, c)
			if err != nil {
				return err
			}
			return inPools(c, needed, next)
		}
	}
}

func (s *clusterServer) poolsFor(r route.Route, c echo.Context) ([]*workpool.Pool, error) {
	ctx, costly := c.Request().Context(), r.IsCostly(c.QueryParams())
	switch {
	case r.Import && costly:
		return []*workpool.Pool{s.pools.importPreviews, s.pools.costly}, s.runtime.Hosts.AuthorizeImport(ctx, auth.Caller(c))
	case r.Import:
		return []*workpool.Pool{s.pools.imports}, s.runtime.Hosts.AuthorizeImport(ctx, auth.Caller(c))
	case costly || showsWorkloads(c):
		return []*workpool.Pool{s.pools.costly}, nil
	case r.Method == http.MethodGet:
		return nil, nil
	}
	large, err := hasLargeBody(c.Request())
	if !large {
		return nil, err
	}
	if r.Auth == auth.User {
		// No change needs less than this permission. The service checks the change's own.
		change := audit.Change{Action: r.Method + " " + c.Path(), Target: c.Param("name")}
		err = operation.Executor{Policy: s.runtime.Policy, Audit: s.runtime.Audit}.Authorize(ctx, auth.Caller(c), access.Operate, change)
	}
	return []*workpool.Pool{s.largeChanges}, err
}

// showsWorkloads holds for a link whose page makes plans.
func showsWorkloads(c echo.Context) bool {
	link := auth.Of(c).Link
	return link != nil && link.View == embeds.Workloads && !c.IsWebSocket()
}

func inPools(c echo.Context, needed []*workpool.Pool, next echo.HandlerFunc) error {
	if len(needed) == 0 {
		return next(c)
	}
	return needed[0].Do(c.Request().Context(), shareOf(c), func() error { return inPools(c, needed[1:], next) })
}

// shareKey holds the share of whoever set off a shared rendering, which itself has no caller's name.
const shareKey = "share"

// shareOf names a caller's share of a pool. All links have one together, and so have all who are not signed in.
func shareOf(c echo.Context) string {
	if share, set := c.Get(shareKey).(string); set {
		return share
	}
	switch identity := auth.Of(c); {
	case identity.Host != nil:
		return "host " + identity.Host.Name
	case identity.Link != nil:
		return "links"
	case identity.Caller.SignedIn:
		return "user " + identity.Caller.Name
	}
	return "anonymous"
}
