package drain

import (
	"context"
	"strings"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/store"
)

// ResumeRequest lets a drain go on that is from a backup, or that a freeze has stopped.
type ResumeRequest struct {
	DespiteFreeze freeze.Override `json:"despiteFreeze"`
}

// TakesResume reports whether the drain itself is resumed. Any other goes on with the work that it is part of.
func (d *Drain) TakesResume() bool {
	if d.Restored {
		return d.Holder == cluster.Holder{}
	}
	return d.Standstill != "" && d.Holder.Kind != cluster.ByMaintenance
}

// NeedsToResume is the permission that it took to start the drain.
func (d *Drain) NeedsToResume() access.Permission {
	if d.Holder.Kind == cluster.ByShutdown {
		return access.ManageHosts
	}
	return Needs(d.OptionsWithConsent())
}

// Resume answers once the drain has gone on.
func (s *Service) Resume(ctx context.Context, caller access.Caller, id string, request ResumeRequest) (*Drain, error) {
	change := audit.Change{Action: "resume-drain", Detail: strings.TrimSpace("Drain " + id + ". " + request.DespiteFreeze.Note())}
	needs := access.Operate
	d, readErr := s.Get(ctx, id)
	if readErr == nil {
		change.Target, needs = d.Node, d.NeedsToResume()
	}
	err := s.operations.Do(ctx, caller, needs, change, func(ctx context.Context) error {
		if readErr != nil {
			return readErr
		}
		d.Restored = s.disruption.AwaitsResume(s.lockOf(d), d.Holder)
		switch {
		case !d.Restored && d.Standstill == "":
			return fault.New(fault.Conflict, "drain-state", "The drain of %s is not waiting to be resumed.", d.Node)
		case !d.TakesResume():
			return fault.New(fault.Conflict, "drain-state", "The drain of %s is part of %s. Resume that, unless only a freeze has stopped it.", d.Node, d.Holder)
		}
		if err := s.CheckRightsToResume(ctx, caller, d); err != nil {
			return err
		}
		past, err := s.freezesToPass(caller, d, request.DespiteFreeze)
		if err != nil {
			return err
		}
		return store.Retry(ctx, func() error { return s.disruption.RequestResume(ctx, d.Node, id, past) })
	})
	if err != nil {
		return nil, err
	}
	s.await(ctx, id, cancelWait, func(d *Summary) bool { return !d.Restored && d.Standstill == "" })
	return s.Get(ctx, id)
}

// freezesToPass names those that have ended, and those in force that an admin overrides.
func (s *Service) freezesToPass(caller access.Caller, d *Drain, asked freeze.Override) (freeze.Override, error) {
	policy, err := d.checkedPolicy()
	if err != nil {
		return nil, err
	}
	all, now := s.freezes.All().Despite(d.DespiteFreezes), s.config.Clock.Now()
	overridden, err := all.In(now, freeze.InForce).Over(s.model, policy, d.remainingPods(s.model)...).Admit(s.operations.Policy, caller, asked)
	return overridden.Plus(d.StoppedBy).Plus(all.EndedBetween(d.Started, now).IDs()), err
}
