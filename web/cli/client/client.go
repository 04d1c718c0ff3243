// Package client calls Nodeyard's API, for the command line.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/outbound"
)

const (
	requestTimeout = 70 * time.Second
	// A server that is not ready is waited for while it makes progress, and else for so long.
	notReadyPatience = time.Minute
	maxRetryDelay    = 250 * time.Millisecond
)

// Client calls the API of one cluster.
type Client struct {
	// URL is that of the cluster's pages, with no last slash.
	URL, Token string
	Transport  *http.Transport
	// Waiting hears, again and again, why there is no answer yet.
	Waiting func(why string)
}

// RefusalError is an answer that is a problem.
type RefusalError struct{ api.Problem }

func (e *RefusalError) Error() string { return e.Detail }

// NoBody is the body of a request or an answer that has none.
type NoBody struct{}

// Read is for a request that changes nothing. It fails if the server says that its data is stale.
func Read[Out, In any](ctx context.Context, c *Client, method, path string, in In) (Out, error) {
	out, header, err := call[Out](ctx, c, method, path, in)
	if since := header.Get("Nodeyard-Stale-Since"); err == nil && since != "" {
		err = fmt.Errorf("the server has lost the cluster or its store since %s, so its answer may be out of date", since)
	}
	return out, err
}

// Get is Read with no body.
func Get[Out any](ctx context.Context, c *Client, path string) (Out, error) {
	return Read[Out](ctx, c, http.MethodGet, path, NoBody{})
}

// Send is for any other request.
func Send[Out, In any](ctx context.Context, c *Client, method, path string, in In) (Out, error) {
	out, _, err := call[Out](ctx, c, method, path, in)
	return out, err
}

// call repeats only a request that the server has refused before doing anything.
func call[Out, In any](ctx context.Context, c *Client, method, path string, in In) (out Out, header http.Header, err error) {
	var body []byte
	if _, isEmpty := any(in).(NoBody); !isEmpty {
		if body, err = json.Marshal(in); err != nil {
			return out, nil, err
		}
	}
	var why string
	var giveUp time.Time
	for delay := 5 * time.Millisecond; ; delay = min(delay*5/4, maxRetryDelay) {
		header, err = c.exchange(ctx, method, path, body, func(answer io.Reader) error { return json.NewDecoder(answer).Decode(&out) })
		refusal, refused := errors.AsType[*RefusalError](err)
		if !refused || refusal.Code != "syncing" && refusal.Code != "busy" {
			return out, header, err
		}
		if refusal.Detail != why {
			why, giveUp = refusal.Detail, time.Now().Add(notReadyPatience)
		}
		progress, _, _ := strings.Cut(why, " Try again")
		c.Waiting(progress)
		if time.Now().After(giveUp) || !background.Sleep(ctx, delay) {
			return out, header, err
		}
	}
}

func (c *Client) header() http.Header {
	header := http.Header{"Content-Type": {"application/json"}}
	if c.Token != "" {
		header.Set("Authorization", "Bearer "+c.Token)
	}
	return header
}

func (c *Client) exchange(ctx context.Context, method, path string, body []byte, decode func(io.Reader) error) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.URL+"/api/v1"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = c.header()
	// A transport follows no redirect, so the token goes nowhere else.
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%s doesn't answer: %s", c.URL, outbound.ErrorText(err))
	}
	defer func() { _ = response.Body.Close() }()
	switch {
	case response.StatusCode == http.StatusNoContent:
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, c.errorOf(response)
	case decode(response.Body) != nil:
		return nil, fmt.Errorf("the answer of %s is cut short, or is not Nodeyard's", c.URL)
	}
	return response.Header, nil
}

func (c *Client) errorOf(response *http.Response) error {
	var refusal RefusalError
	if json.NewDecoder(response.Body).Decode(&refusal.Problem) != nil || refusal.Detail == "" {
		return fmt.Errorf("%s answered %s, and not as Nodeyard does; check --server, and any proxy in between", c.URL, response.Status)
	}
	return &refusal
}
