package drain

import (
	"context"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/access/audit"
	"github.com/nodeyard/nodeyard/services/access/rbac"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/planning/rules"
	"github.com/nodeyard/nodeyard/services/store"
)

// applyConsent takes up the protected pods that a person has said to evict now.
func (s *step) applyConsent() {
	s.state.Consent = s.state.Consent.With(rules.LossProtection, s.observed.evictProtected...)
	s.observed.policy.Consent = s.state.Consent
}

// WaitingFor lists the protected pods that the drain waits for.
func (d *Drain) WaitingFor() []Pod {
	return lo.Filter(d.Pods, func(p Pod, _ int) bool { return p.State == Waiting })
}

// trackWait notes since when the drain waits for protected pods.
func (s *step) trackWait() {
	waiting := s.state.HeldForWindow() || s.state.anyPod(func(p *Pod) bool { return p.State == Waiting })
	switch {
	case waiting && s.state.WaitingSince.IsZero():
		s.state.WaitingSince = s.now
	case !waiting && !s.state.WaitingSince.IsZero():
		s.state.WaitingSince = time.Time{}
	}
	s.trackTimeout()
}

func (s *step) waitMessage() phrase.Message {
	var names []string
	for _, entry := range s.state.WaitingFor() {
		names = append(names, entry.Key())
	}
	return msgAwaitsProtected.With(phrase.Time(s.state.WaitingSince), phrase.Number(len(names)), phrase.Private(phrase.List(names, ", ")))
}

// EvictProtected has a drain evict protected pods that it waits for. The consent covers the named pods alone.
func (s *Service) EvictProtected(ctx context.Context, caller access.Caller, id string, pods []types.UID) (*Drain, error) {
	heading, _ := s.drains.Heading(id)
	change := audit.Change{Action: "evict-protected", Target: heading.Subject, Detail: "Drain " + id + ", " + phrase.Count(len(pods), "pod") + "."}
	err := s.operations.Do(ctx, caller, access.Operate, change, func(ctx context.Context) error {
		return store.Retry(ctx, func() error {
			record, err := s.read(ctx, id)
			if err != nil {
				return err
			}
			evictions, err := evictionsOf(&record.Value, pods, caller.Scope.Namespaces.Matcher())
			if err != nil {
				return err
			}
			if err := record.Value.checkNotAtStandstill(); err != nil {
				return err
			}
			if err := s.operations.RBAC.Require(ctx, caller, evictions...); err != nil {
				return err
			}
			return s.disruption.RequestEviction(ctx, record.Value.Node, id, pods)
		})
	})
	if err != nil {
		return nil, err
	}
	return s.Get(ctx, id)
}

// evictionsOf refuses a pod that is not one of the drain's protected ones, or that the caller may not see.
func evictionsOf(d *Drain, pods []types.UID, sees func(namespace string) bool) (evictions []rbac.Action, err error) {
	if d.State != Running {
		return nil, fault.New(fault.Conflict, "drain-ended", "The drain of %s has already ended as %s, so it evicts nothing more.", d.Node, d.State)
	}
	if len(pods) == 0 {
		return nil, fault.New(fault.NeedsConsent, "needs-consent", "Name the protected pods to evict: tick them, or list their UIDs in \"pods\". Their work is lost.")
	}
	for uid := range sets.New(pods...) {
		if !d.anyPod(func(p *Pod) bool { return p.UID == uid && p.Protected && sees(p.Namespace) }) {
			return nil, fault.New(fault.NotFound, "pod-not-found", "The drain of %s has no protected pod with the UID %q.", d.Node, phrase.Clip(string(uid), 64))
		}
		entry := d.entryOf(uid)
		evictions = append(evictions, rbac.EvictPod(entry.Namespace, entry.Name))
	}
	return evictions, nil
}
