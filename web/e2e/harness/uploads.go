package harness

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

func (s *Server) BeginUpload(method, path, token string, length int, headers ...string) Upload {
	s.T.Helper()
	conn, err := new(net.Dialer).DialContext(s.T.Context(), "tcp", strings.TrimPrefix(s.URL, "http://"))
	labtest.Must(s.T, err)
	s.T.Cleanup(func() { _ = conn.Close() })
	labtest.Must(s.T, conn.SetDeadline(time.Now().Add(labtest.Patience)))
	if token != "" {
		headers = append(headers, "Authorization: Bearer "+token)
	}
	headers = append(headers, "Host: nodeyard", "Connection: close", fmt.Sprint("Content-Length: ", length))
	_, err = fmt.Fprintf(conn, "%s %s HTTP/1.1\r\n%s\r\n\r\n", method, path, strings.Join(headers, "\r\n"))
	labtest.Must(s.T, err)
	return Upload{conn, s.T, bufio.NewReader(conn)}
}

// Occupy takes a caller's two places with plans whose bodies never come. The server asks for a body once it has a place.
func (s *Server) Occupy(token string) (release func()) {
	s.T.Helper()
	var held []Upload
	for range 2 {
		plan := s.BeginUpload(http.MethodPost, "/api/v1/plans", token, 100, "Expect: 100-continue")
		if status := plan.Status(); status != http.StatusContinue {
			s.T.Fatalf("a plan got %d in place of a place", status)
		}
		held = append(held, plan)
	}
	return func() {
		for _, plan := range held {
			_ = plan.Close()
		}
	}
}

// Upload is a request whose headers have been sent, and whose body is up to the test.
type Upload struct {
	net.Conn
	t       testing.TB
	answers *bufio.Reader
}

// Status reads the next answer to its end.
func (u Upload) Status() int {
	u.t.Helper()
	response, err := http.ReadResponse(u.answers, nil)
	labtest.Must(u.t, err)
	defer func() { _ = response.Body.Close() }()
	_, err = io.Copy(io.Discard, response.Body)
	labtest.Must(u.t, err)
	return response.StatusCode
}
