package audit

import (
	"context"
	"sync"
	"time"
)

const (
	refusalWindow = time.Minute

	refusalsPerCaller = 10
	// NotSignedIn is the actor of a request without a valid credential.
	NotSignedIn = "(not signed in)"
)

// refusalCounter keeps repeated refusals from filling the store. Identical refusals within a minute
// are counted in one entry. After ten different ones, the rest of that caller's are too.
type refusalCounter struct {
	mu           sync.Mutex
	windowStart  time.Time
	entries      map[refusalKind]*countedEntry
	kindsByActor map[string]int
}

type refusalKind struct{ actor, action, target, reason, detail string }

type countedEntry struct {
	Entry
	storedCount int
}

// RecordRefusal records a change that was turned down before anything was tried.
// Anyone can cause a refusal without signing in, so those are only logged.
func (l *Log) RecordRefusal(ctx context.Context, actor string, change Change, cause error) {
	entry := NewEntry(l.config.Clock.Now(), actor, change, Refused)
	entry.fail(cause)
	if !l.refusals.add(&entry) {
		return
	}
	l.log(entry)
	if actor != NotSignedIn {
		l.save(ctx, entry)
	}
}

// add reports whether the entry is the first of its kind in the window.
func (r *refusalCounter) add(entry *Entry) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries == nil {
		r.windowStart = entry.Time
		r.entries = map[refusalKind]*countedEntry{}
		r.kindsByActor = map[string]int{}
	}
	kind := refusalKind{entry.Actor, entry.Action, entry.Target, entry.Reason, entry.Detail}
	if r.entries[kind] == nil && r.kindsByActor[entry.Actor] >= refusalsPerCaller {
		entry.Action = "various"
		entry.Target, entry.Reason = "", ""
		entry.Detail = "Further refusals within a minute."
		kind = refusalKind{actor: entry.Actor}
	}
	if earlier := r.entries[kind]; earlier != nil {
		earlier.Count++
		return false
	}
	r.entries[kind] = &countedEntry{Entry: *entry, storedCount: 1}
	r.kindsByActor[entry.Actor]++
	return true
}

// takeUnstored returns the entries whose count has grown, and ends the window if it is over.
func (r *refusalCounter) takeUnstored(now time.Time) []Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	var grown []Entry
	for _, entry := range r.entries {
		if entry.Count > entry.storedCount && entry.Actor != NotSignedIn {
			entry.storedCount = entry.Count
			grown = append(grown, entry.Entry)
		}
	}
	if now.Sub(r.windowStart) > refusalWindow {
		r.entries = nil
	}
	return grown
}
