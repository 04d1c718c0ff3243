package drain

import (
	"context"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/store"
)

// suspend touches nothing: since the backup, the drain may have been cancelled and the node put back to work.
func (s *step) suspend() {
	s.state.Restored = true
	if s.state.Holder == (cluster.Holder{}) {
		s.setMessage(msgRestored)
	} else {
		s.setMessage(msgRestoredWithHolder)
	}
}

// resume gives the drain its whole timeout again.
func (s *step) resume() {
	s.state.Restored = false
	if !s.state.Deadline.IsZero() && !s.state.TimeoutPaused() {
		timeout := s.state.Deadline.Sub(s.state.Started) - s.state.Waited
		s.state.Waited = s.now.Sub(s.state.Started)
		s.state.Deadline = s.now.Add(timeout)
	}
	s.setMessage(msgResumed)
}

// Resume lets a drain from a backup go on. It takes the permission that starting it would.
func (s *Service) Resume(ctx context.Context, caller access.Caller, id string) (*Drain, error) {
	change, needs := audit.Change{Action: "resume-drain", Detail: "Drain " + id + "."}, access.Operate
	d, readErr := s.Get(ctx, id)
	if readErr == nil {
		change.Target, needs = d.Node, Needs(d.OptionsWithConsent())
	}
	err := s.operations.Do(ctx, caller, needs, change, func(ctx context.Context) error {
		switch {
		case readErr != nil:
			return readErr
		case !s.disruption.AwaitsResume(s.lockOf(d), d.Holder):
			return fault.New(fault.Conflict, "drain-state", "The drain of %s is not waiting to be resumed.", d.Node)
		case d.Holder != cluster.Holder{}:
			return fault.New(fault.Conflict, "drain-state", "The drain of %s is part of %s. Resume that.", d.Node, d.Holder)
		}
		if err := s.CheckRightsToResume(ctx, caller, d); err != nil {
			return err
		}
		return store.Retry(ctx, func() error { return s.disruption.RequestResume(ctx, d.Node, id) })
	})
	if err != nil {
		return nil, err
	}
	s.await(ctx, id, cancelWait, func(d *Summary) bool { return !d.Restored })
	return s.Get(ctx, id)
}
