package api

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"
	"github.com/labstack/echo/v4"

	"github.com/nodeyard/nodeyard/handlers/auth"
	"github.com/nodeyard/nodeyard/handlers/route"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/query"
)

const (
	writeTimeout = 10 * time.Second
	// Pings keep proxies that cut idle connections from doing so.
	pingEvery = 10 * time.Second
	// A client that has answered no ping for this long is gone.
	pongTimeout  = time.Minute
	recheckEvery = time.Second
	closeWait    = 2 * time.Second
	maxIncoming  = 512
)

var errCredentialEnded = errors.New("the session or link has ended")

// Sockets limits, counts and ends websockets.
type Sockets struct {
	site                route.Site
	limitPerUser, limit int
	closing             context.Context //nolint:containedctx // It is the lifetime of every socket.
	closeAll            context.CancelFunc
	open                sync.WaitGroup

	mu     sync.Mutex
	total  int
	byUser map[string]int
}

// NewSockets sets the limits.
func NewSockets(site route.Site, limitPerUser, limit int) *Sockets {
	closing, closeAll := context.WithCancel(context.Background())
	return &Sockets{site: site, limitPerUser: limitPerUser, limit: limit, closing: closing, closeAll: closeAll, byUser: map[string]int{}}
}

// Close tells every client that the server is going away, and waits for the sockets to end.
func (s *Sockets) Close() {
	s.mu.Lock()
	s.closeAll()
	s.mu.Unlock()
	s.open.Wait()
}

// Count is how many sockets are open.
func (s *Sockets) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total
}

// serveSocket upgrades the request and sends the messages as JSON. The close is a normal one only if their stream ends by itself.
func serveSocket[M any](s *Sockets, c echo.Context, messages query.Stream[M]) error {
	switch {
	case !s.sameOrigin(c.Request()):
		return fault.New(fault.Forbidden, "cross-site", "A page of another site may not open this socket. Behind a proxy, set --public-url.")
	case !websocket.IsWebSocketUpgrade(c.Request()):
		return fault.New(fault.Invalid, "not-websocket", "This route takes a websocket. Behind a proxy, pass the Upgrade and Connection headers on.")
	}
	user := limitKey(c)
	if err := s.acquire(user); err != nil {
		return err
	}
	defer s.release(user)

	upgrader := websocket.Upgrader{HandshakeTimeout: writeTimeout, CheckOrigin: s.sameOrigin}
	conn, err := upgrader.Upgrade(c.Response(), c.Request(), nil)
	if err != nil {
		return nil // The upgrader has answered.
	}
	s.run(conn, auth.Of(c), func(ctx context.Context) error {
		return messages(ctx, func(message M) error {
			if err := conn.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
				return err
			}
			return conn.WriteJSON(message)
		})
	})
	return nil
}

// limitKey is whom a socket counts against.
func limitKey(c echo.Context) string {
	identity := auth.Of(c)
	switch {
	case identity.Link != nil:
		return "link " + identity.Link.ID
	case !identity.Caller.SignedIn:
		return "address " + c.RealIP()
	}
	return "user " + identity.Caller.Name
}

// run keeps the connection alive while sendAll runs, and then closes it with the reason.
func (s *Sockets) run(conn *websocket.Conn, identity auth.Identity, sendAll func(context.Context) error) {
	defer func() { _ = conn.Close() }()
	ctx, cancel := context.WithCancelCause(s.closing)
	defer cancel(nil)
	clientClosed := make(chan struct{})
	go func() {
		defer close(clientClosed)
		cancel(discardIncoming(conn))
	}()
	go func() { cancel(keepAlive(ctx, conn, identity)) }()

	err := sendAll(ctx)
	code, text := websocket.CloseTryAgainLater, "try again"
	switch {
	case err == nil:
		code, text = websocket.CloseNormalClosure, ""
	case errors.Is(context.Cause(ctx), errCredentialEnded):
		code, text = websocket.ClosePolicyViolation, errCredentialEnded.Error()
	case s.closing.Err() != nil:
		code, text = websocket.CloseGoingAway, "the server is stopping"
	case fault.Is(err, fault.Unavailable):
		text = fault.From(err).Code
	}
	_ = conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, text), time.Now().Add(closeWait))
	// Closing before the client has answered could reset the connection over its unread messages.
	select {
	case <-clientClosed:
	case <-time.After(closeWait):
	}
}

// discardIncoming drops what the client sends, but must read for pongs and the close to be seen.
func discardIncoming(conn *websocket.Conn) error {
	conn.SetReadLimit(maxIncoming)
	extend := func(string) error { return conn.SetReadDeadline(time.Now().Add(pongTimeout)) }
	conn.SetPongHandler(extend)
	err := extend("")
	for err == nil {
		_, _, err = conn.ReadMessage()
	}
	return err
}

func keepAlive(ctx context.Context, conn *websocket.Conn, identity auth.Identity) error {
	ping, recheck := time.NewTicker(pingEvery), time.NewTicker(recheckEvery)
	defer ping.Stop()
	defer recheck.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-recheck.C:
			if !identity.StillValid() {
				return errCredentialEnded
			}
		case <-ping.C:
			if err := conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(writeTimeout)); err != nil {
				return err
			}
		}
	}
}

// sameOrigin lets through programs, which send no Origin, and Nodeyard's own pages.
func (s *Sockets) sameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	if origin == "" || strings.EqualFold(origin, s.site.Origin(r)) {
		return true
	}
	parsed, err := url.Parse(origin)
	return err == nil && strings.EqualFold(parsed.Host, r.Host)
}

func (s *Sockets) acquire(user string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closing.Err() != nil:
		return fault.New(fault.Unavailable, "stopping", "The server is stopping. Try again in a moment.")
	case s.byUser[user] >= s.limitPerUser:
		return fault.New(fault.TooMany, "too-many-sockets", "You have %d sockets open, which is the limit for one user. Close some tabs.", s.limitPerUser)
	case s.total >= s.limit:
		return fault.New(fault.TooMany, "too-many-sockets", "The server has %d sockets open, which is its limit. Try again later.", s.limit)
	}
	s.byUser[user]++
	s.total++
	s.open.Add(1)
	return nil
}

func (s *Sockets) release(user string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byUser[user]--
	if s.byUser[user] == 0 {
		delete(s.byUser, user)
	}
	s.total--
	s.open.Done()
}
