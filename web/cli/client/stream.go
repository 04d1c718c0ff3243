package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/nodeyard/nodeyard/handlers/api"
	"github.com/nodeyard/nodeyard/services/base/background"
)

const (
	// A server pings every 10 seconds, so a connection that is silent for longer than this is lost.
	silenceLimit   = 30 * time.Second
	reconnectEvery = 500 * time.Millisecond
	// reconnectFor outlasts a server's restart.
	reconnectFor = 5 * time.Minute
)

// FollowDrain gives each of a drain's events once, in order, until the drain has ended. It rides out lost connections.
func (c *Client) FollowDrain(ctx context.Context, id string, see func(api.Event)) error {
	var seq int64
	for lastConnected := time.Now(); ; {
		connected, err := c.readStream(ctx, fmt.Sprintf("/drains/%s/stream?after=%d", id, seq), func(event api.Event) {
			seq = event.Seq
			see(event)
		})
		if connected {
			lastConnected = time.Now()
		}
		switch {
		case websocket.IsCloseError(err, websocket.CloseNormalClosure):
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case isLasting(err) || time.Since(lastConnected) > reconnectFor:
			return err
		}
		c.Waiting("The connection is lost, and is tried again. The drain goes on.")
		background.Sleep(ctx, reconnectEvery)
	}
}

func isLasting(err error) bool {
	refusal, refused := errors.AsType[*RefusalError](err)
	return refused && refusal.Status < http.StatusInternalServerError && refusal.Status != http.StatusTooManyRequests
}

func (c *Client) readStream(ctx context.Context, path string, see func(api.Event)) (connected bool, err error) {
	dialer := websocket.Dialer{
		NetDialContext: c.Transport.DialContext, Proxy: c.Transport.Proxy, TLSClientConfig: c.Transport.TLSClientConfig, HandshakeTimeout: silenceLimit,
	}
	conn, response, err := dialer.DialContext(ctx, "ws"+strings.TrimPrefix(c.URL, "http")+"/api/v1"+path, c.header())
	if response != nil {
		defer func() { _ = response.Body.Close() }()
	}
	if errors.Is(err, websocket.ErrBadHandshake) {
		return false, c.errorOf(response)
	}
	if err != nil {
		return false, err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	extend := func() error { return conn.SetReadDeadline(time.Now().Add(silenceLimit)) }
	answerPing := conn.PingHandler()
	conn.SetPingHandler(func(data string) error { return errors.Join(extend(), answerPing(data)) })
	for {
		var event api.Event
		if err := extend(); err != nil {
			return true, err
		}
		if err := conn.ReadJSON(&event); err != nil {
			return true, err
		}
		see(event)
	}
}
