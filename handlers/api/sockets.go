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

	"github.com/nodeyard/nodeyard/handlers/visit"
	"github.com/nodeyard/nodeyard/services/fault"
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

var errUnwelcome = errors.New("the session or link has ended")

// Sockets admits, counts and ends websockets.
type Sockets struct {
	site           visit.Site
	perUser, inAll int
	closing        context.Context //nolint:containedctx // It is the lifetime of every socket.
	closeAll       context.CancelFunc
	open           sync.WaitGroup

	mu     sync.Mutex
	total  int
	byUser map[string]int
}

// NewSockets sets the limits.
func NewSockets(site visit.Site, perUser, inAll int) *Sockets {
	closing, closeAll := context.WithCancel(context.Background())
	return &Sockets{site: site, perUser: perUser, inAll: inAll, closing: closing, closeAll: closeAll, byUser: map[string]int{}}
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

type socket struct{ conn *websocket.Conn }

func send[T Event | Changed | Onboarding](s *socket, message T) error {
	if err := s.conn.SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return err
	}
	return s.conn.WriteJSON(message)
}

// serve upgrades the request and runs speak. Only if speak returns nil is the close a normal one.
func (s *Sockets) serve(c echo.Context, speak func(context.Context, *socket) error) error {
	visitor := visit.Of(c)
	switch {
	case !s.sameOrigin(c.Request()):
		return fault.New(fault.Forbidden, "cross-site", "A page of another site may not open this socket. Behind a proxy, set --public-url.")
	case !websocket.IsWebSocketUpgrade(c.Request()):
		return fault.New(fault.Invalid, "not-websocket", "This route takes a websocket. Behind a proxy, pass the Upgrade and Connection headers on.")
	}
	user := "user " + visitor.Name
	if visitor.Link != nil {
		user = "link " + visitor.Link.ID
	} else if !visitor.SignedIn {
		user = "address " + c.RealIP()
	}
	if err := s.admit(user); err != nil {
		return err
	}
	defer s.release(user)

	upgrader := websocket.Upgrader{HandshakeTimeout: writeTimeout, CheckOrigin: s.sameOrigin}
	conn, err := upgrader.Upgrade(c.Response(), c.Request(), nil)
	if err != nil {
		return nil // The upgrader has answered.
	}
	s.converse(conn, visitor, speak)
	return nil
}

func (s *Sockets) converse(conn *websocket.Conn, visitor visit.Visitor, speak func(context.Context, *socket) error) {
	defer func() { _ = conn.Close() }()
	ctx, end := context.WithCancelCause(s.closing)
	defer end(nil)
	hungUp := make(chan struct{})
	go func() {
		defer close(hungUp)
		end(listen(conn))
	}()
	go func() { end(keepAlive(ctx, conn, visitor)) }()

	code, text := websocket.CloseTryAgainLater, "try again"
	switch err := speak(ctx, &socket{conn}); {
	case err == nil:
		code, text = websocket.CloseNormalClosure, ""
	case errors.Is(context.Cause(ctx), errUnwelcome):
		code, text = websocket.ClosePolicyViolation, errUnwelcome.Error()
	case s.closing.Err() != nil:
		code, text = websocket.CloseGoingAway, "the server is stopping"
	}
	_ = conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, text), time.Now().Add(closeWait))
	// Closing before the client has answered could reset the connection over its unread messages.
	select {
	case <-hungUp:
	case <-time.After(closeWait):
	}
}

// listen discards what the client sends, but must read for pongs and the close to be seen.
func listen(conn *websocket.Conn) error {
	conn.SetReadLimit(maxIncoming)
	extend := func(string) error { return conn.SetReadDeadline(time.Now().Add(pongTimeout)) }
	conn.SetPongHandler(extend)
	err := extend("")
	for err == nil {
		_, _, err = conn.ReadMessage()
	}
	return err
}

func keepAlive(ctx context.Context, conn *websocket.Conn, visitor visit.Visitor) error {
	ping, recheck := time.NewTicker(pingEvery), time.NewTicker(recheckEvery)
	defer ping.Stop()
	defer recheck.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-recheck.C:
			if !visitor.StillWelcome() {
				return errUnwelcome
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

func (s *Sockets) admit(user string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closing.Err() != nil:
		return fault.New(fault.Unavailable, "stopping", "The server is stopping. Try again in a moment.")
	case s.byUser[user] >= s.perUser:
		return fault.New(fault.TooMany, "too-many-sockets", "You have %d sockets open, which is the limit for one user. Close some tabs.", s.perUser)
	case s.total >= s.inAll:
		return fault.New(fault.TooMany, "too-many-sockets", "The server has %d sockets open, which is its limit. Try again later.", s.inAll)
	}
	s.byUser[user]++
	s.total++
	s.open.Add(1)
	return nil
}

func (s *Sockets) release(user string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byUser[user]--; s.byUser[user] == 0 {
		delete(s.byUser, user)
	}
	s.total--
	s.open.Done()
}
