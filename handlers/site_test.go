package handlers_test

import (
	"cmp"
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/PuerkitoBio/goquery"
	"github.com/labstack/echo/v4"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/handlers"
	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/fleet"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/query"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/storetest"
)

// site is the pages and the API over a model in memory. Its services and its store are real, but no controller runs,
// and the API server knows nothing.
type site struct {
	t       *testing.T
	runtime *fleet.Runtime
	router  *echo.Echo
	caller  access.Caller
}

func newSite(t *testing.T, model *cluster.Model) *site {
	t.Helper()
	apiServer := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(apiServer.Close)
	config := &rest.Config{Host: apiServer.URL, QPS: -1}
	conn := &cluster.Connection{Name: "test", Context: "test", Config: config, Client: kubernetes.NewForConfigOrDie(config)}
	scope := storetest.Scope(t)
	settings := fleet.Config{Clock: clock.RealClock{}}
	settings.Maintenance.Interruption = time.Hour
	runtime, err := fleet.NewRuntime(t.Context(), settings, fleet.Foundation{Conn: conn, Model: model, Store: scope})
	labtest.Must(t, err)
	// A change waits until this replica's copy of the store shows it.
	var copying sync.WaitGroup
	for _, run := range []func(context.Context){
		runtime.Drains.Run, runtime.Maintenances.Run, runtime.Policies.Run, runtime.Freezes.Run, runtime.Disruptions.Run, runtime.Hosts.Run, runtime.Embeds.Run, runtime.Timeline.Run,
	} {
		copying.Go(func() { run(t.Context()) })
	}
	t.Cleanup(copying.Wait)

	s := &site{t: t, runtime: runtime, router: echo.New(), caller: access.Caller{Name: "ana", Role: access.Admin, SignedIn: true}}
	sessions, err := access.NewSessions(t.Context(), access.SessionConfig{}, store.ServerScope{Scope: scope}, access.Key{}, access.NoTokens())
	labtest.Must(t, err)
	clusters := query.NewFleet([]query.Member{s})
	pages := &handlers.Pages{Services: runtime.Services, Fleet: clusters, Cluster: s.Describe(), Sessions: sessions}
	scripts := &api.API{Services: runtime.Services, Fleet: clusters}
	for _, route := range append(pages.Routes(), scripts.Routes()...) {
		s.router.Add(route.Method, route.Path, func(c echo.Context) error {
			auth.Set(c, auth.Identity{Caller: s.caller})
			if err := cmp.Or(c.Request().ParseForm(), route.Handle(c)); err != nil {
				return c.String(handlers.StatusOf(err), fault.From(err).Message)
			}
			return nil
		})
	}
	return s
}

func (s *site) Describe() query.Cluster { return query.Cluster{Context: "test", Name: "test"} }
func (s *site) Status() query.Status    { return s.runtime.Query.Status(s.caller) }
func (s *site) Queries() *query.Service { return s.runtime.Query }

func (s *site) send(request *http.Request, status int) *httptest.ResponseRecorder {
	s.t.Helper()
	answer := httptest.NewRecorder()
	s.router.ServeHTTP(answer, request)
	if answer.Code != status {
		s.t.Errorf("%s %s as %s gives %d, want %d: %.300s", request.Method, request.URL, s.caller.Role, answer.Code, status, answer.Body)
	}
	return answer
}

func (s *site) get(path string, status int) *httptest.ResponseRecorder {
	s.t.Helper()
	return s.send(httptest.NewRequestWithContext(s.t.Context(), http.MethodGet, path, nil), status)
}

func (s *site) submit(path string, form url.Values, status int) *httptest.ResponseRecorder {
	s.t.Helper()
	request := httptest.NewRequestWithContext(s.t.Context(), http.MethodPost, path, strings.NewReader(form.Encode()))
	request.Header.Set(echo.HeaderContentType, echo.MIMEApplicationForm)
	return s.send(request, status)
}

func (s *site) parse(answer *httptest.ResponseRecorder) *goquery.Document {
	s.t.Helper()
	page, err := goquery.NewDocumentFromReader(answer.Body)
	labtest.Must(s.t, err)
	return page
}
