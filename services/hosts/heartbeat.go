package hosts

import (
	"context"
	"slices"
	"time"

	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
)

// messageInterval is the least time between two writes of a report that differ only in their messages.
const messageInterval = time.Minute

// Report is an agent's last heartbeat. It is rewritten at once when its facts or a check's status change, and within messageInterval when only messages do.
type Report struct {
	heartbeat.Beat
	Host string `json:"host"`
	// TokenHash tells a new agent from the one whose token it replaced.
	TokenHash string `json:"tokenHash,omitempty"`
	// Lost is set once the agent has been silent for too long.
	Lost bool `json:"lost,omitempty"`
	// Changed is when it was written, by the server's clock.
	Changed time.Time `json:"changed"`
}

// matches ignores messages, which may differ each time and would make every beat a write.
func (r *Report) matches(b heartbeat.Beat) bool {
	return r != nil && !r.Lost && r.Stopping == b.Stopping && r.Facts == b.Facts &&
		slices.EqualFunc(r.Checks, b.Checks, func(x, y heartbeat.Check) bool {
			return x.Name == y.Name && x.Status == y.Status && x.Endpoint == y.Endpoint
		})
}

// RecordHeartbeat takes a heartbeat of a host that Authenticate returned.
func (s *Service) RecordHeartbeat(ctx context.Context, h *Host, beat heartbeat.Beat) error {
	now := s.config.Clock.Now().UTC()
	stored, _ := s.reportMirror.Get(h.ID)
	sameStatus := stored.matches(beat) && stored.TokenHash == h.TokenHash
	unchanged := sameStatus && slices.Equal(stored.Checks, beat.Checks)
	if !unchanged {
		if err := beat.Validate(); err != nil {
			return err
		}
	}
	// After a lapse, the mirror may not show yet that the host was marked lost.
	anew, err := s.leases.Renew(ctx, h.ID, s.config.Timeout)
	if err != nil {
		return err
	}
	if !anew && (unchanged || sameStatus && now.Sub(stored.Changed) < messageInterval) {
		if s.unstored.set(h.ID, stored, beat.Checks, now) {
			s.changes.Notify()
		}
		return nil
	}
	s.unstored.forget(h.ID)
	revision, err := s.store.Commit(ctx, s.reports.Put(h.ID, Report{Beat: beat, Host: h.Name, TokenHash: h.TokenHash, Changed: now}))
	s.reportMirror.WaitFor(ctx, revision)
	return err
}
