package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

func TestASlowRequestGetsAnErrorBeforeItsConnectionCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := echo.New().NewContext(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), httptest.NewRecorder())
		began := time.Now()
		err := withDeadline(func(c echo.Context) error {
			<-c.Request().Context().Done()
			return c.Request().Context().Err()
		})(c)
		if fault.From(err).Code != "too-slow" || time.Since(began) >= responseTimeout || c.Request().Context().Err() != nil {
			t.Errorf("after %s it ends with %v", time.Since(began), err)
		}
	})
}

func TestOnlySocketsAndTheBackupHaveNoDeadline(t *testing.T) {
	for _, r := range RouteTable() {
		isStream := strings.HasSuffix(r.Path, "/live") || strings.HasSuffix(r.Path, "/stream") || r.Path == "/api/v1/backup"
		if r.Streams != isStream {
			t.Errorf("%s %s streams: %t", r.Method, r.Path, r.Streams)
		}
	}
}
