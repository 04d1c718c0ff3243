package audit

import (
	"context"
	"sync"
	"time"

	"github.com/nodeyard/nodeyard/services/access"
)

const (
	refusalWindow = time.Minute
	// Past this many different refusals of one caller in a window, the rest share one entry.
	refusalsPerCaller = 10
	notSignedIn       = "(not signed in)"
)

// refusals keeps a caller who hammers at a closed door from filling the store.
type refusals struct {
	mu      sync.Mutex
	since   time.Time
	entries map[refusalKind]*counted
	kinds   map[string]int // by actor
}

type refusalKind struct{ actor, action, target string }

type counted struct {
	Entry
	stored int
}

// Refuse records a change that was turned down before anything was tried.
// Anyone can cause a refusal without signing in, so those are only logged.
func (l *Log) Refuse(ctx context.Context, caller access.Caller, change Change, cause error) {
	entry := NewEntry(caller.Name, change, Refused)
	entry.fail(cause)
	if !caller.SignedIn {
		entry.Actor = notSignedIn
	}
	if !l.refusals.add(&entry) {
		return
	}
	entry.log()
	if caller.SignedIn {
		l.save(ctx, entry)
	}
}

// add reports whether the entry is the first of its kind in the window.
func (r *refusals) add(entry *Entry) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries == nil {
		r.since, r.entries, r.kinds = time.Now(), map[refusalKind]*counted{}, map[string]int{}
	}
	kind := refusalKind{entry.Actor, entry.Action, entry.Target}
	if r.entries[kind] == nil && r.kinds[entry.Actor] >= refusalsPerCaller {
		entry.Action, entry.Target, entry.Reason, entry.Detail = "various", "", "", "Further refusals within a minute."
		kind = refusalKind{actor: entry.Actor}
	}
	if earlier := r.entries[kind]; earlier != nil {
		earlier.Count++
		return false
	}
	r.entries[kind] = &counted{Entry: *entry, stored: 1}
	r.kinds[entry.Actor]++
	return true
}

// take returns the entries whose count has grown, and ends the window if it is over.
func (r *refusals) take() []Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	var grown []Entry
	for _, entry := range r.entries {
		if entry.Count > entry.stored && entry.Actor != notSignedIn {
			entry.stored = entry.Count
			grown = append(grown, entry.Entry)
		}
	}
	if time.Since(r.since) > refusalWindow {
		r.entries = nil
	}
	return grown
}
