// Package audit records every change: who, what, which node, why, and how it ended.
package audit

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"k8s.io/utils/clock"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/store"
)

// MaxReasonLength bounds a reason, in characters.
const MaxReasonLength = 500

const (
	maxTargetLength = 253
	maxDetailLength = 1000
)

// Outcome is how a change ended.
type Outcome string

// The outcomes. Started stays if the server died before it knew. Accepted is
// the start of long work, whose end has an entry of its own.
const (
	Started   Outcome = "started"
	Accepted  Outcome = "accepted"
	Succeeded Outcome = "succeeded"
	Refused   Outcome = "refused"
	Failed    Outcome = "failed"
	Cancelled Outcome = "cancelled"
)

// Entry is one record of the log.
type Entry struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Actor   string    `json:"actor"`
	Action  string    `json:"action"`
	Target  string    `json:"target"`
	Reason  string    `json:"reason,omitempty"`
	Outcome Outcome   `json:"outcome"`
	Detail  string    `json:"detail,omitempty"`
	// Harmed is set for the end of work that left a pod lost, not made again or Pending.
	Harmed bool `json:"harmed,omitempty"`
	// Count is how many identical refusals the entry stands for.
	Count int `json:"count"`
}

// Change describes what was asked for.
type Change struct {
	Action, Target, Reason string
	// Detail says more than the action, such as a drain's options.
	Detail string
	// Continues is set if the work goes on after the request.
	Continues bool
	// ReadsOnly lets it go ahead while the store is full, with only the server's log to tell of it.
	ReadsOnly bool
}

// Config holds the settings of the audit log.
type Config struct {
	Keep time.Duration `name:"keep-audit" group:"Store" default:"2160h" help:"How long audit entries are kept (90 days)."`
	// Cluster is named in each line of the server's log.
	Cluster string           `kong:"-"`
	Clock   clock.WithTicker `kong:"-"`
	// Publish, if set, gets each change that was tried, once its outcome is known. It must not block.
	Publish func(Entry) `kong:"-"`
}

// Check refuses bad settings.
func (c Config) Check() error {
	if c.Keep <= 0 {
		return fault.BadFlag("--keep-audit must be at least a second.")
	}
	return nil
}

// Log is the audit log.
type Log struct {
	config   Config
	store    *store.Scope
	entries  store.Collection[Entry]
	segments store.Collection[[]Entry]
	index    textIndex
	refusals refusalCounter
}

// New returns the log. It reads nothing.
func New(config Config, s *store.Scope) *Log {
	l := &Log{
		config: config, store: s, index: textIndex{bySegment: map[string][]byte{}},
		entries:  store.NewCollection[Entry](s, "audit", 1),
		segments: store.NewCollection[[]Entry](s, "audit-segments", 1),
	}
	s.TrimWhenFull(history{l})
	return l
}

// Record stores the intent, acts, and stores the outcome. If the intent can't be stored, nothing is done.
func (l *Log) Record(ctx context.Context, actor string, change Change, act func(context.Context) error) error {
	entry := NewEntry(l.config.Clock.Now(), actor, change, Started)
	if _, err := l.store.Commit(ctx, l.Put(entry)); err != nil && (!change.ReadsOnly || !store.IsFull(err)) {
		entry.fail(err)
		l.log(entry)
		return err
	}
	err := act(ctx)
	switch {
	case err != nil:
		entry.fail(err)
	case change.Continues:
		entry.Outcome = Accepted
	default:
		entry.Outcome = Succeeded
	}
	l.save(context.WithoutCancel(ctx), entry)
	l.Announce(entry)
	return err
}

// Automation is the actor of what Nodeyard does by itself.
const Automation = "nodeyard"

// NewEntry describes a change.
func NewEntry(now time.Time, actor string, change Change, outcome Outcome) Entry {
	return Entry{
		ID: store.NewID(now), Time: now.UTC(), Actor: actor, Action: change.Action, Outcome: outcome, Count: 1,
		Target: phrase.Clip(change.Target, maxTargetLength),
		Reason: phrase.Clip(change.Reason, MaxReasonLength),
		Detail: phrase.Clip(change.Detail, maxDetailLength),
	}
}

// Announce logs and publishes an entry that has been stored.
func (l *Log) Announce(entry Entry) {
	l.log(entry)
	if l.config.Publish != nil {
		l.config.Publish(entry)
	}
}

// Put is the operation that stores an entry, for automation to commit with its own state.
func (l *Log) Put(entry Entry) store.TxnOp { return l.entries.Put(entry.ID, entry) }

func (l *Log) save(ctx context.Context, entry Entry) {
	if _, err := l.store.Commit(ctx, l.Put(entry)); err != nil {
		slog.Error("an audit outcome could not be stored", "id", entry.ID, "cause", err)
	}
}

func (e *Entry) fail(err error) {
	cause := fault.From(err)
	e.Outcome = Refused
	e.Detail = phrase.Clip(strings.TrimSpace(e.Detail+" "+cause.Message), maxDetailLength)
	if cause.Kind == fault.Unavailable || cause.Kind == fault.Internal {
		e.Outcome = Failed
	}
}

func (l *Log) log(e Entry) {
	slog.Info("audit", "actor", e.Actor, "action", e.Action, "target", e.Target,
		"reason", e.Reason, "outcome", e.Outcome, "detail", e.Detail, "cluster", l.config.Cluster)
}
