// Package notify posts messages to a chat's webhook, and stores each until it is delivered.
package notify

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/outbound"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/store"
)

// Config holds the settings of chat messages.
type Config struct {
	URL     string `name:"notify-url" group:"Drains" placeholder:"URL" help:"A webhook that hears when work starts, ends or needs a person."`
	Format  Format `name:"notify-format" group:"Drains" enum:"slack,teams,json" default:"slack" help:"What that webhook takes: slack, teams or json."`
	Cluster string `kong:"-"`
	// Site is where the links in messages lead.
	Site string `kong:"-"`
	// pace is shared by all clusters, as the webhook is.
	pace *rate.Limiter
}

// Load checks the settings, and sets the pace to Slack's limit of one message a second. That of Teams is higher.
func (c *Config) Load() error {
	c.pace = rate.NewLimiter(rate.Every(time.Second), 1)
	return outbound.CheckURL("--notify-url", c.URL)
}

// message is the stored record.
type message struct {
	Key     string    `json:"key"`
	Written time.Time `json:"written"`
	Text    string    `json:"text"`
	Path    string    `json:"path"`
	Subject Subject   `json:"subject,omitzero"`
	// Problem is why the last try has failed.
	Problem string `json:"problem,omitempty"`
	// Unanswered has the times of the tries that got no answer. Each may have been delivered.
	Unanswered []time.Time `json:"unanswered,omitempty"`
}

// Chat posts messages. A nil Chat posts nothing.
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

// Post returns the operation that stores a message with a link to its subject's page. Commit it together with what it reports.
func (c *Chat) Post(now time.Time, subject Subject, text string) store.TxnOp {
	if c == nil {
		return store.TxnOp{}
	}
	key := c.nextKey(now)
	return c.messages.Put(key, message{Key: key, Written: now.UTC(), Text: phrase.Clip(text, 1500), Path: subject.path(), Subject: subject})
}

// nextKey gives messages of one millisecond keys in the order of their posting.
func (c *Chat) nextKey(now time.Time) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastKeyMillis = max(now.UnixMilli(), c.lastKeyMillis+1)
	return store.NewID(time.UnixMilli(c.lastKeyMillis))
}

// Changes signals each change to the backlog.
func (c *Chat) Changes() *background.Signal {
	if c == nil {
		return &background.Signal{}
	}
	return c.backlog.Changes()
}

// waiting lists the undelivered messages, oldest first.
func (c *Chat) waiting() []message {
	if c == nil {
		return nil
	}
	return slices.SortedFunc(slices.Values(c.backlog.All()), func(a, b message) int { return strings.Compare(a.Key, b.Key) })
}

// Backlog is the messages that have yet to be delivered.
type Backlog struct {
	Waiting int
	// Since is when the oldest was written.
	Since time.Time
	// Problem is empty unless a try has failed.
	Problem string
}

// Backlog makes no request.
func (c *Chat) Backlog() (backlog Backlog) {
	for _, m := range c.waiting() {
		backlog = Backlog{Waiting: backlog.Waiting + 1, Since: cmp.Or(backlog.Since, m.Written), Problem: cmp.Or(backlog.Problem, m.Problem)}
	}
	return backlog
}

// Metrics reports the size of the backlog.
func (c *Chat) Metrics() prometheus.Collector {
	options := prometheus.GaugeOpts{Name: "nodeyard_notifications_waiting", Help: "Chat messages that have yet to be delivered."}
	return prometheus.NewGaugeFunc(options, func() float64 { return float64(c.Backlog().Waiting) })
}
