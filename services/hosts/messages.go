package hosts

import (
	"slices"
	"sync"
	"time"

	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
)

// unstoredMessages holds, by host ID, the checks' messages that this replica has heard since a report was last written.
type unstoredMessages struct {
	mu     sync.RWMutex
	byHost map[string]rewordedReport
}

// rewordedReport is a stored report with newer messages.
type rewordedReport struct {
	stored, current *Report
	heard           time.Time
}

// set reports whether the messages differ from those that were shown.
func (u *unstoredMessages) set(id string, stored *Report, checks []heartbeat.Check, now time.Time) (changed bool) {
	changed = !slices.Equal(u.applyTo(id, stored, now).Checks, checks)
	if slices.Equal(stored.Checks, checks) {
		u.forget(id)
		return changed
	}
	current := *stored
	current.Checks = checks
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byHost == nil {
		u.byHost = map[string]rewordedReport{}
	}
	u.byHost[id] = rewordedReport{stored: stored, current: &current, heard: now}
	return changed
}

// applyTo returns the report with its newest messages. They expire, since the agent may have turned to another replica.
func (u *unstoredMessages) applyTo(id string, stored *Report, now time.Time) *Report {
	u.mu.RLock()
	defer u.mu.RUnlock()
	if reworded, found := u.byHost[id]; found && reworded.stored == stored && now.Sub(reworded.heard) < messageInterval {
		return reworded.current
	}
	return stored
}

func (u *unstoredMessages) forget(id string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.byHost, id)
}
