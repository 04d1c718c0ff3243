// Package outbound makes HTTP requests to the addresses that the configuration names,
// with a bearer token and without following redirects.
package outbound

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/textfile"
)

// Client follows no redirect, so that a token goes only where it was meant to. It
// rereads the token file, if there is one, for each request.
func Client(tokenFile string) *http.Client {
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if tokenFile != "" {
		client.Transport = Bearer{TokenFile: tokenFile, Next: http.DefaultTransport}
	}
	return client
}

// Bearer sends a file's token with each request.
type Bearer struct {
	TokenFile string
	Next      http.RoundTripper
}

// RoundTrip adds the token.
func (b Bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := textfile.ReadToken(b.TokenFile)
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token)
	return b.Next.RoundTrip(request)
}

// ErrorText is an error's text without the address, which may hold a secret.
func ErrorText(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer in time"
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err.Error()
	}
	return err.Error()
}

// CheckURL refuses an address that is not HTTP or HTTPS. An empty one passes.
func CheckURL(flag, address string) error {
	if parsed, err := url.Parse(address); address != "" && (err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "") {
		return fault.New(fault.Invalid, "bad-flag", "%s must be an address that begins with http:// or https://.", flag)
	}
	return nil
}

// Reply is an answer's status, and the start of its body.
type Reply struct {
	Status int
	Text   string
	// RetryAfter is zero unless that header gives a number of seconds.
	RetryAfter time.Duration
}

func (r Reply) String() string { return strings.TrimSpace(fmt.Sprint(r.Status, " ", r.Text)) }

// Call makes one request. A body is JSON.
func Call(ctx context.Context, client *http.Client, method, address string, body []byte, header http.Header) (Reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	maps.Copy(request.Header, header)
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := client.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1000)) // The status is the answer; the text only explains it.
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	words := strings.Fields(strings.ToValidUTF8(string(text), ""))
	return Reply{Status: response.StatusCode, Text: strings.Join(words, " "), RetryAfter: time.Duration(seconds) * time.Second}, nil
}
