package query

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/access"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/maintenance"
	"github.com/nodeyard/nodeyard/services/maintenance/policy"
	"github.com/nodeyard/nodeyard/services/nodes/freeze"
	"github.com/nodeyard/nodeyard/services/store"
)

// Freezes lists those that have not ended, the earliest first. Another tenant's are left out.
func (s *Service) Freezes(caller access.Caller) freeze.Set {
	freezes := narrow(caller, s.from.Freezes.All().In(time.Now(), freeze.Scheduled, freeze.InForce))
	slices.SortStableFunc(freezes, func(a, b freeze.Freeze) int { return a.From.Compare(b.From) })
	return freezes
}

// OverridableFreezes are those in force that the caller could go ahead despite.
func (s *Service) OverridableFreezes(caller access.Caller) freeze.Set {
	if !s.policy.Allows(caller, access.LiftFreeze) {
		return nil
	}
	return narrow(caller, s.from.Freezes.InForce())
}

// MayFreezeNamespaces hides the form from those who could freeze none. Kubernetes is asked about a namespace only when it is sent.
func (s *Service) MayFreezeNamespaces(caller access.Caller) bool {
	return s.policy.Allows(caller, s.from.Freezes.NeedsForNamespace(caller))
}

func (s *Service) visiblePolicy(caller access.Caller, status policy.Status) policy.Status {
	if !s.seesScripts(caller) {
		status = status.WithoutOutput()
	}
	return narrow(caller, status)
}

// Policies lists the policies by name.
func (s *Service) Policies(caller access.Caller) []policy.Status {
	return lo.Map(s.from.Policies.List(), func(status policy.Status, _ int) policy.Status { return s.visiblePolicy(caller, status) })
}

// PolicyFileProblems can quote a file, so a tenant gets only the files' names.
func (s *Service) PolicyFileProblems(caller access.Caller) []policy.FileProblem {
	return lo.Map(s.from.Policies.FileProblems(), func(problem policy.FileProblem, _ int) policy.FileProblem {
		if isTenant(caller) {
			problem.Message = "the cause is shown only to those who may list pods in all namespaces"
		}
		return problem
	})
}

// Policy returns one policy.
func (s *Service) Policy(caller access.Caller, name string) (policy.Status, error) {
	status, err := s.from.Policies.Get(name)
	return s.visiblePolicy(caller, status), err
}

// PreviewPolicy says which nodes a policy would find due. It runs no check.
func (s *Service) PreviewPolicy(caller access.Caller, spec policy.Spec) (policy.Status, error) {
	status, err := s.from.Policies.Preview(spec)
	return s.visiblePolicy(caller, status), err
}

// MaintenancesOf reads the latest few of a policy's maintenances that are still kept.
func (s *Service) MaintenancesOf(ctx context.Context, caller access.Caller, status policy.Status) (list []*maintenance.Maintenance, err error) {
	const shown = 10
	for _, id := range lo.Subset(status.Maintenances, 0, shown) {
		m, err := s.Maintenance(ctx, caller, id)
		if fault.Is(err, fault.NotFound) || store.IsDamaged(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		list = append(list, m)
	}
	return list, nil
}
