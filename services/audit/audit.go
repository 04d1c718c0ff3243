// Package audit checks and records every change: who, what, which node, why,
// and how it ended. Services make their changes through it.
package audit

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/fault"
	"github.com/nodeyard/nodeyard/services/store"
)

// MaxReasonLength bounds a reason, in characters.
const MaxReasonLength = 500

const (
	maxTargetLength = 253
	maxDetailLength = 1000
	// A change outlives its request, so that a closed tab can't cut it in half.
	changeTimeout = 20 * time.Second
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
	// Count is how many like refusals the entry stands for.
	Count int `json:"count"`
}

// Change is what a caller asks for.
type Change struct {
	Needs                  access.Permission
	Action, Target, Reason string
	// Detail says more than the action, such as a drain's options.
	Detail string
	// Continues is set if the work goes on after the request.
	Continues bool
}

// Log is the audit log.
type Log struct {
	policy   access.Policy
	store    *store.Store
	entries  store.Collection[Entry]
	mirror   *store.Mirror[Entry, *Entry]
	refusals refusals
	events   *events
	keep     time.Duration
}

// New loads the log. Entries older than keep are removed while Run runs.
func New(ctx context.Context, s *store.Store, policy access.Policy, conn *cluster.Connection, model *cluster.Model, keep time.Duration) (*Log, error) {
	entries := store.NewCollection[Entry](s, "audit", 1)
	mirror, err := store.NewMirror(ctx, entries, func(e Entry) *Entry { return &e })
	return &Log{policy: policy, store: s, entries: entries, mirror: mirror, events: newEvents(conn, model), keep: keep}, err
}

// Do checks the caller's role, stores the intent, acts, and stores the outcome.
// If the intent can't be stored, nothing is done.
func (l *Log) Do(ctx context.Context, caller access.Caller, change Change, act func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
	defer cancel()

	if err := l.Admit(ctx, caller, change); err != nil {
		return err
	}
	entry := NewEntry(caller.Name, change, Started)
	if _, err := l.store.Commit(ctx, l.Put(entry)); err != nil {
		entry.fail(err)
		entry.log()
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

// Admit checks the caller's role and reason, and records a refusal.
func (l *Log) Admit(ctx context.Context, caller access.Caller, change Change) error {
	err := cmp.Or(l.policy.Check(caller, change.Needs), fault.CheckLength("reason", change.Reason, MaxReasonLength))
	if err != nil {
		l.Refuse(ctx, caller, change, err)
	}
	return err
}

// NewEntry describes a change that happens now.
func NewEntry(actor string, change Change, outcome Outcome) Entry {
	now := time.Now().UTC()
	return Entry{
		ID: store.NewID(now), Time: now, Actor: actor, Action: change.Action, Outcome: outcome, Count: 1,
		Target: fault.Clip(change.Target, maxTargetLength),
		Reason: fault.Clip(change.Reason, MaxReasonLength),
		Detail: fault.Clip(change.Detail, maxDetailLength),
	}
}

// Put is the step that stores an entry, for automation to commit with its own state.
func (l *Log) Put(entry Entry) store.Step { return l.entries.Put(entry.ID, entry) }

// Announce logs a stored entry, and posts it as an Event if its target is a node.
func (l *Log) Announce(entry Entry) {
	entry.log()
	if !l.policy.ReadOnly {
		l.events.post(entry)
	}
}

func (l *Log) save(ctx context.Context, entry Entry) {
	revision, err := l.store.Commit(ctx, l.Put(entry))
	if err != nil {
		slog.Error("an audit outcome could not be stored", "id", entry.ID, "cause", err)
	}
	l.mirror.CatchUp(ctx, revision)
}

func (e *Entry) fail(err error) {
	cause := fault.From(err)
	e.Outcome, e.Detail = Refused, fault.Clip(strings.TrimSpace(e.Detail+" "+cause.Message), maxDetailLength)
	if cause.Kind == fault.Unavailable || cause.Kind == fault.Internal {
		e.Outcome = Failed
	}
}

func (e *Entry) log() {
	slog.Info("audit", "actor", e.Actor, "action", e.Action, "target", e.Target,
		"reason", e.Reason, "outcome", e.Outcome, "detail", e.Detail)
}
