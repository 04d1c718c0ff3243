package api

import (
	"net/http"
	"reflect"
	"regexp"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/params"
	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/query"
)

// operation is one route of the API. Its constructors take the types that the OpenAPI
// document describes from the handler's signature, so the two can't differ.
type operation struct {
	// path is below the API's prefix, with {name} for a parameter.
	method, path, summary string
	auth                  auth.Kind
	status                int
	// query names its text parameters. A paged operation also takes limit and offset, one with a preview dryRun, and one that deletes pods deletePods and despiteFreeze.
	query       []string
	paged       bool
	deletesPods bool
	costly      route.Filter
	streams     bool
	wholeServer bool
	// body and answer are nil if there is none. preview is the answer to ?dryRun=true.
	body, answer, preview reflect.Type
	// serve reads the request, calls the handler and sends its answer with the status.
	serve func(r request, status int) error
}

func (o operation) withQuery(names ...string) operation {
	o.query = slices.Concat(o.query, names)
	return o
}

func (o operation) withPages() operation {
	o.paged = true
	return o
}

func (o operation) deletingPods() operation {
	o.deletesPods = true
	return o
}

func (o operation) ofWholeServer() operation {
	o.wholeServer = true
	return o
}

func (o operation) withStatus(status int) operation {
	o.status = status
	return o
}

func (o operation) withAuth(kind auth.Kind) operation {
	o.auth = kind
	return o
}

func (o operation) costlyIf(filter route.Filter) operation {
	o.costly = filter
	return o
}

func (o operation) streaming() operation {
	o.streams = true
	return o
}

// read is a GET.
func read[A any](path, summary string, handle func(request) (A, error)) operation {
	return write(http.MethodGet, path, summary, func(r request, _ ignoredBody) (A, error) { return handle(r) })
}

// list is a GET that takes limit and offset.
func list[T any](path, summary string, handle func(request) (List[T], error)) operation {
	return read(path, summary, handle).withPages()
}

// write is a request with a body.
func write[B, A any](method, path, summary string, handle func(request, B) (A, error)) operation {
	o := operation{method: method, path: path, summary: summary, status: http.StatusOK, body: of[B](), answer: of[A]()}
	if o.body == of[noBody]() || o.body == of[ignoredBody]() {
		o.body = nil
	}
	if o.answer == of[noContent]() {
		o.answer = nil
		o.status = http.StatusNoContent
	}
	o.serve = func(r request, status int) error { return call(r, status, handle) }
	return o
}

// writeOrPreview is a write that calls preview instead in a dry run.
func writeOrPreview[B, A, P any](method, path, summary string, handle func(request, B) (A, error), preview func(request, B) (P, error)) operation {
	o := write(method, path, summary, handle)
	o.preview, o.costly = of[P](), route.DryRuns
	o.serve = func(r request, status int) error {
		dryRun, err := params.Flag(r, "dryRun")
		if err != nil {
			return err
		}
		if dryRun {
			return call(r, http.StatusOK, preview)
		}
		return call(r, status, handle)
	}
	return o
}

// socket is a websocket of messages. An error from open is answered before the upgrade.
func socket[M any](sockets *Sockets, path, summary string, open func(request) (query.Stream[M], error)) operation {
	return operation{
		method: http.MethodGet, path: path, summary: summary, status: http.StatusSwitchingProtocols, answer: of[M](), streams: true,
		serve: func(r request, _ int) error {
			messages, err := open(r)
			if err != nil {
				return err
			}
			return serveSocket(sockets, r.Context, messages)
		},
	}
}

func call[B, A any](r request, status int, handle func(request, B) (A, error)) error {
	body, err := readBody[B](r.Request().Body)
	if err != nil {
		return err
	}
	answer, err := handle(r, body)
	if err != nil {
		return err
	}
	return writeAnswer(r.Context, status, answer)
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

func (o operation) route() route.Route {
	known := o.queryParameters()
	return route.Route{
		Method: o.method, Path: prefix + pathParameter.ReplaceAllString(o.path, ":$1"), Auth: o.auth, WholeServer: o.wholeServer,
		Costly: o.costly, Import: o.body == of[upload](), Streams: o.streams,
		Handle: func(c echo.Context) error {
			if err := checkQuery(o.method, c.QueryParams(), known); err != nil {
				return err
			}
			deletePods, err := params.DeletePods(c)
			if err != nil && o.deletesPods {
				return err
			}
			return o.serve(request{c, deletePods}, o.status)
		},
	}
}
