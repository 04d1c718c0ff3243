package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/PuerkitoBio/goquery"
	"github.com/gorilla/websocket"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// Client makes requests as one caller. It follows no redirect.
type Client struct {
	T      testing.TB
	Base   string
	Header http.Header
	Jar    http.CookieJar
}

func (s *Server) As(token string) Client {
	c := Client{T: s.T, Base: s.URL}
	if token == "" {
		return c
	}
	return c.With("Authorization", "Bearer "+token)
}

// SignedIn has a session cookie and no token.
func (s *Server) SignedIn(token string) Client {
	s.T.Helper()
	c := s.As("").WithCookies()
	c.Submit("/login", url.Values{"token": {token}}).Is(http.StatusSeeOther)
	return c
}

func (c Client) WithCookies() Client {
	c.Jar, _ = cookiejar.New(nil)
	return c
}

func (c Client) With(name, value string) Client {
	if c.Header = c.Header.Clone(); c.Header == nil {
		c.Header = http.Header{}
	}
	c.Header.Set(name, value)
	return c
}

type Answer struct {
	t      testing.TB
	Asked  string
	Status int
	Header http.Header
	Body   string
}

func (c Client) Do(method, path, body string) Answer {
	c.T.Helper()
	request, err := http.NewRequestWithContext(c.T.Context(), method, c.Base+path, strings.NewReader(body))
	labtest.Must(c.T, err)
	if c.Header != nil {
		request.Header = c.Header.Clone()
	}
	request.Close = true // Tests kill servers, and a kept connection would die with them.
	browser := http.Client{Jar: c.Jar, Timeout: labtest.Patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := browser.Do(request)
	labtest.Must(c.T, err)
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	labtest.Must(c.T, err)
	a := Answer{c.T, method + " " + path, response.StatusCode, response.Header, string(content)}
	a.checkDescribed(method, path)
	return a
}

func (c Client) Get(path string) Answer {
	c.T.Helper()
	return c.Do(http.MethodGet, path, "")
}

func (c Client) Post(path, body string) Answer {
	c.T.Helper()
	return c.With("Content-Type", "application/json").Do(http.MethodPost, path, body)
}

func (c Client) Submit(path string, form url.Values) Answer {
	c.T.Helper()
	return c.With("Content-Type", "application/x-www-form-urlencoded").Do(http.MethodPost, path, form.Encode())
}

// Is checks the status, and that the body holds each of the words.
func (a Answer) Is(status int, words ...string) Answer {
	a.t.Helper()
	if a.Status != status {
		a.t.Fatalf("%s answered %d, want %d: %.1500s", a.Asked, a.Status, status, a.Body)
	}
	for _, word := range words {
		if !strings.Contains(a.Body, word) {
			a.t.Fatalf("%s does not say %q: %.1500s", a.Asked, word, a.Body)
		}
	}
	return a
}

func (a Answer) IsProblem(status int, code string, words ...string) api.Problem {
	a.t.Helper()
	problem := Decoded[api.Problem](a.Is(status, words...))
	if problem.Code != code || problem.Status != status || problem.Title == "" || a.Header.Get("Content-Type") != "application/problem+json" {
		a.t.Fatalf("%s answered %+v as %s, want code %s", a.Asked, problem, a.Header.Get("Content-Type"), code)
	}
	return problem
}

func (a Answer) Page() *goquery.Document {
	a.t.Helper()
	document, err := goquery.NewDocumentFromReader(strings.NewReader(a.Body))
	labtest.Must(a.t, err)
	return document
}

// Text is what the matching elements say, with white space folded.
func (a Answer) Text(selector string) string {
	return strings.Join(strings.Fields(a.Page().Find(selector).Text()), " ")
}

func (a Answer) Says(selector string, words ...string) Answer {
	a.t.Helper()
	for _, word := range words {
		if text := a.Text(selector); !strings.Contains(text, word) {
			a.t.Fatalf("%s: %s says %q, want %q", a.Asked, selector, text, word)
		}
	}
	return a
}

// Form is what a browser would send for the matching form with the named boxes ticked. It leaves out lists to choose from.
func (a Answer) Form(selector string, ticks ...string) url.Values {
	a.t.Helper()
	values := url.Values{}
	for _, input := range a.Page().Find(selector).Find("input[name]").EachIter() {
		name := input.AttrOr("name", "")
		if !input.Is("[type=checkbox]:not([checked])") || slices.Contains(ticks, name) {
			values.Add(name, input.AttrOr("value", ""))
		}
	}
	for _, name := range ticks {
		if !values.Has(name) {
			a.t.Fatalf("%s: %s has no box named %s", a.Asked, selector, name)
		}
	}
	return values
}

// AwaitText gets a page until the matching elements say the words.
func (c Client) AwaitText(path, selector, words string) (a Answer) {
	c.T.Helper()
	labtest.Soon(func() bool {
		a = c.Get(path)
		return strings.Contains(a.Text(selector), words)
	})
	return a.Says(selector, words)
}

func Decoded[T any](a Answer) (value T) {
	a.t.Helper()
	decoder := json.NewDecoder(bytes.NewReader([]byte(a.Body)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		a.t.Fatalf("%s answered %d %.1500s: %v", a.Asked, a.Status, a.Body, err)
	}
	return value
}

func (c Client) Node(name string) api.NodeDetail {
	c.T.Helper()
	return Decoded[api.NodeDetail](c.Get("/api/v1/nodes/" + name).Is(http.StatusOK))
}

func (c Client) Drain(node, options string) api.Drain {
	c.T.Helper()
	return Decoded[api.Drain](c.Post("/api/v1/drains", `{"node":"`+node+`","options":{`+options+`}}`).Is(http.StatusAccepted))
}

// AwaitDrain rides out answers of 503.
func (c Client) AwaitDrain(id, what string, holds func(api.Drain) bool) (d api.Drain) {
	c.T.Helper()
	if !labtest.Soon(func() bool {
		a := c.Get("/api/v1/drains/" + id)
		if a.Status == http.StatusServiceUnavailable {
			return false
		}
		d = Decoded[api.Drain](a.Is(http.StatusOK))
		return holds(d) || d.State != drain.Running
	}) || !holds(d) {
		c.T.Fatalf("waiting until %s, the drain is %+v", what, d)
	}
	return d
}

func (c Client) AwaitEnd(id string, state drain.State) api.Drain {
	c.T.Helper()
	return c.AwaitDrain(id, "it has "+string(state), func(d api.Drain) bool { return d.State == state })
}

func (c Client) AwaitFirstPod(id string, state drain.PodState) {
	c.T.Helper()
	c.AwaitDrain(id, "its first pod is "+string(state), func(d api.Drain) bool { return d.Pods[0].State == state })
}

// Dial returns a socket, or nil and the status of the refusal.
func (c Client) Dial(path string) (*websocket.Conn, int) {
	c.T.Helper()
	dialer := websocket.Dialer{Jar: c.Jar}
	conn, response, err := dialer.DialContext(c.T.Context(), "ws"+strings.TrimPrefix(c.Base, "http")+path, c.Header)
	if response == nil {
		c.T.Fatal(err)
		return nil, 0
	}
	_ = response.Body.Close()
	if err == nil {
		c.T.Cleanup(func() { _ = conn.Close() })
		labtest.Must(c.T, conn.SetReadDeadline(time.Now().Add(labtest.Patience)))
	}
	return conn, response.StatusCode
}

func (c Client) Socket(path string) *websocket.Conn {
	c.T.Helper()
	conn, status := c.Dial(path)
	if conn == nil {
		c.T.Fatalf("the socket %s was refused with %d", path, status)
	}
	return conn
}

// ReadToEnd returns a socket's messages and its close code.
func ReadToEnd[T any](conn *websocket.Conn) (messages []T, code int) {
	for {
		var message T
		if err := conn.ReadJSON(&message); err != nil {
			if closed, ok := errors.AsType[*websocket.CloseError](err); ok {
				code = closed.Code
			}
			return messages, code
		}
		messages = append(messages, message)
	}
}

// History reads a drain's whole stream, and checks that it has no gap and ends normally.
func (c Client) History(id string) []api.Event {
	c.T.Helper()
	events, code := ReadToEnd[api.Event](c.Socket("/api/v1/drains/" + id + "/stream"))
	for i, event := range events {
		if event.Seq != int64(i+1) || (event.State != drain.Running) != (i == len(events)-1) {
			c.T.Fatalf("event %d of %d is %+v", i+1, len(events), event)
		}
	}
	if code != websocket.CloseNormalClosure || len(events) == 0 {
		c.T.Fatalf("the stream closed with %d after %d events", code, len(events))
	}
	return events
}
