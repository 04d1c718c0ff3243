// Package notify posts messages to a Slack-compatible webhook, and stores each until it is delivered.
package notify

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/store"
	"github.com/nodeyard/nodeyard/services/store/controller"
)

const (
	// Past maxBacklog messages, the oldest are dropped.
	maxBacklog  = 1000
	postTimeout = 10 * time.Second
	maxDelay    = time.Minute
	// A message that is delivered later than this says when it was written.
	lateAfter = 5 * time.Minute
)

// Config holds the settings of chat messages.
type Config struct {
	URL     string `name:"notify-url" group:"Drains" placeholder:"URL" help:"A Slack-compatible webhook that hears when work starts, ends or needs a person."`
	Cluster string `kong:"-"`
	// Site is where the links in messages lead.
	Site string `kong:"-"`
}

// message is the stored record.
type message struct {
	Key     string    `json:"key"`
	Written time.Time `json:"written"`
	Text    string    `json:"text"`
	Path    string    `json:"path"`
}

// Chat posts Slack-compatible messages. A nil Chat posts nothing.
type Chat struct {
	config   Config
	store    *store.Scope
	messages store.Collection[message]
	backlog  *store.Mirror[message, message]

	mu            sync.Mutex
	lastKeyMillis int64
}

// NewChat loads the undelivered messages, or returns nil if there is no webhook. Run follows them, and Controller delivers them.
func NewChat(ctx context.Context, config Config, scope *store.Scope) (_ *Chat, err error) {
	if config.URL == "" {
		return nil, nil
	}
	c := &Chat{config: config, store: scope, messages: store.NewCollection[message](scope, "chat-messages", 1)}
	c.backlog, err = store.NewMirror(ctx, c.messages, store.Whole[message])
	return c, err
}

// Run follows the stored messages until ctx ends.
func (c *Chat) Run(ctx context.Context) { c.backlog.Run(ctx) }

// Post returns the operation that stores a message with a link to a page. Commit it together with what it reports.
func (c *Chat) Post(now time.Time, text, path string) store.TxnOp {
	if c == nil {
		return store.TxnOp{}
	}
	key := c.nextKey(now)
	return c.messages.Put(key, message{Key: key, Written: now.UTC(), Text: phrase.Clip(text, 1500), Path: path})
}

// nextKey gives messages of one millisecond keys in the order of their posting.
func (c *Chat) nextKey(now time.Time) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastKeyMillis = max(now.UnixMilli(), c.lastKeyMillis+1)
	return store.NewID(time.UnixMilli(c.lastKeyMillis))
}

// Controller delivers the messages, oldest first. It is for the elected replica.
func (c *Chat) Controller() controller.Controller {
	return controller.Controller{
		Name: "chat", Watch: []*background.Signal{c.backlog.Changes()}, Keys: func() []string { return []string{"all"} },
		NewReconciler: func(work *controller.Work) controller.Reconciler { return &sender{Chat: c, work: work} },
	}
}

type sender struct {
	*Chat
	work     *controller.Work
	failures int
	retryAt  time.Time
	// delivered is the key of the last message that the webhook took, so that a store that is down doesn't repeat it.
	delivered string
}

// Reconcile delivers one message. Its removal brings on the next.
func (s *sender) Reconcile(ctx context.Context, _ string) (time.Duration, error) {
	waiting := s.backlog.All()
	if len(waiting) == 0 {
		return 0, nil
	}
	oldest := slices.MinFunc(waiting, func(a, b message) int { return strings.Compare(a.Key, b.Key) })
	now := s.work.Clock.Now()
	switch {
	case len(waiting) > maxBacklog:
		slog.Warn("too many notifications are waiting; the oldest was dropped")
	case now.Before(s.retryAt):
		return s.retryAt.Sub(now), nil
	case oldest.Key != s.delivered:
		if err := s.send(ctx, oldest, now); err != nil {
			s.failures++
			delay := controller.Backoff(s.failures, maxDelay)
			s.retryAt = s.work.Clock.Now().Add(delay)
			slog.Warn("a notification was not delivered, and will be tried again", "cause", outbound.ErrorText(err))
			return delay, nil
		}
		s.failures, s.delivered = 0, oldest.Key
	}
	revision, err := s.store.Commit(ctx, s.messages.Delete(oldest.Key), s.work.Term.Fence())
	s.backlog.WaitFor(ctx, revision)
	return 0, err
}

// Slack takes <…> for a link or a mention.
var escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (c *Chat) send(ctx context.Context, m message, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	if now.Sub(m.Written) > lateAfter {
		m.Text = "Delayed since " + m.Written.Format("Jan 2 15:04 MST") + ": " + m.Text
	}
	body, _ := json.Marshal(struct { // Text always encodes.
		Text string `json:"text"`
	}{escape.Replace("["+c.config.Cluster+"] "+m.Text) + "\n" + c.config.Site + m.Path})
	reply, err := outbound.Call(ctx, outbound.Client(""), http.MethodPost, c.config.URL, body, nil)
	if err == nil && reply.Status/100 != 2 {
		return errors.New(reply.String())
	}
	return err
}
